//! What clients may cost.

use super::{I32_MAX, MEBIBYTE, Setting};
use crate::config::SettingError;
use crate::config::value::{integer, memory};

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "maxclients",
        aliases: &[],
        syntax: "COUNT",
        help: "The most clients that may be connected at once",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 1..=u32::MAX.into()).map(|value| config.maxclients = value)
        },
        show: |config| config.maxclients.to_string(),
    },
    Setting {
        name: "timeout",
        aliases: &[],
        syntax: "SECONDS",
        help: "Close a client that has been idle this long; 0 never does",
        is_mutable: true,
        parse: |config, text| integer(text, 0..=I32_MAX).map(|value| config.timeout = value),
        show: |config| config.timeout.to_string(),
    },
    Setting {
        name: "proto-max-bulk-len",
        aliases: &[],
        syntax: "BYTES",
        help: "The longest argument that a request may have",
        is_mutable: true,
        parse: |config, text| {
            memory(text, MEBIBYTE..=i64::MAX).map(|value| config.proto_max_bulk_len = value)
        },
        show: |config| config.proto_max_bulk_len.to_string(),
    },
    Setting {
        name: "client-query-buffer-limit",
        aliases: &[],
        syntax: "BYTES",
        help: "Close a client that has more unprocessed input than this",
        is_mutable: true,
        parse: |config, text| {
            memory(text, MEBIBYTE..=i64::MAX).map(|value| config.client_query_buffer_limit = value)
        },
        show: |config| config.client_query_buffer_limit.to_string(),
    },
    Setting {
        name: "client-output-buffer-limit",
        aliases: &[],
        syntax: "CLASS HARD SOFT SECONDS ...",
        help: "Close a client whose unsent output passes HARD, or stays over SOFT for SECONDS",
        is_mutable: true,
        parse: |config, text| {
            let limits = &mut config.client_output_buffer_limit;
            limits.updated(text).map(|value| *limits = value)
        },
        show: |config| config.client_output_buffer_limit.to_string(),
    },
    Setting {
        name: "pipeline-output-limit",
        aliases: &[],
        syntax: "BYTES",
        help: "How much output may wait for a client that writes a long pipeline before it reads",
        is_mutable: true,
        parse: |config, text| {
            memory(text, MEBIBYTE..=i64::MAX).map(|value| config.pipeline_output_limit = value)
        },
        show: |config| config.pipeline_output_limit.to_string(),
    },
    Setting {
        name: "unread-reply-timeout",
        aliases: &[],
        syntax: "SECONDS",
        help: "Close a client that has not read a long reply for this long, if that keeps disk or memory from being freed; 0 never does",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=I32_MAX).map(|value| config.unread_reply_timeout = value)
        },
        show: |config| config.unread_reply_timeout.to_string(),
    },
    Setting {
        name: "transaction-reply-limit",
        aliases: &[],
        syntax: "BYTES",
        help: "How much of its reply an EXEC may build at once; later reads become errors",
        is_mutable: true,
        parse: |config, text| {
            memory(text, MEBIBYTE..=i64::MAX).map(|value| config.transaction_reply_limit = value)
        },
        show: |config| config.transaction_reply_limit.to_string(),
    },
    Setting {
        name: "busy-reply-threshold",
        aliases: &["lua-time-limit"],
        syntax: "MILLISECONDS",
        help: "Answer BUSY to other clients once a script has run this long; 0 never does",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.busy_reply_threshold = value)
        },
        show: |config| config.busy_reply_threshold.to_string(),
    },
    Setting {
        name: "script-memory-limit",
        aliases: &[],
        syntax: "BYTES",
        help: "The most memory that one run of a script may take",
        is_mutable: true,
        parse: |config, text| {
            memory(text, MEBIBYTE..=i64::MAX).map(|value| config.script_memory_limit = value)
        },
        show: |config| config.script_memory_limit.to_string(),
    },
    Setting {
        name: "proto-max-args",
        aliases: &[],
        syntax: "COUNT",
        help: "The most arguments that a request may have",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 1024..=I32_MAX).map(|value| config.proto_max_args = value)
        },
        show: |config| config.proto_max_args.to_string(),
    },
    Setting {
        name: "proto-max-inline-len",
        aliases: &[],
        syntax: "BYTES",
        help: "The longest inline request",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 1024..=MEBIBYTE).map(|value| config.proto_max_inline_len = value)
        },
        show: |config| config.proto_max_inline_len.to_string(),
    },
    Setting {
        name: "max-argument-repeats",
        aliases: &[],
        syntax: "COUNT",
        help: "How often one request may name the same stream, command or client",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 1..=I32_MAX).map(|value| config.max_argument_repeats = value)
        },
        show: |config| config.max_argument_repeats.to_string(),
    },
    Setting {
        name: "max-client-name-len",
        aliases: &[],
        syntax: "BYTES",
        help: "The longest name that a client may give itself or its library",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 1024..=i64::MAX).map(|value| config.max_client_name_len = value)
        },
        show: |config| config.max_client_name_len.to_string(),
    },
    Setting {
        name: "max-channel-len",
        aliases: &[],
        syntax: "BYTES",
        help: "The longest name of a channel",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 1024..=i64::MAX).map(|value| config.max_channel_len = value)
        },
        show: |config| config.max_channel_len.to_string(),
    },
    Setting {
        name: "max-pattern-len",
        aliases: &[],
        syntax: "BYTES",
        help: "The longest glob pattern",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 1024..=i64::MAX).map(|value| config.max_pattern_len = value)
        },
        show: |config| config.max_pattern_len.to_string(),
    },
    Setting {
        name: "max-pattern-span",
        aliases: &[],
        syntax: "COUNT",
        help: "The longest part of a pattern that lies between two stars and holds ? or []",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 64..=i64::MAX).map(|value| config.max_pattern_span = value)
        },
        show: |config| config.max_pattern_span.to_string(),
    },
    Setting {
        name: "conflate-after-bytes",
        aliases: &[],
        syntax: "BYTES",
        help: "Conflate for a subscriber once this much waits in its socket, and as much again in the server",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 1024..=I32_MAX).map(|value| config.conflate_after_bytes = value)
        },
        show: |config| config.conflate_after_bytes.to_string(),
    },
    Setting {
        name: "last-values-max-bytes",
        aliases: &[],
        syntax: "BYTES",
        help: "The most memory for the last values of channels; they never get more than a quarter of maxmemory",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 64 * 1024..=i64::MAX).map(|value| config.last_values_max_bytes = value)
        },
        show: |config| config.last_values_max_bytes.to_string(),
    },
    Setting {
        name: "maxmemory",
        aliases: &[],
        syntax: "BYTES",
        help: "Keep within this by leaving old stream entries on disk, or else refusing writes; 0 means 80% of the machine's memory",
        is_mutable: true,
        parse: |config, text| memory(text, 0..=i64::MAX).map(|value| config.maxmemory = value),
        show: |config| config.maxmemory.to_string(),
    },
    Setting {
        name: "maxmemory-clients",
        aliases: &[],
        syntax: "BYTES|PERCENT%|auto",
        help: "Close the largest clients while the buffers of all take more than this; auto is at most a quarter of the machine's memory, and 0 sets no limit",
        is_mutable: true,
        parse: |config, text| text.parse().map(|value| config.maxmemory_clients = value),
        show: |config| config.maxmemory_clients.to_string(),
    },
    Setting {
        name: "maxmemory-policy",
        aliases: &[],
        syntax: "noeviction",
        help: "What happens at maxmemory; no key is ever evicted",
        is_mutable: true,
        parse: |_, text| match text.eq_ignore_ascii_case("noeviction") {
            true => Ok(()),
            false => Err(SettingError::NotOneOf("noeviction".to_owned())),
        },
        show: |_| "noeviction".to_owned(),
    },
];
