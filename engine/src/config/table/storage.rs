//! What is kept on disk, and when.

use super::{I32_MAX, Setting};
use crate::config::value::{integer, memory, yes_or_no};
use crate::config::{Config, SettingError};

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "dir",
        aliases: &[],
        syntax: "PATH",
        help: "The working directory, which must exist",
        is_mutable: false,
        parse: |config, text| {
            config.dir = text.into();
            Ok(())
        },
        show: |config| config.dir.display().to_string(),
    },
    Setting {
        name: "appendonly",
        aliases: &[],
        syntax: "yes|no",
        help: "Whether data is kept on disk, in the folder ringtide-data of the working directory",
        is_mutable: false,
        parse: |config, text| yes_or_no(text).map(|value| config.appendonly = value),
        show: |config| if config.appendonly { "yes" } else { "no" }.to_owned(),
    },
    Setting {
        name: "appendfsync",
        aliases: &[],
        syntax: "always|everysec|no",
        help: "When the log is synced: before each reply, a second after a write, or never",
        is_mutable: true,
        parse: |config, text| text.parse().map(|value| config.appendfsync = value),
        show: |config| config.appendfsync.to_string(),
    },
    Setting {
        name: "auto-aof-rewrite-min-size",
        aliases: &[],
        syntax: "BYTES",
        help: "How long a shard's log must be to start a checkpoint at once",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 0..=i64::MAX).map(|value| config.auto_aof_rewrite_min_size = value)
        },
        show: |config| config.auto_aof_rewrite_min_size.to_string(),
    },
    Setting {
        name: "auto-aof-rewrite-percentage",
        aliases: &[],
        syntax: "PERCENT",
        help: "How long it must also be against the shard's snapshot; 0 never starts one unasked",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=I32_MAX).map(|value| config.auto_aof_rewrite_percentage = value)
        },
        show: |config| config.auto_aof_rewrite_percentage.to_string(),
    },
    Setting {
        name: "save",
        aliases: &[],
        syntax: "SECONDS CHANGES ...",
        help: "Redis's schedule of snapshots; any schedule keeps the log on, whatever appendonly says",
        is_mutable: true,
        parse: save,
        show: |config| config.save.clone(),
    },
    Setting {
        name: "rdb-format",
        aliases: &[],
        syntax: "RELEASE",
        help: "Which release the dump for redis-cli --rdb is written for: redis-8.8, redis-8.6, \
               redis-7.4, redis-7.2, redis-7.0, valkey-9.1, valkey-9.0 or valkey-8",
        is_mutable: true,
        parse: |config, text| text.parse().map(|format| config.rdb_format = format),
        show: |config| config.rdb_format.to_string(),
    },
];

/// The log holds every change, and so more than snapshots on any schedule would.
fn save(config: &mut Config, text: &str) -> Result<(), SettingError> {
    let words: Vec<&str> = text.split_ascii_whitespace().collect();
    let is_number = |word: &&str| word.parse::<u64>().is_ok();
    if !words.len().is_multiple_of(2) || !words.iter().all(is_number) {
        return Err(SettingError::SaveSchedule);
    }
    if !words.is_empty() && !config.appendonly {
        let reason = "nothing can be saved by a server that was started with --appendonly no";
        return Err(SettingError::Unsupported(reason));
    }
    config.save = words.join(" ");
    Ok(())
}
