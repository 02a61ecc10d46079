//! What a key holds.

use crate::lazy_free::LazyFree;
use crate::value::list::List;
use crate::value::stream::Stream;
use std::sync::Arc;

/// A clone shares the bulk of its data with the original, so it is a cheap snapshot.
#[derive(Clone)]
pub enum Value {
    String(Arc<Vec<u8>>),
    List(Box<List>),
    Stream(Box<Stream>),
}

impl Value {
    /// The name that `TYPE` gives.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::String(_) => "string",
            Self::List(_) => "list",
            Self::Stream(_) => "stream",
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::String(text) => 2 * size_of::<usize>() + size_of::<Vec<u8>>() + text.capacity(),
            Self::List(list) => list.memory_bytes(),
            Self::Stream(stream) => stream.memory_bytes(),
        }
    }

    /// Frees a small value at once, and leaves the bulk of a large one in the lazy-free queue.
    pub fn discard(self, lazy_free: &mut LazyFree) {
        match self {
            Self::String(_) => {}
            Self::List(list) => list.discard(lazy_free),
            Self::Stream(stream) => stream.discard(lazy_free),
        }
    }
}
