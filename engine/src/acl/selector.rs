//! One set of rights: to commands, to keys and to channels. A request must fit a single set.

use std::sync::Arc;

use bitflags::bitflags;

use super::names::Target;
use super::rule::is_one_word;
use super::{Reason, RuleError};
use crate::config::ChannelDefault;
use crate::glob::Glob;
use crate::spec::{Access, Flags, KeySpec, Signature};

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct KeyRights: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

impl KeyRights {
    fn needed(command: &Signature, access: Access, args: &[&[u8]]) -> Self {
        if access.contains(Access::VARIABLE_FLAGS) && command.is_query(args) {
            return Self::READ;
        }
        let is_get = |arg: &&[u8]| arg.eq_ignore_ascii_case(b"GET");
        let is_plain_set = command.name == "set" && !args.iter().skip(3).any(is_get);
        let mut rights = Self::empty();
        rights.set(Self::READ, access.contains(Access::ACCESS) && !is_plain_set);
        let changes = Access::INSERT | Access::UPDATE | Access::DELETE;
        rights.set(Self::WRITE, access.intersects(changes));
        rights
    }

    /// The letters between `%` and `~`.
    fn parse(letters: &[u8]) -> Result<Self, RuleError> {
        match &letters.to_ascii_uppercase()[..] {
            b"R" => Ok(Self::READ),
            b"W" => Ok(Self::WRITE),
            b"RW" | b"WR" => Ok(Self::all()),
            _ => Err(RuleError::Syntax),
        }
    }

    fn prefix(self) -> &'static [u8] {
        match self {
            Self::READ => b"%R~",
            Self::WRITE => b"%W~",
            _ => b"~",
        }
    }
}

struct Pattern {
    text: Box<[u8]>,
    glob: Glob,
}

impl Pattern {
    fn new(text: &[u8]) -> Result<Arc<Self>, RuleError> {
        if !is_one_word(text) {
            return Err(RuleError::Syntax);
        }
        let (text, glob) = (text.into(), Glob::new(text));
        Ok(Arc::new(Self { text, glob }))
    }
}

#[derive(Clone)]
pub struct Selector {
    pub(super) table: &'static [Signature],
    /// By place in the table.
    commands: Vec<bool>,
    /// Commands that are allowed only with a certain first argument.
    first_arguments: Vec<(usize, Box<[u8]>)>,
    /// `+@all` or `-@all`, then each rule about commands that no later one has made void.
    command_rules: Vec<Vec<u8>>,
    /// `None` allows all, here and for channels.
    keys: Option<Vec<(Arc<Pattern>, KeyRights)>>,
    channels: Option<Vec<Arc<Pattern>>>,
}

impl Selector {
    pub(super) fn new(table: &'static [Signature], channels: ChannelDefault) -> Self {
        Self {
            table,
            commands: vec![false; table.len()],
            first_arguments: Vec::new(),
            command_rules: vec![b"-@all".to_vec()],
            keys: Some(Vec::new()),
            channels: (channels == ChannelDefault::None).then(Vec::new),
        }
    }

    pub(super) fn apply(&mut self, rule: &[u8]) -> Result<(), RuleError> {
        let lowered = rule.to_ascii_lowercase();
        match &lowered[..] {
            b"allkeys" | b"~*" => self.keys = None,
            b"resetkeys" => self.keys = Some(Vec::new()),
            b"allchannels" | b"&*" => self.channels = None,
            b"resetchannels" => self.channels = Some(Vec::new()),
            b"allcommands" | b"+@all" => self.reset_commands(true),
            b"nocommands" | b"-@all" => self.reset_commands(false),
            // Valkey writes this into every user. Here all users have all databases.
            b"alldbs" => {}
            b"resetdbs" | [b'd', b'b', b'=', ..] => return Err(RuleError::Databases),
            [b'~' | b'%', ..] => self.add_keys(rule)?,
            [b'&', ..] => self.add_channels(&rule[1..])?,
            [b'+' | b'-', ..] => self.change_commands(lowered)?,
            _ => return Err(RuleError::Syntax),
        }
        Ok(())
    }

    fn add_keys(&mut self, rule: &[u8]) -> Result<(), RuleError> {
        let keys = self.keys.as_mut().ok_or(RuleError::AfterAllKeys)?;
        let tilde = memchr::memchr(b'~', rule).unwrap_or(rule.len());
        let rights = match tilde {
            0 => KeyRights::all(),
            _ => KeyRights::parse(&rule[1..tilde])?,
        };
        let pattern = Pattern::new(rule.get(tilde + 1..).unwrap_or_default())?;
        match keys.iter_mut().find(|(old, _)| old.text == pattern.text) {
            Some((_, old_rights)) => *old_rights |= rights,
            None => keys.push((pattern, rights)),
        }
        Ok(())
    }

    fn add_channels(&mut self, text: &[u8]) -> Result<(), RuleError> {
        let channels = self.channels.as_mut().ok_or(RuleError::AfterAllChannels)?;
        if !channels.iter().any(|old| *old.text == *text) {
            channels.push(Pattern::new(text)?);
        }
        Ok(())
    }

    fn reset_commands(&mut self, is_allowed: bool) {
        self.commands.fill(is_allowed);
        self.first_arguments.clear();
        self.command_rules = vec![if is_allowed { b"+@all" } else { b"-@all" }.to_vec()];
    }

    fn change_commands(&mut self, rule: Vec<u8>) -> Result<(), RuleError> {
        let (is_allowed, name) = (rule[0] == b'+', &rule[1..]);
        match Target::find(self.table, name, is_allowed)? {
            Target::Category(category) => {
                let members = self.table.iter().filter(|it| (category.includes)(it));
                members.for_each(|command| self.set_command(command.id, is_allowed));
            }
            Target::Command(command) => {
                let family = command.subcommands.clone().chain([command.id]);
                family.for_each(|id| self.set_command(id, is_allowed));
            }
            Target::FirstArgument(command, argument) => {
                let allowed = (command.id, argument.into());
                if !self.first_arguments.contains(&allowed) {
                    self.first_arguments.push(allowed);
                }
            }
            Target::Absent => {}
        }
        let is_overridden = |old: &[u8]| matches!(old.strip_prefix(name), Some([] | [b'|', ..]));
        self.command_rules.retain(|old| !is_overridden(&old[1..]));
        self.command_rules.push(rule);
        Ok(())
    }

    fn set_command(&mut self, id: usize, is_allowed: bool) {
        self.commands[id] = is_allowed;
        self.first_arguments.retain(|(command, _)| *command != id);
    }

    pub(super) fn allows_everything(&self) -> bool {
        self.keys.is_none() && self.channels.is_none() && !self.commands.contains(&false)
    }

    /// The error says what is lacking, and for which argument.
    pub(super) fn check(&self, command: &Signature, args: &[&[u8]]) -> Result<(), (Reason, usize)> {
        if !self.allows_command(command, args) {
            return Err((Reason::Command, 0));
        }
        if let Some(index) = self.first_refused_key(command, args) {
            return Err((Reason::Key, index));
        }
        if self.channels.is_none() || !command.has(Flags::PUBSUB) {
            return Ok(());
        }
        let refused = match command.name {
            "publish" | "spublish" => (!self.allows_channel(args[1])).then_some(1),
            "subscribe" | "ssubscribe" => (1..args.len()).find(|&i| !self.allows_channel(args[i])),
            "psubscribe" => (1..args.len()).find(|&i| !self.allows_pattern(args[i])),
            _ => None,
        };
        refused.map_or(Ok(()), |index| Err((Reason::Channel, index)))
    }

    fn allows_command(&self, command: &Signature, args: &[&[u8]]) -> bool {
        let fits = |(id, wanted): &(usize, Box<[u8]>)| {
            *id == command.id
                && args
                    .get(1)
                    .is_some_and(|it| it.eq_ignore_ascii_case(wanted))
        };
        self.commands[command.id]
            || command.has(Flags::NO_AUTH)
            || self.first_arguments.iter().any(fits)
    }

    fn first_refused_key(&self, command: &Signature, args: &[&[u8]]) -> Option<usize> {
        let patterns = self.keys.as_ref()?;
        let has_all = |needed| {
            (patterns.iter()).any(|(pattern, has)| *pattern.text == *b"*" && has.contains(needed))
        };
        if command.has(Flags::READS_ALL_KEYS) {
            return (!has_all(KeyRights::READ)).then_some(0);
        }
        let specs = command.keys.iter();
        let mut real = specs.filter(|spec| !spec.1.contains(Access::NOT_KEY));
        real.find_map(|&KeySpec(place, access)| {
            let needed = KeyRights::needed(command, access, args);
            let enough = || patterns.iter().filter(|(_, has)| has.contains(needed));
            if let Some(index) = place.open_pattern(args) {
                return (!has_all(needed)).then_some(index);
            }
            let is_refused = |&index: &usize| !enough().any(|(it, _)| it.glob.matches(args[index]));
            place.indices(args).find(is_refused)
        })
    }

    pub(super) fn allows_copy(&self, source: &[u8], target: &[u8]) -> bool {
        self.allows_key(source, KeyRights::READ) && self.allows_key(target, KeyRights::WRITE)
    }

    fn allows_key(&self, key: &[u8], needed: KeyRights) -> bool {
        self.keys.as_ref().is_none_or(|patterns| {
            let mut enough = patterns.iter().filter(|(_, has)| has.contains(needed));
            enough.any(|(pattern, _)| pattern.glob.matches(key))
        })
    }

    pub(super) fn allows_channel(&self, channel: &[u8]) -> bool {
        let allowed = self.channels.as_ref();
        allowed.is_none_or(|allowed| allowed.iter().any(|it| it.glob.matches(channel)))
    }

    /// A subscription's pattern must be one of the allowed ones to the letter.
    pub(super) fn allows_pattern(&self, pattern: &[u8]) -> bool {
        let allowed = self.channels.as_ref();
        allowed.is_none_or(|allowed| allowed.iter().any(|it| *it.text == *pattern))
    }

    pub fn command_rules(&self) -> Vec<u8> {
        self.command_rules.join(&b' ')
    }

    pub fn key_rules(&self) -> Vec<u8> {
        let Some(keys) = &self.keys else {
            return b"~*".to_vec();
        };
        let rules = keys
            .iter()
            .map(|(it, has)| [has.prefix(), &it.text].concat());
        rules.collect::<Vec<_>>().join(&b' ')
    }

    pub fn channel_rules(&self) -> Vec<u8> {
        let Some(channels) = &self.channels else {
            return b"&*".to_vec();
        };
        let rules = channels.iter().map(|it| [b"&", &*it.text].concat());
        rules.collect::<Vec<_>>().join(&b' ')
    }

    /// The rules that make this selector, whatever the default for channels is.
    pub(super) fn describe(&self) -> Vec<u8> {
        let reset = self.channels.as_ref().map(|_| b"resetchannels".to_vec());
        let mut parts = vec![
            self.key_rules(),
            reset.unwrap_or_default(),
            self.channel_rules(),
            self.command_rules(),
        ];
        parts.retain(|part| !part.is_empty());
        parts.join(&b' ')
    }
}
