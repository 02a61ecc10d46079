//! A core's share of a scrape, and holding a client in `TOP` until all cores have done theirs.

use std::sync::{Arc, Weak};

use ringtide_resp::Writer;

use super::Core;
use crate::client::Depth;
use crate::command::write_top;
use crate::driver::{Action, ClientId};
use crate::keyspace::ReplyTo;
use crate::label::Label;
use crate::stats::{
    Asker, ChannelRates, Limits, Part, Ranking, Scope, Scrape, ShardReport, StreamRates,
    SubscriberRow, TOP_ROWS, Walk,
};

/// Rates are measured until this long after the last `TOP`.
const WATCH_NS: u64 = 15_000_000_000;

#[derive(Default)]
pub struct Census {
    /// In order of arrival.
    waiting: Vec<Weak<Scrape>>,
    running: Option<Box<Running>>,
    /// This core's clients in `TOP`.
    askers: Vec<(ReplyTo, Arc<Scrape>)>,
    watch: Option<Box<Watch>>,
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

impl Census {
    #[inline]
    fn needs_shard(&self) -> bool {
        self.running.is_some() || !self.waiting.is_empty()
    }
}

impl Core {
    #[inline]
    pub(super) fn tend_census(&mut self) {
        if self.runner.shared.inboxes[self.id.index()].has_news() {
            self.clear_inbox();
        }
        self.advance_census();
        if !self.census.askers.is_empty() {
            self.answer_askers();
        }
    }

    pub(super) fn has_census_work(&self) -> bool {
        self.runner.shared.inboxes[self.id.index()].has_news()
            || (self.census.needs_shard() && self.shard.is_some())
    }

    /// Walks a slice of the shard, if one is due and the shard is here.
    #[inline]
    pub(super) fn advance_census(&mut self) {
        if self.census.needs_shard() && self.shard.is_some() {
            self.walk_some();
        }
    }

    /// Stops measuring rates once nobody watches.
    pub(super) fn end_stale_watch(&mut self) {
        let now_ns = self.runner.now.monotonic_ns;
        let is_stale = |watch: &mut Box<Watch>| watch.until_ns < now_ns;
        if !self.census.needs_shard() && self.census.watch.take_if(is_stale).is_some() {
            self.hub.channel_counts = None;
        }
    }

    /// Holds a client until every core has handed in its part.
    #[cold]
    pub(super) fn await_census(&mut self, id: ClientId) {
        let ticket = self.clients[id].output.reserve(1);
        self.clients[id].output.hold_commands();
        let to = self.origin(id, ticket).to;
        let scrape = Scrape::open(
            &self.runner.shared.inboxes,
            Scope::Top,
            Asker::Core(self.id),
        );
        self.census.askers.push((to, scrape));
        let cores = self.runner.router.shards();
        self.actions.extend(cores.map(Action::Wake));
    }

    #[cold]
    fn clear_inbox(&mut self) {
        self.census.waiting.retain(|it| it.strong_count() > 0);
        for scrape in self.runner.shared.inboxes[self.id.index()].clear() {
            match scope_of(&scrape) {
                Some(Scope::Pulse) => self.hand_in(&scrape, None),
                _ => self.census.waiting.push(scrape),
            }
        }
    }

    fn hand_in(&mut self, scrape: &Weak<Scrape>, part: Option<Arc<Part>>) {
        if let Some(scrape) = scrape.upgrade()
            && scrape.answer(self.id, part)
        {
            match &scrape.asker {
                Asker::Core(core) => self.actions.push_back(Action::Wake(*core)),
                Asker::Driver(done) => done(),
            }
        }
    }

    #[cold]
    fn walk_some(&mut self) {
        self.has_worked = true;
        let Some(mut running) = self.census.running.take().or_else(|| self.begin_walk()) else {
            return;
        };
        let shard = self.shard.as_ref().expect("the shard is here");
        let watch = self.census.watch.as_mut();
        let rates = watch.filter(|_| running.scope == Scope::Top);
        let (rates, now_ms) = (rates.map(|it| &mut it.streams), self.runner.now.unix_ms());
        if !running.walk.advance(shard, rates, now_ms) {
            self.census.running = Some(running);
            return;
        }
        let mut part = Part {
            core: self.report(Depth::Figures),
            shard: ShardReport::of(shard),
            busy_ns: self.load.busy_ns,
            rings: self.mesh.rings(),
            disk: self.storage.as_ref().map(|storage| storage.meter),
            keys: running.walk.keys,
            channels: Vec::new(),
            subscribers: Ranking::new(TOP_ROWS),
        };
        if running.scope == Scope::Top {
            self.add_pubsub_rows(&mut part);
        }
        let part = Arc::new(part);
        for scrape in &running.scrapes {
            self.hand_in(scrape, Some(part.clone()));
        }
    }

    fn begin_walk(&mut self) -> Option<Box<Running>> {
        let waiting = std::mem::take(&mut self.census.waiting);
        let scope = waiting.iter().find_map(scope_of)?;
        let scrapes;
        (scrapes, self.census.waiting) = waiting
            .into_iter()
            .partition(|it| scope_of(it).is_none_or(|its| its == scope));
        let limits = if scope == Scope::Top {
            self.renew_watch();
            Limits {
                streams: TOP_ROWS,
                groups: TOP_ROWS,
                consumers: TOP_ROWS,
            }
        } else {
            Limits {
                streams: self.runner.config.metrics_max_streams,
                groups: self.runner.config.metrics_max_groups,
                consumers: 0,
            }
        };
        Some(Box::new(Running {
            scope,
            walk: Walk::new(limits),
            scrapes,
        }))
    }

    fn renew_watch(&mut self) {
        let now_ns = self.runner.now.monotonic_ns;
        let watch = self.census.watch.get_or_insert_with(|| {
            self.hub.channel_counts = Some(Box::default());
            Box::new(Watch {
                streams: StreamRates::new(now_ns),
                channels: ChannelRates::new(now_ns),
                until_ns: 0,
            })
        });
        watch.streams.begin_walk(now_ns);
    }

    fn add_pubsub_rows(&mut self, part: &mut Part) {
        let now_ns = self.runner.now.monotonic_ns;
        if let (Some(watch), Some(channel_counts)) =
            (&mut self.census.watch, &mut self.hub.channel_counts)
        {
            watch.until_ns = now_ns + WATCH_NS;
            part.channels = watch.channels.measure(channel_counts, now_ns);
        }
        for (_, client) in self.clients.iter() {
            let unsent_bytes = client.output.unsent_bytes() as u64;
            if unsent_bytes > 0 && client.is_subscribed() {
                part.subscribers.offer((unsent_bytes, 0), || SubscriberRow {
                    id: client.serial,
                    address: Label::of(client.peer.address.as_bytes()),
                    name: Label::of(&client.name),
                    unsent_bytes,
                });
            }
        }
    }

    #[cold]
    fn answer_askers(&mut self) {
        for (to, scrape) in std::mem::take(&mut self.census.askers) {
            let Some(parts) = scrape.parts() else {
                self.census.askers.push((to, scrape));
                continue;
            };
            if let Some(client) = self.clients.addressee(to) {
                let mut reply = Vec::new();
                let out = &mut Writer::new(&mut reply, client.protocol);
                write_top(out, &self.runner.shared, &parts, self.runner.now);
                self.answer(to, &reply, None);
            }
        }
    }
}

/// `None` if the scrape has been withdrawn.
fn scope_of(scrape: &Weak<Scrape>) -> Option<Scope> {
    scrape.upgrade().map(|scrape| scrape.scope)
}
