//! The scripts that all cores know by their digests.
//!
//! A core comes here once for each script, and then keeps its own handle. When the cache is full,
//! a script that has not run for the longest goes, as the clock algorithm finds it.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard};

use ahash::AHashMap;

use super::{Script, Sha};

/// Of scripts that only `EVAL` has brought. Redis keeps as many.
const MAX_EVALUATED: usize = 500;
const MAX_BYTES: usize = 128 << 20;
/// About what a script takes beside its text, here and compiled.
const OVERHEAD_BYTES: usize = 1024;

#[derive(Clone, Copy, Default)]
pub struct CacheCounts {
    pub scripts: usize,
    pub bytes: usize,
    pub evicted: u64,
    pub interpreter_bytes: usize,
}

#[derive(Default)]
struct Contents {
    scripts: AHashMap<Sha, Arc<Script>>,
    evaluated: VecDeque<Sha>,
    loaded: VecDeque<Sha>,
    bytes: usize,
    evicted: u64,
    interpreter_bytes: usize,
}

#[derive(Default)]
pub struct ScriptCache(Mutex<Contents>);

impl ScriptCache {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().expect("a panic ends the process")
    }

    /// Moves all the scripts to a new cache.
    pub fn take(&self) -> Self {
        let mut old = self.lock();
        let mut contents = std::mem::take(&mut *old);
        // The interpreters stay with their cores.
        old.interpreter_bytes = std::mem::take(&mut contents.interpreter_bytes);
        Self(Mutex::new(contents))
    }

    pub fn get(&self, sha: Sha) -> Option<Arc<Script>> {
        self.lock().scripts.get(&sha).cloned()
    }

    /// Adds a script that `EVAL` has brought. Returns the cache's own, if it had one.
    pub fn add_evaluated(&self, script: Arc<Script>) -> Arc<Script> {
        let mut contents = self.lock();
        if let Some(known) = contents.scripts.get(&script.sha) {
            return known.clone();
        }
        if contents.evaluated.len() == MAX_EVALUATED {
            contents.evict();
        }
        contents.insert(&script);
        contents.evaluated.push_back(script.sha);
        script
    }

    /// Adds a script for `SCRIPT LOAD`. It outlasts all that `EVAL` has brought.
    pub fn add_loaded(&self, script: Arc<Script>) {
        let mut contents = self.lock();
        if !contents.scripts.contains_key(&script.sha) {
            contents.insert(&script);
        } else if let Some(index) = contents.evaluated.iter().position(|&sha| sha == script.sha) {
            contents.evaluated.remove(index);
        } else {
            return;
        }
        contents.loaded.push_back(script.sha);
    }

    pub fn flush(&self) {
        let mut contents = self.lock();
        for script in std::mem::take(&mut contents.scripts).into_values() {
            script.is_cached.store(false, Ordering::Release);
        }
        (contents.evaluated, contents.loaded, contents.bytes) = Default::default();
    }

    pub(super) fn count_interpreter(&self, old_bytes: usize, new_bytes: usize) {
        let mut contents = self.lock();
        contents.interpreter_bytes = contents.interpreter_bytes - old_bytes + new_bytes;
    }

    pub fn counts(&self) -> CacheCounts {
        let contents = self.lock();
        CacheCounts {
            scripts: contents.scripts.len(),
            bytes: contents.bytes,
            evicted: contents.evicted,
            interpreter_bytes: contents.interpreter_bytes,
        }
    }
}

impl Contents {
    fn insert(&mut self, script: &Arc<Script>) {
        self.bytes += script.text.len() + OVERHEAD_BYTES;
        while self.bytes > MAX_BYTES && !self.scripts.is_empty() {
            self.evict();
        }
        script.is_cached.store(true, Ordering::Release);
        self.scripts.insert(script.sha, script.clone());
    }

    fn evict(&mut self) {
        let queue = match self.evaluated.is_empty() {
            true => &mut self.loaded,
            false => &mut self.evaluated,
        };
        for _ in 0..queue.len() {
            let is_used = &self.scripts[&queue[0]].is_used;
            if !is_used.swap(false, Ordering::Relaxed) {
                break;
            }
            queue.rotate_left(1);
        }
        let sha = queue.pop_front().expect("each script is in a queue");
        let script = self.scripts.remove(&sha).expect("and in the map");
        script.is_cached.store(false, Ordering::Release);
        self.bytes -= script.text.len() + OVERHEAD_BYTES;
        self.evicted += 1;
    }
}
