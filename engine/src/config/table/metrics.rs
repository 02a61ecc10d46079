//! What Prometheus is served.

use super::Setting;
use crate::config::value::integer;

/// A core holds this many rows while it walks its shard.
const MOST_ROWS: i64 = 100_000;

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "metrics-port",
        aliases: &[],
        syntax: "PORT",
        help: "The port for /metrics, /healthz and /livez over HTTP, at the addresses of bind; 0 serves none",
        is_mutable: false,
        parse: |config, text| integer(text, 0..=65535).map(|value| config.metrics_port = value),
        show: |config| config.metrics_port.to_string(),
    },
    Setting {
        name: "metrics-max-streams",
        aliases: &[],
        syntax: "COUNT",
        help: "How many streams get series of their own, the longest first",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=MOST_ROWS).map(|value| config.metrics_max_streams = value)
        },
        show: |config| config.metrics_max_streams.to_string(),
    },
    Setting {
        name: "metrics-max-groups",
        aliases: &[],
        syntax: "COUNT",
        help: "How many groups get series of their own, those furthest behind first",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=MOST_ROWS).map(|value| config.metrics_max_groups = value)
        },
        show: |config| config.metrics_max_groups.to_string(),
    },
    Setting {
        name: "metrics-max-lists",
        aliases: &[],
        syntax: "COUNT",
        help: "How many lists get series of their own, the longest first",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=MOST_ROWS).map(|value| config.metrics_max_lists = value)
        },
        show: |config| config.metrics_max_lists.to_string(),
    },
];
