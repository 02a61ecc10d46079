//! The settings of a server that is one host of a replicated group.

use super::{Config, Secret, SettingError};
use crate::group::{Address, BadAddress, is_name};

/// Each further host makes every write wait for more copies.
pub const MOST_HOSTS: usize = 9;

/// Whoever records a handshake can try secrets at leisure, so a short one protects nothing.
const SHORTEST_SECRET: usize = 16;

/// Time for several rounds of voting.
const ELECTION_PATIENCE_TIMEOUTS: u64 = 10;

pub(super) fn address(text: &str) -> Result<Address, SettingError> {
    text.parse()
        .map_err(|BadAddress(reason)| SettingError::Unsupported(reason))
}

pub(super) fn host(text: &str) -> Result<String, SettingError> {
    Address::host(text).map_err(|BadAddress(reason)| SettingError::Unsupported(reason))
}

/// A host and a port, or nothing, or `no one`.
pub(super) fn master(text: &str) -> Result<Option<Address>, SettingError> {
    let form = SettingError::Unsupported("argument must be a host and a port, or no one");
    match Vec::from_iter(text.to_ascii_lowercase().split_whitespace())[..] {
        [] | ["no", "one"] => Ok(None),
        [name, port] => Ok(Some(Address {
            host: host(name)?,
            port: port.parse().ok().filter(|&it| it > 0).ok_or(form)?,
        })),
        _ => Err(form),
    }
}

pub(super) fn master_name(text: &str) -> Result<String, SettingError> {
    let reason = "argument must be a name of letters, digits, '.', '-' and '_'";
    (is_name(text).then(|| text.to_owned())).ok_or(SettingError::Unsupported(reason))
}

pub(super) fn peers(text: &str) -> Result<Vec<Address>, SettingError> {
    let mut peers = Vec::new();
    for word in text.split([',', ' ', '\t']).filter(|it| !it.is_empty()) {
        let address = address(word)?;
        if peers.contains(&address) {
            return Err(SettingError::Unsupported("an address is given twice"));
        }
        if peers.len() == MOST_HOSTS {
            return Err(SettingError::Unsupported("a group has at most 9 hosts"));
        }
        peers.push(address);
    }
    Ok(peers)
}

pub(super) fn secret(text: &str) -> Result<Secret, SettingError> {
    if text.contains(char::REPLACEMENT_CHARACTER) || (1..SHORTEST_SECRET).contains(&text.len()) {
        return Err(SettingError::Unsupported(
            "argument must be text of at least 16 bytes, such as `openssl rand -hex 16` gives",
        ));
    }
    Ok(Secret(text.to_owned()))
}

impl Config {
    /// Empty if the master is sent no password.
    pub fn masterauth(&self) -> &str {
        &self.masterauth.0
    }

    /// Whether this server is one host of a replicated group.
    pub fn is_in_group(&self) -> bool {
        !self.peers.is_empty()
    }

    /// Whether a power cut can take a committed write. A group syncs under every policy.
    #[inline]
    pub fn commits_without_sync(&self) -> bool {
        self.appendfsync != super::SyncPolicy::Always && self.appendonly && !self.is_in_group()
    }

    /// How long after the loss of a leader clients are kept waiting for the next one.
    pub fn election_patience_ns(&self) -> u64 {
        (ELECTION_PATIENCE_TIMEOUTS * self.election_timeout_ms).max(2000) * 1_000_000
    }

    /// Empty if there is none.
    pub fn peer_secret(&self) -> &[u8] {
        self.peer_secret.0.as_bytes()
    }

    /// Whether clients are sent to the TLS port. The Sentinel port then speaks TLS too.
    pub fn announces_tls(&self) -> bool {
        self.tls_port != 0 && (self.port == 0 || self.tls_replication)
    }

    /// Where the group sends clients to reach this host. `None` for a lone server.
    pub fn client_address(&self) -> Option<Address> {
        self.announced(match self.replica_announce_port {
            0 if self.announces_tls() => self.tls_port,
            0 => self.port,
            port => port,
        })
    }

    /// Where the group tells clients that this host speaks Sentinel, if it does.
    pub fn sentinel_address(&self) -> Option<Address> {
        self.announced(match self.sentinel_announce_port {
            port if port != 0 && self.sentinel_port != 0 => port,
            _ => self.sentinel_port,
        })
    }

    fn announced(&self, port: u16) -> Option<Address> {
        let own = self.peer_address.as_ref().filter(|_| port != 0)?;
        let host = match self.replica_announce_ip.is_empty() {
            true => own.host.clone(),
            false => self.replica_announce_ip.clone(),
        };
        Some(Address { host, port })
    }
}
