//! Blocks of streams whose bytes are on disk alone. `docs/larger-than-memory.md` has the rules.
//!
//! A cold block keeps its IDs in memory. So every command decides and takes effect without the
//! disk, and only the writing of its reply waits, on a snapshot and on the client's own core.

mod blob;
mod block_cache;
mod catalog;
mod start;
mod tier;

pub use blob::{ColdBlob, Move};
pub use block_cache::{BlockCache, BlockPin, Fault, ReadRequest};
pub use catalog::{Age, Catalog, Segment};
pub use start::Start;
pub use tier::{Outlook, Standing, Tier};
