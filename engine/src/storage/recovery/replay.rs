//! Applying the batches of a log to its shard.
//!
//! Logs are replayed side by side. One that comes to the import of a value which another has yet
//! to export stops there, and goes on later.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};

use super::files::{Files, Found, Frame, Frames};
use super::log_scan::LogScan;
use super::problem::{StorageError, describe_key};
use crate::disk::frame::{FolderId, Salt};
use crate::disk::wire::{Input, Malformed};
use crate::keyspace::journal::{self, EXPORT, IMPORT, KeyHeader, Misfit, Parcel};
use crate::keyspace::{Content, Shard, Value};

/// The values that have been exported and not yet imported.
#[derive(Default)]
pub struct Parcels(Mutex<HashMap<Parcel, Value, ahash::RandomState>>);

impl Parcels {
    fn lock(&self) -> MutexGuard<'_, HashMap<Parcel, Value, ahash::RandomState>> {
        self.0.lock().expect("a panic stops the process")
    }
}

pub struct Replay<'a> {
    files: &'a Files<'a>,
    parcels: &'a Parcels,
    /// The files that are left, last first.
    logs: Vec<Frames<'a>>,
    applied: u64,
    last: u64,
    /// The batch in which it has stopped, and how far it got there.
    stopped: Option<(Frame, usize)>,
    /// The keys that a record has not fitted. Each is reported once.
    misfits: BTreeSet<(usize, Vec<u8>)>,
    /// Counts the batches and imports that it has passed.
    pub progress: u64,
}

impl<'a> Replay<'a> {
    pub fn new(
        files: &'a Files<'a>,
        id: FolderId,
        log_scan: &LogScan,
        parcels: &'a Parcels,
    ) -> Self {
        let logs = log_scan
            .generations
            .iter()
            .rev()
            .map(|&generation| log_scan.file(generation));
        Self {
            files,
            parcels,
            logs: logs
                .map(|file| files.frames(file, Salt::new(id, file)))
                .collect(),
            applied: log_scan.saved,
            last: log_scan.last,
            stopped: None,
            misfits: BTreeSet::new(),
            progress: 0,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    /// Goes on to the end, or to an import that has to wait.
    pub fn run(&mut self, shard: &mut Shard) -> Result<(), StorageError> {
        if let Some((frame, done)) = self.stopped.take() {
            self.apply(frame, done, shard)?;
        }
        while self.stopped.is_none()
            && self.applied < self.last
            && let Some(frames) = self.logs.last_mut()
        {
            match frames.next()? {
                Some(Found::Intact(frame)) if frame.header.number > self.applied => {
                    self.applied = frame.header.number;
                    self.progress += 1;
                    if self.applied <= self.last {
                        self.apply(frame, 0, shard)?;
                    }
                }
                Some(_) => {}
                None => drop(self.logs.pop()),
            }
        }
        Ok(())
    }

    /// Passes the import at which it has stopped, since no log has the export.
    pub fn give_up_import(&mut self) -> Result<(), StorageError> {
        let (frame, done) = self.stopped.as_mut().expect("it has stopped");
        let frames = self.logs.last_mut().expect("it has stopped in a file");
        let mut input = Input(&frames.body(*frame)?[*done..]);
        let len = input.0.len();
        let (_, key_header) = read_transfer(&mut input).expect("it was read before");
        *done += len - input.0.len();
        let key = describe_key(key_header.db, key_header.name);
        let what = format!("{key} is copied or renamed from one that is lost");
        Ok(self
            .files
            .verdicts
            .report(frames.window.file, frame.offset, what)?)
    }

    fn apply(&mut self, frame: Frame, done: usize, shard: &mut Shard) -> Result<(), StorageError> {
        let frames = self.logs.last_mut().expect("the frame is from a file");
        let file = frames.window.file;
        let body = frames.body(frame)?;
        let records = &body[..body.len().saturating_sub(frame.header.extra as usize)];
        let mut input = Input(&records[done..]);
        while let Some(&tag) = input.0.first() {
            let start = records.len() - input.0.len();
            let outcome = match tag {
                EXPORT => export(&mut input, shard, self.parcels),
                IMPORT => match import(&mut input, shard, self.parcels) {
                    Ok(false) => {
                        self.stopped = Some((frame, start));
                        break;
                    }
                    outcome => outcome.map(|_| self.progress += 1),
                },
                _ => match journal::replay(&mut input, shard) {
                    Ok(Some(Misfit { db, name, why })) => {
                        if self.misfits.insert((db.index(), name.to_vec())) {
                            let key = describe_key(db, name);
                            let what =
                                format!("from here on, changes to {key} do not all apply: {why}");
                            self.files.verdicts.report(file, frame.offset, what)?;
                        }
                        Ok(())
                    }
                    outcome => outcome.map(drop),
                },
            };
            if let Err(why) = outcome {
                let what = format!(
                    "the rest of batch {} cannot be applied: {why}",
                    frame.header.number
                );
                return Ok(self.files.verdicts.report(file, frame.offset, what)?);
            }
        }
        Ok(())
    }
}

fn read_transfer<'a>(input: &mut Input<'a>) -> Result<(Parcel, KeyHeader<'a>), Malformed> {
    input.byte()?;
    Ok((Parcel::read(input)?, KeyHeader::read(input)?))
}

/// If the key is missing, it is the import that fails.
fn export(input: &mut Input, shard: &Shard, parcels: &Parcels) -> Result<(), Malformed> {
    let (parcel, key_header) = read_transfer(input)?;
    let database = shard.database(key_header.db);
    if let Some(position) = database.find(key_header.name) {
        let value = database.record(position).value.clone();
        parcels.lock().insert(parcel, value);
    }
    Ok(())
}

/// Returns whether the value was there.
fn import(input: &mut Input, shard: &mut Shard, parcels: &Parcels) -> Result<bool, Malformed> {
    let (parcel, key_header) = read_transfer(input)?;
    let Some(value) = parcels.lock().remove(&parcel) else {
        return Ok(false);
    };
    shard.put(
        key_header.db,
        key_header.name,
        Content::restored(value),
        key_header.expires_at_ms,
    );
    Ok(true)
}
