//! The keys' own data: the log's records, and the snapshots of values.
//!
//! Each type has the forms of its own bodies in its folder, and [`crate::value::codec`] has what
//! they share. Checksums are the business of the files that hold these bytes.

mod record;
mod snapshot;
#[cfg(test)]
mod tests;

pub use record::{Misfit, encode_effect, encode_flush, encode_put, replay};
pub use snapshot::{ValueReader, ValueWriter};
