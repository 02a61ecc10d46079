//! Putting the answers of several shards back into the order of the requests.
//!
//! A *run* is a client's consecutive requests in one round. It has one ticket, and a list of where
//! each answer will be found. It is assembled when the batches of all its shards are back.

use std::collections::VecDeque;
use std::ops::Range;

use ringtide_resp::Protocol;

use super::join::{Join, copy};
use crate::base::{ClientId, CoreId, ShardId, ShardSet};
use crate::client::{Client, Splice, StreamedReply};
use crate::command::{Command, TABLE};
use crate::executor::{Answers, Batch, Round, Runner};
use crate::keyspace::ReplyTo;

const SPARE_FLIGHTS: usize = 8;

/// Consecutive answers of one shard.
#[derive(Clone, Copy)]
struct Stretch {
    shard: ShardId,
    first: u32,
    count: u32,
}

impl Stretch {
    #[inline]
    fn of(shard: ShardId, answer: usize) -> Self {
        let first = u32::try_from(answer).expect("a batch is far shorter");
        Self {
            shard,
            first,
            count: 1,
        }
    }

    #[inline]
    fn answers(self) -> Range<usize> {
        self.first as usize..(self.first + self.count) as usize
    }
}

#[derive(Clone)]
enum Step {
    Copy(Stretch),
    /// The reply of a split command, which is at this place in the table, from these of the parts.
    Join {
        command: u16,
        parts: Range<u32>,
    },
}

pub struct Run {
    client: ClientId,
    serial: u64,
    ticket: u64,
    steps: Range<usize>,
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
    runs: VecDeque<Run>,
    /// How many of them have yet to be looked at since a batch last came back.
    unseen: usize,
    steps: Vec<Step>,
    parts: Vec<Stretch>,
    /// How many of them belong to a step.
    joined_parts: u32,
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
}

impl Runs {
    /// Makes the client's run the one that answers are added to, and begins one if it has to.
    #[inline]
    pub fn continue_run(&mut self, round: u64, id: ClientId, client: &mut Client, weight: usize) {
        if self.flights.back().is_none_or(|last| last.round != round) {
            let mut flight = self.spares.pop().unwrap_or_default();
            flight.round = round;
            self.flights.push_back(flight);
        }
        let flight = self.flights.back_mut().expect("there is one");
        let last = flight.runs.back().filter(|run| run.serial == client.serial);
        if !last.is_some_and(|run| client.output.extend(run.ticket, weight)) {
            flight.runs.push_back(Run {
                client: id,
                serial: client.serial,
                ticket: client.output.reserve(weight),
                steps: flight.steps.len()..flight.steps.len(),
                shards: ShardSet::default(),
            });
        }
    }

    #[inline(always)]
    pub fn add_answer(&mut self, shard: ShardId, answer: usize) {
        let flight = self.flights.back_mut().expect("a run has begun");
        let run = flight.runs.back_mut().expect("a run has begun");
        match flight.steps[run.steps.start..].last_mut() {
            Some(Step::Copy(last)) if last.shard == shard => last.count += 1,
            _ => {
                flight.steps.push(Step::Copy(Stretch::of(shard, answer)));
                run.steps.end += 1;
                run.shards.insert(shard);
            }
        }
    }

    #[inline]
    pub fn open_flight(&mut self) -> &mut Flight {
        self.flights.back_mut().expect("a run has begun")
    }

    /// Takes out the flight that a batch has come back to, until [`Self::put_back`].
    pub fn land(&mut self, batch: Box<Batch>) -> Box<Flight> {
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
            round.recycle(flight.batches[shard.index()].take().expect("it is back"));
        }
        flight.steps.clear();
        flight.parts.clear();
        flight.joined_parts = 0;
        if self.spares.len() < SPARE_FLIGHTS {
            self.spares.push(flight);
        }
    }

    pub fn release_spares(&mut self) {
        self.spares = Vec::new();
    }
}

impl Flight {
    /// Adds an answer to those that make up the reply of a split command.
    #[inline]
    pub fn add_part(&mut self, shard: ShardId, answer: usize) {
        self.parts.push(Stretch::of(shard, answer));
    }

    /// All parts of the command have been added.
    #[inline]
    pub fn join_parts(&mut self, command: &Command, shards: ShardSet) {
        let end = u32::try_from(self.parts.len()).expect("a round is far shorter");
        self.steps.push(Step::Join {
            command: command.id as u16,
            parts: std::mem::replace(&mut self.joined_parts, end)..end,
        });
        let run = self.runs.back_mut().expect("a run has begun");
        run.steps.end += 1;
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
        let mut splice = Splice::default();
        let batches = &mut self.batches;
        for step in &self.steps[run.steps.clone()] {
            match step {
                Step::Copy(stretch) => {
                    let answers = answers_of(batches, *stretch, runner);
                    copy(answers, stretch.answers(), out, &mut splice);
                }
                Step::Join { command, parts } => {
                    let mut join = Join::begin(&TABLE.all()[usize::from(*command)], out);
                    for &part in &self.parts[parts.start as usize..parts.end as usize] {
                        join.add(answers_of(batches, part, runner), part.answers().start, out);
                    }
                    join.finish(runner, protocol, out, &mut splice);
                }
            }
        }
        splice.finish(out)
    }
}

/// The answers that hold the stretch. Its slow commands are left with the runner.
#[inline(always)]
fn answers_of<'a>(
    batches: &'a mut [Option<Box<Batch>>],
    stretch: Stretch,
    runner: &mut Runner,
) -> &'a mut Answers {
    let batch = batches[stretch.shard.index()].as_mut();
    let answers = &mut batch.expect("it is back").answers;
    if !answers.are_plain() {
        runner
            .remarks
            .extend(answers.take_remarks(stretch.answers()));
    }
    answers
}
