//! What the name in a rule such as `+xadd` or `-@admin` stands for.

use super::{Category, RuleError};
use crate::spec::Signature;

/// The commands of Redis 8.8 and Valkey 9.1. A rule may name any of these, so that their files load.
const REDIS_COMMANDS: &str = include_str!("redis_commands.txt");

/// The categories of the modules that come with Redis 8, and how the names of their commands begin.
const MODULE_CATEGORIES: &str = "bloom cms cuckoo json search tdigest timeseries topk";
const MODULE_PREFIXES: &str = "_ft. bf. cf. cms. ft. json. search. tdigest. timeseries. topk. ts.";

pub enum Target<'a> {
    Category(&'static Category),
    /// With its subcommands, if it has any.
    Command(&'static Signature),
    /// A command without subcommands, when this is its first argument.
    FirstArgument(&'static Signature, &'a [u8]),
    /// Something that Redis has, and this server lacks.
    Absent,
}

impl<'a> Target<'a> {
    /// `name` is in lower case.
    pub fn find(
        table: &'static [Signature],
        name: &'a [u8],
        is_allowing: bool,
    ) -> Result<Self, RuleError> {
        if let Some(category) = name.strip_prefix(b"@") {
            let is_of_module = MODULE_CATEGORIES
                .split(' ')
                .any(|it| it.as_bytes() == category);
            let own = Category::find(category).map(Self::Category);
            return (own.or(is_of_module.then_some(Self::Absent))).ok_or(RuleError::UnknownName);
        }
        if let Some(command) = own_command(table, name) {
            return Ok(Self::Command(command));
        }
        let bar = memchr::memrchr(b'|', name).filter(|_| is_allowing);
        let Some((parent, argument)) = bar.map(|bar| (&name[..bar], &name[bar + 1..])) else {
            return Self::absent(name);
        };
        let own_parent = own_command(table, parent);
        if own_parent.is_none() {
            Self::absent(parent)?;
        }
        if parent.contains(&b'|') {
            return Err(RuleError::ArgumentOfSubcommand);
        }
        if argument.is_empty() || !super::rule::is_one_word(argument) {
            return Err(RuleError::Syntax);
        }
        let prefix = &name[..=parent.len()];
        let has_subcommands = redis_commands().any(|known| known.starts_with(prefix));
        match own_parent {
            Some(command) if command.subcommands.is_empty() => {
                Ok(Self::FirstArgument(command, argument))
            }
            None if !has_subcommands => Ok(Self::Absent),
            _ => Self::absent(name),
        }
    }

    fn absent(name: &[u8]) -> Result<Self, RuleError> {
        is_foreign_command(name)
            .then_some(Self::Absent)
            .ok_or(RuleError::UnknownName)
    }
}

/// Whether Redis, Valkey or one of their modules has a command of this name, which is in lower case.
pub fn is_foreign_command(name: &[u8]) -> bool {
    let is_of_module = MODULE_PREFIXES
        .split(' ')
        .any(|it| name.starts_with(it.as_bytes()));
    (is_of_module && super::rule::is_one_word(name)) || redis_commands().any(|known| known == name)
}

fn own_command(table: &'static [Signature], name: &[u8]) -> Option<&'static Signature> {
    let mut commands = table.iter();
    commands.find(|command| command.full_name.as_bytes() == name)
}

fn redis_commands<'a>() -> impl Iterator<Item = &'a [u8]> {
    REDIS_COMMANDS.split_ascii_whitespace().map(str::as_bytes)
}
