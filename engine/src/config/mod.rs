//! The server's settings: their values, and the table that names, parses and shows them.

mod access;
mod client_memory;
mod cpu_list;
mod events;
mod group;
mod latency;
mod log_format;
mod output_limits;
mod pause;
mod rdb_format;
mod rewriter;
mod sync_policy;
mod table;
mod transports;
mod value;

use std::path::PathBuf;
use std::sync::Arc;

use crate::group::{Address, GroupView};

pub use access::{ChannelDefault, Secret};
use client_memory::ClientMemory;
pub use cpu_list::CpuList;
pub use events::EventClasses;
pub use log_format::LogFormat;
pub use output_limits::{OutputLimit, OutputLimits};
pub(crate) use pause::{Pause, PauseMode};
pub use rdb_format::RdbFormat;
pub use rewriter::ConfigFile;
pub use sync_policy::SyncPolicy;
pub use table::Setting;
pub use transports::{ClientCertificates, TlsLoader, TlsProtocols};
pub use value::{BindAddress, LogLevel, SettingError, bytes as parse_bytes};

/// The value of every setting. [`Setting::all`] says what each one means.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The file that the server was started with.
    pub file: Option<Arc<dyn ConfigFile>>,
    pub port: u16,
    pub bind: Vec<BindAddress>,
    pub tcp_backlog: u32,
    /// In seconds. Zero turns the probes off.
    pub tcp_keepalive: u64,
    /// Zero turns TLS off.
    pub tls_port: u16,
    pub tls_cert_file: PathBuf,
    pub tls_key_file: PathBuf,
    pub tls_ca_cert_file: PathBuf,
    pub tls_ca_cert_dir: PathBuf,
    pub tls_protocols: TlsProtocols,
    pub tls_auth_clients: ClientCertificates,
    /// What puts the settings above into effect, while TLS is on.
    pub tls_loader: Option<Arc<dyn TlsLoader>>,
    /// In seconds.
    pub tls_handshake_timeout: u64,
    /// Empty for none.
    pub unixsocket: PathBuf,
    /// Zero leaves the permissions to the umask.
    pub unixsocketperm: u32,
    pub threads: usize,
    pub server_cpulist: CpuList,
    pub busy_poll_us: u64,
    pub dir: PathBuf,
    pub appendonly: bool,
    pub appendfsync: SyncPolicy,
    pub auto_aof_rewrite_min_size: u64,
    /// Zero turns automatic checkpoints off.
    pub auto_aof_rewrite_percentage: u64,
    /// Pairs of seconds and changes. Any at all ask for data to be kept on disk.
    pub save: String,
    /// Empty turns the import off.
    pub dbfilename: PathBuf,
    pub rdb_skip_unsupported: bool,
    pub rdb_format: RdbFormat,
    pub appenddirname: PathBuf,
    pub appendfilename: PathBuf,
    pub loglevel: LogLevel,
    /// Empty for standard error.
    pub logfile: PathBuf,
    pub log_format: LogFormat,
    /// Empty for none.
    pub pidfile: PathBuf,
    pub protected_mode: bool,
    pub(crate) requirepass: Secret,
    /// Empty if there is none.
    pub aclfile: PathBuf,
    /// Each is a name and rules. They take effect once all settings are known.
    pub(crate) user: Vec<Secret>,
    /// Each is a name and a new name, or an empty one, in the order given.
    pub(crate) rename_command: Vec<(String, Secret)>,
    pub(crate) acl_pubsub_default: ChannelDefault,
    pub acllog_max_len: u64,
    pub maxclients: u64,
    /// In seconds. Zero never closes an idle client.
    pub timeout: u64,
    pub proto_max_bulk_len: u64,
    pub client_query_buffer_limit: u64,
    pub client_output_buffer_limit: OutputLimits,
    pub pipeline_output_limit: u64,
    /// In seconds. Zero never closes a client for a long reply that it leaves unread.
    pub unread_reply_timeout: u64,
    pub transaction_reply_limit: u64,
    pub busy_reply_threshold: u64,
    pub script_memory_limit: u64,
    pub proto_max_args: usize,
    pub proto_max_inline_len: u64,
    pub max_argument_repeats: usize,
    pub max_client_name_len: u64,
    pub max_channel_len: u64,
    pub max_pattern_len: u64,
    pub max_pattern_span: u64,
    pub conflate_after_bytes: u64,
    pub last_values_max_bytes: u64,
    /// Zero leaves the limit to the machine.
    pub maxmemory: u64,
    pub(crate) maxmemory_clients: ClientMemory,
    /// What the machine or container allows the process. Zero if that is unknown.
    pub machine_memory_bytes: u64,
    pub databases: usize,
    pub hash_max_listpack_entries: usize,
    pub hash_max_listpack_value: usize,
    pub set_max_intset_entries: usize,
    pub set_max_listpack_entries: usize,
    pub set_max_listpack_value: usize,
    pub zset_max_listpack_entries: usize,
    pub zset_max_listpack_value: usize,
    pub stream_node_max_entries: u64,
    pub stream_node_max_bytes: u64,
    /// In seconds.
    pub stream_idmp_duration: u64,
    pub stream_idmp_maxsize: u64,
    pub notify_keyspace_events: EventClasses,
    /// In microseconds. A negative value turns the slow log off.
    pub slowlog_log_slower_than: i64,
    pub slowlog_max_len: u64,
    /// In milliseconds. Zero records no events.
    pub latency_monitor_threshold: u64,
    pub(crate) latency_tracking: bool,
    pub(crate) latency_percentiles: Vec<f64>,
    /// Zero serves no metrics.
    pub metrics_port: u16,
    pub metrics_max_streams: usize,
    pub metrics_max_groups: usize,
    pub metrics_max_lists: usize,
    /// The Redis that the server follows. Once the data has a bookmark, this says what that does.
    pub replicaof: Option<Address>,
    pub(crate) masterauth: Secret,
    pub masteruser: String,
    pub follow_buffer_limit: u64,
    /// Empty for a lone server.
    pub peers: Vec<Address>,
    pub peer_address: Option<Address>,
    pub(crate) peer_secret: Secret,
    pub tls_replication: bool,
    pub election_timeout_ms: u64,
    pub min_replicas_to_write: usize,
    /// Empty for the host of `peer_address`.
    pub replica_announce_ip: String,
    /// Zero for the port that is listened on.
    pub replica_announce_port: u16,
    /// Zero speaks no Sentinel.
    pub sentinel_port: u16,
    pub sentinel_announce_port: u16,
    pub sentinel_master_name: String,
    pub cluster_enabled: bool,
    /// What this host knows of its group, if it has peers. It outlives a reload of the data.
    pub group_view: Option<Arc<GroupView>>,
    pub(crate) pause: Pause,
    pub(crate) inert: table::Inert,
    /// In batches. A core sends each other core a few a turn. Only the simulator changes it.
    #[doc(hidden)]
    pub ring_capacity: usize,
    /// How much of a checkpoint a turn saves. Only the simulator changes it.
    #[doc(hidden)]
    pub checkpoint_slice_bytes: usize,
}

impl Config {
    /// Above this, writes wait or are refused: `maxmemory`, or else most of the machine's memory.
    /// The rest is for what the allocator and the kernel need beside it. Zero sets no limit.
    #[inline]
    pub fn memory_limit(&self) -> u64 {
        match self.maxmemory {
            0 => self.machine_memory_bytes / 5 * 4,
            limit_bytes => limit_bytes,
        }
    }

    /// Nothing else frees last values, so they must leave most of the memory to the keys.
    pub(crate) fn last_values_limit(&self) -> u64 {
        match self.memory_limit() {
            0 => self.last_values_max_bytes,
            limit_bytes => self.last_values_max_bytes.min(limit_bytes / 4),
        }
    }

    /// Above this, saved blocks leave memory. Writers may fill the rest while a checkpoint runs.
    pub(crate) fn memory_target(&self) -> u64 {
        match self.maxmemory {
            0 => self.memory_limit() / 2,
            limit_bytes => limit_bytes - (limit_bytes / 4).min(1 << 30),
        }
    }

    /// One core's part of the limit on memory, if there is one.
    pub(crate) fn memory_per_core(&self) -> Option<u64> {
        (self.memory_limit() > 0).then(|| self.memory_limit() / self.threads as u64)
    }

    /// The most that `databases` can be.
    pub const MOST_DATABASES: usize = 1 << 16;
}

impl Default for Config {
    fn default() -> Self {
        let address = |host: &str, is_optional| BindAddress {
            host: host.to_owned(),
            is_optional,
        };
        Self {
            file: None,
            port: 6379,
            bind: vec![address("127.0.0.1", false), address("::1", true)],
            tcp_backlog: 511,
            tcp_keepalive: 300,
            tls_port: 0,
            tls_cert_file: PathBuf::new(),
            tls_key_file: PathBuf::new(),
            tls_ca_cert_file: PathBuf::new(),
            tls_ca_cert_dir: PathBuf::new(),
            tls_protocols: TlsProtocols::default(),
            tls_auth_clients: ClientCertificates::Required,
            tls_loader: None,
            tls_handshake_timeout: 10,
            unixsocket: PathBuf::new(),
            unixsocketperm: 0,
            threads: 1,
            server_cpulist: CpuList::default(),
            busy_poll_us: 100,
            dir: PathBuf::from("."),
            appendonly: true,
            appendfsync: SyncPolicy::Always,
            auto_aof_rewrite_min_size: 32 << 20,
            auto_aof_rewrite_percentage: 400,
            save: String::new(),
            dbfilename: PathBuf::from("dump.rdb"),
            rdb_skip_unsupported: false,
            rdb_format: RdbFormat::default(),
            appenddirname: PathBuf::from("appendonlydir"),
            appendfilename: PathBuf::from("appendonly.aof"),
            loglevel: LogLevel::Notice,
            logfile: PathBuf::new(),
            log_format: LogFormat::Text,
            pidfile: PathBuf::new(),
            protected_mode: true,
            requirepass: Secret::default(),
            aclfile: PathBuf::new(),
            user: Vec::new(),
            rename_command: Vec::new(),
            acl_pubsub_default: ChannelDefault::None,
            acllog_max_len: 128,
            maxclients: 10_000,
            timeout: 0,
            proto_max_bulk_len: 512 << 20,
            client_query_buffer_limit: 1 << 30,
            client_output_buffer_limit: OutputLimits::default(),
            pipeline_output_limit: 64 << 20,
            unread_reply_timeout: 60,
            transaction_reply_limit: 256 << 20,
            busy_reply_threshold: 5000,
            script_memory_limit: 1 << 30,
            proto_max_args: 1 << 20,
            proto_max_inline_len: 64 << 10,
            max_argument_repeats: 16,
            max_client_name_len: 16 << 10,
            max_channel_len: 64 << 10,
            max_pattern_len: 128 << 10,
            max_pattern_span: 256,
            conflate_after_bytes: 16 << 10,
            last_values_max_bytes: 64 << 20,
            maxmemory: 0,
            maxmemory_clients: ClientMemory::Auto,
            machine_memory_bytes: 0,
            databases: 16,
            hash_max_listpack_entries: 512,
            hash_max_listpack_value: 64,
            set_max_intset_entries: 512,
            set_max_listpack_entries: 128,
            set_max_listpack_value: 64,
            zset_max_listpack_entries: 128,
            zset_max_listpack_value: 64,
            stream_node_max_entries: 100,
            stream_node_max_bytes: 4096,
            stream_idmp_duration: 100,
            stream_idmp_maxsize: 100,
            notify_keyspace_events: EventClasses::empty(),
            slowlog_log_slower_than: 10_000,
            slowlog_max_len: 128,
            latency_monitor_threshold: 0,
            latency_tracking: true,
            latency_percentiles: vec![50.0, 99.0, 99.9],
            metrics_port: 0,
            metrics_max_streams: 1000,
            metrics_max_groups: 1000,
            metrics_max_lists: 1000,
            replicaof: None,
            masterauth: Secret::default(),
            masteruser: String::new(),
            follow_buffer_limit: 8 << 30,
            peers: Vec::new(),
            peer_address: None,
            peer_secret: Secret::default(),
            tls_replication: false,
            election_timeout_ms: 150,
            min_replicas_to_write: 0,
            replica_announce_ip: String::new(),
            replica_announce_port: 0,
            sentinel_port: 0,
            sentinel_announce_port: 0,
            sentinel_master_name: "mymaster".to_owned(),
            cluster_enabled: false,
            group_view: None,
            pause: Pause::default(),
            inert: table::Inert::default(),
            ring_capacity: 64,
            checkpoint_slice_bytes: 64 << 10,
        }
    }
}

#[cfg(test)]
mod tests;
