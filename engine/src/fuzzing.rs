//! What the targets in `fuzz/` need beyond the driver's interface.

pub use crate::disk::frame::{
    FILE_HEADER_LEN, FRAME_HEADER_LEN, FRAME_MAGIC, FolderId, FrameHeader, Salt, read_file_header,
};
pub use crate::glob::Glob;
pub use crate::pubsub::index::{Index, Interest, MatchCache, TopicKind};
pub use crate::value::stream::StreamId;
pub use crate::value::stream::entries::{
    BlockLimits, Direction, Entries, Outline, Precision, SealedBlock, TrimRule,
};
