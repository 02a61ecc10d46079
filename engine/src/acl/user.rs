//! One user: how to log in as it, and what it may do.

use super::password::Hash;
use super::rule::split_selector;
use super::{Denial, Reason, RuleError, Selector};
use crate::base::UserId;
use crate::config::ChannelDefault;
use crate::spec::Signature;

#[derive(Clone)]
pub struct User {
    pub id: UserId,
    pub name: Box<[u8]>,
    is_enabled: bool,
    /// `None` takes any password.
    passwords: Option<Vec<Hash>>,
    /// Concerns `RESTORE`, which this server lacks. It is kept for files that go back to Redis.
    skips_sanitizing: bool,
    /// The user's own rights, then those in parentheses.
    selectors: Vec<Selector>,
}

impl User {
    /// A user who cannot log in, and may run nothing.
    pub(super) fn new(
        table: &'static [Signature],
        id: UserId,
        name: &[u8],
        channels: ChannelDefault,
    ) -> Self {
        Self {
            id,
            name: name.into(),
            is_enabled: false,
            passwords: Some(Vec::new()),
            skips_sanitizing: false,
            selectors: vec![Selector::new(table, channels)],
        }
    }

    /// The commands that its rules are about.
    pub(super) fn table(&self) -> &'static [Signature] {
        self.selectors[0].table
    }

    pub fn apply(&mut self, rule: &[u8], channels: ChannelDefault) -> Result<(), RuleError> {
        match &rule.to_ascii_lowercase()[..] {
            b"" => {}
            b"on" => self.is_enabled = true,
            b"off" => self.is_enabled = false,
            b"nopass" => self.passwords = None,
            b"resetpass" => self.passwords = Some(Vec::new()),
            b"sanitize-payload" => self.skips_sanitizing = false,
            b"skip-sanitize-payload" => self.skips_sanitizing = true,
            b"clearselectors" => self.selectors.truncate(1),
            b"reset" => *self = Self::new(self.table(), self.id, &self.name, channels),
            [b'>', ..] => self.add_password(Hash::of(&rule[1..])),
            [b'#', ..] => self.add_password(Hash::parse(&rule[1..])?),
            [b'<', ..] => self.remove_password(Hash::of(&rule[1..]))?,
            [b'!', ..] => self.remove_password(Hash::parse(&rule[1..])?)?,
            [b'(', .., b')'] => {
                let mut selector = Selector::new(self.table(), channels);
                let rules = split_selector(&rule[1..rule.len() - 1])?;
                rules.iter().try_for_each(|rule| selector.apply(rule))?;
                self.selectors.push(selector);
            }
            _ => self.selectors[0].apply(rule)?,
        }
        Ok(())
    }

    /// Makes this the only password. An empty one lets anybody in.
    pub(super) fn require_password(&mut self, password: &[u8]) {
        self.passwords = (!password.is_empty()).then(|| vec![Hash::of(password)]);
    }

    fn add_password(&mut self, hash: Hash) {
        let passwords = self.passwords.get_or_insert_default();
        if !passwords.contains(&hash) {
            passwords.push(hash);
        }
    }

    fn remove_password(&mut self, hash: Hash) -> Result<(), RuleError> {
        let passwords = self.passwords.as_mut().filter(|all| all.contains(&hash));
        let passwords = passwords.ok_or(RuleError::NoSuchPassword)?;
        passwords.retain(|other| *other != hash);
        Ok(())
    }

    pub fn takes_any_password(&self) -> bool {
        self.passwords.is_none()
    }

    /// Whether a connection is this user without logging in, if it is the default one.
    pub(super) fn is_open(&self) -> bool {
        self.is_enabled && self.takes_any_password()
    }

    pub(super) fn accepts(&self, password: &Hash) -> bool {
        let known = self.passwords.as_ref();
        known.is_none_or(|known| password.is_among(known)) && self.is_enabled
    }

    pub fn may_do_everything(&self) -> bool {
        self.selectors.iter().any(Selector::allows_everything)
    }

    /// `args` must have the command's arity. A denial comes from the selector that got furthest.
    pub fn check(&self, command: &Signature, args: &[&[u8]]) -> Result<(), Denial> {
        let mut furthest = (Reason::Command, 0);
        for selector in &self.selectors {
            match selector.check(command, args) {
                Ok(()) => return Ok(()),
                Err(refusal) => furthest = furthest.max(refusal),
            }
        }
        let (reason, object) = match furthest {
            (Reason::Command, _) => (Reason::Command, command.full_name.as_bytes()),
            (reason, index) => (reason, args[index]),
        };
        Err(Denial::new(reason, object, &self.name))
    }

    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    /// Whether it may read one key and write another, whatever the command.
    pub fn may_copy(&self, source: &[u8], target: &[u8]) -> bool {
        self.selectors
            .iter()
            .any(|it| it.allows_copy(source, target))
    }

    /// Whether a subscription to a channel may go on.
    pub fn may_hear(&self, channel: &[u8]) -> bool {
        self.selectors.iter().any(|it| it.allows_channel(channel))
    }

    /// Whether a subscription to a pattern may go on.
    pub fn may_hear_pattern(&self, pattern: &[u8]) -> bool {
        self.selectors.iter().any(|it| it.allows_pattern(pattern))
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.is_enabled { "on" } else { "off" }];
        flags.extend(self.takes_any_password().then_some("nopass"));
        flags.push(match self.skips_sanitizing {
            true => "skip-sanitize-payload",
            false => "sanitize-payload",
        });
        flags
    }

    pub fn password_hashes(&self) -> Vec<String> {
        self.passwords.iter().flatten().map(Hash::digits).collect()
    }

    /// The user's own rights, and its further selectors.
    pub fn selectors(&self) -> (&Selector, &[Selector]) {
        (&self.selectors[0], &self.selectors[1..])
    }

    /// The user's line in an ACL file.
    pub fn describe(&self) -> Vec<u8> {
        let (own, further) = self.selectors();
        let mut words = vec![b"user".to_vec(), self.name.to_vec()];
        words.extend(self.flags().into_iter().map(Vec::from));
        let hashes = self.password_hashes();
        words.extend(hashes.iter().map(|hash| format!("#{hash}").into_bytes()));
        words.push(own.describe());
        let enclosed = |selector: &Selector| [b"(", &selector.describe()[..], b")"].concat();
        words.extend(further.iter().map(enclosed));
        words.join(&b' ')
    }
}
