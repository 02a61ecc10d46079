//! The directives of Redis and Valkey that ringtide does not follow.
//!
//! One is refused if a server without it would lose data, let others in, or lock clients out. The
//! rest do not apply, and are only listed in a warning.

use std::path::Path;

use ringtide_engine::Setting;

/// Those that do not apply, whatever their value.
const INAPPLICABLE: &str = include_str!("inapplicable.txt");

/// Redis 8 and Valkey's bundle come with these. They add data types, and an import reports any keys of those.
const BUNDLED_MODULES: [&str; 7] = [
    "redisbloom",
    "redisearch",
    "rejson",
    "redistimeseries",
    "libjson",
    "libsearch",
    "libvalkey_bloom",
];

/// How the names of their settings begin. None of those is about access.
const MODULE_PREFIXES: [&str; 8] = [
    "bf-", "cf-", "json-", "search-", "ts-", "bf.", "json.", "search.",
];

/// A directive that is refused, unless its value asks for nothing.
pub struct Guard {
    pub names: &'static [&'static str],
    /// Whether each line adds to the others. If not, only the last counts.
    pub accumulates: bool,
    /// Gets the value in lower case.
    pub is_harmless: fn(&str) -> bool,
    pub reason: &'static str,
}

pub const GUARDS: &[Guard] = &[
    Guard {
        names: &["min-replicas-to-write", "min-slaves-to-write"],
        accumulates: false,
        is_harmless: |value| value == "0",
        reason: "without peers, writes would be acknowledged with no copy elsewhere",
    },
    Guard {
        names: &["cluster-enabled"],
        accumulates: false,
        is_harmless: |value| value == "no",
        reason: "without peers, this server would answer for the keys of other nodes",
    },
    Guard {
        names: &["sentinel"],
        accumulates: true,
        is_harmless: |_| false,
        reason: "ringtide watches no other servers; a group answers for itself on sentinel-port",
    },
    Guard {
        names: &["loadmodule"],
        accumulates: true,
        is_harmless: is_bundled_module,
        reason: "there are no modules, and this one may hold data or check passwords",
    },
    Guard {
        names: &["tls-key-file-pass"],
        accumulates: false,
        is_harmless: str::is_empty,
        reason: "an encrypted key cannot be read; decrypt it with `openssl pkey`",
    },
    Guard {
        names: &["tls-auth-clients-user"],
        accumulates: false,
        is_harmless: |value| value == "off",
        reason: "a certificate logs nobody in, so its holder would be the default user; use AUTH",
    },
    Guard {
        names: &["unixsocketgroup"],
        accumulates: false,
        is_harmless: str::is_empty,
        reason: "the socket would belong to another group; run the server in this one",
    },
];

fn is_bundled_module(value: &str) -> bool {
    let path = Path::new(value.split(' ').next().unwrap_or_default());
    let stem = path.file_stem().unwrap_or_default();
    BUNDLED_MODULES.iter().any(|name| stem == *name)
}

pub fn guard(name: &str) -> Option<&'static Guard> {
    GUARDS.iter().find(|guard| guard.names.contains(&name))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    let guarded = GUARDS.iter().flat_map(|guard| guard.names).copied();
    guarded.chain(INAPPLICABLE.split_ascii_whitespace())
}

/// A slip such as `ts-port` is not one.
pub fn is_module_setting(name: &str) -> bool {
    let is_slip = || Setting::all().any(|it| strsim::damerau_levenshtein(name, it.name) <= 1);
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    MODULE_PREFIXES.iter().any(|it| name.starts_with(it))
        && name.len() <= 128
        && name.bytes().all(is_name)
        && !is_slip()
}

/// Whether Redis has this value for a setting that has only one in ringtide.
pub fn is_other_choice(name: &str, value: &str) -> bool {
    match name {
        // Without eviction, a full server refuses writes. That loses nothing.
        "maxmemory-policy" => value.split_once('-').is_some_and(|(keys, order)| {
            ["volatile", "allkeys"].contains(&keys)
                && ["lru", "lfu", "lrm", "random", "ttl"].contains(&order)
        }),
        _ => false,
    }
}
