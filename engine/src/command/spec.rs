//! How the table describes one command.

use bitflags::bitflags;

use super::parse::{canonical_integer, is};
use super::{Context, Error, Session};

pub type KeyedHandler = fn(&mut Context, &[&[u8]]) -> Result<(), Error>;
pub type SessionHandler = fn(&mut Session, &[&[u8]]) -> Result<(), Error>;

#[derive(Clone, Copy)]
pub enum Handler {
    /// Works on keys alone, so it runs wherever they are.
    Keyed(KeyedHandler),
    /// Works on the connection or the server, so it runs on the connection's core.
    Session(SessionHandler),
    /// Steers a transaction, and is never queued in one.
    Transaction(Verb),
    /// Has nothing but subcommands.
    Container,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Multi,
    Exec,
    Discard,
}

bitflags! {
    /// The low half are Redis's flags, as `COMMAND INFO` names and orders them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        const NO_MULTI = 1 << 14;
        const ALLOW_BUSY = 1 << 15;

        /// Holds every shard while it runs.
        const ALL_SHARDS = 1 << 32;
        /// Needs every core's figures.
        const REPORTS_CORES = 1 << 33;
        /// Needs every core's list of clients.
        const REPORTS_CLIENTS = 1 << 34;
        /// Runs at once inside `MULTI`.
        const UNQUEUED = 1 << 35;
        /// A RESP2 connection may send it while subscribed.
        const WHILE_SUBSCRIBED = 1 << 36;
        /// A short request can have a long reply, so fewer of them are in flight at once.
        const LONG_REPLY = 1 << 37;
        /// Unless it fails, it is answered when a checkpoint ends.
        const AWAITS_CHECKPOINT = 1 << 48;
        /// It only deletes, and so may run while the disk is full.
        const FREES_DISK = 1 << 57;
        /// It is answered when every core has handed in its part of a scrape.
        const AWAITS_SCRAPE = 1 << 56;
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

/// Joins flags in a constant: `flags!(Flags: WRITE | FAST)`.
macro_rules! flags {
    ($set:ident: $($name:ident)|+) => {
        $crate::command::spec::$set::empty()$(.union($crate::command::spec::$set::$name))+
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
    /// The first half of what follows the keyword `STREAMS`.
    Streams,
    /// The value of an option, where options come in pairs from the argument `first` on.
    Option {
        keyword: &'static str,
        first: usize,
    },
}

impl Place {
    /// Finds none in a malformed command, whose handler then gives the error.
    pub fn indices(self, args: &[&[u8]]) -> std::iter::StepBy<std::ops::Range<usize>> {
        let (range, step) = match self {
            Self::At(index) => (index..(index + 1).min(args.len()), 1),
            Self::From { first, step, spare } => (first..args.len().saturating_sub(spare), step),
            Self::CountedAt(index) => {
                let count = args.get(index).and_then(|count| canonical_integer(count));
                let count = count.and_then(|count| usize::try_from(count).ok());
                let count = count
                    .filter(|&count| count < args.len() - index)
                    .unwrap_or(0);
                (index + 1..index + 1 + count, 1)
            }
            Self::Option { keyword, first } => {
                let mut values = (first + 1..args.len()).step_by(2);
                let index = values.find(|index| is(args[index - 1], keyword));
                (index.map_or(0..0, |index| index..index + 1), 1)
            }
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

#[derive(Clone, Copy)]
pub struct Spec {
    /// In lower case. For a subcommand, its own word alone.
    pub name: &'static str,
    /// The number of arguments with the name, or minus the least number.
    pub arity: i32,
    pub handler: Handler,
    pub flags: Flags,
    pub categories: Categories,
    pub keys: &'static [KeySpec],
    pub subcommands: &'static [Spec],
    /// What follows the name.
    pub syntax: &'static str,
    pub summary: &'static str,
}

impl Spec {
    pub const fn new(name: &'static str, arity: i32, handler: Handler) -> Self {
        Self {
            name,
            arity,
            handler,
            flags: Flags::empty(),
            categories: Categories::empty(),
            keys: &[],
            subcommands: &[],
            syntax: "",
            summary: "",
        }
    }

    pub const fn keyed(name: &'static str, arity: i32, handler: KeyedHandler) -> Self {
        Self::new(name, arity, Handler::Keyed(handler))
    }

    pub const fn session(name: &'static str, arity: i32, handler: SessionHandler) -> Self {
        Self::new(name, arity, Handler::Session(handler))
    }

    pub const fn container(name: &'static str, subcommands: &'static [Spec]) -> Self {
        Self::new(name, -2, Handler::Container).subcommands(subcommands)
    }

    pub const fn subcommands(self, subcommands: &'static [Spec]) -> Self {
        Self {
            subcommands,
            ..self
        }
    }

    pub const fn flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    pub const fn categories(self, categories: Categories) -> Self {
        Self { categories, ..self }
    }

    pub const fn keys(self, keys: &'static [KeySpec]) -> Self {
        Self { keys, ..self }
    }

    pub const fn doc(self, syntax: &'static str, summary: &'static str) -> Self {
        Self {
            syntax,
            summary,
            ..self
        }
    }

    pub fn accepts(&self, arg_count: usize) -> bool {
        let wanted = self.arity.unsigned_abs() as usize;
        arg_count == wanted || (self.arity < 0 && arg_count > wanted)
    }
}
