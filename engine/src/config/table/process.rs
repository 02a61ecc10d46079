//! Threads, and what the server tells about itself.

use super::Setting;
use crate::base::CoreId;
use crate::config::latency::percentiles;
use crate::config::value::{integer, yes_or_no};

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "threads",
        aliases: &[],
        syntax: "COUNT",
        help: "How many cores serve clients and hold keys",
        is_mutable: false,
        parse: |config, text| {
            integer(text, 1..=CoreId::LIMIT as i64).map(|value| config.threads = value)
        },
        show: |config| config.threads.to_string(),
    },
    Setting {
        name: "server-cpulist",
        aliases: &["server_cpulist"],
        syntax: "CPUS",
        help: "The CPUs to run on, such as 0,2-5 or 0-7:2; the threads are pinned to them in turn",
        is_mutable: false,
        parse: |config, text| text.parse().map(|value| config.server_cpulist = value),
        show: |config| config.server_cpulist.to_string(),
    },
    Setting {
        name: "busy-poll-us",
        aliases: &[],
        syntax: "MICROSECONDS",
        help: "How long a core polls before it sleeps; none does if threads outnumber CPUs, or under a CPU quota",
        is_mutable: true,
        parse: |config, text| integer(text, 0..=1_000_000).map(|value| config.busy_poll_us = value),
        show: |config| config.busy_poll_us.to_string(),
    },
    Setting {
        name: "loglevel",
        aliases: &[],
        syntax: "debug|verbose|notice|warning|nothing",
        help: "The least important kind of message to log",
        is_mutable: true,
        parse: |config, text| text.parse().map(|value| config.loglevel = value),
        show: |config| config.loglevel.to_string(),
    },
    Setting {
        name: "logfile",
        aliases: &[],
        syntax: "PATH",
        help: "The file that messages are appended to; an empty name means standard error",
        is_mutable: false,
        parse: |config, text| {
            config.logfile = text.into();
            Ok(())
        },
        show: |config| config.logfile.display().to_string(),
    },
    Setting {
        name: "log-format",
        aliases: &[],
        syntax: "text|json|logfmt",
        help: "Whether each message is a line of text, a JSON object, or a line of keys and values",
        is_mutable: false,
        parse: |config, text| text.parse().map(|value| config.log_format = value),
        show: |config| config.log_format.to_string(),
    },
    Setting {
        name: "pidfile",
        aliases: &[],
        syntax: "PATH",
        help: "A file that holds the process's ID while the server runs",
        is_mutable: false,
        parse: |config, text| {
            config.pidfile = text.into();
            Ok(())
        },
        show: |config| config.pidfile.display().to_string(),
    },
    Setting {
        name: "slowlog-log-slower-than",
        aliases: &["commandlog-execution-slower-than"],
        syntax: "MICROSECONDS",
        help: "Record commands that take at least this long; -1 records none",
        is_mutable: true,
        parse: |config, text| {
            integer(text, -1..=i64::MAX).map(|value| config.slowlog_log_slower_than = value)
        },
        show: |config| config.slowlog_log_slower_than.to_string(),
    },
    Setting {
        name: "slowlog-max-len",
        aliases: &["commandlog-slow-execution-max-len"],
        syntax: "COUNT",
        help: "How many slow commands are kept",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.slowlog_max_len = value)
        },
        show: |config| config.slowlog_max_len.to_string(),
    },
    Setting {
        name: "latency-monitor-threshold",
        aliases: &[],
        syntax: "MILLISECONDS",
        help: "Record for LATENCY the events that take at least this long; 0 records none",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.latency_monitor_threshold = value)
        },
        show: |config| config.latency_monitor_threshold.to_string(),
    },
    Setting {
        name: "latency-tracking",
        aliases: &[],
        syntax: "yes|no",
        help: "Whether LATENCY HISTOGRAM and INFO latencystats show how long commands take",
        is_mutable: true,
        parse: |config, text| yes_or_no(text).map(|value| config.latency_tracking = value),
        show: |config| if config.latency_tracking { "yes" } else { "no" }.to_owned(),
    },
    Setting {
        name: "latency-tracking-info-percentiles",
        aliases: &[],
        syntax: "PERCENT ...",
        help: "The percentiles that INFO latencystats shows",
        is_mutable: true,
        parse: |config, text| percentiles(text).map(|value| config.latency_percentiles = value),
        show: |config| {
            Vec::from_iter(config.latency_percentiles.iter().map(f64::to_string)).join(" ")
        },
    },
];
