//! What passes between the cores and the thread that follows a Redis server.
//!
//! That thread is the *follower*. It talks to the master, and gives the cores one [`Job`] at a time.
//! A job runs under a lock on all shards, like a transaction, and moves the shards' bookmark. The
//! follower hears of its end only once it is committed.

mod dump;
mod job;
mod view;

pub use dump::{check_dump, read_dump};
pub use job::{Conduit, Job, Piece, Refusal, Report};
pub use view::{FollowRequest, FollowStatus, Following, LinkState};
