//! What the name in a rule such as `+xadd` or `-@admin` stands for.

use super::{Category, RuleError};
use crate::spec::Signature;

/// What `COMMAND LIST` gives on Redis 8.8. A rule may name any of these, so that its files load.
const REDIS_COMMANDS: &str = include_str!("redis_commands.txt");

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
            let category = Category::find(category).ok_or(RuleError::UnknownName)?;
            return Ok(Self::Category(category));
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
        let is_known = redis_commands().any(|known| known == name);
        is_known
            .then_some(Self::Absent)
            .ok_or(RuleError::UnknownName)
    }
}

fn own_command(table: &'static [Signature], name: &[u8]) -> Option<&'static Signature> {
    let mut commands = table.iter();
    commands.find(|command| command.full_name.as_bytes() == name)
}

fn redis_commands<'a>() -> impl Iterator<Item = &'a [u8]> {
    REDIS_COMMANDS.split_ascii_whitespace().map(str::as_bytes)
}
