//! The clients that wait for something other than a reply, by what they wait for.
//!
//! A client whose commands are held is in exactly one of these lists, or has asked for a lock, a
//! link or a move. Whatever it waits for releases it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::awaits::Await;
use crate::base::{ClientId, CoreSet};
use crate::client::{Clients, Standstill};
use crate::config::Config;
use crate::keyspace::ReplyTo;
use crate::stats::Scrape;

/// How often a core looks whether another has made room in memory for its writers.
const MEMORY_RETRY_NS: u64 = 1_000_000;

/// A scrape for one client's next command.
pub struct Asked {
    pub to: ReplyTo,
    pub scrape: Arc<Scrape>,
    pub standstill: Standstill,
    pub is_complete: bool,
}

#[derive(Default)]
pub struct Holds {
    /// The cores whose ring from this one is full.
    pub congested: CoreSet,
    /// Whether the other cores have yet to pass the stamp of this core's last round.
    pub is_ahead: bool,
    /// When `CLIENT PAUSE` ends. Until then, the clients that it holds are marked, not listed.
    pub pause_end_ns: Option<u64>,

    // Their commands are held.
    pub rings: Vec<(ReplyTo, CoreSet)>,
    pub memory: Vec<ReplyTo>,
    pub scrapes: Vec<Asked>,

    // Their output is held.
    pub commits: Vec<ClientId>,
    pub disk: Vec<ClientId>,
    /// Until their messages have their place in the order.
    pub publishers: Vec<ClientId>,
    /// The clients in `SAVE`, each with the number of its request.
    pub checkpoints: VecDeque<(u64, ReplyTo)>,
    pub awaits: Vec<Await>,

    /// Clients with commands to run in the next turn.
    pub runnable: Vec<ClientId>,
}

impl Holds {
    pub fn new(config: &Config) -> Self {
        Self {
            // A pause outlasts a reload of the data.
            pause_end_ns: Some(config.pause.end_ns).filter(|&end_ns| end_ns > 0),
            ..Self::default()
        }
    }

    #[inline]
    pub fn release_memory_waiters(&mut self, clients: &mut Clients) {
        while let Some(to) = self.memory.pop() {
            clients.release(to);
        }
    }

    /// Comes once a turn, after its last round.
    #[inline]
    pub fn release_what_is_due(&mut self, clients: &mut Clients, has_committed: bool) {
        for (to, _) in (self.rings).extract_if(.., |it| !it.1.meets(self.congested)) {
            clients.release(to);
        }
        for asked in self.scrapes.iter_mut().filter(|it| !it.is_complete) {
            asked.is_complete = asked.scrape.is_complete();
            if asked.is_complete {
                clients.release(asked.to);
            }
        }
        if has_committed {
            for id in self.commits.drain(..) {
                clients.touch(id);
            }
        }
        if !self.is_ahead {
            for id in self.publishers.drain(..) {
                clients.touch(id);
            }
        }
    }

    /// A client that is touched in turn after turn must not make these lists grow.
    #[inline]
    pub fn drop_repeats(&mut self, client_count: usize) {
        for list in [&mut self.commits, &mut self.publishers] {
            if list.len() > 2 * client_count {
                list.sort_unstable_by_key(|id| id.index());
                list.dedup();
            }
        }
    }

    pub fn scrape_of(&self, serial: u64) -> Option<&Asked> {
        self.scrapes.iter().find(|it| it.to.serial == serial)
    }

    #[inline]
    pub fn take_scrape(&mut self, serial: u64) -> Option<Asked> {
        let place = self.scrapes.iter().position(|it| it.to.serial == serial)?;
        Some(self.scrapes.swap_remove(place))
    }

    pub fn deadline_ns(&self, now_ns: u64) -> u64 {
        if !self.runnable.is_empty() || !self.publishers.is_empty() {
            0
        } else if !self.memory.is_empty() {
            now_ns + MEMORY_RETRY_NS
        } else {
            let looks = self.awaits.iter().map(|it| it.next_look_ns(now_ns));
            looks.chain(self.pause_end_ns).min().unwrap_or(u64::MAX)
        }
    }
}
