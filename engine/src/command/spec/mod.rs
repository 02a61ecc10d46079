//! How a row of the table is written.

mod handler;

pub use handler::{Handler, KeyedHandler, SessionHandler, Verb};

pub(crate) use crate::spec::flags;
pub use crate::spec::{Access, Categories, Flags, KeySpec, Place, streams_keyword};

/// How a command on several shards runs as one part on each, and how their replies are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Each shard gets its keys, and answers with a count.
    Sum,
    /// Each shard gets its keys with their values, and answers as the others do.
    Pairs,
    /// Each key has one element of the array that is the reply.
    Elements,
    /// Each stream with something to read has one element or pair of the reply.
    Streams,
}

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
    /// With at most this many arguments, a command that writes only reads a setting back.
    pub query_len: Option<usize>,
    /// Without it, a command on several shards needs them all at hand.
    pub split: Option<Split>,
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
            query_len: None,
            split: None,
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

    pub const fn query_len(self, len: usize) -> Self {
        Self {
            query_len: Some(len),
            ..self
        }
    }

    pub const fn split(self, split: Split) -> Self {
        Self {
            split: Some(split),
            ..self
        }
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
