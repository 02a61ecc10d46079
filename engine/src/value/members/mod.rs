//! What hashes, sets and sorted sets are made of: entries with unique names.
//!
//! A small [`Map`] is packed into one allocation. A large one is a copy-on-write [`Tree`], whose
//! leaves a checkpoint writes only when they have changed.

pub mod codec;
mod entry;
mod map;
mod packed;
mod run;
#[cfg(test)]
mod tests;
mod tree;

pub use entry::Entry;
pub use map::{Body, Extra, Limits, Map, hash};
pub use packed::{Encoding, Packed};
pub use run::Run;
pub use tree::{LeafPool, Seek, Tree};
