//! The Redis server that this one follows.

use super::{MEBIBYTE, Setting};
use crate::config::value::memory;
use crate::config::{Secret, group};

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "replicaof",
        aliases: &["slaveof"],
        syntax: "HOST PORT",
        help: "The Redis or Valkey server to follow, unless this one follows another or has taken over",
        is_mutable: false,
        parse: |config, text| group::master(text).map(|value| config.replicaof = value),
        show: |config| {
            let master = config.replicaof.as_ref();
            master.map_or(String::new(), |it| format!("{} {}", it.host, it.port))
        },
    },
    Setting {
        name: "masterauth",
        aliases: &["primaryauth"],
        syntax: "PASSWORD",
        help: "The password for the server that this one follows",
        is_mutable: true,
        parse: |config, text| {
            config.masterauth = Secret(text.to_owned());
            Ok(())
        },
        show: |config| config.masterauth.0.clone(),
    },
    Setting {
        name: "masteruser",
        aliases: &["primaryuser"],
        syntax: "NAME",
        help: "The user whose password masterauth is; empty for the default user",
        is_mutable: true,
        parse: |config, text| {
            config.masteruser = text.to_owned();
            Ok(())
        },
        show: |config| config.masteruser.clone(),
    },
    Setting {
        name: "follow-buffer-limit",
        aliases: &[],
        syntax: "BYTES",
        help: "How much of the master's commands may wait in a file, as they do while its dump loads",
        is_mutable: true,
        parse: |config, text| {
            memory(text, MEBIBYTE..=i64::MAX).map(|value| config.follow_buffer_limit = value)
        },
        show: |config| config.follow_buffer_limit.to_string(),
    },
];
