//! Writes the keys of all shards as one file, a slice at a time.
//!
//! Keys come in no order, and the database is selected again wherever it changes.

use std::borrow::BorrowMut;
use std::sync::Arc;

use super::reader::code;
use crate::base::{CoreId, CoreSet};
use crate::config::RdbFormat;
use crate::disk::cold::{BlockCache, Catalog};
use crate::keyspace::rules::Rules;
use crate::keyspace::{Db, ExportReader, ExportedKey, Shard, Value};
use crate::label::Label;
use crate::lazy_free::{Garbage, LazyFree};
use crate::rdb_value::{Checksum, Slice, Source, Target, Writer};

/// Redis and Valkey log a property whose name starts with a percent sign, as they load the file.
const LOSS_PROPERTY: &[u8] = b"%ringtide-left-out";
const KEYS_PER_SLICE: usize = 1024;

/// What has gone into a dump.
#[derive(Debug, Default)]
pub struct ExportCounts {
    /// The keys, without those that had expired.
    pub keys: u64,
    /// The rules, and the parts of keys, that the format has no place for.
    pub losses: u64,
    /// The length of the file.
    pub bytes: u64,
}

pub struct FileWriter {
    /// Of the shards that have more keys.
    readers: Vec<ExportReader>,
    target: Target,
    /// The time of the cut.
    now_ms: u64,
    /// The server's rules, until they are named as left out.
    rules: Option<Arc<Rules>>,
    checksum: Checksum,
    db: Option<Db>,
    /// The value that is partly written.
    value: Option<Writer>,
    /// A value may have been deleted since the cut, so that this is the last to hold it.
    lazy_free: LazyFree,
    pub counts: ExportCounts,
}

impl FileWriter {
    /// Cuts all shards. Each must then be fed until the file is written on the core `reader`.
    pub fn new(
        shards: &mut [impl BorrowMut<Shard>],
        reader: CoreId,
        format: RdbFormat,
        now_ms: u64,
    ) -> Self {
        let rules = shards.first_mut().map(|it| it.borrow_mut().rules.clone());
        let shards = shards.iter_mut().map(BorrowMut::borrow_mut);
        Self {
            readers: shards.map(|it| it.begin_export(reader)).collect(),
            target: Target::of(format),
            now_ms,
            rules,
            checksum: Checksum::new(),
            db: None,
            value: None,
            lazy_free: LazyFree::default(),
            counts: ExportCounts::default(),
        }
    }

    /// Comes right before each slice. It may be waiting for the disk, or for a shard.
    pub fn prepare(&mut self, block_cache: &mut BlockCache) -> Source {
        if let Some(value) = &mut self.value {
            return value.prepare(block_cache);
        }
        self.readers.retain(|it| !it.has_ended());
        match self.readers.is_empty() || self.readers.iter().any(ExportReader::has_key) {
            true => Source::Ready,
            false => Source::Waiting,
        }
    }

    /// Appends the next slice, and names to `lose` what it leaves out. Returns whether that was the last.
    pub fn write_some(&mut self, out: &mut Vec<u8>, lose: &mut dyn FnMut(&str)) -> bool {
        let start = out.len();
        if self.counts.bytes == 0 {
            self.write_header(&mut Slice::new(out));
            self.leave_out_rules(&mut Slice::new(out), lose);
        }
        let is_last = self.value.is_none() && self.readers.is_empty();
        match is_last {
            true => out.push(code::END),
            false => self.write_keys(&mut Slice::new(out), lose),
        }
        self.checksum.cover(&out[start..]);
        if is_last {
            self.checksum.write(out);
        }
        self.counts.bytes += (out.len() - start) as u64;
        is_last
    }

    fn write_header(&self, slice: &mut Slice) {
        slice.bytes(self.target.header);
        write_property(slice, b"ringtide-ver", env!("CARGO_PKG_VERSION"));
        write_property(slice, b"ctime", &(self.now_ms / 1000).to_string());
    }

    fn leave_out_rules(&mut self, slice: &mut Slice, lose: &mut dyn FnMut(&str)) {
        let rules = self.rules.take().unwrap_or_default();
        let defaults = rules.streams.iter().map(|it| ("XDEFAULTS", it.0));
        for (command, pattern) in
            defaults.chain(rules.channels.iter().map(|it| ("PUBSUB POLICY", it.0)))
        {
            let loss = format!("{command} for \"{}\"", Label::of(pattern).as_str());
            write_property(slice, LOSS_PROPERTY, &loss);
            self.counts.losses += 1;
            lose(&loss);
        }
    }

    fn write_keys(&mut self, slice: &mut Slice, lose: &mut dyn FnMut(&str)) {
        // Each shard comes first in turn, so that none has to keep its changed keys for long.
        let turn = self.readers.len().min(1);
        self.readers.rotate_left(turn);
        for _ in 0..KEYS_PER_SLICE {
            self.lazy_free.free_some();
            if let Some(value) = &mut self.value {
                if !value.write_to(slice) {
                    return;
                }
                let written = self.value.take().expect("it was just written");
                written.into_value().discard(&mut self.lazy_free);
            }
            if !slice.has_room() {
                return;
            }
            let Some(key) = self.readers.iter_mut().find_map(ExportReader::take) else {
                return;
            };
            self.begin_key(key, slice, lose);
            if self.value.as_ref().is_some_and(Writer::reads_disk) {
                return;
            }
        }
    }

    fn begin_key(&mut self, key: ExportedKey, slice: &mut Slice, lose: &mut dyn FnMut(&str)) {
        let (ExportedKey { db, record, .. }, expires_at_ms) = (&key, key.expires_at_ms);
        let (db, now_ms) = (*db, self.now_ms);
        let has_no_field =
            matches!(&record.value, Value::Hash(hash) if hash.expired_len(now_ms) == hash.len());
        if has_no_field || expires_at_ms.is_some_and(|at_ms| at_ms < now_ms) {
            return key.record.value.discard(&mut self.lazy_free);
        }
        let (name, kind) = (key.record.name, key.record.value.type_name());
        let value = Writer::new(key.record.value, self.target, now_ms);
        value.list_losses(&mut |part| {
            let (name, db) = (Label::of(&name), db.index());
            let loss = format!("\"{}\" ({kind}, database {db}): {part}", name.as_str());
            write_property(slice, LOSS_PROPERTY, &loss);
            self.counts.losses += 1;
            lose(&loss);
        });
        if self.db.replace(db) != Some(db) {
            slice.bytes(&[code::DATABASE]);
            slice.length(db.index() as u64);
        }
        if expires_at_ms.is_some() {
            slice.bytes(&[code::EXPIRY]);
            slice.time_ms(expires_at_ms);
        }
        slice.bytes(&[value.type_code()]);
        slice.string(&name);
        self.counts.keys += 1;
        self.value = Some(value);
    }

    /// The cores that have to be told to walk on.
    pub fn take_wakes(&mut self) -> CoreSet {
        let asks = |it: &mut ExportReader| std::mem::take(&mut it.wants_more).then_some(it.owner);
        self.readers.iter_mut().filter_map(asks).collect()
    }

    /// Lets go of blocks that can be read back.
    pub fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        if let Some(value) = &mut self.value {
            value.shed(catalog, budget_bytes);
        }
        for reader in &mut self.readers {
            reader.shed(catalog, budget_bytes);
        }
    }
}

fn write_property(slice: &mut Slice, name: &[u8], value: &str) {
    slice.bytes(&[code::PROPERTY]);
    slice.string(name);
    slice.string(value.as_bytes());
}
