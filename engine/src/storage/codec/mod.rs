//! The snapshots of values. The log's records are in [`crate::keyspace::journal`].
//!
//! Each type has the forms of its own bodies in its folder, and [`crate::value::codec`] has what
//! they share. Checksums are the business of the files that hold these bytes.

mod snapshot;
#[cfg(test)]
mod tests;

pub use snapshot::{ValueReader, ValueWriter};
