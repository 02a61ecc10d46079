//! What was refused to whom: the error for the client, and the log for `ACL LOG`.

use std::collections::VecDeque;

use crate::command::Error;
use crate::server::ClientReport;

/// Only this much of a key, a channel or a user's name is kept.
const KEPT_BYTES: usize = 1024;
/// A denial is added to a like one among this many of the newest, unless that is older than this.
const MERGED_ENTRIES: usize = 10;
const MERGED_WITHIN_MS: u64 = 60_000;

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

pub struct DenialEntry {
    pub id: u64,
    pub denial: Denial,
    pub is_in_transaction: bool,
    pub count: u64,
    /// The last one that was refused.
    pub client: ClientReport,
    pub created_ms: u64,
    pub updated_ms: u64,
}

#[derive(Default)]
pub struct DenialLog {
    /// The newest first.
    pub entries: VecDeque<DenialEntry>,
    /// For each [`Reason`].
    pub counts: [u64; 4],
    next_id: u64,
}

impl DenialLog {
    pub fn add(&mut self, denial: Denial, client: ClientReport, now_ms: u64, max_len: u64) {
        self.counts[denial.reason as usize] += 1;
        let is_in_transaction = client.queued_commands.is_some();
        let like = self.entries.iter().take(MERGED_ENTRIES).position(|entry| {
            (&entry.denial, entry.is_in_transaction) == (&denial, is_in_transaction)
                && entry.updated_ms.abs_diff(now_ms) <= MERGED_WITHIN_MS
        });
        let (id, count, created_ms) = match like.and_then(|place| self.entries.remove(place)) {
            Some(old) => (old.id, old.count + 1, old.created_ms),
            None => {
                self.next_id += 1;
                (self.next_id - 1, 1, now_ms)
            }
        };
        self.entries.push_front(DenialEntry {
            id,
            denial,
            is_in_transaction,
            count,
            client,
            created_ms,
            updated_ms: now_ms,
        });
        self.entries.truncate(max_len as usize);
    }
}
