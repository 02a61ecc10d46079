//! Telling other cores when the writes that a stored message follows are committed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::Commit;

/// Stands for the writes that came before some messages of one core.
#[derive(Clone, Default)]
pub struct Receipt(Arc<AtomicBool>);

impl Receipt {
    pub fn is_committed(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// One core's receipts that have yet to be signed: at most one for each turn since the last commit.
#[derive(Default)]
pub struct Receipts {
    waiting: VecDeque<(Receipt, Vec<Commit>)>,
    /// Whether the last is for this turn's messages.
    is_open: bool,
}

impl Receipts {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn issue(&mut self) -> Receipt {
        if !std::mem::replace(&mut self.is_open, true) {
            self.waiting.push_back(Default::default());
        }
        self.waiting.back().expect("one is open").0.clone()
    }

    pub fn gate_by(&mut self, commit: Commit) {
        if let Some((_, commits)) = self.waiting.back_mut().filter(|_| self.is_open) {
            commits.retain(|&known| !commit.implies(known));
            commits.push(commit);
        }
    }

    /// Comes at the end of a turn.
    pub fn sign(&mut self, has_committed: impl Fn(Commit) -> bool) {
        self.is_open = false;
        let is_due = |it: &mut (Receipt, Vec<Commit>)| it.1.iter().all(|&it| has_committed(it));
        while let Some((receipt, _)) = self.waiting.pop_front_if(is_due) {
            receipt.0.store(true, Ordering::Release);
        }
    }
}
