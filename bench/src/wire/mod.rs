//! Talking to a server: sockets, requests, and checks of the replies.

mod connection;
mod drive;
mod pipeline;
mod pool;
mod reply;
mod ring;
pub mod tls;

pub use connection::{Connection, Endpoint};
pub use drive::{Client, Link, Pace, State, Turn, drive, interrupt, interrupted, links};
pub use pipeline::{Flow, Pipeline, Replies, Requests, each, rendered};
pub use pool::{Exact, Pool, command};
pub use reply::{Checked, Reader, wrong};
