//! Running commands one after another on one shard, with what they work with prepared only once.
//!
//! A *series* goes on for as long as nothing comes of its commands but their replies and effects.

use ringtide_resp::Args;

use super::runner::{Mode, Origin, Runner};
use crate::command::spec::Handler;
use crate::command::{Command, Continuation, INLINE_BYTES};
use crate::keyspace::Shard;
use crate::keyspace::journal::Journal;
use crate::server::Shared;

/// The command that has ended a series. It needs all that follows a command which has run alone.
pub struct Interruption {
    /// Where its reply starts.
    pub start: usize,
    pub continuation: Continuation,
}

impl Runner {
    /// Whether no command has to be checked against the state of the shard.
    #[inline]
    pub(super) fn may_run_series(&self, shard: &Shard) -> bool {
        !shard.journal.is_full()
            && !shard.journal.is_following()
            && !self.config.pause.is_on(self.now)
    }

    /// Runs a command, and those that `next` then puts into `args`. It is told where the replies end.
    ///
    /// A command interrupts the series if it fails, blocks, is slow, begins a batch of the log, or
    /// leaves something for others.
    #[inline(always)]
    pub fn run_series<'r>(
        &mut self,
        shard: &mut Box<Shard>,
        origin: Origin,
        (mut command, args): (&'static Command, &mut Args<'r>),
        out: &mut Vec<u8>,
        mut next: impl FnMut(&mut Args<'r>, &Shared, &mut Journal, usize) -> Option<&'static Command>,
    ) -> Option<Interruption> {
        let (mut lap_ns, notable_ns) = (self.lap_ns, self.notable_ns);
        let (position, mut start) = (shard.journal.position(), out.len());
        let (shards, how) = (std::slice::from_mut(shard), (origin, Mode::Alone));
        let (mut context, counts) = self.context_and_counts(shards, how, out, INLINE_BYTES);
        let result = loop {
            let Handler::Keyed(handler) = command.spec.handler else {
                panic!("{} is not keyed", command.full_name)
            };
            if let Err(error) = handler(&mut context, args) {
                break Some(Err(error));
            }
            let (now_ns, shard) = (
                context.shared.host.monotonic_ns(),
                &mut context.keys.shards[0],
            );
            let took_ns = now_ns.saturating_sub(lap_ns);
            if took_ns >= notable_ns
                || !matches!(context.continuation, Continuation::Done)
                || shard.journal.position() != position
                || shard.waiters.has_signals()
                || !context.keys.notifications.is_empty()
                || !context.remarks.is_empty()
            {
                break Some(Ok(context.continuation));
            }
            (lap_ns, start) = (now_ns, context.reply.buffer().len());
            // A command may change the database for its own duration.
            context.keys.db = origin.db;
            // The CPU reads the next request while it waits for the clock, if this comes first.
            let next = next(args, context.shared, &mut shard.journal, start);
            counts[command.id].record(took_ns, 1);
            match next {
                Some(next) => command = next,
                None => break None,
            }
        };
        self.lap_ns = lap_ns;
        let continuation = self.conclude(result?, (command, args), out, start);
        Some(Interruption {
            start,
            continuation,
        })
    }
}
