//! Putting a command that blocks in line, and serving the line when a key is ready.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ringtide_resp::Args;

use super::batch::Wait;
use super::runner::{Runner, parse_stored};
use super::{Mode, Origin, Outcome};
use crate::base::ShardSet;
use crate::command::{Block, Command, Continuation, Role, search_for_waiter};
use crate::keyspace::{Db, ReplyTo, Shard, Waiter};

impl Runner {
    /// Runs a command whose client holds a ticket for it. Its reply, or the news that it has blocked,
    /// becomes an outcome.
    pub(super) fn run_or_block(
        &mut self,
        shards: &mut [Box<Shard>],
        origin: Origin,
        command: &Command,
        args: &[&[u8]],
        wait: Wait,
    ) {
        let call = (command, args);
        if let Some(block) = self.run_for(wait.to, shards, (origin, Mode::Alone), call) {
            self.enlist(shards, origin, wait, *block);
        }
    }

    /// Returns the command if it blocks.
    fn run_for(
        &mut self,
        to: ReplyTo,
        shards: &mut [Box<Shard>],
        (origin, mode): (Origin, Mode),
        (command, args): (&Command, &[&[u8]]),
    ) -> Option<Box<Block>> {
        let mut bytes = std::mem::take(&mut self.outcomes.to(to.core).bytes);
        let continuation = self.run(shards, origin, command, args, mode, &mut bytes);
        let (end, outcomes) = (bytes.len(), self.outcomes.to(to.core));
        outcomes.bytes = bytes;
        if let Continuation::Block(block) = continuation {
            return Some(block);
        }
        let streamed = continuation.into_streamed();
        outcomes.list.push((to, Outcome::Reply { end, streamed }));
        let remark = self.remarks.pop().map(|it| Outcome::Remark(Box::new(it)));
        outcomes.list.extend(remark.map(|it| (to, it)));
        None
    }

    /// Puts a command that has blocked in line on each of its keys.
    pub fn enlist(&mut self, shards: &mut [Box<Shard>], origin: Origin, wait: Wait, block: Block) {
        let Block {
            timeout_ms,
            wants,
            frame,
            role,
        } = block;
        let mut needs = ShardSet::default();
        if role == Role::Moves {
            let mut args = Args::new();
            needs = parse_stored(&frame, &mut args).shards(&args, &self.router);
        }
        let (to, Origin { db, protocol, .. }) = (wait.to, origin);
        let waiter = Arc::new(Waiter {
            reply_to: to,
            wait_token: wait.token,
            db,
            protocol,
            frame,
            needs,
            consumes: role != Role::Reads,
            hears_messages: wait.hears_messages,
            marks_use: origin.marks_use,
        });
        let mut keys = self.keyspace(shards, db);
        keys.marks_use = origin.marks_use;
        for (name, want) in wants {
            let key = keys.find(&name);
            let met_at_ms = key.and_then(|key| want.met_at_ms(Some(keys.value(key)), keys.now_ms));
            let held = keys.holder(&name).expect("the key is declared");
            let waiters = &mut keys.shards[held].waiters;
            waiters.add(&name, want, met_at_ms, waiter.clone());
        }
        let outcomes = &mut self.outcomes.to(to.core).list;
        outcomes.push((to, Outcome::Blocked { timeout_ms }));
    }

    /// Serves the blocked clients whose keys are ready: the keys in the order in which they became
    /// so, and each key's clients in order of arrival.
    ///
    /// A client that needs shards which are not at hand is put off. Returns those shards.
    pub(super) fn serve_waiters(&mut self, shards: &mut [Box<Shard>]) -> ShardSet {
        let held: ShardSet = shards.iter().map(|shard| shard.id).collect();
        let (now_ms, mut missing) = (self.now.unix_ms(), ShardSet::default());
        // Each pass ends one wait, ends one search or puts one key off, and a woken command cannot block again.
        loop {
            let woken = shards.iter_mut().filter_map(|shard| {
                let waiter = shard.next_woken(now_ms, &self.shared.mistyped)?;
                Some((shard, waiter))
            });
            let Some((shard, waiter)) = woken.min_by_key(|it| it.0.waiters.first_signal_date())
            else {
                return missing;
            };
            if let Some((key, group)) = shard.waiters.take_unsearched()
                && self.search(shard, waiter.db, &key, &group)
            {
                continue;
            }
            if held.covers(waiter.needs) {
                self.serve(shards, &waiter);
            } else {
                shard.waiters.postpone();
                missing = missing.union(waiter.needs);
            }
        }
    }

    /// Does a slice of the search for an entry that an ordered group may hand out. Returns false if
    /// that fails, which the waiter's own command will then tell it.
    fn search(&mut self, shard: &mut Box<Shard>, db: Db, key: &[u8], group: &[u8]) -> bool {
        let (shared, next_ms) = (self.shared.clone(), self.now.unix_ms() + 1);
        let mut keys = self.keyspace(std::slice::from_mut(shard), db);
        let has_ended = keys.without_use(|keys| search_for_waiter(keys, &*shared.host, key, group));
        if has_ended == Some(false) {
            shard.waiters.pass_until(next_ms);
        }
        has_ended.is_some()
    }

    fn serve(&mut self, shards: &mut [Box<Shard>], waiter: &Waiter) {
        let (to, token) = (waiter.reply_to, &waiter.wait_token);
        // Asked first: once the claim is made, the descriptor may come to mean someone else.
        let has_gone = waiter.consumes && self.shared.host.has_hung_up(token.descriptor);
        if !token.claim(to.ticket) {
            return;
        }
        if waiter.hears_messages {
            let before = self.shared.moment.fetch_add(1, Ordering::SeqCst);
            if !self.notifications.is_empty() {
                self.moments.push((self.notifications.len(), before));
            }
            token.set_woken_at(before + 1);
        }
        let origin = Origin {
            db: waiter.db,
            protocol: waiter.protocol,
            user: token.user(),
            marks_use: waiter.marks_use,
        };
        let mut args = Args::new();
        let command = parse_stored(&waiter.frame, &mut args);
        let user = self.users.get(token.user()).filter(|_| !has_gone);
        let outcome = match user.map(|user| user.check(command, &args)) {
            None => Outcome::HungUp,
            Some(Err(denial)) => Outcome::Denied(Box::new(denial)),
            Some(Ok(())) => {
                // What made the key ready may have been slow too.
                let earlier = std::mem::take(&mut self.remarks);
                self.run_for(to, shards, (origin, Mode::Woken), (command, &args));
                self.remarks = earlier;
                return;
            }
        };
        self.outcomes.to(to.core).list.push((to, outcome));
    }
}
