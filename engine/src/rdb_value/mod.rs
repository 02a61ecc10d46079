//! Single values in the RDB format of Redis and Valkey, as dump files and `DUMP` hold them.
//!
//! Memory grows only with bytes that were really read, and each turn of each loop takes at least
//! one byte, so no length or count has to be trusted.

pub mod delays;
mod encoding;
mod fault;
pub mod foreign;
mod input;
mod list;
mod members;
mod packed;
pub mod payload;
mod settings;
mod stream;
#[cfg(test)]
mod tests;
mod write;

pub use encoding::{Dialect, Encoding, Found, KEY_METADATA, NEWEST_FORMAT, VALKEY_FORMAT};
pub use fault::{Fault, require};
pub use input::{Input, Relief};
pub use settings::Settings;
pub use stream::PassedEntries;
pub use write::{Checksum, Slice, Source, Target, Writer};
