//! What a command on keys works with.

use ringtide_resp::Writer;
use smallvec::SmallVec;

use super::RecentReads;
use crate::acl::Users;
use crate::base::UserId;
use crate::client::StreamedReply;
use crate::config::Config;
use crate::keyspace::{Keyspace, Want};
use crate::server::Shared;
use crate::stats::{PolicyCounts, Remark};
use crate::value::stream::entries::IdText;

/// What [`Context::inline_bytes`] is for a whole command.
pub const INLINE_BYTES: usize = 128 * 1024;

/// A handler reads top to bottom as if the server had one thread: every key that its entry in the
/// table declares is at hand, whichever shard owns it.
///
/// If it returns an error, what it wrote to `reply` is dropped. It must then have applied no effect
/// that Redis would not.
pub struct Context<'a> {
    pub reply: Writer<'a>,
    pub keys: Keyspace<'a>,
    pub config: &'a Config,
    pub shared: &'a Shared,
    pub users: &'a Users,
    /// Who sent the command. Its rights have been checked.
    pub user: UserId,
    pub policies: &'a mut PolicyCounts,
    pub remarks: &'a mut Vec<Remark>,
    pub recent_reads: &'a mut RecentReads,
    pub id_text: &'a mut IdText,
    /// False in a transaction, and when a blocked command is run again.
    pub may_block: bool,
    /// How much of long values the reply may hold at once. The rest of them is streamed.
    pub inline_bytes: usize,
    pub continuation: Continuation,
}

/// What is left to do when a handler returns.
#[derive(Default)]
pub enum Continuation {
    #[default]
    Done,
    /// The reply goes on, in slices.
    Streamed(Box<dyn StreamedReply>),
    /// Nothing was written. The reply comes from running the command again, or is a null array
    /// when the time is up.
    Block(Box<Block>),
}

impl Continuation {
    /// For a command that cannot have blocked.
    #[inline]
    pub fn into_streamed(self) -> Option<Box<dyn StreamedReply>> {
        match self {
            Self::Done => None,
            Self::Streamed(rest) => Some(rest),
            Self::Block(_) => panic!("a command blocked unannounced"),
        }
    }
}

pub struct Block {
    /// `None` waits without end.
    pub timeout_ms: Option<u64>,
    pub wants: SmallVec<[(SmallVec<[u8; 16]>, Want); 1]>,
    /// The request to run again, in RESP.
    pub frame: Vec<u8>,
    pub role: Role,
}

/// What a blocked command does once it is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It changes nothing, and may see only the keys on the ready key's shard.
    Reads,
    /// It takes something that others then do not get, and may see only the keys on that shard.
    Takes,
    /// It takes, and needs all its keys at hand.
    Moves,
}

impl Context<'_> {
    /// Makes the client wait until one of `wants` is met. `again` is the command to run then, with
    /// anything that refers to the present (such as the ID `$`) spelled out.
    pub fn block<'k>(
        &mut self,
        role: Role,
        timeout_ms: Option<u64>,
        wants: impl IntoIterator<Item = (&'k [u8], Want)>,
        again: &[impl AsRef<[u8]>],
    ) {
        assert!(self.may_block);
        let mut frame = Vec::with_capacity(again.iter().map(|arg| arg.as_ref().len() + 12).sum());
        Writer::new(&mut frame, self.reply.protocol()).command(again);
        let wants = wants
            .into_iter()
            .map(|(name, want)| (SmallVec::from_slice(name), want))
            .collect();
        self.continuation = Continuation::Block(Box::new(Block {
            timeout_ms,
            wants,
            frame,
            role,
        }));
    }

    /// Ends the reply with bytes that are produced later, as the client reads them.
    pub fn continue_with(&mut self, streamed: impl StreamedReply + 'static) {
        self.continuation = Continuation::Streamed(Box::new(streamed));
    }
}
