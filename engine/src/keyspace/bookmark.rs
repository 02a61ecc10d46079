//! How far the data has come in following a Redis server.
//!
//! Every shard holds the same bookmark. It changes under a lock on all shards, together with the
//! keys that it speaks of, so no crash and no change of leader can part the two.

use std::sync::Arc;

use super::Shard;
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::group::Address;

/// What the keys are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// There are none, as no dump has come yet.
    Waiting,
    /// A part of a dump.
    Loading,
    /// The master's keys as of the offset.
    Current,
    /// The same, and the first part of a transaction that could not be finished.
    Torn,
    /// The server's own, since it has taken over.
    Ended,
}

const PHASES: [Phase; 5] = [
    Phase::Waiting,
    Phase::Loading,
    Phase::Current,
    Phase::Torn,
    Phase::Ended,
];

/// A place in a master's stream of commands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StreamPlace {
    /// The ID that the master has given to its history.
    pub replication_id: String,
    /// How many bytes of that history come before the place.
    pub offset: u64,
    /// The database that the stream has selected there.
    pub db: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub master: Address,
    pub phase: Phase,
    pub place: StreamPlace,
}

impl Bookmark {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.push(self.phase as u8);
        put_bytes(out, self.master.to_string().as_bytes());
        put_bytes(out, self.place.replication_id.as_bytes());
        put_number(out, self.place.offset);
        put_number(out, self.place.db);
    }

    pub(crate) fn read(input: &mut Input) -> Result<Self, Malformed> {
        const UNREADABLE: Malformed = Malformed("a bookmark cannot be read");
        let phase = *PHASES.get(usize::from(input.byte()?)).ok_or(UNREADABLE)?;
        let mut text = || str::from_utf8(input.bytes()?).map_err(|_| UNREADABLE);
        let (master, replication_id) = (text()?, text()?.to_owned());
        Ok(Self {
            master: master.parse().map_err(|_| UNREADABLE)?,
            phase,
            place: StreamPlace {
                replication_id,
                offset: input.number()?,
                db: input.number()?,
            },
        })
    }
}

impl Shard {
    /// Whether its keys are only a part of a master's dump, and so must not be shown.
    pub fn is_partly_loaded(&self) -> bool {
        (self.bookmark.as_ref()).is_some_and(|it| it.phase == Phase::Loading)
    }

    pub fn set_bookmark(&mut self, bookmark: Arc<Bookmark>) {
        self.journal.set_bookmark(&bookmark);
        self.bookmark = Some(bookmark);
    }
}
