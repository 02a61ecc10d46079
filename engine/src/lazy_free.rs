//! Freeing large values a slice at a time, so that no core stalls on it.

/// Something large that is no longer reachable.
pub trait Garbage: Send {
    /// Frees for some tens of microseconds at most. Returns whether little enough is left to drop.
    fn free_some(&mut self) -> bool;
}

/// What a shard has yet to free.
#[derive(Default)]
pub struct LazyFree(Vec<Box<dyn Garbage>>);

impl LazyFree {
    /// With more than this waiting, garbage is freed as it comes.
    const LIMIT: usize = 1024;

    pub fn defer(&mut self, garbage: impl Garbage + 'static) {
        if self.0.len() < Self::LIMIT {
            self.0.push(Box::new(garbage));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Garbage for LazyFree {
    fn free_some(&mut self) -> bool {
        if self.0.last_mut().is_some_and(|garbage| garbage.free_some()) {
            self.0.pop();
        }
        self.0.is_empty()
    }
}
