//! Where one subscriber stands in one stream, and what it is sent next.

use ringtide_resp::Writer;

use super::slices::Slices;
use crate::client::{Client, Stage, write_fault};
use crate::disk::cold::{BlockCache, BlockPin};
use crate::keyspace::{FeedId, StreamSnapshot};
use crate::value::stream::StreamId;
use crate::value::stream::entries::Thaw;

pub struct Cursor {
    /// Snapshots up to this version were taken before the subscription.
    since: u64,
    /// The entries up to here are sent, or gone.
    position: StreamId,
    /// The end of the last gap. It lies ahead if that trim spared older entries.
    gap_end: StreamId,
    /// What it has missed of streams that have ended, and has yet to be told.
    missed: Option<(StreamId, StreamId)>,
    /// Whether it waits for room in its client's output.
    pub is_behind: bool,
    /// The cold block that it waits for.
    pin: Option<BlockPin>,
}

impl Cursor {
    pub fn new(since: u64, position: StreamId) -> Self {
        Self {
            since,
            position,
            gap_end: position,
            missed: None,
            is_behind: false,
            pin: None,
        }
    }

    /// How many entries it has yet to be sent.
    pub fn lag(&self, snapshot: &StreamSnapshot) -> u64 {
        let count = |first| snapshot.entries.count_range(first, StreamId::MAX, u64::MAX);
        self.position.next().map_or(0, count)
    }

    pub fn position(&self) -> StreamId {
        self.position
    }

    #[inline]
    pub fn is_owed(&self, snapshot: Option<&StreamSnapshot>) -> bool {
        self.missed.is_some() || snapshot.is_some_and(|snapshot| self.has_yet_to_see(snapshot))
    }

    #[inline]
    fn has_yet_to_see(&self, snapshot: &StreamSnapshot) -> bool {
        snapshot.version > self.since
            && (snapshot.last_entry > self.position || self.has_gap(snapshot))
    }

    #[inline]
    fn has_gap(&self, snapshot: &StreamSnapshot) -> bool {
        snapshot.last_trimmed > self.position.max(self.gap_end)
    }

    /// Writes any gap and one message. Returns false if the entries cannot be read, or not yet.
    #[inline]
    pub fn write_next(
        &mut self,
        feed @ (_, name): (FeedId, &[u8]),
        snapshot: Option<&StreamSnapshot>,
        (slices, block_cache): (&mut Slices, &mut BlockCache),
        client: &mut Client,
        gaps: &mut u64,
    ) -> bool {
        if let Some((seen, last)) = self.missed.take() {
            write_gap(client, name, seen, last);
            *gaps += 1;
        }
        let Some(snapshot) = snapshot.filter(|snapshot| snapshot.version > self.since) else {
            return true;
        };
        if self.has_gap(snapshot) {
            write_gap(client, name, self.position, snapshot.last_trimmed);
            *gaps += 1;
            self.gap_end = snapshot.last_trimmed;
            let first = snapshot.entries.first_id();
            if first.is_none_or(|first| first > self.gap_end) {
                self.position = self.gap_end;
            }
        }
        if snapshot.last_entry > self.position {
            let thaw = snapshot
                .entries
                .thaw_after(self.position, &mut self.pin, block_cache);
            let entries = match &thaw {
                Thaw::Warm => &snapshot.entries,
                Thaw::Loaded(block) => block,
                Thaw::Waiting => return false,
                Thaw::Failed(fault) => {
                    // To go on would leave a gap that no trim has made.
                    write_fault(fault, client.output.push_lane());
                    client.stage = Stage::Draining;
                    return false;
                }
            };
            let Some(slice) = slices.after(feed, (snapshot, entries), self.position) else {
                return false;
            };
            let mut out = Writer::new(client.output.push_lane(), client.protocol);
            out.push(3);
            slice.write_to(&mut client.output);
            client.output.exempt_from_limit();
            self.position = slice.last;
        }
        true
    }

    /// Leaves IDs that have ended, for the new ones above `restart`.
    pub fn pass_end(&mut self, last_snapshot: &StreamSnapshot, restart: StreamId) {
        if last_snapshot.version <= self.since {
            return;
        }
        if self.has_yet_to_see(last_snapshot) {
            let (seen, last) = self.missed.unwrap_or((self.position, StreamId::MIN));
            self.missed = Some((seen, last.max(last_snapshot.end())));
        }
        self.position = self.position.min(restart);
        self.gap_end = self.gap_end.min(restart);
    }
}

#[cold]
pub(super) fn write_gap(client: &mut Client, name: &[u8], seen: StreamId, last: StreamId) {
    let mut out = Writer::new(client.output.push_lane(), client.protocol);
    out.push(4);
    out.bulk("xgap");
    out.bulk(name);
    seen.write(&mut out);
    last.write(&mut out);
    client.output.exempt_from_limit();
}
