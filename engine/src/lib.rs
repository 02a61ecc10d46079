//! The synchronous core of ringtide: data structures, commands, routing and the log format.
//!
//! Nothing here touches a socket, a file, a clock or a thread. A driver feeds each core bytes and
//! the time, and carries out the actions that come back.

mod acl;
mod base;
mod client;
mod command;
mod config;
mod core;
mod disk;
mod driver;
mod executor;
mod following;
mod frontend;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod glob;
mod group;
mod keyspace;
mod label;
mod lazy_free;
mod pubsub;
mod rdb;
mod rdb_value;
mod replication;
mod routing;
mod script;
mod sentinel;
mod server;
mod spec;
mod stats;
mod storage;
mod stream_subscription;
mod sync;
mod tree;
mod value;

pub use acl::{RenameError, Users, UsersError};
pub use base::Position;
pub use command::{check_renames, check_users, declared_users, load_users};
pub use config::{
    BindAddress, ClientCertificates, Config, ConfigFile, CpuList, LogFormat, LogLevel, OutputLimit,
    RdbFormat, Setting, SettingError, SyncPolicy, TlsLoader, TlsProtocols,
};
pub use core::{Core, Server};
pub use disk::cold::ReadRequest;
pub use disk::unread::{LateReader, Unread};
pub use disk::{DISK_BLOCK_BYTES, DiskError, DiskOp, DiskRequest, FileName, Folder};
pub use driver::{Action, ClientId, CoreId, Host, Idle, Peer, ProcessUsage, ShardId, Time};
pub use following::{
    Conduit, FollowRequest, FollowStatus, Following, Job, LinkState, Refusal, check_dump, read_dump,
};
pub use frontend::MovingClient;
pub use group::{
    Address, BadAddress, CatchUp, GroupChange, GroupRequest, GroupStatus, GroupView, Member,
    MemberId, Outcome, Role,
};
pub use keyspace::{Bookmark, Phase, StreamPlace};
pub use rdb::{Dump, DumpError, DumpSummary, KindCounts};
pub use rdb::{ExportCounts, export};
pub use replication::{Checkpoint, Ending, FromGroup, Published, ToGroup};
pub use sentinel::{Sentinel, SentinelClient, SentinelNeed};
pub use stats::{Metric, Reading, Scrape};
pub use storage::{Backup, Damage, Findings, StorageError};
