//! The newest message of each channel that has the policy `LASTVALUE`, for subscribers who come later.
//!
//! A publisher counts its subscribers and stores its message under one lock, and notes the
//! generation of the index that it has read. A subscriber first enters the index, and then reads
//! the store. A message with its own generation or a later one has counted it, and arrives as any
//! other. A message with an earlier one has not, and is replayed. So the two ways neither overlap
//! nor leave a gap, and no subscriber has to stop all publishers.

mod receipts;
mod replay;
mod store;

pub use receipts::Receipts;
pub use replay::{Replay, Wanted};
pub use store::{LastValue, LastValueCounts, LastValues};
