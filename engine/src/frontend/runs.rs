//! Putting the answers of several shards back into the order of the requests.
//!
//! A *run* is a client's consecutive requests in one round. It has one ticket, and a list of where
//! each answer will be found. It is assembled when the batches of all its shards are back.

use std::collections::VecDeque;
use std::ops::Range;

use ringtide_resp::{Protocol, Token, Writer, token};

use crate::base::{ClientId, CoreId, ShardId, ShardSet};
use crate::client::{Client, Splice, StreamedReply, Withheld};
use crate::command::spec::Split;
use crate::command::{Command, Error, TABLE};
use crate::executor::{Answers, Batch, Round, Runner};
use crate::keyspace::ReplyTo;

const SPARE_FLIGHTS: usize = 8;

/// What is done with the answers to the parts of one command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Join {
    /// They follow each other.
    None,
    Sum,
    /// They are alike, and one is kept.
    Any,
    /// Those that are not empty are the elements of the reply, unless one is an error.
    Streams,
}

impl Join {
    pub fn of(split: Split) -> Self {
        match split {
            Split::Sum => Self::Sum,
            Split::Pairs => Self::Any,
            Split::Elements => Self::None,
            Split::Streams => Self::Streams,
        }
    }
}

/// Consecutive answers of one shard.
#[derive(Clone, Copy)]
struct Step {
    shard: ShardId,
    join: Join,
    /// Of a split command whose last answers these are, its place in the table.
    ends: Option<u16>,
    first: u32,
    count: u32,
}

impl Step {
    #[inline]
    fn answers(self) -> Range<usize> {
        self.first as usize..(self.first + self.count) as usize
    }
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

    #[inline]
    pub fn add_answer(&mut self, shard: ShardId, answer: usize, join: Join) {
        let flight = self.flights.back_mut().expect("a run has begun");
        let run = flight.runs.back_mut().expect("a run has begun");
        match flight.steps[run.steps.start..].last_mut() {
            Some(last) if (last.shard, last.join, last.ends) == (shard, join, None) => {
                last.count += 1
            }
            _ => {
                flight.steps.push(Step {
                    shard,
                    join,
                    ends: None,
                    first: u32::try_from(answer).expect("a batch is far shorter"),
                    count: 1,
                });
                run.steps.end += 1;
                run.shards.insert(shard);
            }
        }
    }

    /// The last answer was the last part of this command.
    pub fn end_join(&mut self, command: &Command) {
        let flight = self.flights.back_mut().expect("a run has begun");
        flight.steps.last_mut().expect("it has parts").ends = Some(command.id as u16);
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
        if self.spares.len() < SPARE_FLIGHTS {
            self.spares.push(flight);
        }
    }

    pub fn release_spares(&mut self) {
        self.spares = Vec::new();
    }
}

impl Flight {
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
        let (mut splice, mut parts) = (Splice::default(), Parts::default());
        for &step in &self.steps[run.steps.clone()] {
            let batch = self.batches[step.shard.index()].as_mut();
            let answers = &mut batch.expect("it is back").answers;
            if !answers.are_plain() {
                runner.slow.extend(answers.take_slow(step.answers()));
            }
            if step.join == Join::None {
                copy(answers, step.answers(), out, &mut splice);
                continue;
            }
            parts.add(step, answers, out);
            if let Some(command) = step.ends {
                let command = &TABLE.all()[usize::from(command)];
                let parts = std::mem::take(&mut parts);
                if let Some(streamed) = parts.finish(step.join, (command, runner), protocol, out) {
                    splice.add(out, streamed);
                }
            }
        }
        splice.finish(out)
    }
}

#[inline]
fn copy(answers: &mut Answers, numbers: Range<usize>, out: &mut Vec<u8>, splice: &mut Splice) {
    if answers.are_plain() {
        return out.extend_from_slice(answers.bytes_of(numbers));
    }
    for number in numbers {
        out.extend_from_slice(answers.bytes_of(number..number + 1));
        if let Some(streamed) = answers.take_streamed(number) {
            splice.add(out, streamed);
        }
    }
}

/// The answers to the parts of one command, so far.
#[derive(Default)]
struct Parts {
    /// Of the integers, or else of the answers that are not empty.
    sum: i64,
    /// Where in the output the first that was kept starts.
    start: Option<usize>,
    splice: Splice,
    error: Option<Error>,
}

impl Parts {
    #[inline]
    fn add(&mut self, step: Step, answers: &mut Answers, out: &mut Vec<u8>) {
        if answers.are_plain() && answers.bytes_of(step.answers()).is_empty() {
            return;
        }
        for number in step.answers() {
            let answer = answers.bytes_of(number..number + 1);
            match (step.join, answer) {
                (_, [b'-', text @ .., _, _]) => {
                    self.error.get_or_insert_with(|| Error::join(&[text]));
                }
                (Join::Sum, _) => match token(answer) {
                    Ok(Some((Token::Integer(count), _))) => self.sum += count,
                    _ => panic!("a part of a sum is a count"),
                },
                (Join::Any, _) if self.start.is_some() => {}
                _ => {
                    let (start, streamed_len) = (out.len(), self.splice.len());
                    copy(answers, number..number + 1, out, &mut self.splice);
                    if out.len() > start || self.splice.len() > streamed_len {
                        self.start.get_or_insert(start);
                        self.sum += 1;
                    }
                }
            }
        }
    }

    #[inline]
    fn finish(
        self,
        join: Join,
        (command, runner): (&Command, &mut Runner),
        protocol: Protocol,
        out: &mut Vec<u8>,
    ) -> Option<Box<dyn StreamedReply>> {
        let start = self.start.unwrap_or(out.len());
        if let Some(error) = &self.error {
            runner.fail(command, error, out, start);
            return None;
        }
        match (join, self.sum) {
            (Join::Sum, sum) => Writer::new(out, protocol).integer(sum),
            (Join::Streams, 0) => Writer::new(out, protocol).null_array(),
            (Join::Streams, count) => {
                let streamed = self.splice.finish(out);
                let end = out.len();
                match protocol {
                    Protocol::Resp2 => Writer::new(out, protocol).array(count as usize),
                    Protocol::Resp3 => Writer::new(out, protocol).map(count as usize),
                }
                let header_len = out.len() - end;
                out[start..].rotate_right(header_len);
                return streamed.map(|rest| Withheld::if_on_disk(rest, out, start));
            }
            (Join::Any | Join::None, _) => {}
        }
        None
    }
}
