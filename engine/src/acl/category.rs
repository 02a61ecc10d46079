//! The categories of commands, by which rules such as `+@read` name many at once.

use crate::spec::{Categories, Flags, Signature};

pub struct Category {
    pub name: &'static str,
    pub includes: fn(&Signature) -> bool,
}

impl Category {
    pub fn find(name: &[u8]) -> Option<&'static Self> {
        let is_named = |category: &&Self| name.eq_ignore_ascii_case(category.name.as_bytes());
        CATEGORIES.iter().find(is_named)
    }

    /// The categories that a command is in.
    pub fn of(command: &Signature) -> impl Iterator<Item = &'static Self> {
        CATEGORIES.iter().filter(|it| (it.includes)(command))
    }

    const fn new(name: &'static str, includes: fn(&Signature) -> bool) -> Self {
        Self { name, includes }
    }

    /// A category of Redis that has no command here.
    const fn empty(name: &'static str) -> Self {
        Self::new(name, |_| false)
    }
}

fn is_filed(command: &Signature, categories: Categories) -> bool {
    command.categories.contains(categories)
}

/// In the order of Redis.
pub const CATEGORIES: &[Category] = &[
    Category::new("keyspace", |it| is_filed(it, Categories::KEYSPACE)),
    // The right to read is not yet the right to run programs.
    Category::new("read", |it| {
        it.has(Flags::READONLY) && !is_filed(it, Categories::SCRIPTING)
    }),
    // The right to write keys is not yet the right to set rules for all of them.
    Category::new("write", |it| it.has(Flags::WRITE) && !it.has(Flags::ADMIN)),
    Category::new("set", |it| is_filed(it, Categories::SET)),
    Category::new("sortedset", |it| is_filed(it, Categories::SORTED_SET)),
    Category::new("list", |it| is_filed(it, Categories::LIST)),
    Category::new("hash", |it| is_filed(it, Categories::HASH)),
    Category::new("string", |it| is_filed(it, Categories::STRING)),
    Category::empty("array"),
    Category::empty("bitmap"),
    Category::empty("hyperloglog"),
    Category::empty("geo"),
    Category::new("stream", |it| is_filed(it, Categories::STREAM)),
    Category::new("pubsub", |it| it.has(Flags::PUBSUB)),
    Category::new("admin", |it| {
        it.has(Flags::ADMIN) || is_filed(it, Categories::ADMIN)
    }),
    Category::new("fast", |it| it.has(Flags::FAST)),
    Category::new("slow", |it| !it.has(Flags::FAST)),
    Category::new("blocking", |it| it.has(Flags::BLOCKING)),
    Category::new("dangerous", |it| {
        it.has(Flags::ADMIN) || is_filed(it, Categories::DANGEROUS)
    }),
    Category::new("connection", |it| is_filed(it, Categories::CONNECTION)),
    Category::new("transaction", |it| is_filed(it, Categories::TRANSACTION)),
    Category::new("scripting", |it| is_filed(it, Categories::SCRIPTING)),
];
