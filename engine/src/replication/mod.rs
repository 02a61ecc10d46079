//! The data's side of a replicated group. Consensus itself is the driver's.

mod message;

pub use message::{Checkpoint, FromGroup, Position, ToGroup};
