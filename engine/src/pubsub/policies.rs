//! One core's part in the policies of channels.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::index::{Generation, Index, Match, MatchCache, TopicKind};
use super::last_values::{LastValue, LastValues, Receipts, Replay, Wanted};
use super::topics::Arrival;
use crate::client::Client;
use crate::driver::ClientId;
use crate::keyspace::rules::{ChannelPolicy, Rules};

/// How often a replay that waits for a commit is tried again.
const RETRY_NS: u64 = 500_000;

/// What the policies have made of one message.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    pub conflates: bool,
    /// The version of the rules by which it is a last value, or 0.
    pub kept_by: u64,
}

pub struct Policies {
    pub(super) store: Arc<LastValues>,
    rules: Arc<Rules>,
    pub receipts: Receipts,
    /// The subscriptions of the commands that are running.
    arrivals: Vec<(ClientId, Arrival)>,
    has_waiting_replay: Arc<AtomicBool>,
    next_retry_ns: u64,
}

impl Policies {
    pub(super) fn new(store: Arc<LastValues>) -> Self {
        Self {
            store,
            rules: Arc::default(),
            receipts: Receipts::default(),
            arrivals: Vec::new(),
            has_waiting_replay: Arc::default(),
            next_retry_ns: 0,
        }
    }

    #[inline]
    pub(super) fn are_any(&self) -> bool {
        self.store.has_policies()
    }

    pub(super) fn of(&mut self, channel: &[u8]) -> ChannelPolicy {
        self.store.refresh(&mut self.rules);
        self.rules.policy_of(channel)
    }

    /// Finds who wants a message, and keeps it if it is a last value. `kept_by` is the verdict of
    /// the host that it comes from, which counts if that host knows later rules.
    #[inline(never)]
    pub(super) fn look_up<'a>(
        &mut self,
        (cache, index): (&'a mut MatchCache, &Index),
        (kind, channel, payload): (TopicKind, &[u8], &[u8]),
        is_gated: bool,
        kept_by: u64,
    ) -> (&'a [Match], Verdict) {
        loop {
            let policy = self.of(channel);
            let mut verdict = Verdict {
                conflates: policy.conflates,
                kept_by: 0,
            };
            if !policy.keeps_last && kept_by <= self.rules.version {
                return (cache.lookup(index, kind, channel), verdict);
            }
            verdict.kept_by = kept_by.max(self.rules.version);
            let mut value = LastValue {
                is_sharded: kind == TopicKind::Sharded,
                channel: channel.into(),
                payload: payload.into(),
                sequence: 0,
                generation: Generation::default(),
                version: verdict.kept_by,
                receipt: is_gated.then(|| self.receipts.issue()),
            };
            let mut stripe = self.store.lock_channel(channel);
            if self.store.refresh(&mut self.rules) {
                continue;
            }
            let matches;
            (matches, value.generation) = cache.lookup_dated(index, kind, channel);
            stripe.put(value);
            drop(stripe);
            self.store.evict();
            return (matches, verdict);
        }
    }

    /// Follows a new subscription, which the index has by now.
    pub fn welcome(&mut self, client: ClientId, arrival: Arrival) {
        if !self.are_any() {
            return;
        }
        self.store.refresh(&mut self.rules);
        let may_have_values = match arrival.wanted.kind {
            TopicKind::Pattern => self.rules.channels.iter().any(|it| it.1.keeps_last),
            _ => self.rules.policy_of(&arrival.wanted.name).keeps_last,
        };
        if may_have_values {
            self.arrivals.push((client, arrival));
        }
    }

    /// Puts the last values for a client's new subscriptions after its reply, and before any message.
    #[inline]
    pub fn replay_to(&mut self, id: ClientId, client: &mut Client) {
        if !self.arrivals.is_empty() {
            self.begin_replay(id, client);
        }
    }

    fn begin_replay(&mut self, id: ClientId, client: &mut Client) {
        let own = self.arrivals.extract_if(.., |it| it.0 == id);
        let lasting = own.filter(|(_, arrival)| arrival.lasts(&client.subscriptions));
        let wanted: VecDeque<Wanted> = lasting.map(|(_, arrival)| arrival.wanted).collect();
        self.arrivals.shrink_to_fit();
        if wanted.is_empty() {
            return;
        }
        let (store, is_waiting) = (self.store.clone(), self.has_waiting_replay.clone());
        let replay = Replay::new(store, client.protocol, wanted, is_waiting);
        // They are messages, which `CLIENT REPLY` does not silence.
        let is_muted = std::mem::replace(&mut client.output.is_muted, false);
        client.output.continue_with(Box::new(replay));
        client.output.is_muted = is_muted;
    }

    /// When the replays that wait for a commit are to be tried again.
    pub fn next_retry_ns(&self) -> u64 {
        match self.has_waiting_replay.load(Ordering::Relaxed) {
            true => self.next_retry_ns,
            false => u64::MAX,
        }
    }

    /// Whether that is now.
    pub fn take_retry(&mut self, now_ns: u64) -> bool {
        let is_due = self.next_retry_ns() <= now_ns;
        if is_due {
            self.has_waiting_replay.store(false, Ordering::Relaxed);
            self.next_retry_ns = now_ns + RETRY_NS;
        }
        is_due
    }
}
