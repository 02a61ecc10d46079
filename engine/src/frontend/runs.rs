//! Putting the answers of several shards back into the order of the requests.
//!
//! A *run* is a client's consecutive requests in one round. It has one ticket, and a list of where
//! each answer will be found. It is assembled when the batches of all its shards are back.

use std::collections::VecDeque;
use std::ops::Range;

use ringtide_resp::Protocol;

use super::dispatch::Request;
use super::join::{Join, copy};
use crate::base::{ClientId, CoreId, ShardSet};
use crate::client::{Client, Splice, StreamedReply};
use crate::command::Command;
use crate::executor::{Answers, Batch, Place, Round, Runner, Summary};
use crate::keyspace::ReplyTo;

const SPARE_FLIGHTS: usize = 8;
/// Replies that are ready wait at most this long for a run. A shard may be held by a script or its disk.
const CORK_NS: u64 = 10_000_000;
/// A spare flight keeps at most this much room in each of its lists.
const RETAINED_BYTES: usize = 256 * 1024;

/// A command whose reply is joined from several answers.
struct SplitCommand {
    command: &'static Command,
    places: Range<usize>,
    frame: Range<usize>,
}

pub struct Run {
    client: ClientId,
    serial: u64,
    ticket: u64,
    places: Range<usize>,
    splits: Range<usize>,
    shards: ShardSet,
}

impl Run {
    pub fn address(&self, core: CoreId) -> ReplyTo {
        ReplyTo {
            core,
            client: self.client,
            serial: self.serial,
            ticket: self.ticket,
        }
    }
}

/// The runs of one round that have yet to be assembled.
#[derive(Default)]
pub struct Flight {
    round: u64,
    /// When its clients are uncorked. It is set when the turn ends.
    uncork_ns: Option<u64>,
    runs: VecDeque<Run>,
    /// How many of them have yet to be looked at since a batch last came back.
    unseen: usize,
    /// Of all answers, in the order of the requests.
    places: Vec<Place>,
    splits: Vec<SplitCommand>,
    /// The RESP of those, in case one is for the slow log.
    frames: Vec<u8>,
    /// By shard.
    batches: Vec<Option<Box<Batch>>>,
    returned: ShardSet,
}

#[derive(Default)]
pub struct Runs {
    /// By round. The last may be that of the round which is open.
    flights: VecDeque<Box<Flight>>,
    #[expect(clippy::vec_box, reason = "a flight moves in its box")]
    spares: Vec<Box<Flight>>,
    /// The clients of earlier rounds have been uncorked.
    first_corked_round: u64,
}

impl Runs {
    /// Makes the client's run the one that answers are added to, and begins one if it has to.
    /// They are part of it after [`Flight::extend_run`].
    #[inline]
    pub fn continue_run(
        &mut self,
        round: u64,
        id: ClientId,
        client: &mut Client,
        weight: usize,
    ) -> &mut Flight {
        if self.flights.back().is_none_or(|last| last.round != round) {
            let mut flight = self.spares.pop().unwrap_or_default();
            (flight.round, flight.uncork_ns) = (round, None);
            self.flights.push_back(flight);
        }
        let flight = self.flights.back_mut().expect("there is one");
        let last = flight.runs.back().filter(|run| run.serial == client.serial);
        if !last.is_some_and(|run| client.output.extend(run.ticket, weight)) {
            flight.runs.push_back(Run {
                client: id,
                serial: client.serial,
                ticket: client.output.reserve_for_run(weight),
                places: flight.places.len()..flight.places.len(),
                splits: flight.splits.len()..flight.splits.len(),
                shards: ShardSet::default(),
            });
        }
        flight
    }

    /// Comes when a turn ends. Returns the runs of a flight that has taken too long, if there is one.
    #[inline]
    pub fn take_overdue(&mut self, now_ns: u64, is_stopping: bool) -> Option<&VecDeque<Run>> {
        let new = self.flights.iter_mut().rev();
        for flight in new.take_while(|flight| flight.uncork_ns.is_none()) {
            flight.uncork_ns = Some(now_ns + CORK_NS);
        }
        let flight = self.flights.get(self.place_of(self.first_corked_round))?;
        (is_stopping || flight.uncork_ns <= Some(now_ns)).then(|| {
            self.first_corked_round = flight.round + 1;
            &flight.runs
        })
    }

    pub fn deadline_ns(&self) -> u64 {
        let flight = self.flights.get(self.place_of(self.first_corked_round));
        flight.map_or(u64::MAX, |flight| flight.uncork_ns.unwrap_or(0))
    }

    /// Takes out the flight that a batch has come back to, until [`Self::put_back`].
    pub fn land(&mut self, batch: Box<Batch>) -> Box<Flight> {
        if batch.has_crossed() {
            batch.answers.prefetch_for_reading();
        }
        let place = self.place_of(batch.round);
        let mut flight = self.flights.remove(place).expect("it was sent from here");
        let shard = batch.shard;
        if flight.batches.len() <= shard.index() {
            flight.batches.resize_with(shard.index() + 1, || None);
        }
        flight.batches[shard.index()] = Some(batch);
        flight.returned.insert(shard);
        flight.unseen = flight.runs.len();
        flight
    }

    fn place_of(&self, round: u64) -> usize {
        self.flights.partition_point(|flight| flight.round < round)
    }

    pub fn put_back(&mut self, mut flight: Box<Flight>, round: &mut Round) {
        if !flight.runs.is_empty() {
            return self.flights.insert(self.place_of(flight.round), flight);
        }
        for shard in std::mem::take(&mut flight.returned) {
            round
                .spares
                .keep_batch(flight.batches[shard.index()].take().expect("it is back"));
        }
        empty(&mut flight.places);
        empty(&mut flight.splits);
        empty(&mut flight.frames);
        if self.spares.len() < SPARE_FLIGHTS {
            self.spares.push(flight);
        }
    }

    pub fn release_spares(&mut self) {
        self.spares = Vec::new();
    }
}

fn empty<T>(list: &mut Vec<T>) {
    list.clear();
    list.shrink_to(RETAINED_BYTES / size_of::<T>());
}

impl Flight {
    #[inline]
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// Adds an answer that is a whole reply.
    #[inline(always)]
    pub fn add_place(&mut self, place: Place) {
        self.places.push(place);
    }

    /// Adds a reply that is joined from `count` answers. The caller fills in their places.
    #[inline]
    pub fn add_join(&mut self, request: &Request, count: usize) -> &mut [Place] {
        let (first, start) = (self.places.len(), self.frames.len());
        self.frames.extend_from_slice(request.frame);
        self.splits.push(SplitCommand {
            command: request.command,
            places: first..first + count,
            frame: start..self.frames.len(),
        });
        self.places.resize(first + count, Place::default());
        &mut self.places[first..]
    }

    /// Ends the last run after all that has been added, whose answers come from these shards.
    #[inline]
    pub fn extend_run(&mut self, shards: ShardSet) {
        let run = self.runs.back_mut().expect("a run has begun");
        (run.places.end, run.splits.end) = (self.places.len(), self.splits.len());
        run.shards = run.shards.union(shards);
    }

    #[inline]
    pub fn next_complete_run(&mut self) -> Option<Run> {
        while self.unseen > 0 {
            self.unseen -= 1;
            let run = self.runs.pop_front().expect("it was counted");
            if self.returned.covers(run.shards) {
                return Some(run);
            }
            self.runs.push_back(run);
        }
        None
    }

    /// Writes the run's replies to `out`, and leaves its slow commands with the runner.
    pub fn assemble(
        &mut self,
        run: &Run,
        runner: &mut Runner,
        protocol: Protocol,
        out: &mut Vec<u8>,
    ) -> Option<Box<dyn StreamedReply>> {
        let (mut splice, batches) = (Splice::default(), &mut self.batches[..]);
        if run.shards.sole().is_some() {
            // The answers follow each other, and none is part of a split command.
            let first = self.places[run.places.start];
            let numbers = first.number()..first.number() + run.places.len();
            let answers = answers_of(batches, first);
            runner.remarks.extend(answers.take_remarks(numbers.clone()));
            copy(answers, numbers, out, &mut splice);
            return splice.finish(out);
        }
        let mut next = run.places.start;
        for split in &self.splits[run.splits.clone()] {
            let whole = &self.places[next..split.places.start];
            copy_each(batches, whole, runner, out, &mut splice);
            let parts = &self.places[split.places.clone()];
            let summary = (parts.iter())
                .map(|&place| answers_of(batches, place).summary(place.number()))
                .fold(Summary::default(), Summary::join);
            let frame = &self.frames[split.frame.clone()];
            runner.count_split(split.command, summary.took_ns(), frame);
            let mut join = Join::begin(split.command, out);
            if summary.has_content() {
                for &place in parts {
                    join.add(answers_of(batches, place), place.number(), out);
                }
            }
            join.finish(runner, protocol, out, &mut splice);
            next = split.places.end;
        }
        let whole = &self.places[next..run.places.end];
        copy_each(batches, whole, runner, out, &mut splice);
        splice.finish(out)
    }
}

#[inline(always)]
fn copy_each(
    batches: &mut [Option<Box<Batch>>],
    places: &[Place],
    runner: &mut Runner,
    out: &mut Vec<u8>,
    splice: &mut Splice,
) {
    for &place in places {
        let (answers, number) = (answers_of(batches, place), place.number());
        if answers.are_plain() {
            answers.copy_to(number, out);
        } else {
            runner
                .remarks
                .extend(answers.take_remarks(number..number + 1));
            copy(answers, number..number + 1, out, splice);
        }
    }
}

#[inline(always)]
fn answers_of(batches: &mut [Option<Box<Batch>>], place: Place) -> &mut Answers {
    let batch = batches[place.shard.index()].as_mut();
    &mut batch.expect("it is back").answers
}
