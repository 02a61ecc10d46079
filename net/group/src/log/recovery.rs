//! Reads a log at a start. Everything here blocks.
//!
//! | what is found | what it is |
//! | --- | --- |
//! | a bad frame in the last file, beyond what its header says is synced | a torn tail, which is cut off |
//! | a last file with nothing synced, after one that is not sealed | a torn beginning, which is removed |
//! | any other bad frame, a short file, a missing file, a gap between entries | damage |

use std::io;

use super::format::{FIRST_FRAME, FOLDER, Header, Place, Record, number_of, path_of};
use super::index::Index;
use super::writer::Writer;
use crate::platform::Disk;

/// Holds the last log that was given up, for an operator to look at.
pub const DAMAGED_FOLDER: &str = "group/damaged";

pub struct Recovered {
    pub index: Index,
    pub first_file: u32,
    pub end: Place,
    pub writer: Writer,
}

pub enum Failure {
    Damage(String),
    Io(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub fn recover(disk: &dyn Disk) -> Result<Recovered, Failure> {
    disk.create_folder(FOLDER)?;
    let names = disk.list(FOLDER)?;
    let mut files: Vec<u32> = names.iter().filter_map(|name| number_of(name)).collect();
    files.sort_unstable();
    let Some(&first_file) = files.first() else {
        return Ok(Recovered::empty());
    };
    let damage = |file, what: &str| Failure::Damage(format!("{} {what}", path_of(file)));

    let mut index = Index::default();
    let mut previous: Option<(Place, Header)> = None;
    for (expected, &file) in (first_file..).zip(&files) {
        if file != expected {
            return Err(damage(expected, "is missing"));
        }
        let is_last = Some(&file) == files.last();
        let bytes = read_whole(disk, file)?;
        let header = Header::read(file, &bytes);
        let is_unconfirmed = previous.is_some_and(|(_, header)| !header.is_sealed);
        if is_last && is_unconfirmed && !has_first_frame(file, &bytes) && header.synced == 0 {
            disk.remove(&path_of(file))?;
            break;
        }
        let end = replay(file, &bytes, &mut index).ok_or_else(|| damage(file, "skips entries"))?;
        let required = if is_last { 0 } else { bytes.len() as u64 };
        if end.offset < required.max(header.synced).max(FIRST_FRAME + 1) {
            return Err(damage(file, &format!("is damaged at byte {}", end.offset)));
        }
        if let Some((before, _)) = previous.filter(|_| is_unconfirmed) {
            seal(disk, before, file)?;
        }
        previous = Some((end, header));
    }

    let (end, header) = previous.expect("the first file is never taken for a torn one");
    if header.is_sealed {
        return Err(damage(end.file + 1, "is missing"));
    }
    if !index.is_whole() || index.identity.is_none() {
        return Err(damage(first_file, "is not the start of the log"));
    }
    Ok(Recovered {
        index,
        first_file,
        end,
        writer: Writer::resume(disk, end)?,
    })
}

/// Whether a group may have writes that this host's data lacks. A host that is still looking for its
/// group, or has refused one, has not joined. Not to be called while the host runs.
pub fn has_joined(disk: &dyn Disk) -> io::Result<bool> {
    if !disk.list(DAMAGED_FOLDER)?.is_empty() {
        return Ok(true);
    }
    if disk.list(FOLDER)?.is_empty() {
        return Ok(false);
    }
    match recover(disk) {
        Ok(found) => Ok(found.index.identity.is_some_and(|it| it.group.is_some())),
        Err(Failure::Damage(_)) => Ok(true),
        Err(Failure::Io(error)) => Err(error),
    }
}

impl Recovered {
    fn empty() -> Self {
        Self {
            index: Index::default(),
            first_file: 1,
            end: Place {
                file: 1,
                offset: FIRST_FRAME,
            },
            writer: Writer::default(),
        }
    }
}

/// Puts the log aside in one step, and begins an empty one.
pub fn give_up(disk: &dyn Disk) -> io::Result<Recovered> {
    disk.remove(DAMAGED_FOLDER)?;
    disk.rename(FOLDER, DAMAGED_FOLDER)?;
    disk.create_folder(FOLDER)?;
    Ok(Recovered::empty())
}

/// Removes the log in one step, and leaves no sign of damage.
pub fn forget(disk: &dyn Disk) -> io::Result<()> {
    give_up(disk)?;
    disk.remove(DAMAGED_FOLDER)
}

fn read_whole(disk: &dyn Disk, file: u32) -> io::Result<Vec<u8>> {
    let file = disk.open(&path_of(file))?;
    let mut bytes = vec![0; file.size()? as usize];
    file.read(0, &mut bytes)?;
    Ok(bytes)
}

fn frame_at(place: Place, file_bytes: &[u8]) -> Option<(Record, u64)> {
    Record::read_frame(place, file_bytes.get(place.offset as usize..)?)
}

fn has_first_frame(file: u32, bytes: &[u8]) -> bool {
    let offset = FIRST_FRAME;
    frame_at(Place { file, offset }, bytes).is_some()
}

/// Returns where the valid frames end.
fn replay(file: u32, bytes: &[u8], index: &mut Index) -> Option<Place> {
    let offset = FIRST_FRAME;
    let mut place = Place { file, offset };
    while let Some((record, frame_len)) = frame_at(place, bytes) {
        index.note(&record, place, frame_len).ok()?;
        place.offset += frame_len;
    }
    Some(place)
}

/// Finishes the change from one file to the next, which a crash has interrupted.
fn seal(disk: &dyn Disk, end: Place, next_file: u32) -> io::Result<()> {
    disk.create(&path_of(next_file))?.sync()?;
    disk.sync_folder(FOLDER)?;
    let header = Header {
        synced: end.offset,
        is_sealed: true,
    };
    let file = disk.create(&path_of(end.file))?;
    file.write(0, &header.to_bytes(end.file))?;
    file.sync()
}
