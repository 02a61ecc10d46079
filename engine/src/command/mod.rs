//! What each command means. Nothing here knows which core it runs on.

mod acl;
mod admin;
mod channel_policy;
mod connection;
mod context;
mod export;
mod hash;
mod help;
mod key;
mod lengths;
mod list;
mod members;
mod parse;
mod persistence;
mod pubsub;
mod rules;
pub mod script;
mod session;
mod set;
mod sorted_set;
pub mod spec;
mod stream;
mod string;
mod table;
pub mod transaction;

pub use acl::{NO_PASSWORD, check_renames, check_users, declared_users, load_users};
pub use admin::{CopyCounts, cluster_down, moved};
pub use connection::checked_name;
pub use context::{Block, Context, Continuation, INLINE_BYTES, Role};
pub use lengths::check_repeats;
pub use persistence::{DISK_FULL, READ_ONLY, save_failure};
pub use session::{Order, Session};
pub use stream::policy::Maintenance;
pub use stream::{MAX_SLICE_BYTES, RecentReads, xread_limit, xread_one};
pub use table::{Command, TABLE};

pub use crate::spec::Error;
pub use stream::search_for_waiter;
