//! Keys and their values, the effects that change them, and the clients that wait on them.

mod database;
mod effect;
mod shard;
mod subscribed;
mod timers;
mod value;
mod view;
mod waiters;
mod watches;

pub use database::{Database, Db, Record};
pub use effect::{Content, Effect};
pub use shard::Shard;
pub use subscribed::{FeedId, Interest, StreamSnapshot, SubscribedKeys};
pub use timers::{Backoff, Clock, Seat, Timers};
pub use value::Value;
pub use view::{Key, Keyspace, Notification, WrongType};
pub use waiters::{ReplyTo, WaitToken, Waiter, Want};
pub use watches::Watch;
