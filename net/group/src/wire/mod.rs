//! The protocol between hosts, as docs/file-formats.md describes it.

mod connection;
mod handshake;
mod message;

pub use connection::{Connection, MOST_FRAME_BYTES};
pub use handshake::{Addressee, accept, connect};
pub use message::{Change, Holding, MemberReport, Offer, Receipt, Reply, Report, Request};
