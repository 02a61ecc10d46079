//! One core's subscribers to streams.
//!
//! A subscriber is a position. The key's core sends a snapshot whenever the stream has changed, and
//! this core writes from the newest one for as long as the subscriber has room. Replaying and
//! live delivery are thus the same thing, with no seam between them.

mod cursor;
mod feeds;
mod slices;
mod start;

pub use feeds::Feeds;
pub use start::Start;
