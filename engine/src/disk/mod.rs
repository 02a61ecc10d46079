//! The files of a data folder, and the blobs that lie in them. Nothing here knows a key or a value.
//!
//! Streams and lists are built on the blobs. `storage` decides what is written, and when.

pub mod blob;
pub mod bulk;
pub mod cold;
pub mod frame;
pub mod manifest;
mod op;
pub mod op_queue;
pub mod unread;
pub mod wire;

pub(crate) use op::Lane;
pub use op::{DISK_BLOCK_BYTES, DiskError, DiskOp, DiskRequest, FileName, Folder};
