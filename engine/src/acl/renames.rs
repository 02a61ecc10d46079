//! The names by which clients and scripts reach commands, after `rename-command`.
//!
//! A request is given its command's true name as it comes in. So rules of users, `MONITOR`, the
//! statistics and whatever the server stores or sends to itself know only true names.

use ringtide_resp::Args;

use super::names::is_foreign_command;
use crate::config::{Config, Secret};
use crate::spec::Signature;

/// The texts show no new name, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenameError {
    /// Passing over a misspelt name would leave the command open.
    #[error("there is no command {0:?}, or it has been renamed already")]
    Unknown(String),
    #[error("the new name for {0:?} is that of another command")]
    Taken(String),
}

/// What a name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Nothing,
    /// By its true name.
    Command(&'static str),
    /// A command of Redis that this server lacks.
    Foreign,
}

/// The names whose meaning has changed, in lower case.
#[derive(Default)]
pub struct Renames(Vec<(Box<str>, Meaning)>);

impl Renames {
    pub fn new(table: &'static [Signature], config: &Config) -> Result<Self, RenameError> {
        let mut renames = Self::default();
        for (old, Secret(new)) in &config.rename_command {
            let meaning = renames.meaning_among(table, old);
            if meaning == Meaning::Nothing {
                return Err(RenameError::Unknown(old.clone()));
            }
            renames.set(old, Meaning::Nothing);
            if renames.meaning_among(table, new) != Meaning::Nothing {
                return Err(RenameError::Taken(old.clone()));
            }
            if !new.is_empty() {
                renames.set(new, meaning);
            }
        }
        Ok(renames)
    }

    fn meaning_among(&self, table: &'static [Signature], name: &str) -> Meaning {
        let own = table.iter().find(|command| command.full_name == name);
        match (self.find(name.as_bytes()), own) {
            (Some(meaning), _) => meaning,
            _ if name.contains('|') => Meaning::Nothing,
            (None, Some(command)) => Meaning::Command(command.name),
            (None, None) if is_foreign_command(name.as_bytes()) => Meaning::Foreign,
            (None, None) => Meaning::Nothing,
        }
    }

    fn set(&mut self, name: &str, meaning: Meaning) {
        self.0.retain(|(other, _)| **other != *name);
        self.0.push((name.into(), meaning));
    }

    /// `None` if the name means what it does without renames.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Meaning> {
        let mut changed = self.0.iter();
        let found = changed.find(|(it, _)| name.eq_ignore_ascii_case(it.as_bytes()));
        found.map(|(_, meaning)| *meaning)
    }

    /// `None` if the name reaches no command any more.
    pub fn true_name<'a>(&self, name: &'a [u8]) -> Option<&'a [u8]> {
        match self.find(name) {
            None => Some(name),
            Some(Meaning::Command(name)) => Some(name.as_bytes()),
            Some(Meaning::Nothing | Meaning::Foreign) => None,
        }
    }

    /// The request under its command's true name.
    pub fn translate<'a>(&self, request: &[&'a [u8]]) -> Option<Args<'a>> {
        let name = self.true_name(request[0])?;
        let mut request = Args::from_slice(request);
        request[0] = name;
        Some(request)
    }

    /// Whether some name reaches this command or subcommand.
    pub fn reaches(&self, command: &Signature) -> bool {
        let name = command.full_name.split('|').next().unwrap_or_default();
        let means_it =
            |(_, meaning): &(_, Meaning)| matches!(*meaning, Meaning::Command(it) if it == name);
        self.find(name.as_bytes()).is_none() || self.0.iter().any(means_it)
    }
}
