//! The data's side of a replicated group. Consensus itself is the driver's.
//!
//! The leader executes first. Its shards hand their batches to one [`Member`], which joins them into
//! entries, and tells each shard how far it is committed. A replica applies committed entries under
//! a lock on all its shards. Every change of role happens under such a lock too, so it has one place
//! in the order of all commands.

mod entry;
mod member;
mod message;
mod proposer;
mod published;
mod seat;

pub use entry::apply;
pub use member::{Ending, Member, Order, Stance};
pub use message::{Checkpoint, FromGroup, ToGroup};
pub use published::Published;
