//! The settings for encodings that ringtide does not have. Tools set them, so they are kept and
//! shown, and the log says that they change nothing.

use super::{I32_MAX, Setting};
use crate::config::value::{integer, memory};

#[derive(Clone, Debug)]
pub struct Inert {
    list_max_listpack_size: i64,
    list_compress_depth: i64,
    hll_sparse_max_bytes: u64,
    array_slice_size: i64,
    array_sparse_kmax: i64,
    array_sparse_kmin: i64,
}

impl Default for Inert {
    fn default() -> Self {
        Self {
            list_max_listpack_size: -2,
            list_compress_depth: 0,
            hll_sparse_max_bytes: 3000,
            array_slice_size: 4096,
            array_sparse_kmax: 10,
            array_sparse_kmin: 5,
        }
    }
}

impl Setting {
    /// Whether its value changes nothing, for the reason that its help gives.
    pub fn is_inert(&self) -> bool {
        SETTINGS.iter().any(|setting| setting.name == self.name)
    }
}

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "list-max-listpack-size",
        aliases: &["list-max-ziplist-size"],
        syntax: "NUMBER",
        help: "No effect: the chunks of a list have a fixed size of 4 KiB",
        is_mutable: true,
        parse: |config, text| {
            integer(text, -I32_MAX - 1..=I32_MAX)
                .map(|value| config.inert.list_max_listpack_size = value)
        },
        show: |config| config.inert.list_max_listpack_size.to_string(),
    },
    Setting {
        name: "list-compress-depth",
        aliases: &[],
        syntax: "COUNT",
        help: "No effect: lists are not compressed",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=I32_MAX).map(|value| config.inert.list_compress_depth = value)
        },
        show: |config| config.inert.list_compress_depth.to_string(),
    },
    Setting {
        name: "hll-sparse-max-bytes",
        aliases: &[],
        syntax: "BYTES",
        help: "No effect: there is no HyperLogLog",
        is_mutable: true,
        parse: |config, text| {
            memory(text, 0..=i64::MAX).map(|value| config.inert.hll_sparse_max_bytes = value)
        },
        show: |config| config.inert.hll_sparse_max_bytes.to_string(),
    },
    Setting {
        name: "array-slice-size",
        aliases: &[],
        syntax: "COUNT",
        help: "No effect: there are no arrays",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 256..=65_536).map(|value| config.inert.array_slice_size = value)
        },
        show: |config| config.inert.array_slice_size.to_string(),
    },
    Setting {
        name: "array-sparse-kmax",
        aliases: &[],
        syntax: "COUNT",
        help: "No effect: there are no arrays",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=256).map(|value| config.inert.array_sparse_kmax = value)
        },
        show: |config| config.inert.array_sparse_kmax.to_string(),
    },
    Setting {
        name: "array-sparse-kmin",
        aliases: &[],
        syntax: "COUNT",
        help: "No effect: there are no arrays",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=256).map(|value| config.inert.array_sparse_kmin = value)
        },
        show: |config| config.inert.array_sparse_kmin.to_string(),
    },
];
