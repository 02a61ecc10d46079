//! Holding messages back until the logs have the writes that they show.

use std::collections::VecDeque;

use ahash::AHashMap;

use super::Message;
use crate::base::{Commit, CoreId, CoreSet};

/// A round whose writes lie in the logs of other cores.
#[derive(Default)]
struct Unconfirmed {
    awaited: usize,
    held: Vec<(CoreId, Message)>,
}

/// Confirmations of one of this core's rounds, which are owed once `commits` have all come.
struct Promise {
    stamp: u64,
    cores: CoreSet,
    commits: Vec<Commit>,
}

/// Positions are numbers of batches in the log of this core's shard.
pub struct CommitGate {
    /// The batch with the shard's latest effect, as of when the shard was last here.
    pub position: u64,
    committed: u64,
    held: VecDeque<(u64, CoreId, Message)>,
    /// By stamp. A round that is not here has nothing to wait for.
    unconfirmed: AHashMap<u64, Unconfirmed>,
    promises: Vec<Promise>,
    /// What may be sent.
    pub outbox: Vec<(CoreId, Message)>,
    pub has_news: bool,
}

impl CommitGate {
    pub fn new(position: u64) -> Self {
        Self {
            position,
            committed: position,
            held: VecDeque::new(),
            unconfirmed: AHashMap::new(),
            promises: Vec::new(),
            outbox: Vec::new(),
            has_news: false,
        }
    }

    pub fn committed(&self) -> u64 {
        self.committed
    }

    /// What a look at this core's shard has to wait for.
    #[inline]
    pub fn latest(&self) -> Option<Commit> {
        (self.position > self.committed).then_some(Commit::Batch(self.position))
    }

    #[inline]
    pub fn is_open(&self, commit: Commit) -> bool {
        match commit {
            Commit::Batch(position) => position <= self.committed,
            Commit::Round(stamp) => !self.unconfirmed.contains_key(&stamp),
        }
    }

    pub fn send_after(&mut self, commit: Option<Commit>, to: CoreId, message: Message) {
        match commit.filter(|&commit| !self.is_open(commit)) {
            None => self.outbox.push((to, message)),
            Some(Commit::Batch(position)) => self.held.push_back((position, to, message)),
            Some(Commit::Round(stamp)) => {
                let round = self.unconfirmed.get_mut(&stamp).expect("it is not open");
                round.held.push((to, message));
            }
        }
    }

    /// Lets out everything that shows no write after the batch `position`.
    pub fn commit(&mut self, position: u64) {
        if position <= self.committed {
            return;
        }
        self.committed = position;
        while let Some((_, to, message)) = self.held.pop_front_if(|held| held.0 <= position) {
            self.outbox.push((to, message));
        }
        self.keep_promises();
    }

    /// The round with this stamp waits for so many more confirmations.
    pub fn expect(&mut self, stamp: u64, awaited: usize) {
        if awaited > 0 {
            self.unconfirmed.entry(stamp).or_default().awaited += awaited;
        }
    }

    pub fn confirm(&mut self, stamp: u64) {
        let round = self.unconfirmed.get_mut(&stamp).expect("it was expected");
        round.awaited -= 1;
        if round.awaited == 0 {
            self.outbox.append(&mut round.held);
            self.unconfirmed.remove(&stamp);
            self.keep_promises();
        }
    }

    pub fn promise(&mut self, stamp: u64, cores: CoreSet, commits: Vec<Commit>) {
        self.promises.push(Promise {
            stamp,
            cores,
            commits,
        });
        self.keep_promises();
    }

    fn keep_promises(&mut self) {
        self.has_news = true;
        let mut promises = std::mem::take(&mut self.promises);
        promises.retain(|promise| {
            let is_due = promise.commits.iter().all(|&commit| self.is_open(commit));
            for core in promise.cores.into_iter().filter(|_| is_due) {
                self.outbox.push((core, Message::Confirm(promise.stamp)));
            }
            !is_due
        });
        self.promises = promises;
    }
}
