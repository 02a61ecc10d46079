//! One command as routing, rights and statistics see it.

use std::ops::Range;

use super::{Access, Categories, Flags, KeySpec, Place, is, streams_keyword};
use crate::routing::{Cursor, Router, ShardSet};

/// A command or a subcommand, without its handler.
#[derive(Clone)]
pub struct Signature {
    /// Its place in the table.
    pub id: usize,
    /// In lower case. For a subcommand, its own word alone.
    pub name: &'static str,
    /// As in `xgroup|create`.
    pub full_name: String,
    pub flags: Flags,
    pub categories: Categories,
    pub keys: &'static [KeySpec],
    /// With at most this many arguments, it only reads.
    pub query_len: Option<usize>,
    /// Their places in the table.
    pub subcommands: Range<usize>,
}

impl Signature {
    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn keys<'a>(&self, args: &[&'a [u8]]) -> impl Iterator<Item = (&'a [u8], Access)> {
        let real = self
            .keys
            .iter()
            .filter(|spec| !spec.1.contains(Access::NOT_KEY));
        real.flat_map(move |&KeySpec(place, access)| {
            place.indices(args).map(move |index| (args[index], access))
        })
    }

    /// Whether this request only reads, although its command can write.
    pub fn is_query(&self, args: &[&[u8]]) -> bool {
        self.query_len >= Some(args.len())
    }

    /// The shards that it must hold.
    pub fn shards(&self, args: &[&[u8]], router: &Router) -> ShardSet {
        if self.has(Flags::CURSOR_SHARD) {
            let cursor = Cursor::parse(args[1]).unwrap_or_default();
            return ShardSet::of(router.shard_at(cursor));
        }
        let is_open = |key: &KeySpec| key.0.open_pattern(args).is_some();
        if self.has(Flags::ALL_SHARDS) || self.keys.iter().any(is_open) {
            return router.shards().collect();
        }
        self.keys(args)
            .map(|(name, _)| router.shard_of(name))
            .collect()
    }

    /// Whether this request can leave its client waiting. A false alarm costs only time.
    #[inline(always)]
    pub fn may_block(&self, args: &[&[u8]]) -> bool {
        self.has(Flags::BLOCKING) && self.asks_to_block(args)
    }

    #[inline(never)]
    fn asks_to_block(&self, args: &[&[u8]]) -> bool {
        match self.keys {
            [KeySpec(Place::Streams, _)] => args[..streams_keyword(args).unwrap_or(0)]
                .iter()
                .any(|arg| is(arg, "BLOCK")),
            _ => true,
        }
    }
}
