//! Loading a shard from its snapshot and the segments that it refers to.

use std::collections::BTreeMap;

use super::files::{Files, Found, Frame, Window};
use super::problem::{StorageError, Verdicts, describe_key};
use super::shared::Shared;
use crate::disk::FileName;
use crate::disk::blob::Blob;
use crate::disk::bulk::{CHECKSUM_LEN, Place, Source};
use crate::disk::cold::{Catalog, Start};
use crate::disk::frame::{FILE_HEADER_LEN, FolderId, Salt};
use crate::disk::unread::UnreadBlob;
use crate::disk::wire::{Input, Malformed};
use crate::keyspace::journal::KeyHeader;
use crate::keyspace::rules::Rules;
use crate::keyspace::{Bookmark, Content, Db, Shard};
use crate::storage::checkpoint::{CONTINUES_VALUE, Footprint, HOLDS_BOOKMARK, HOLDS_RULES};
use crate::storage::codec::ValueReader;

const MAX_WINDOWS: usize = 8;

/// The key that is being read.
#[derive(Default)]
struct Key {
    db: Db,
    name: Vec<u8>,
    expires_at_ms: Option<u64>,
}

impl Key {
    fn describe(&self) -> String {
        describe_key(self.db, &self.name)
    }
}

struct Blobs<'a> {
    files: &'a Files<'a>,
    id: FolderId,
    start: &'a Start,
    shared: &'a Shared,
    windows: BTreeMap<u32, (Window<'a>, Salt)>,
    key: Key,
    /// Of the blobs of that key so far.
    loaded_bytes: u64,
    /// What stands behind the last `Malformed`.
    error: Option<StorageError>,
}

impl Source for Blobs<'_> {
    fn load(&mut self, place: Place) -> Result<Option<&[u8]>, Malformed> {
        let (file, offset) = (FileName::Segment(place.segment), u64::from(place.offset));
        if self.windows.len() >= MAX_WINDOWS && !self.windows.contains_key(&place.segment) {
            self.windows.pop_first();
        }
        let open = || (self.files.window(file), Salt::new(self.id, file));
        let (window, salt) = self.windows.entry(place.segment).or_insert_with(open);
        let error = match window.get(offset, place.len.saturating_add(CHECKSUM_LEN)) {
            Ok(bytes) => match bytes.split_first_chunk() {
                Some((checksum, blob))
                    if blob.len() as u64 == place.len
                        && salt.checksum(offset, blob) == *checksum =>
                {
                    self.loaded_bytes += CHECKSUM_LEN + place.len;
                    return Ok(Some(blob));
                }
                _ => {
                    let what = format!(
                        "{} bytes of {} are not intact",
                        place.len,
                        self.key.describe()
                    );
                    match self.files.verdicts.report(file, offset, what) {
                        Ok(()) => return Ok(None),
                        Err(damage) => damage.into(),
                    }
                }
            },
            Err(error) => error.into(),
        };
        self.error = Some(error);
        Err(Malformed("a blob cannot be read"))
    }

    fn defer(&mut self, place: Place) -> Option<UnreadBlob> {
        let unread = self.start.unread.as_ref()?;
        let file_len = *self.files.lens.get(&FileName::Segment(place.segment))?;
        let is_listed = self.start.catalog.find(place).is_some() && place.end() <= file_len;
        (is_listed && !self.start.leaves_on_disk(place)).then(|| {
            self.loaded_bytes += CHECKSUM_LEN + place.len;
            unread.blob(place)
        })
    }

    fn share(&self, place: Place, blob: Blob) -> Blob {
        self.shared.blob(place, blob)
    }

    fn cools(&self, place: Place) -> Option<&Catalog> {
        self.start
            .leaves_on_disk(place)
            .then_some(&self.start.catalog)
    }

    fn verifies(&self) -> bool {
        matches!(self.files.verdicts, Verdicts::Salvage(_))
    }
}

struct Loader<'a> {
    file: FileName,
    blobs: Blobs<'a>,
    /// Set in the middle of a value.
    value: Option<ValueReader>,
    rewritable_bytes: u64,
}

/// Returns the last batch that the snapshot holds, and its footprint.
pub fn load(
    files: &Files,
    id: FolderId,
    file: FileName,
    start: &Start,
    shared: &Shared,
    shard: &mut Shard,
) -> Result<(u64, Footprint), StorageError> {
    files.check_header(file, id)?;
    let blobs = Blobs {
        files,
        id,
        start,
        shared,
        windows: BTreeMap::new(),
        key: Key::default(),
        loaded_bytes: 0,
        error: None,
    };
    let mut loader = Loader {
        file,
        blobs,
        value: None,
        rewritable_bytes: 0,
    };
    let mut frames = files.frames(file, Salt::new(id, file));
    let (mut batch, mut intact_end) = (0, FILE_HEADER_LEN);
    while let Some(found) = frames.next()? {
        let Found::Intact(frame) = found else {
            continue;
        };
        if frame.offset != intact_end {
            loader.lose(
                intact_end,
                &format!("the bytes up to {} are not intact", frame.offset),
            )?;
        }
        (batch, intact_end) = (frame.header.synced, frame.end());
        if frame.header.len == 0 && loader.value.is_none() {
            return Ok((batch, loader.footprint(intact_end)));
        }
        loader.read_frame(frame, Input(frames.body(frame)?), shard)?;
    }
    loader.lose(intact_end, "the rest of the file is not intact")?;
    Ok((batch, loader.footprint(intact_end)))
}

impl Loader<'_> {
    fn footprint(&self, snapshot_bytes: u64) -> Footprint {
        Footprint {
            snapshot_bytes,
            rewritable_bytes: self.rewritable_bytes,
        }
    }

    fn lose(&mut self, offset: u64, why: &str) -> Result<(), StorageError> {
        let what = match self.value.take() {
            Some(_) => format!(
                "{why}, with {} and any keys that start there",
                self.blobs.key.describe()
            ),
            None => format!("{why}, with the keys that start there"),
        };
        Ok(self.blobs.files.verdicts.report(self.file, offset, what)?)
    }

    fn read_frame(
        &mut self,
        frame: Frame,
        mut input: Input,
        shard: &mut Shard,
    ) -> Result<(), StorageError> {
        if frame.header.extra == CONTINUES_VALUE && self.value.is_none() {
            return Ok(());
        }
        if frame.header.extra == HOLDS_RULES {
            let outcome = Rules::read(&mut input).map(|rules| shard.change_rules(&rules));
            return outcome.or_else(|malformed| self.lose(frame.offset, malformed.0));
        }
        if frame.header.extra == HOLDS_BOOKMARK {
            let outcome = Bookmark::read(&mut input).map(|it| shard.set_bookmark(it.into()));
            return outcome.or_else(|malformed| self.lose(frame.offset, malformed.0));
        }
        while !input.is_empty() {
            if let Err(malformed) = self.read_some(&mut input, shard) {
                return match self.blobs.error.take() {
                    Some(error) => Err(error),
                    None => self.lose(frame.offset, malformed.0),
                };
            }
        }
        Ok(())
    }

    fn read_some(&mut self, input: &mut Input, shard: &mut Shard) -> Result<(), Malformed> {
        if self.value.is_none() {
            let (key_header, key) = (KeyHeader::read(input)?, &mut self.blobs.key);
            (key.db, key.expires_at_ms) = (key_header.db, key_header.expires_at_ms);
            key_header.name.clone_into(&mut key.name);
            self.blobs.loaded_bytes = 0;
        }
        let reader = self.value.get_or_insert_default();
        if let Some(value) = reader.read_some(input, &mut self.blobs)? {
            self.value = None;
            let Key {
                db,
                name,
                expires_at_ms,
            } = &self.blobs.key;
            self.rewritable_bytes += value.rewritable_bytes(self.blobs.loaded_bytes);
            if !value.is_void() {
                let value = self.blobs.shared.value(value, self.blobs.loaded_bytes > 0);
                shard.put(*db, name, Content::restored(value), *expires_at_ms);
            }
        }
        Ok(())
    }
}
