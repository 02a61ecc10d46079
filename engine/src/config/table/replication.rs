//! The hosts of a group, and how clients find its leader.

use super::Setting;
use crate::config::group;
use crate::config::value::{integer, yes_or_no};

fn show_flag(is_set: bool) -> String {
    if is_set { "yes" } else { "no" }.to_owned()
}

impl Setting {
    /// Whether it means something only to a host of a group.
    pub fn needs_peers(&self) -> bool {
        self.name != "tls-replication" && SETTINGS.iter().any(|setting| setting.name == self.name)
    }
}

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "peers",
        aliases: &[],
        syntax: "HOST:PORT ...",
        help: "The peer addresses of all hosts of the group, this one included, divided by commas or spaces",
        is_mutable: false,
        parse: |config, text| group::peers(text).map(|value| config.peers = value),
        show: |config| Vec::from_iter(config.peers.iter().map(ToString::to_string)).join(","),
    },
    Setting {
        name: "peer-address",
        aliases: &[],
        syntax: "HOST:PORT",
        help: "Which of the peers this server is; it listens there for the others",
        is_mutable: false,
        parse: |config, text| {
            config.peer_address = (!text.is_empty())
                .then(|| group::address(text))
                .transpose()?;
            Ok(())
        },
        show: |config| (config.peer_address.as_ref()).map_or(String::new(), ToString::to_string),
    },
    Setting {
        name: "peer-secret",
        aliases: &[],
        syntax: "SECRET",
        help: "At least 16 bytes that all hosts of the group share, and prove to each other that they know",
        is_mutable: false,
        parse: |config, text| group::secret(text).map(|value| config.peer_secret = value),
        show: |config| config.peer_secret.0.clone(),
    },
    Setting {
        name: "tls-replication",
        aliases: &[],
        syntax: "yes|no",
        help: "Whether peers, and a Redis that is followed, are reached by TLS and checked against tls-ca-cert-file",
        is_mutable: false,
        parse: |config, text| yes_or_no(text).map(|value| config.tls_replication = value),
        show: |config| show_flag(config.tls_replication),
    },
    Setting {
        name: "election-timeout-ms",
        aliases: &[],
        syntax: "MILLISECONDS",
        help: "A replica that has not heard from the leader for three to four times this long seeks a new one",
        is_mutable: false,
        parse: |config, text| {
            integer(text, 50..=60_000).map(|value| config.election_timeout_ms = value)
        },
        show: |config| config.election_timeout_ms.to_string(),
    },
    Setting {
        name: "min-replicas-to-write",
        aliases: &["min-slaves-to-write"],
        syntax: "COUNT",
        help: "Refuse writes while the leader hears from fewer replicas than this; a majority is needed in any case",
        is_mutable: false,
        parse: |config, text| {
            integer(text, 0..=group::MOST_HOSTS as i64 - 1)
                .map(|value| config.min_replicas_to_write = value)
        },
        show: |config| config.min_replicas_to_write.to_string(),
    },
    Setting {
        name: "replica-announce-ip",
        aliases: &["slave-announce-ip", "cluster-announce-ip"],
        syntax: "HOST",
        help: "The host at which clients are told to find this server; empty for that of peer-address",
        is_mutable: false,
        parse: |config, text| {
            config.replica_announce_ip = match text {
                "" => String::new(),
                _ => group::host(text)?,
            };
            Ok(())
        },
        show: |config| config.replica_announce_ip.clone(),
    },
    Setting {
        name: "replica-announce-port",
        aliases: &["slave-announce-port", "cluster-announce-port"],
        syntax: "PORT",
        help: "The port that clients are told; 0 means port, or tls-port under tls-replication or if port is 0",
        is_mutable: false,
        parse: |config, text| {
            integer(text, 0..=65535).map(|value| config.replica_announce_port = value)
        },
        show: |config| config.replica_announce_port.to_string(),
    },
    Setting {
        name: "sentinel-port",
        aliases: &[],
        syntax: "PORT",
        help: "The port on which clients ask for the leader as they ask Redis Sentinel, at the addresses of bind; 0 serves none",
        is_mutable: false,
        parse: |config, text| integer(text, 0..=65535).map(|value| config.sentinel_port = value),
        show: |config| config.sentinel_port.to_string(),
    },
    Setting {
        name: "sentinel-announce-port",
        aliases: &[],
        syntax: "PORT",
        help: "The Sentinel port that clients are told; 0 means sentinel-port",
        is_mutable: false,
        parse: |config, text| {
            integer(text, 0..=65535).map(|value| config.sentinel_announce_port = value)
        },
        show: |config| config.sentinel_announce_port.to_string(),
    },
    Setting {
        name: "sentinel-master-name",
        aliases: &[],
        syntax: "NAME",
        help: "The name by which Sentinel clients ask for this group",
        is_mutable: false,
        parse: |config, text| {
            group::master_name(text).map(|value| config.sentinel_master_name = value)
        },
        show: |config| config.sentinel_master_name.clone(),
    },
    Setting {
        name: "cluster-enabled",
        aliases: &[],
        syntax: "yes|no",
        help: "Whether the group appears to clients as a Redis Cluster of one shard",
        is_mutable: false,
        parse: |config, text| yes_or_no(text).map(|value| config.cluster_enabled = value),
        show: |config| show_flag(config.cluster_enabled),
    },
];
