//! What each format of a dump has a place for.

use super::listpack::Sizes;
use crate::config::RdbFormat;
use crate::rdb_value::members::Expiries;
use crate::rdb_value::stream::Layout;

#[derive(Clone, Copy)]
pub struct Target {
    /// The first bytes of a file.
    pub header: &'static [u8; 9],
    pub(super) layout: Layout,
    /// Of a hash with fields that expire.
    pub(super) expiries: Expiries,
    pub(super) sizes: Sizes,
}

impl Target {
    pub fn of(format: RdbFormat) -> Self {
        use RdbFormat::{Redis70, Redis72, Redis74, Redis86, Redis88, Valkey8, Valkey90, Valkey91};
        let (header, layout, expiries) = match format {
            Redis88 => (b"REDIS0014", Layout::Releases, Expiries::AfterEarliest),
            Redis86 => (b"REDIS0013", Layout::Idempotency, Expiries::AfterEarliest),
            Redis74 => (b"REDIS0012", Layout::ActiveTimes, Expiries::AfterEarliest),
            Redis72 | Valkey8 => (b"REDIS0011", Layout::ActiveTimes, Expiries::None),
            Redis70 => (b"REDIS0010", Layout::Counters, Expiries::None),
            Valkey91 | Valkey90 => (b"VALKEY080", Layout::ActiveTimes, Expiries::Trailing),
        };
        Self {
            header,
            layout,
            expiries,
            sizes: match format {
                Redis88 | Valkey91 => Sizes::Shortest,
                _ => Sizes::Padded,
            },
        }
    }
}
