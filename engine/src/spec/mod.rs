//! What the table of commands says of each, apart from how it runs.

mod error;
mod signature;
mod words;

use bitflags::bitflags;

pub use error::Error;
pub use signature::Signature;
pub use words::{canonical_integer, is};

bitflags! {
    /// The low half are Redis's flags, as `COMMAND INFO` names and orders them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u64 {
        const WRITE = 1 << 0;
        const READONLY = 1 << 1;
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        const LOADING = 1 << 7;
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const FAST = 1 << 11;
        const NO_AUTH = 1 << 12;
        const NO_ASYNC_LOADING = 1 << 13;
        const NO_MANDATORY_KEYS = 1 << 14;
        const NO_MULTI = 1 << 15;
        const ALLOW_BUSY = 1 << 16;

        /// Runs on the shard that its first argument, a cursor, stands in.
        const CURSOR_SHARD = 1 << 47;
        /// Holds every shard while it runs.
        const ALL_SHARDS = 1 << 32;
        /// Shows every key, so it needs the right to read them all, and data that has caught up.
        const READS_ALL_KEYS = 1 << 45;
        /// Needs every core's figures.
        const REPORTS_CORES = 1 << 33;
        /// Needs every core's list of clients.
        const REPORTS_CLIENTS = 1 << 34;
        /// Runs at once inside `MULTI`.
        const UNQUEUED = 1 << 35;
        /// `CLIENT PAUSE … WRITE` holds it back, although it is no write.
        const MAY_PUBLISH = 1 << 53;
        /// A RESP2 connection may send it while subscribed.
        const WHILE_SUBSCRIBED = 1 << 36;
        /// A short request can have a long reply, so fewer of them are in flight at once.
        const LONG_REPLY = 1 << 37;
        /// Unless it fails, it is answered when a checkpoint ends.
        const AWAITS_CHECKPOINT = 1 << 48;
        /// Consumers need it to drain a backlog, so it runs on a full disk, and a little beyond
        /// `maxmemory`, in spite of `DENYOOM`.
        const FOR_CONSUMERS = 1 << 57;
        /// Needs the streams, groups and channels that rank highest on every core.
        const REPORTS_KEYS = 1 << 56;
    }

    /// The ACL categories that do not follow from the flags.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Categories: u32 {
        const KEYSPACE = 1 << 0;
        const LIST = 1 << 1;
        const STRING = 1 << 2;
        const STREAM = 1 << 3;
        const DANGEROUS = 1 << 4;
        const CONNECTION = 1 << 5;
        const TRANSACTION = 1 << 6;
        const ADMIN = 1 << 7;
        const SCRIPTING = 1 << 8;
        const HASH = 1 << 12;
        const SET = 1 << 13;
        const SORTED_SET = 1 << 14;
    }

    /// What a command does to a key, in the words of Redis's key specifications.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u16 {
        const RO = 1 << 0;
        const RW = 1 << 1;
        const OW = 1 << 2;
        const RM = 1 << 3;
        const ACCESS = 1 << 4;
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
        /// A shard channel, which only looks like a key.
        const NOT_KEY = 1 << 8;
        const VARIABLE_FLAGS = 1 << 9;
    }
}

impl Flags {
    /// Whether a full disk refuses a command with these flags.
    #[inline]
    pub fn adds_data(self) -> bool {
        self.contains(Self::WRITE | Self::DENYOOM) && !self.contains(Self::FOR_CONSUMERS)
    }
}

/// Joins flags in a constant: `flags!(Flags: WRITE | FAST)`.
macro_rules! flags {
    ($set:ident: $($name:ident)|+) => {
        $crate::spec::$set::empty()$(.union($crate::spec::$set::$name))+
    };
}
pub(crate) use flags;

/// Where a command's keys stand among its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    At(usize),
    /// Every `step`th argument from `first`, leaving out the last `spare`.
    From {
        first: usize,
        step: usize,
        spare: usize,
    },
    /// As many as the argument at this index says, after it.
    CountedAt(usize),
    /// The same, where a value follows each key.
    PairsCountedAt(usize),
    /// The first half of what follows the keyword `STREAMS`.
    Streams,
    /// What follows the first `keyword` from the argument `first` on. The other options take numbers.
    Option {
        keyword: &'static str,
        first: usize,
    },
    /// What follows the last `STORE` among the options of `SORT`.
    SortTarget,
    /// No argument: the patterns of `SORT` lead to any keys. See [`Self::open_pattern`].
    SortPatterns,
}

impl Place {
    /// Finds none in a malformed command, whose handler then gives the error.
    pub fn indices(self, args: &[&[u8]]) -> std::iter::StepBy<std::ops::Range<usize>> {
        let (range, step) = match self {
            Self::At(index) => (index..(index + 1).min(args.len()), 1),
            Self::From { first, step, spare } => (first..args.len().saturating_sub(spare), step),
            Self::CountedAt(index) | Self::PairsCountedAt(index) => {
                let step = if self == Self::CountedAt(index) { 1 } else { 2 };
                let count = args.get(index).and_then(|count| canonical_integer(count));
                let count = count.and_then(|count| usize::try_from(count).ok());
                let count = count
                    .filter(|&count| count <= (args.len() - index - 1).div_ceil(step))
                    .unwrap_or(0);
                (index + 1..index + 1 + count * step, step)
            }
            Self::Option { keyword, first } => {
                let mut values = first + 1..args.len();
                let index = values.find(|index| is(args[index - 1], keyword));
                (index.map_or(0..0, |index| index..index + 1), 1)
            }
            Self::SortTarget => {
                let targets = sort_operands(args).filter(|index| is(args[index - 1], "STORE"));
                (targets.last().map_or(0..0, |index| index..index + 1), 1)
            }
            Self::SortPatterns => (0..0, 1),
            Self::Streams => {
                let first = streams_keyword(args).map_or(args.len(), |keyword| keyword + 1);
                let rest = args.len() - first;
                (
                    first..first + if rest.is_multiple_of(2) { rest / 2 } else { 0 },
                    1,
                )
            }
        };
        range.step_by(step)
    }

    /// The first argument through which the request can reach keys that it does not name. It then
    /// needs every shard, and the right to every key.
    pub fn open_pattern(self, args: &[&[u8]]) -> Option<usize> {
        let is_open = |&index: &usize| !is(args[index - 1], "STORE") && args[index].contains(&b'*');
        (self == Self::SortPatterns).then(|| sort_operands(args).find(is_open))?
    }
}

/// The arguments that follow `BY`, `GET` or `STORE`, any of which may look like an option itself.
fn sort_operands(args: &[&[u8]]) -> impl Iterator<Item = usize> {
    let mut indices = 2..args.len();
    std::iter::from_fn(move || {
        indices.find(|&index| ["BY", "GET", "STORE"].iter().any(|it| is(args[index], it)))?;
        indices.next()
    })
}

/// Steps over the options, since a group or a consumer may itself be named `STREAMS`.
pub fn streams_keyword(args: &[&[u8]]) -> Option<usize> {
    let mut index = 1;
    loop {
        index += match *args.get(index)? {
            word if is(word, "STREAMS") => return Some(index),
            word if is(word, "GROUP") => 3,
            word if is(word, "NOACK") => 1,
            _ => 2,
        };
    }
}

#[derive(Clone, Copy, Debug)]
pub struct KeySpec(pub Place, pub Access);
