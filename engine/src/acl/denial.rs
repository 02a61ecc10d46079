//! What was refused to whom, and the error that tells the client.

use crate::spec::Error;

/// Only this much of a key, a channel or a user's name is kept.
const KEPT_BYTES: usize = 1024;

/// In the order in which a request is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Password,
    Command,
    Key,
    Channel,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Password => "auth",
            Self::Command => "command",
            Self::Key => "key",
            Self::Channel => "channel",
        }
    }
}

#[derive(PartialEq, Eq)]
pub struct Denial {
    pub reason: Reason,
    /// The command, key or channel.
    pub object: Box<[u8]>,
    pub user: Box<[u8]>,
}

impl Denial {
    pub fn new(reason: Reason, object: &[u8], user: &[u8]) -> Self {
        let clip = |text: &[u8]| text[..text.len().min(KEPT_BYTES)].into();
        Self {
            reason,
            object: clip(object),
            user: clip(user),
        }
    }

    /// The whole story, as `ACL DRYRUN` tells it.
    pub fn explain(&self) -> Vec<u8> {
        let verb: &[u8] = match self.reason {
            Reason::Command => b" has no permissions to run the '",
            _ => b" has no permissions to access the '",
        };
        let noun = self.reason.name().as_bytes();
        [b"User ", &*self.user, verb, &self.object, b"' ", noun].concat()
    }

    pub fn error(&self) -> Error {
        match self.reason {
            Reason::Password => {
                Error::fixed("WRONGPASS invalid username-password pair or user is disabled.")
            }
            Reason::Command => Error::join(&[b"NOPERM ", &self.explain()]),
            Reason::Key => Error::fixed("NOPERM No permissions to access a key"),
            Reason::Channel => Error::fixed("NOPERM No permissions to access a channel"),
        }
    }

    pub fn error_in_script(&self) -> Error {
        let error = self.error();
        let cause = &error.text()[error.code().len()..];
        Error::join(&[b"ERR ACL failure in script:", cause])
    }

    /// For a command that was allowed when it was queued.
    pub fn error_at_exec(&self) -> Error {
        let lack = match self.reason {
            Reason::Password | Reason::Command => "execute the command or subcommand",
            Reason::Key => "touch the specified keys",
            Reason::Channel => "access one of the channels used as arguments",
        };
        Error::new(format!(
            "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. This command is no longer allowed for the following reason: no permission to {lack}"
        ))
    }
}
