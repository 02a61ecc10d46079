//! Brings the leader's checkpoint to a host that the log no longer serves.
//!
//! The leader offers its files, sends what the host lacks of them, and offers again until the host has
//! installed them. A file's bytes never change, so what has arrived also counts for the next attempt,
//! and for a later checkpoint that still has that file.

mod receiver;
mod sender;

pub use receiver::Receiver;
pub use sender::send;
