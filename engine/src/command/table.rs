//! The one table of commands. Dispatch, routing, `COMMAND` and the reference in the docs read it.

use std::ops::Deref;
use std::sync::LazyLock;

use super::parse::is;
use super::spec::{Access, Flags, Handler, KeySpec, Place, Spec};
use super::{
    Error, admin, connection, export, hash, key, list, persistence, pubsub, script, set,
    sorted_set, stream, string, transaction,
};
use crate::base::short;
use crate::spec::Signature;

const FAMILIES: [(&str, &[Spec]); 14] = [
    ("stream", stream::COMMANDS),
    ("pubsub", pubsub::COMMANDS),
    ("list", list::COMMANDS),
    ("hash", hash::COMMANDS),
    ("set", set::COMMANDS),
    ("sorted-set", sorted_set::COMMANDS),
    ("string", string::COMMANDS),
    ("generic", key::COMMANDS),
    ("transactions", transaction::COMMANDS),
    ("scripting", script::COMMANDS),
    ("connection", connection::COMMANDS),
    ("server", admin::COMMANDS),
    ("server", persistence::COMMANDS),
    ("server", export::COMMANDS),
];

const BUCKET_COUNT: usize = 1024;

pub static TABLE: LazyLock<Table> = LazyLock::new(Table::new);

/// A command or a subcommand: its signature, and the row with its handler.
pub struct Command {
    signature: Signature,
    pub spec: Spec,
    /// The group that Redis's documentation files it under.
    pub family: &'static str,
    /// The index of its key, if it always has exactly one.
    pub sole_key: Option<usize>,
    /// Whether it is a command on keys, and has no subcommands.
    pub is_keyed: bool,
}

impl Deref for Command {
    type Target = Signature;

    #[inline]
    fn deref(&self) -> &Signature {
        &self.signature
    }
}

/// An empty one has the length 0.
#[derive(Clone, Copy, Default)]
struct Bucket {
    folded: [u64; 2],
    len: u32,
    id: u32,
}

pub struct Table {
    commands: Vec<Command>,
    signatures: Vec<Signature>,
    top_level_len: usize,
    /// Open addressing. The names are fixed, so a client cannot make a chain long.
    buckets: Box<[Bucket; BUCKET_COUNT]>,
}

impl Table {
    fn new() -> Self {
        let mut table = Self {
            commands: Vec::new(),
            signatures: Vec::new(),
            top_level_len: 0,
            buckets: Box::new([Bucket::default(); BUCKET_COUNT]),
        };
        for (family, specs) in FAMILIES {
            specs
                .iter()
                .for_each(|spec| table.add(*spec, spec.name.to_owned(), family));
        }
        table.top_level_len = table.commands.len();
        for id in 0..table.top_level_len {
            let Command { spec, family, .. } = table.commands[id];
            let first = table.commands.len();
            for subcommand in spec.subcommands {
                table.add(
                    *subcommand,
                    format!("{}|{}", spec.name, subcommand.name),
                    family,
                );
            }
            table.commands[id].signature.subcommands = first..table.commands.len();
            let name = spec.name.as_bytes();
            assert!(name.len() <= short::LONGEST, "a command's name is short");
            let bucket = &mut table.buckets[table.bucket_for(name)];
            assert_eq!(bucket.len, 0, "{} is in the table twice", spec.name);
            *bucket = Bucket {
                folded: fold(name),
                len: name.len() as u32,
                id: id as u32,
            };
        }
        table.signatures = table
            .commands
            .iter()
            .map(|it| it.signature.clone())
            .collect();
        table
    }

    fn add(&mut self, spec: Spec, full_name: String, family: &'static str) {
        let sole_key = match spec.keys {
            _ if spec.flags.contains(Flags::ALL_SHARDS) => None,
            [KeySpec(Place::At(index), access)] if !access.contains(Access::NOT_KEY) => {
                Some(*index)
            }
            _ => None,
        };
        let signature = Signature {
            id: self.commands.len(),
            name: spec.name,
            full_name,
            flags: spec.flags,
            categories: spec.categories,
            keys: spec.keys,
            query_len: spec.query_len,
            subcommands: 0..0,
        };
        self.commands.push(Command {
            signature,
            spec,
            family,
            sole_key,
            is_keyed: matches!(spec.handler, Handler::Keyed(_)) && spec.subcommands.is_empty(),
        });
    }

    /// The bucket that holds the name, or the empty one where it would go.
    #[inline(always)]
    fn bucket_for(&self, name: &[u8]) -> usize {
        let [first, last] = fold(name);
        let hash = (first ^ last << 7).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut at = (hash >> (64 - BUCKET_COUNT.ilog2())) as usize;
        loop {
            let Bucket { folded, len, .. } = self.buckets[at];
            if (len as usize == name.len() && folded[0] == first && folded[1] == last) || len == 0 {
                return at;
            }
            at = (at + 1) % BUCKET_COUNT;
        }
    }

    /// Every command, then every subcommand.
    pub fn all(&self) -> &[Command] {
        &self.commands
    }

    /// The same, for the layers that may not know the handlers.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    pub fn top_level(&self) -> &[Command] {
        &self.commands[..self.top_level_len]
    }

    #[inline(always)]
    pub fn find(&self, name: &[u8]) -> Option<&Command> {
        let bucket = &self.buckets[self.bucket_for(name)];
        (bucket.len != 0).then(|| &self.commands[bucket.id as usize])
    }

    pub fn subcommands(&self, parent: &Command) -> &[Command] {
        &self.commands[parent.subcommands.clone()]
    }

    /// The command or subcommand that a request names. Its arity is not checked.
    #[inline]
    pub fn resolve(&self, args: &[&[u8]]) -> Result<&Command, Error> {
        let command = self
            .find(args[0])
            .ok_or_else(|| Error::unknown_command(args))?;
        if command.subcommands.is_empty() || args.len() == 1 {
            debug_assert!(args.len() == 1 || !matches!(command.spec.handler, Handler::Container));
            return Ok(command);
        }
        let named = self
            .subcommands(command)
            .iter()
            .find(|sub| is(args[1], sub.spec.name));
        named.ok_or_else(|| Error::unknown_subcommand(args))
    }
}

/// A name in lower case as two words. Setting a bit folds the case of a letter.
#[inline(always)]
fn fold(name: &[u8]) -> [u64; 2] {
    short::ends(name).map(|word| word | 0x2020_2020_2020_2020)
}
