//! What a search remembers, so that the next one need not start over.

use std::sync::{Mutex, MutexGuard};

/// It is no part of a value's state: a search fills it without an effect, and a clone starts empty.
/// Only the core that holds the value ever takes the lock.
#[derive(Debug, Default)]
pub struct Memo<T>(Mutex<T>);

impl<T> Memo<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().expect("a panic stops the process")
    }

    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().expect("a panic stops the process")
    }
}

impl<T: Default> Clone for Memo<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}
