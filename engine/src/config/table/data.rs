//! Keys and streams.

use super::Setting;
use crate::config::Config;
use crate::config::value::{integer, memory};

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "databases",
        aliases: &[],
        syntax: "COUNT",
        help: "How many databases SELECT can choose from; one that is not used costs nothing",
        is_mutable: false,
        parse: |config, text| {
            integer(text, 1..=Config::MOST_DATABASES as i64).map(|value| config.databases = value)
        },
        show: |config| config.databases.to_string(),
    },
    Setting {
        name: "stream-node-max-entries",
        aliases: &[],
        syntax: "COUNT",
        help: "The most entries in one block of a stream; 0 sets no limit",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.stream_node_max_entries = value)
        },
        show: |config| config.stream_node_max_entries.to_string(),
    },
    Setting {
        name: "stream-node-max-bytes",
        aliases: &[],
        syntax: "BYTES",
        help: "The size at which a block of a stream is full; 0 sets no limit",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 0..=i64::MAX).map(|value| config.stream_node_max_bytes = value)
        },
        show: |config| config.stream_node_max_bytes.to_string(),
    },
    Setting {
        name: "stream-idmp-duration",
        aliases: &[],
        syntax: "SECONDS",
        help: "How long a stream remembers an idempotent ID, unless XCFGSET says otherwise",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 1..=86_400).map(|value| config.stream_idmp_duration = value)
        },
        show: |config| config.stream_idmp_duration.to_string(),
    },
    Setting {
        name: "stream-idmp-maxsize",
        aliases: &[],
        syntax: "COUNT",
        help: "How many idempotent IDs a stream remembers for each producer, by default",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 1..=10_000).map(|value| config.stream_idmp_maxsize = value)
        },
        show: |config| config.stream_idmp_maxsize.to_string(),
    },
    Setting {
        name: "hash-max-listpack-entries",
        aliases: &["hash-max-ziplist-entries"],
        syntax: "COUNT",
        help: "The most fields of a hash that is packed into one allocation",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.hash_max_listpack_entries = value)
        },
        show: |config| config.hash_max_listpack_entries.to_string(),
    },
    Setting {
        name: "hash-max-listpack-value",
        aliases: &["hash-max-ziplist-value"],
        syntax: "BYTES",
        help: "The longest field or value of a packed hash of more than a few fields",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 0..=i64::MAX).map(|value| config.hash_max_listpack_value = value as usize)
        },
        show: |config| config.hash_max_listpack_value.to_string(),
    },
    Setting {
        name: "set-max-intset-entries",
        aliases: &[],
        syntax: "COUNT",
        help: "The most members of a set of integers that is packed, in their order",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.set_max_intset_entries = value)
        },
        show: |config| config.set_max_intset_entries.to_string(),
    },
    Setting {
        name: "set-max-listpack-entries",
        aliases: &[],
        syntax: "COUNT",
        help: "The most members of any other set that is packed",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.set_max_listpack_entries = value)
        },
        show: |config| config.set_max_listpack_entries.to_string(),
    },
    Setting {
        name: "set-max-listpack-value",
        aliases: &[],
        syntax: "BYTES",
        help: "The longest member of a packed set of more than a few members",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 0..=i64::MAX).map(|value| config.set_max_listpack_value = value as usize)
        },
        show: |config| config.set_max_listpack_value.to_string(),
    },
    Setting {
        name: "zset-max-listpack-entries",
        aliases: &["zset-max-ziplist-entries"],
        syntax: "COUNT",
        help: "The most members of a sorted set that is packed",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.zset_max_listpack_entries = value)
        },
        show: |config| config.zset_max_listpack_entries.to_string(),
    },
    Setting {
        name: "zset-max-listpack-value",
        aliases: &["zset-max-ziplist-value"],
        syntax: "BYTES",
        help: "The longest member of a packed sorted set of more than a few members",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 0..=i64::MAX).map(|value| config.zset_max_listpack_value = value as usize)
        },
        show: |config| config.zset_max_listpack_value.to_string(),
    },
    Setting {
        name: "notify-keyspace-events",
        aliases: &[],
        syntax: "LETTERS",
        help: "The classes of keyspace events to publish, in the letters of Redis",
        is_mutable: true,
        parse: |config, text| {
            text.parse()
                .map(|value| config.notify_keyspace_events = value)
        },
        show: |config| config.notify_keyspace_events.to_string(),
    },
];
