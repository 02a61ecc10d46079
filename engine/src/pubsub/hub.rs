//! One core's part in publishing: finding who listens, and fanning messages out to its clients.

use std::sync::Arc;

use ringtide_resp::{Protocol, Writer};

use super::batch::{Item, PublishBatch, Timing};
use super::channel_counts::ChannelCounts;
use super::delivery::{Limits, deliver_with_care, encode, make_way, push_or_lose};
use super::index::{Index, MatchCache, TopicKind};
use super::last_values::LastValues;
use super::monitors::Monitors;
use super::policies::{Policies, Verdict};
use super::publication::Publication;
use super::relay::Relay;
use super::topics::Topics;
use crate::base::{Commit, CoreSet};
use crate::client::{Clients, Delivery, Excerpt};
use crate::config::Config;
use crate::driver::CoreId;
use crate::keyspace::rules::ChannelPolicy;
use crate::replication::Published;

/// Consecutive messages of one topic are copied to each subscriber in one piece, up to this many.
const RUN_LEN: usize = 128;
const RETAINED_BYTES: usize = 256 * 1024;
/// A subscriber that would have more than this unsent shares its messages with the others.
const COPIED_BYTES: usize = 128 * 1024;
/// What the lines of `MONITOR` have in place of a topic.
const MONITOR_LINES: u32 = u32::MAX;

pub struct Hub {
    core: CoreId,
    pub topics: Topics,
    pub monitors: Monitors,
    pub policies: Policies,
    /// How many messages conflation has replaced by newer ones.
    pub skipped: u64,
    /// Kept only while someone watches with `TOP`.
    pub channel_counts: Option<Box<ChannelCounts>>,
    /// Only in a replicated group.
    pub relay: Option<Box<Relay>>,
    /// While this is set, a message is only counted, and left in `held_back`.
    pub holds_back: bool,
    pub held_back: Option<Box<Publication>>,
    cache: MatchCache,
    publish_count: u64,
    /// By destination. This core's own is delivered without a stamp.
    outgoing: Vec<PublishBatch>,
    /// The other cores that there is something for.
    remote: CoreSet,
    /// Those that were published to since [`Self::take_reached`].
    reached: CoreSet,
    /// Of what is published next.
    pub timing: Timing,
    /// Whether a gated message has been published since [`Self::gate_by`].
    lacks_commits: bool,
    /// What the gated messages wait for: those of this core's clients, and those of the others'.
    commits: [Vec<Commit>; 2],
    limits: Limits,
    /// A run of messages in RESP2 and in RESP3.
    encoded: [Vec<u8>; 2],
}

impl Hub {
    pub fn new(core: CoreId, core_count: usize, last_values: Arc<LastValues>) -> Self {
        Self {
            core,
            topics: Topics::new(core),
            monitors: Monitors::default(),
            policies: Policies::new(last_values),
            skipped: 0,
            channel_counts: None,
            relay: None,
            holds_back: false,
            held_back: None,
            cache: MatchCache::default(),
            publish_count: 0,
            outgoing: (0..core_count).map(|_| PublishBatch::default()).collect(),
            remote: CoreSet::default(),
            reached: CoreSet::default(),
            timing: Timing::default(),
            lacks_commits: false,
            commits: Default::default(),
            limits: Limits::default(),
            encoded: Default::default(),
        }
    }

    pub fn follow(&mut self, config: &Config) {
        self.limits = Limits::of(config);
        self.policies.store.limit_to(config.last_values_limit());
    }

    /// Queues a message for every core that wants it, and returns how many subscribers will get it.
    #[inline]
    pub fn publish(
        &mut self,
        index: &Index,
        kind: TopicKind,
        channel: &[u8],
        payload: &[u8],
    ) -> u64 {
        self.queue(index, (kind, channel, payload), 0)
    }

    /// The same, for what another host has published.
    pub fn publish_relayed(&mut self, index: &Index, message: &Published) {
        let kind = match message.is_sharded {
            true => TopicKind::Sharded,
            false => TopicKind::Channel,
        };
        self.queue(
            index,
            (kind, message.channel, message.payload),
            message.kept_by,
        );
    }

    fn queue(&mut self, index: &Index, message: (TopicKind, &[u8], &[u8]), kept_by: u64) -> u64 {
        let (kind, channel, payload) = message;
        let (matches, verdict) = if (self.policies.are_any() || kept_by > 0) && !self.holds_back {
            self.lacks_commits |= self.timing.is_gated;
            let (finder, is_gated) = ((&mut self.cache, index), self.timing.is_gated);
            self.policies.look_up(finder, message, is_gated, kept_by)
        } else {
            (self.cache.lookup(index, kind, channel), Verdict::default())
        };
        let interests = matches.iter().flat_map(|found| &found.interests);
        if self.holds_back {
            let publication = Publication::new(kind, channel, payload, interests);
            return self.held_back.insert(publication).receivers();
        }
        let mut receivers = 0;
        self.publish_count += 1;
        for interest in interests {
            receivers += u64::from(interest.subscribers);
            let publish = (self.publish_count, self.timing, verdict.conflates);
            let batch = &mut self.outgoing[interest.core.index()];
            batch.add(publish, interest.topic, interest.version, channel, payload);
            self.lacks_commits |= self.timing.is_gated;
            if interest.core != self.core {
                self.remote.insert(interest.core);
                self.reached.insert(interest.core);
            }
        }
        self.pass_on(message, verdict.kept_by, receivers);
        receivers
    }

    /// Queues a message that was held back in this turn, for the subscribers that it counted.
    /// A last value counts them again, since it has to be stored in the same step.
    pub fn release(&mut self, index: &Index, publication: &Publication) {
        let message @ (_, channel, payload) = (
            publication.kind,
            &*publication.channel,
            &*publication.payload,
        );
        let policy = match self.policies.are_any() {
            true => self.policies.of(channel),
            false => ChannelPolicy::default(),
        };
        if policy.keeps_last {
            self.queue(index, message, 0);
            return;
        }
        self.publish_count += 1;
        for interest in &publication.interests {
            let publish = (self.publish_count, self.timing, policy.conflates);
            let batch = &mut self.outgoing[interest.core.index()];
            batch.add(publish, interest.topic, interest.version, channel, payload);
            self.lacks_commits |= self.timing.is_gated;
            self.reach(interest.core);
        }
        self.pass_on(message, 0, publication.receivers());
    }

    fn reach(&mut self, core: CoreId) {
        if core != self.core {
            self.remote.insert(core);
            self.reached.insert(core);
        }
    }

    /// Shows a message to `TOP`, and to the other hosts of a group.
    #[inline]
    fn pass_on(
        &mut self,
        (kind, channel, payload): (TopicKind, &[u8], &[u8]),
        kept_by: u64,
        receivers: u64,
    ) {
        if let Some(channel_counts) = &mut self.channel_counts {
            channel_counts.count(channel, receivers);
        }
        if let Some(relay) = &mut self.relay {
            self.lacks_commits |= self.timing.is_gated;
            relay.add(&Published {
                is_sharded: kind == TopicKind::Sharded,
                kept_by,
                channel,
                payload,
            });
        }
    }

    /// Queues a line, with its RESP framing, for every core that has a monitor.
    pub fn publish_line(&mut self, line: &[u8]) {
        self.publish_count += 1;
        let publish = (
            self.publish_count,
            Timing {
                is_gated: false,
                ..self.timing
            },
            false,
        );
        for core in self.monitors.cores {
            self.outgoing[core.index()].add(publish, MONITOR_LINES, 0, &[], line);
            self.reach(core);
        }
    }

    /// Says what the gated messages that have just been published wait for.
    #[inline]
    pub fn gate_by(&mut self, commits: impl IntoIterator<Item = Commit>) {
        if !std::mem::take(&mut self.lacks_commits) {
            return;
        }
        let has_messages = [self.outgoing[self.core.index()].is_gated, self.has_remote()];
        for commit in commits {
            self.policies.receipts.gate_by(commit);
            if let Some(relay) = &mut self.relay {
                relay.gate_by(commit);
            }
            for (known, _) in self.commits.iter_mut().zip(has_messages).filter(|it| it.1) {
                known.retain(|&known| !commit.implies(known));
                known.push(commit);
            }
        }
    }

    pub fn lacks_commits(&self) -> bool {
        self.lacks_commits
    }

    #[inline]
    pub fn has_remote(&self) -> bool {
        !self.remote.is_empty()
    }

    #[inline]
    pub fn take_reached(&mut self) -> CoreSet {
        std::mem::take(&mut self.reached)
    }

    /// What has been published for other cores, and what the gated messages among it wait for.
    pub fn take_remote(&mut self) -> (Vec<Commit>, impl Iterator<Item = (CoreId, PublishBatch)>) {
        let cores = std::mem::take(&mut self.remote).into_iter();
        let batches = cores.map(|core| (core, std::mem::take(&mut self.outgoing[core.index()])));
        (std::mem::take(&mut self.commits[1]), batches)
    }

    /// Delivers what has been published here for this core's own clients.
    #[inline]
    pub fn deliver_local(&mut self, clients: &mut Clients) {
        let own = self.core.index();
        if !self.outgoing[own].items.is_empty() {
            let mut batch = std::mem::take(&mut self.outgoing[own]);
            let mut commits = std::mem::take(&mut self.commits[0]);
            self.deliver(&batch, &commits, clients);
            commits.clear();
            self.commits[0] = commits;
            batch.clear(RETAINED_BYTES);
            self.outgoing[own] = batch;
        }
    }

    /// A subscriber's output waits for `commits` from its first gated message on.
    pub fn deliver(&mut self, batch: &PublishBatch, commits: &[Commit], clients: &mut Clients) {
        let copied_bytes = COPIED_BYTES.min(self.limits.hard_bytes);
        let kind = |item: &Item| (item.topic, item.version, item.timing, item.conflates);
        let runs = batch.items.chunk_by(|one, next| kind(one) == kind(next));
        for run in runs.flat_map(|run| run.chunks(RUN_LEN)) {
            let Some(topic) = self.topics.get(run[0].topic) else {
                if run[0].topic == MONITOR_LINES {
                    self.deliver_lines(batch, run, clients);
                }
                continue;
            };
            let counted = topic
                .subscribers
                .iter()
                .filter(|subscriber| subscriber.versions.contains(&run[0].version));
            let mut shared: [Option<Excerpt>; 2] = [None, None];
            for subscriber in counted {
                let Some(client) = clients.touch(subscriber.client) else {
                    continue;
                };
                make_way(client, run[0].timing, commits);
                let form = usize::from(client.protocol == Protocol::Resp3);
                let encoded = &mut self.encoded[form];
                if encoded.is_empty() {
                    encode(Writer::new(encoded, client.protocol), topic, batch, run);
                }
                let unsent = client.output.unsent_bytes() + encoded.len();
                let gets_all = client.delivery == Delivery::All && !run[0].conflates;
                if gets_all && unsent < copied_bytes {
                    client.output.push_lane().extend_from_slice(encoded);
                } else if gets_all
                    && unsent < self.limits.hard_bytes
                    && topic.subscribers.len() > 1
                    && !client.output.holds_pushes()
                {
                    let excerpt =
                        shared[form].get_or_insert_with(|| topic.pages[form].append(encoded));
                    client.output.push_shared(excerpt);
                } else {
                    self.skipped +=
                        deliver_with_care(client, encoded, topic, (batch, run), self.limits);
                }
            }
            self.encoded.iter_mut().for_each(Vec::clear);
        }
        self.encoded
            .iter_mut()
            .for_each(|encoded| encoded.shrink_to(RETAINED_BYTES));
    }

    #[cold]
    fn deliver_lines(&self, batch: &PublishBatch, run: &[Item], clients: &mut Clients) {
        for &id in &self.monitors.own {
            if let Some(client) = clients.touch(id) {
                make_way(client, run[0].timing, &[]);
                for (_, line) in run.iter().map(|item| batch.message(item)) {
                    push_or_lose(client, line, self.limits.hard_bytes);
                }
            }
        }
    }
}
