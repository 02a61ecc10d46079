//! What the subcommands share that are clients of a running server.

mod connection;
mod fields;
mod output;
mod roster;
mod target;
pub mod units;

pub use connection::Connection;
pub use fields::Map;
pub use output::{columns, print};
pub use roster::{Host, Roster};
pub use target::Target;
