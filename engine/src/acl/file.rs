//! Users as text: the lines of an ACL file, and the `user` setting.

use std::collections::BTreeSet;
use std::path::Path;

use super::password::Hash;
use super::{RuleError, Users, join_selectors};
use crate::config::{ChannelDefault, Config, Secret};
use crate::driver::Host;
use crate::spec::Signature;

/// No more than this many bad lines are named.
const REPORTED_LINES: usize = 32;

/// Why the users could not be loaded or saved. The text never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UsersError(String);

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("Duplicate user '{}' found", .0.escape_ascii())]
    Duplicate(Box<[u8]>),
    #[error("Usernames can't contain spaces or null characters")]
    Name,
    #[error("Unmatched parenthesis in selector definition")]
    Parenthesis,
    #[error("Error in applying operation '{}': {}", .0.escape_ascii(), .1)]
    Rule(Box<[u8]>, RuleError),
    /// Counted from 1, after the user's name.
    #[error("Error in rule {0}, which is not shown since it may be a password: {1}")]
    SecretRule(usize, RuleError),
}

/// Whether this one of a user's rules holds a password, or looks like one that lacks its `>`.
fn may_be_password(rule: &[u8], rules: &[Vec<u8>]) -> bool {
    let settles_password = |it: &Vec<u8>| matches!(&it[..], [b'>' | b'#', ..] | b"nopass");
    let is_keyword = |byte: &u8| byte.is_ascii_lowercase() || *byte == b'-';
    match rule {
        _ if rule.iter().any(|byte| b"><#!".contains(byte)) => true,
        [b'+' | b'-' | b'~' | b'%' | b'&' | b'(', ..] | [b'd', b'b', b'=', ..] => false,
        _ => !rule.iter().all(is_keyword) && !rules.iter().any(settles_password),
    }
}

/// Builds a set of users in which each is defined once.
struct Loader {
    users: Users,
    defined: BTreeSet<Box<[u8]>>,
    channels: ChannelDefault,
}

impl Loader {
    /// The default user has `requirepass`, unless it gets a definition of its own.
    fn new(table: &'static [Signature], config: &Config) -> Self {
        Self {
            users: Users::new(table, config),
            defined: BTreeSet::new(),
            channels: config.acl_pubsub_default,
        }
    }

    fn define(&mut self, name: &[u8], words: &[&[u8]]) -> Result<(), Fault> {
        if !Users::is_valid_name(name) {
            return Err(Fault::Name);
        }
        if !self.defined.insert(name.into()) {
            return Err(Fault::Duplicate(name.into()));
        }
        let rules = join_selectors(words).map_err(|_| Fault::Parenthesis)?;
        let user = self.users.edit(name, self.channels);
        for (number, rule) in [b"reset".to_vec()].iter().chain(&rules).enumerate() {
            let fault = |error| match may_be_password(rule, &rules) {
                true => Fault::SecretRule(number, error),
                false => Fault::Rule(rule[..].into(), error),
            };
            user.apply(rule, self.channels).map_err(fault)?;
        }
        Ok(())
    }

    /// The error says what is wrong with each bad line, as Redis does.
    fn define_lines(&mut self, path: &Path, text: &[u8]) -> Result<(), String> {
        let lines = (1..).zip(text.split(|&byte| byte == b'\n'));
        let complaints = lines.filter_map(|(number, line)| {
            let words: Vec<_> = line.trim_ascii().split(|&byte| byte == b' ').collect();
            let fault = match words[..] {
                [b""] | [[b'#', ..], ..] => return None,
                [b"user", name, ref rules @ ..] => Some(self.define(name, rules).err()?),
                _ => None,
            };
            let place = format!("{}:{number}", path.display());
            Some(match fault {
                Some(fault @ Fault::Duplicate(_)) => format!("WARNING: {fault} on line {number}. "),
                Some(fault) => format!("{place}: {fault}. "),
                None => {
                    format!("{place} should start with user keyword followed by the username. ")
                }
            })
        });
        let complaints: String = complaints.take(REPORTED_LINES).collect();
        complaints.is_empty().then_some(()).ok_or(complaints)
    }

    /// Defines the users of the setting `user`.
    fn declare(&mut self, config: &Config) -> Result<(), UsersError> {
        for Secret(text) in &config.user {
            let words: Vec<_> = text.split_ascii_whitespace().map(str::as_bytes).collect();
            if let Some((name, rules)) = words.split_first() {
                self.define(name, rules).map_err(|fault| {
                    let name = name.escape_ascii();
                    UsersError(format!("Error in user declaration '{name}': {fault}"))
                })?;
            }
        }
        Ok(())
    }

    fn finish(self, config: &Config) -> Users {
        // `CONFIG REWRITE` of Redis gives the same password in both ways.
        let (user, password) = (self.users.default_user(), &config.requirepass.0);
        let holds = user.accepts(&Hash::of(password.as_bytes())) && !user.takes_any_password();
        if !password.is_empty() && !holds {
            tracing::warn!("the definition of the default user takes the place of requirepass");
        }
        self.users
    }
}

/// The users that `aclfile` defines.
pub fn read_users(
    table: &'static [Signature],
    config: &Config,
    host: &dyn Host,
) -> Result<Users, UsersError> {
    let path = &config.aclfile;
    let text = host.read_file(path).map_err(|error| {
        let path = path.display();
        UsersError(format!(
            "Error loading ACLs, opening file '{path}': {error}"
        ))
    })?;
    let mut loader = Loader::new(table, config);
    loader.define_lines(path, &text).map_err(|complaints| {
        UsersError(format!(
            "{complaints}WARNING: ACL errors detected, no change to the previously active ACL rules was performed"
        ))
    })?;
    Ok(loader.finish(config))
}

/// The text for `aclfile`. A quote or a parenthesis in a selector's pattern has no spelling there,
/// and such a file would keep the server from starting, or grant something else.
pub fn describe_users(users: &Users, config: &Config) -> Result<Vec<u8>, UsersError> {
    let table = users.default_user().table();
    let (mut text, mut loader) = (Vec::new(), Loader::new(table, config));
    for user in users.iter() {
        let line = user.describe();
        let is_read = loader.define_lines(&config.aclfile, &line).is_ok();
        let twin = loader.users.find(&user.name).filter(|_| is_read);
        if twin.is_none_or(|twin| twin.describe() != line) {
            return Err(UsersError(format!(
                "The rules of user '{}' would not read back the same from a file",
                user.name.escape_ascii()
            )));
        }
        text.extend(line);
        text.push(b'\n');
    }
    Ok(text)
}

/// The users that `user` and `requirepass` make.
pub fn declare_users(table: &'static [Signature], config: &Config) -> Result<Users, UsersError> {
    let mut loader = Loader::new(table, config);
    loader.declare(config)?;
    Ok(loader.users)
}

/// The users that a server starts with, from `aclfile` or from `user`.
pub fn load_users(
    table: &'static [Signature],
    config: &Config,
    host: &dyn Host,
) -> Result<Users, UsersError> {
    if !config.has_aclfile() {
        let mut loader = Loader::new(table, config);
        loader.declare(config)?;
        Ok(loader.finish(config))
    } else if config.user.is_empty() {
        read_users(table, config, host)
    } else {
        let complaint = "users may be defined by aclfile or by user, but not by both";
        Err(UsersError(complaint.into()))
    }
}
