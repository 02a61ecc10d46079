//! A question to all cores, and how it reaches them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use crossbeam_utils::CachePadded;

use super::Part;
use crate::driver::CoreId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Only that the core takes turns.
    Pulse,
    /// What the core has counted. The asker has all shards at hand, so no core waits for its own.
    Cores,
    /// What the core and its shard have counted.
    Counts,
    /// The same, and each client.
    Clients,
    /// These two walk the shard as well.
    Metrics,
    Top,
}

impl Scope {
    pub fn walks(self) -> bool {
        matches!(self, Self::Metrics | Self::Top)
    }
}

/// Who has to hear that the last core has answered.
pub enum Asker {
    Core(CoreId),
    Driver(Box<dyn Fn() + Send + Sync>),
}

/// A question to all cores. Dropping it withdraws the question.
pub struct Scrape {
    pub(crate) scope: Scope,
    pub(crate) asker: Asker,
    /// By core. The answer to a pulse has no part.
    answers: Box<[OnceLock<Option<Arc<Part>>>]>,
    awaited: AtomicUsize,
}

impl Scrape {
    /// Leaves a new scrape on each inbox. The cores have to be woken.
    pub(crate) fn open(inboxes: &[Inbox], scope: Scope, asker: Asker) -> Arc<Self> {
        let scrape = Arc::new(Self {
            scope,
            asker,
            answers: inboxes.iter().map(|_| OnceLock::new()).collect(),
            awaited: AtomicUsize::new(inboxes.len()),
        });
        inboxes.iter().for_each(|inbox| inbox.leave(&scrape));
        scrape
    }

    /// Returns whether this was the last answer.
    pub(crate) fn answer(&self, core: CoreId, part: Option<Arc<Part>>) -> bool {
        let is_first = self.answers[core.index()].set(part).is_ok();
        assert!(is_first, "a core answers once");
        self.awaited.fetch_sub(1, Ordering::AcqRel) == 1
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.awaited.load(Ordering::Acquire) == 0
    }

    /// The cores that have yet to answer.
    pub fn silent_cores(&self) -> impl Iterator<Item = CoreId> {
        let answers = (0..).map(CoreId).zip(&self.answers);
        answers.filter_map(|(core, answer)| answer.get().is_none().then_some(core))
    }

    /// By core, once all have handed one in.
    pub(crate) fn parts(&self) -> Option<Vec<&Part>> {
        let answers = self.answers.iter();
        answers.map(|answer| answer.get()?.as_deref()).collect()
    }
}

/// Where scrapes wait for one core. They are as many as their askers at most.
#[derive(Default)]
pub struct Inbox {
    has_news: CachePadded<AtomicBool>,
    scrapes: Mutex<Vec<Weak<Scrape>>>,
}

impl Inbox {
    #[inline]
    pub fn has_news(&self) -> bool {
        self.has_news.load(Ordering::Acquire)
    }

    pub fn clear(&self) -> Vec<Weak<Scrape>> {
        let mut scrapes = self.scrapes();
        self.has_news.store(false, Ordering::Release);
        std::mem::take(&mut scrapes)
    }

    fn leave(&self, scrape: &Arc<Scrape>) {
        let mut scrapes = self.scrapes();
        scrapes.retain(|other| other.strong_count() > 0);
        scrapes.push(Arc::downgrade(scrape));
        self.has_news.store(true, Ordering::Release);
    }

    fn scrapes(&self) -> MutexGuard<'_, Vec<Weak<Scrape>>> {
        self.scrapes.lock().expect("a panic stops the process")
    }
}
