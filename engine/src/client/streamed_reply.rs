//! The part of a reply that is written later, on the client's core, as the client reads it.

use ringtide_resp::Writer;

use crate::base::CoreSet;
use crate::disk::cold::{BlockCache, Catalog, Fault};

/// This much of a reply from disk is written before any of it may be sent.
const WITHHELD_BYTES: usize = 128 << 10;

pub enum Readiness {
    Ready,
    /// For a read from disk, the keys of a dump, or the commit that a last value follows.
    Waiting,
    /// The next slice will have errors in the place of entries.
    Failed(Fault),
}

/// The rest of a long reply. It owns a snapshot, so the reply stays atomic.
///
/// One that holds others passes every call on to them.
pub trait StreamedReply: Send {
    /// Comes right before each slice, and fetches what that needs from disk.
    fn prepare(&mut self, _: &mut BlockCache) -> Readiness {
        Readiness::Ready
    }

    /// Appends the next few tens of kilobytes. Returns whether that was the end.
    fn write_some(&mut self, out: &mut Vec<u8>) -> bool;

    /// Lets go of blocks that can be read back, so that its snapshot keeps none in memory.
    fn shed(&mut self, _: &Catalog, _budget_bytes: &mut u64) {}

    fn reads_disk(&self) -> bool {
        false
    }

    /// Whether its snapshot keeps any segment on disk, read or not.
    fn holds_segments(&self) -> bool {
        self.reads_disk()
    }

    /// The cores whose shards have to go on with a dump. No other reply holds that one.
    fn take_wakes(&mut self) -> CoreSet {
        CoreSet::default()
    }
}

pub fn write_fault(fault: &Fault, out: &mut Vec<u8>) {
    Writer::new(out, Default::default()).error(format!("ERR {fault}").as_bytes());
}

/// A whole reply that needs the disk. If a read fails early enough, it becomes a plain error.
pub struct Withheld {
    /// The start of the reply, until it is let out.
    start: Option<Vec<u8>>,
    rest: Option<Box<dyn StreamedReply>>,
}

impl Withheld {
    /// Takes the reply out of `out` from `start` on, if its rest needs the disk.
    pub fn if_on_disk(
        rest: Box<dyn StreamedReply>,
        out: &mut Vec<u8>,
        start: usize,
    ) -> Box<dyn StreamedReply> {
        if !rest.reads_disk() {
            return rest;
        }
        let (start, rest) = (Some(out.split_off(start)), Some(rest));
        Box::new(Self { start, rest })
    }
}

impl StreamedReply for Withheld {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        while let Some(rest) = &mut self.rest {
            let Some(start) = &mut self.start else {
                return rest.prepare(block_cache);
            };
            if start.len() >= WITHHELD_BYTES {
                break;
            }
            let len = start.len();
            match rest.prepare(block_cache) {
                Readiness::Ready if rest.write_some(start) => self.rest = None,
                // It works out its length first, which takes many turns.
                Readiness::Ready if start.len() == len => break,
                Readiness::Ready => {}
                Readiness::Waiting => return Readiness::Waiting,
                Readiness::Failed(fault) => {
                    start.clear();
                    write_fault(&fault, start);
                    self.rest = None;
                }
            }
        }
        Readiness::Ready
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        if let Some(start) = self.start.take() {
            out.extend_from_slice(&start);
            return self.rest.is_none();
        }
        self.rest.as_mut().is_none_or(|rest| rest.write_some(out))
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        if let Some(rest) = &mut self.rest {
            rest.shed(catalog, budget_bytes);
        }
    }

    fn reads_disk(&self) -> bool {
        true
    }
}
