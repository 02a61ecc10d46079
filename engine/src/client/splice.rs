//! One reply out of several, of which some are streamed.

use std::collections::VecDeque;

use super::{Readiness, StreamedReply};
use crate::disk::cold::{BlockCache, Catalog};

/// Short parts are written together, up to about this much.
const SLICE_BYTES: usize = 32 * 1024;

/// The streamed parts of a reply that is being written, each with the offset at which it belongs.
#[derive(Default)]
pub struct Splice(Vec<(usize, Box<dyn StreamedReply>)>);

impl Splice {
    /// `streamed` goes on from what `out` now ends with.
    pub fn add(&mut self, out: &[u8], streamed: Box<dyn StreamedReply>) {
        self.0.push((out.len(), streamed));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Takes out of `out` all that has to wait behind a streamed part.
    #[inline]
    pub fn finish(self, out: &mut Vec<u8>) -> Option<Box<dyn StreamedReply>> {
        if self.0.is_empty() {
            return None;
        }
        let mut links = VecDeque::new();
        for (offset, streamed) in self.0.into_iter().rev() {
            links.push_front((streamed, out.split_off(offset)));
        }
        Some(Box::new(Chain(links)))
    }
}

/// Streamed parts, each with the bytes that follow it.
struct Chain(VecDeque<(Box<dyn StreamedReply>, Vec<u8>)>);

impl StreamedReply for Chain {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        let (streamed, _) = self.0.front_mut().expect("the end is not reached");
        streamed.prepare(block_cache)
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        for (streamed, _) in &mut self.0 {
            streamed.shed(catalog, budget_bytes);
        }
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let end = out.len() + SLICE_BYTES;
        while let Some((streamed, following)) = self.0.front_mut()
            && streamed.write_some(out)
        {
            out.extend_from_slice(following);
            self.0.pop_front();
            // Only what reads the disk has to be prepared.
            if out.len() >= end || self.0.front().is_some_and(|next| next.0.reads_disk()) {
                break;
            }
        }
        self.0.is_empty()
    }

    fn reads_disk(&self) -> bool {
        self.0.iter().any(|(streamed, _)| streamed.reads_disk())
    }

    fn holds_segments(&self) -> bool {
        self.0.iter().any(|(streamed, _)| streamed.holds_segments())
    }
}
