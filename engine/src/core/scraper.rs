//! A core's share of a scrape: the one way in which figures are gathered from all cores.

use std::sync::{Arc, Weak};

use super::Message;
use crate::base::{CoreId, Time};
use crate::config::Config;
use crate::driver::Action;
use crate::executor::Executor;
use crate::frontend::Frontend;
use crate::keyspace::Shard;
use crate::label::Label;
use crate::stats::{
    Asker, ChannelRates, CoreReport, FeedRow, Limits, LoadMeter, Part, Ranking, Rings, Scope,
    Scrape, ShardReport, StreamRates, SubscriberRow, TOP_ROWS, Walk,
};
use crate::sync::Mesh;

/// Rates are measured until this long after the last `TOP`.
const WATCH_NS: u64 = 15_000_000_000;

pub struct Scraper {
    id: CoreId,
    pub load: LoadMeter,
    /// The most messages found in one ring, in the second before this one.
    earlier_depth: usize,
    /// In order of arrival.
    waiting: Vec<Weak<Scrape>>,
    running: Option<Box<Running>>,
    watch: Option<Box<Watch>>,
    has_worked: bool,
}

/// One walk answers all the scrapes of its scope that were waiting when it began.
struct Running {
    scope: Scope,
    walk: Walk,
    scrapes: Vec<Weak<Scrape>>,
}

struct Watch {
    streams: StreamRates,
    channels: ChannelRates,
    until_ns: u64,
}

impl Scraper {
    pub fn new(id: CoreId) -> Self {
        Self {
            id,
            load: LoadMeter::default(),
            earlier_depth: 0,
            waiting: Vec::new(),
            running: None,
            watch: None,
            has_worked: false,
        }
    }

    #[inline]
    fn needs_shard(&self) -> bool {
        self.running.is_some() || !self.waiting.is_empty()
    }

    #[inline]
    pub fn has_work(&self, executor: &Executor) -> bool {
        executor.runner.shared.inboxes[self.id.index()].has_news()
            || (self.needs_shard() && executor.shard().is_some())
    }

    #[inline]
    pub fn take_has_worked(&mut self) -> bool {
        std::mem::take(&mut self.has_worked)
    }

    /// Comes about once a second. It stops measuring rates once nobody watches.
    pub fn sweep(&mut self, frontend: &mut Frontend, mesh: &mut Mesh<Message>, now: Time) {
        self.earlier_depth = mesh.take_depth();
        let is_stale = |watch: &mut Box<Watch>| watch.until_ns < now.monotonic_ns;
        if !self.needs_shard() && self.watch.take_if(is_stale).is_some() {
            *frontend.channel_counts() = None;
        }
    }

    /// Answers what needs no walk, and walks a slice of the shard for the rest.
    #[cold]
    pub fn advance(&mut self, frontend: &mut Frontend, executor: &Executor, mesh: &Mesh<Message>) {
        let shared = &executor.runner.shared;
        self.waiting.extend(shared.inboxes[self.id.index()].clear());
        let (pulses, _) = self.take_waiting(|scope| scope == Scope::Pulse);
        self.hand_in(frontend, &pulses, None);
        if let (scrapes, Some(scope)) = self.take_waiting(|scope| scope == Scope::Cores) {
            let walk = Walk::new(self.limits(frontend, scope, executor));
            let part = self.part(frontend, (executor, None), mesh, scope, walk);
            self.hand_in(frontend, &scrapes, Some(part));
        }
        let Some(shard) = executor.shard() else {
            return;
        };
        // A connection that is between two cores would be counted by neither.
        while !shared.placement.has_moves()
            && let (scrapes, Some(scope)) = self.take_waiting(|scope| !scope.walks())
        {
            let walk = Walk::new(self.limits(frontend, scope, executor));
            let part = self.part(frontend, (executor, Some(shard)), mesh, scope, walk);
            self.hand_in(frontend, &scrapes, Some(part));
        }
        let Some(mut running) =
            (self.running.take()).or_else(|| self.begin_walk(frontend, executor))
        else {
            return;
        };
        self.has_worked = true;
        let watch = self.watch.as_mut().filter(|_| running.scope == Scope::Top);
        let (rates, now_ms) = (
            watch.map(|it| &mut it.streams),
            executor.runner.now.unix_ms(),
        );
        if running.walk.advance(shard, rates, now_ms) {
            let part = self.part(
                frontend,
                (executor, Some(shard)),
                mesh,
                running.scope,
                running.walk,
            );
            self.hand_in(frontend, &running.scrapes, Some(part));
        } else {
            self.running = Some(running);
        }
    }

    /// Takes out the waiting scrapes of the first scope that is wanted, and drops withdrawn ones.
    fn take_waiting(
        &mut self,
        is_wanted: impl Fn(Scope) -> bool,
    ) -> (Vec<Weak<Scrape>>, Option<Scope>) {
        let scope_of = |scrape: &Weak<Scrape>| scrape.upgrade().map(|scrape| scrape.scope);
        let scope = (self.waiting.iter().filter_map(scope_of)).find(|&scope| is_wanted(scope));
        let taken =
            (self.waiting).extract_if(.., |it| scope_of(it).is_none_or(|its| Some(its) == scope));
        (taken.collect(), scope)
    }

    fn hand_in(
        &mut self,
        frontend: &mut Frontend,
        scrapes: &[Weak<Scrape>],
        part: Option<Arc<Part>>,
    ) {
        for scrape in scrapes.iter().filter_map(Weak::upgrade) {
            self.has_worked = true;
            match &scrape.asker {
                _ if !scrape.answer(self.id, part.clone()) => {}
                Asker::Core(core) if *core == self.id => {}
                Asker::Core(core) => frontend.actions.push_back(Action::Wake(*core)),
                Asker::Driver(done) => done(),
            }
        }
    }

    fn begin_walk(&mut self, frontend: &mut Frontend, executor: &Executor) -> Option<Box<Running>> {
        let (scrapes, scope) = self.take_waiting(Scope::walks);
        Some(Box::new(Running {
            scope: scope?,
            walk: Walk::new(self.limits(frontend, scope?, executor)),
            scrapes,
        }))
    }

    /// How many rows a walk keeps. For `TOP` it starts measuring rates too.
    fn limits(&mut self, frontend: &mut Frontend, scope: Scope, executor: &Executor) -> Limits {
        if scope == Scope::Top {
            let now_ns = executor.runner.now.monotonic_ns;
            let watch = self.watch.get_or_insert_with(|| {
                *frontend.channel_counts() = Some(Box::default());
                Box::new(Watch {
                    streams: StreamRates::new(now_ns),
                    channels: ChannelRates::new(now_ns),
                    until_ns: 0,
                })
            });
            watch.streams.begin_walk(now_ns);
        }
        limits_of(scope, &executor.runner.config)
    }

    fn part(
        &mut self,
        frontend: &mut Frontend,
        (executor, shard): (&Executor, Option<&Shard>),
        mesh: &Mesh<Message>,
        scope: Scope,
        walk: Walk,
    ) -> Arc<Part> {
        let (runner, clients) = (&executor.runner, frontend.clients());
        let mut part = Part {
            core: CoreReport::of(self.id, &runner.stats, clients, scope, runner.now),
            shard: shard.map(ShardReport::of).unwrap_or_default(),
            busy_ns: self.load.busy_ns,
            rings: Rings {
                depth: mesh.depth().max(self.earlier_depth) as u64,
                overflow: mesh.overflow_len() as u64,
            },
            disk: executor.disk_meter(),
            keys: walk.keys,
            feeds: Ranking::new(limits_of(scope, &runner.config).streams),
            gaps: 0,
            skipped_messages: frontend.skipped_messages(),
            channels: Vec::new(),
            subscribers: Ranking::new(TOP_ROWS),
        };
        if scope.walks() {
            add_feed_rows(frontend, &mut part);
        }
        if scope == Scope::Top {
            self.add_pubsub_rows(frontend, &mut part, runner.now.monotonic_ns);
        }
        Arc::new(part)
    }

    fn add_pubsub_rows(&mut self, frontend: &mut Frontend, part: &mut Part, now_ns: u64) {
        if let (Some(watch), Some(counts)) = (&mut self.watch, frontend.channel_counts()) {
            watch.until_ns = now_ns + WATCH_NS;
            part.channels = watch.channels.measure(counts, now_ns);
        }
        for (_, client) in frontend.clients().iter() {
            let (output, conflation) = (&client.output, &client.conflation);
            let unsent_bytes = (output.unsent_bytes() + conflation.held_bytes()) as u64;
            let score @ (_, skipped) = (unsent_bytes, conflation.skipped);
            if score > (0, 0) && client.is_subscribed() {
                part.subscribers.offer(score, || SubscriberRow {
                    id: client.serial,
                    address: Label::of(client.peer.address.as_bytes()),
                    name: Label::of(&client.name),
                    unsent_bytes,
                    skipped,
                });
            }
        }
    }
}

fn limits_of(scope: Scope, config: &Config) -> Limits {
    match scope {
        Scope::Top => Limits {
            streams: TOP_ROWS,
            groups: TOP_ROWS,
            consumers: TOP_ROWS,
            lists: TOP_ROWS,
        },
        Scope::Metrics => Limits {
            streams: config.metrics_max_streams,
            groups: config.metrics_max_groups,
            consumers: 0,
            lists: config.metrics_max_lists,
        },
        Scope::Pulse | Scope::Cores | Scope::Counts | Scope::Clients => Limits::default(),
    }
}

fn add_feed_rows(frontend: &Frontend, part: &mut Part) {
    part.gaps = frontend.feeds().gaps();
    for feed in frontend.feeds().reports() {
        part.feeds.offer((feed.lag, feed.gaps), || FeedRow {
            db: feed.db,
            stream: Label::of(feed.name),
            subscribers: feed.subscribers,
            lag: feed.lag,
            gaps: feed.gaps,
        });
    }
}
