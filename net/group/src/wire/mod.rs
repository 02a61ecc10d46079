//! The protocol between hosts, as docs/file-formats.md describes it.

mod connection;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod handshake;
mod message;
#[cfg(test)]
mod tests;

pub use connection::{Connection, MOST_FRAME_BYTES};
pub use handshake::{Addressee, accept, connect};
pub use message::{Change, Holding, MemberReport, Offer, Receipt, Reply, Report, Request};
