//! Keys and their values, the effects that change them, and the clients that wait on them.

mod bookmark;
mod claims;
mod content;
mod cut;
mod database;
mod databases;
mod db;
mod export;
mod fields;
mod group_timers;
pub mod journal;
pub mod rules;
mod shard;
mod subscribed;
mod timers;
mod undo;
mod view;
mod waiters;
mod walk;
mod watches;

pub use crate::value::{Effect, Kind, Value, Want, WrongType};
pub use bookmark::{Bookmark, Phase, StreamPlace};
pub use claims::Claim;
pub use content::Content;
pub use cut::Cut;
pub use database::{Database, Record};
pub use db::{Db, PerDb};
pub use export::{ExportReader, ExportedKey};
pub use group_timers::{Backoff, GroupTimer, GroupTimers, Wait};
pub use shard::Shard;
pub use subscribed::{FeedId, Interest, StreamSnapshot, SubscribedKeys};
pub use timers::{Clock, Seat, Timers, append_steps};
pub use view::{Key, Keyspace, Notification};
pub use waiters::{Mistyped, ReplyTo, WaitToken, Waiter};
pub use walk::Step;
pub use watches::Watch;
