//! The one table of settings. Flags, `--help` and `CONFIG` all read it.

mod access;
mod data;
mod following;
mod import;
mod inert;
mod limits;
mod metrics;
mod network;
mod process;
mod replication;
mod storage;

pub use inert::Inert;

use super::{Config, SettingError};

/// How one setting is named, described, parsed and shown.
#[derive(Debug)]
pub struct Setting {
    /// In lower case, as are the aliases.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The form of a value, for help texts.
    pub syntax: &'static str,
    pub help: &'static str,
    /// Whether `CONFIG SET` may change it.
    pub is_mutable: bool,
    parse: fn(&mut Config, &str) -> Result<(), SettingError>,
    show: fn(&Config) -> String,
}

impl Setting {
    /// The settings under the title of their subject.
    pub const BY_SUBJECT: &[(&str, &[Self])] = &[
        ("Network", network::SETTINGS),
        ("Process", process::SETTINGS),
        ("Storage", storage::SETTINGS),
        ("Replication", replication::SETTINGS),
        ("Following a Redis", following::SETTINGS),
        ("Import", import::SETTINGS),
        ("Access", access::SETTINGS),
        ("Limits", limits::SETTINGS),
        ("Data", data::SETTINGS),
        ("Metrics", metrics::SETTINGS),
        ("Without effect", inert::SETTINGS),
    ];

    pub fn all() -> impl Iterator<Item = &'static Self> {
        Self::BY_SUBJECT.iter().flat_map(|(_, settings)| *settings)
    }

    /// The setting with this name or alias, in any letter case.
    pub fn find(name: &[u8]) -> Option<&'static Self> {
        let matches = |known: &str| known.as_bytes().eq_ignore_ascii_case(name);
        Self::all().find(|setting| setting.names().any(matches))
    }

    /// The name, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// Whether a value is several words.
    pub fn takes_words(&self) -> bool {
        self.syntax.contains(' ')
    }

    /// Whether a value may hold a password, and so must stay out of logs and errors.
    pub fn is_secret(&self) -> bool {
        matches!(
            self.name,
            "requirepass" | "user" | "rename-command" | "peer-secret" | "masterauth"
        )
    }

    /// Whether setting it, even to the value that it has, reads the files for TLS anew.
    pub fn reloads_tls(&self) -> bool {
        matches!(
            self.name,
            "tls-cert-file"
                | "tls-key-file"
                | "tls-ca-cert-file"
                | "tls-ca-cert-dir"
                | "tls-protocols"
                | "tls-auth-clients"
        )
    }

    /// Whether it has a value to show. `ACL LIST` tells what has come of `user`, a command's new
    /// name is a secret, and the peers' secret would let a client join the group.
    pub fn is_listed(&self) -> bool {
        !matches!(self.name, "user" | "rename-command" | "peer-secret")
    }

    /// Stores `value` in `config`. An error leaves `config` as it was.
    pub fn parse(&self, config: &mut Config, value: &[u8]) -> Result<(), SettingError> {
        (self.parse)(config, &String::from_utf8_lossy(value))
    }

    /// The value in `config`, as `CONFIG GET` shows it.
    pub fn show(&self, config: &Config) -> String {
        (self.show)(config)
    }
}

const I32_MAX: i64 = i32::MAX as i64;
const MEBIBYTE: i64 = 1 << 20;
