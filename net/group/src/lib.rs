//! The group of hosts that replicates a ringtide server.
//!
//! Elections, log matching and changes of membership are openraft's. This crate gives it a log, a
//! network and a runtime, and stands between it and the server's data. Everything runs on one
//! thread, on a [`Platform`], so the simulator runs the same code as the server.

mod complaints;
mod data;
mod directory;
mod feed;
mod folder;
mod founding;
mod handle;
mod handover;
mod host;
mod lifecycle;
mod log;
mod machine;
mod members;
mod network;
mod platform;
mod position;
mod proposals;
mod purge;
mod refounding;
mod relay;
mod requests;
mod runtime;
mod server;
mod settings;
mod space;
mod status;
mod transfer;
mod types;
mod wire;

pub use folder::Folder;
pub use handle::{Handle, Inbox, channel};
pub use lifecycle::run;
pub use log::has_joined;
pub use platform::{Arrival, Disk, File, Platform, Socket, Space};
pub use settings::{Limits, Settings};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use wire::fuzzing;
