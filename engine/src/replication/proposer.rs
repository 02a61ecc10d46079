//! Joining the batches of a leader's shards into entries, and following those until they commit.
//!
//! An entry takes a prefix of what each shard has handed in. A batch that ends in a round's mark goes
//! only together with that round's batches on its other shards, so every entry is a consistent cut.
//! If all that it would take is empty, the shards have only read, and a confirmation does instead.

use std::collections::VecDeque;

use super::{ToGroup, entry};
use crate::base::{Position, Progress, ShardId, ShardSet};
use crate::disk::frame::FRAME_HEADER_LEN;
use crate::disk::wire::Input;
use crate::keyspace::journal::{Batches, Journal, Mark};

/// While so many are on their way, batches gather for the next one.
const MAX_FLIGHTS: usize = 3;
/// An entry takes no more batches once it is this long.
const ENTRY_BYTES: usize = 1 << 20;
/// With this much of a shard's waiting here, more stays in its journal, and then its writers wait.
const QUEUED_BYTES: usize = 2 << 20;
const QUEUED_BATCHES: usize = 4096;
const KEPT_BUFFER_BYTES: usize = 1 << 20;

struct Batch {
    number: u64,
    len: usize,
    /// The stamp and the members of the round that it ends.
    mark: Option<(u64, ShardSet)>,
}

#[derive(Default)]
struct Queue {
    records: Vec<u8>,
    batches: VecDeque<Batch>,
    /// How much of `records` the entry that is being cut has taken, and its last batch.
    taken: Option<(usize, u64)>,
    /// Empty, and kept for its memory.
    spare: Batches,
}

impl Queue {
    /// Returns the length of the batch.
    fn take_first(&mut self) -> usize {
        let batch = self.batches.pop_front().expect("there is a first");
        self.taken = Some((self.taken_len() + batch.len, batch.number));
        batch.len
    }

    fn taken_len(&self) -> usize {
        self.taken.map_or(0, |(len, _)| len)
    }

    fn is_at(&self, stamp: u64) -> bool {
        let mark = self.batches.front().and_then(|batch| batch.mark);
        mark.is_some_and(|mark| mark.0 == stamp)
    }
}

/// A proposal or a confirmation that the group has been asked for.
pub struct Flight {
    number: u64,
    is_proposal: bool,
    is_done: bool,
    /// The last batch of each shard that has a part in it.
    pub batches: Vec<(ShardId, u64)>,
    /// The checkpoint that is cut at its end.
    pub checkpoint: Option<u64>,
    /// Its position is known once it has committed.
    pub progress: Progress,
}

pub struct Proposer {
    queues: Vec<Queue>,
    flights: VecDeque<Flight>,
    last_number: u64,
    /// The stamp at which an entry has to end, and the generation of the checkpoint that is cut there.
    pub cut: Option<(u64, u64)>,
}

impl Proposer {
    pub fn new(shard_count: usize) -> Self {
        Self {
            queues: (0..shard_count).map(|_| Queue::default()).collect(),
            flights: VecDeque::new(),
            last_number: 0,
            cut: None,
        }
    }

    /// Takes what the journal has, unless too much of that shard's is waiting.
    pub fn collect(&mut self, shard: ShardId, journal: &mut Journal) {
        let shard_count = self.queues.len();
        let queue = &mut self.queues[shard.index()];
        if queue.records.len() >= QUEUED_BYTES || queue.batches.len() >= QUEUED_BATCHES {
            return;
        }
        journal.take(&mut queue.spare);
        journal.take_marks().for_each(drop);
        let mut rest = &queue.spare.bytes[..];
        for header in queue.spare.headers.drain(..) {
            let body;
            (body, rest) = rest[FRAME_HEADER_LEN..].split_at(header.len as usize);
            let (records, trailer) = body.split_at(body.len() - header.extra as usize);
            let mark =
                (!trailer.is_empty()).then(|| match Mark::read(Input(trailer), shard_count) {
                    Ok(Mark::Round { stamp, members }) => (stamp, members),
                    _ => unreachable!("this server wrote the mark"),
                });
            queue.records.extend_from_slice(records);
            journal.logged_bytes += records.len() as u64;
            queue.batches.push_back(Batch {
                number: header.number,
                len: records.len(),
                mark,
            });
        }
        queue.spare.bytes.clear();
        queue.spare.bytes.shrink_to(KEPT_BUFFER_BYTES);
    }

    /// The next thing to ask of the group, if there is one and few enough are on their way.
    pub fn poll(&mut self, term: u64, clock_ms: u64) -> Option<ToGroup> {
        if self.flights.len() >= MAX_FLIGHTS {
            return None;
        }
        let (len, checkpoint) = self.cut_entry();
        if self.queues.iter().all(|queue| queue.taken.is_none()) {
            return None;
        }
        self.last_number += 1;
        let (number, is_proposal) = (self.last_number, len > 0 || checkpoint.is_some());
        let sections = self.queues.iter().map(|it| &it.records[..it.taken_len()]);
        let request = match is_proposal {
            true => ToGroup::Propose {
                term,
                number,
                bytes: entry::encode(clock_ms, sections),
            },
            false => ToGroup::Confirm { term, number },
        };
        let mut batches = Vec::new();
        for (shard, queue) in (0..).map(ShardId).zip(&mut self.queues) {
            if let Some((len, last)) = queue.taken.take() {
                queue.records.drain(..len);
                if queue.records.is_empty() {
                    queue.records.shrink_to(KEPT_BUFFER_BYTES);
                }
                batches.push((shard, last));
            }
        }
        self.flights.push_back(Flight {
            number,
            is_proposal,
            is_done: false,
            batches,
            checkpoint,
            progress: Progress {
                position: Position::default(),
                clock_ms,
            },
        });
        Some(request)
    }

    /// Takes a batch from each shard in turn. Returns their length, and the checkpoint that ends them.
    fn cut_entry(&mut self) -> (usize, Option<u64>) {
        let (mut len, mut has_taken) = (0, true);
        while len < ENTRY_BYTES && std::mem::take(&mut has_taken) {
            for shard in 0..self.queues.len() {
                match self.queues[shard].batches.front().map(|batch| batch.mark) {
                    Some(None) => len += self.queues[shard].take_first(),
                    Some(Some((stamp, members))) if self.are_all_at(stamp, members) => {
                        for member in members {
                            len += self.queues[member.index()].take_first();
                        }
                        if let Some((_, generation)) = self.cut.take_if(|cut| cut.0 == stamp) {
                            return (len, Some(generation));
                        }
                    }
                    _ => continue,
                }
                has_taken = true;
            }
        }
        (len, None)
    }

    fn are_all_at(&self, stamp: u64, members: ShardSet) -> bool {
        (members.into_iter()).all(|member| self.queues[member.index()].is_at(stamp))
    }

    /// A proposal that has committed also shows that this host led when it asked for anything earlier.
    pub fn handle_committed(&mut self, number: u64, position: Position) {
        for flight in self.flights.iter_mut().filter(|it| it.number <= number) {
            let is_earlier = flight.number < number;
            assert!(
                !is_earlier || flight.is_done || !flight.is_proposal,
                "proposals commit in their order"
            );
            flight.is_done = true;
            if !is_earlier {
                flight.progress.position = position.clone();
            }
        }
    }

    pub fn handle_confirmed(&mut self, number: u64) {
        for flight in self.flights.iter_mut().filter(|it| it.number <= number) {
            flight.is_done |= !flight.is_proposal;
        }
    }

    pub fn pop_done(&mut self) -> Option<Flight> {
        self.flights.pop_front_if(|flight| flight.is_done)
    }
}
