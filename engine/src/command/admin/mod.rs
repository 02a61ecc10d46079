//! Commands about the server and its clients.

mod catalog;
mod client;
mod cluster;
mod config;
mod following;
mod group;
mod info;
mod latency;
mod memory;
mod monitor;
mod pause;
mod process;
mod roster;
mod slowlog;
mod top;
mod wait;

pub(super) use cluster::server_mode;
pub use cluster::{cluster_down, moved};
pub(super) use roster::describe as describe_client;
pub use wait::CopyCounts;

use super::acl::{ACL, AUTH};
use super::help::HELP;
use super::key::MEMORY_USAGE;
use super::spec::{Categories, Flags, Spec, flags};

const ANY_TIME: Flags = flags!(Flags: LOADING | STALE);
const ADMINISTERING: Flags = ANY_TIME.union(flags!(Flags: ADMIN | NOSCRIPT));

pub const COMMANDS: &[Spec] = &[
    Spec::container("client", client::SUBCOMMANDS).doc("", "Describes and controls connections."),
    AUTH,
    ACL,
    Spec::session("info", -1, info::info)
        .flags(ANY_TIME.union(Flags::REPORTS_CORES))
        .categories(Categories::DANGEROUS)
        .doc("[section ...]", "Gives the server's figures."),
    top::TOP,
    catalog::COMMAND,
    Spec::container("config", config::SUBCOMMANDS).doc("", "Reads and changes settings."),
    Spec::container("slowlog", slowlog::SUBCOMMANDS).doc("", "Shows the commands that took long."),
    Spec::container("latency", latency::SUBCOMMANDS)
        .doc("", "Shows how long commands and the log take."),
    Spec::container("memory", &[MEMORY_USAGE, memory::STATS, HELP])
        .doc("", "Shows what takes memory."),
    Spec::session("monitor", 1, monitor::monitor)
        .flags(ADMINISTERING)
        .doc("", "Shows the commands of every client as they come."),
    Spec::session("time", 1, process::time)
        .flags(ANY_TIME.union(Flags::FAST))
        .doc("", "Gives the server's clock, in seconds and microseconds."),
    Spec::session("role", 1, group::role)
        .flags(ANY_TIME.union(flags!(Flags: NOSCRIPT | FAST)))
        .categories(flags!(Categories: ADMIN | DANGEROUS))
        .doc(
            "",
            "Says whether the server leads, and who its replicas or its leader are.",
        ),
    following::REPLICAOF,
    following::SLAVEOF,
    group::FAILOVER,
    group::MEMBERS,
    wait::WAIT,
    wait::WAITAOF,
    Spec::session("shutdown", -1, process::shutdown)
        .flags(ADMINISTERING.union(flags!(Flags: NO_MULTI | ALLOW_BUSY)))
        .doc("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
    Spec::container("cluster", cluster::SUBCOMMANDS)
        .doc("", "Describes the group as a Redis Cluster."),
    cluster::ASKING,
    cluster::READONLY,
    cluster::READWRITE,
];
