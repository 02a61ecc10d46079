//! Bringing several shards to one core, so that a command or a transaction on them is atomic.
//!
//! A lease visits cores in ascending order and takes each one's shard along. It waits only for a
//! shard above all that it holds, so leases cannot deadlock. A core whose shard is away keeps
//! draining its rings, and queues what needs the shard.

use std::collections::VecDeque;

use ringtide_resp::Args;

use super::Core;
use super::dispatch::Dispatch;
use super::message::{Held, Lease, LeaseId, Message, Replies};
use super::runner::next_request;
use crate::client::Depth;
use crate::command::Command;
use crate::command::spec::Flags;
use crate::driver::{ClientId, ShardId};
use crate::keyspace::{ReplyTo, Shard};
use crate::routing::ShardSet;
use crate::stats::{CoreReport, ShardReport};
use crate::storage::CrossShardWrite;

/// A job that writes more than this has room on disk reserved for it alone.
const SHARED_WRITE_BYTES: usize = 16 * 1024;

/// What runs on a client's own core.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// With its arguments and its RESP.
    Command(&'static Command, &'a [&'a [u8]], &'a [u8]),
    /// The client's transaction.
    Exec,
}

/// Work that waits for a lease. Without a frame it is an `EXEC`.
struct Job {
    to: ReplyTo,
    frame: Option<Vec<u8>>,
    write_bytes: usize,
}

/// A lease that this core has sent out.
struct Errand {
    number: u64,
    wanted: ShardSet,
    writes: bool,
    depth: Option<Depth>,
    jobs: VecDeque<Job>,
    /// Whether the timers of this core's shard is followed after the jobs.
    is_for_timers: bool,
}

/// The replies of a lease, until the log of each of its shards is committed.
struct Unconfirmed {
    number: u64,
    awaited: usize,
    replies: Vec<(ShardId, Box<Replies>)>,
}

#[derive(Default)]
pub struct Leases {
    last_number: u64,
    /// At most one for each client, one for a woken waiter, and one for dead letters.
    errands: Vec<Errand>,
    unconfirmed: Vec<Unconfirmed>,
    /// Leases that wait for this core's shard.
    visitors: VecDeque<Box<Lease>>,
}

impl Leases {
    pub fn has_visitors(&self) -> bool {
        !self.visitors.is_empty()
    }
}

impl Core {
    /// Runs work on this core, with these shards and a survey of this depth at hand.
    #[inline]
    pub(super) fn run_here(
        &mut self,
        id: ClientId,
        wanted: ShardSet,
        depth: Option<Depth>,
        work: Work,
    ) -> Dispatch {
        let only_answers = matches!(work, Work::Command(command, ..) if !command.has(Flags::PUBSUB))
            && wanted.is_empty();
        if !self.has_settled(id) || (!only_answers && self.must_wait_for_ring(id)) {
            return Dispatch::Later;
        }
        let to_visit = self.itinerary(wanted, depth);
        let write_bytes = self.write_bytes(id, work);
        if to_visit.is_empty() {
            self.run_work(&mut Held::default(), id, work, None);
        } else if to_visit.sole() == Some(self.id)
            && self.is_shard_free()
            && (write_bytes == 0 || !self.defers(write_bytes))
        {
            let mut held = Held::default();
            self.visit(&mut held, depth);
            held.shards.extend(self.shard.take());
            let offset = self.clients[id].output.offset();
            self.run_work(&mut held, id, work, None);
            self.shard = held.shards.pop();
            self.reset_shard_counts();
            self.after_own_command();
            self.gate_output(id, offset);
        } else {
            let ticket = self.clients[id].await_wake();
            let frame = match work {
                Work::Command(_, _, frame) => Some(frame.to_vec()),
                Work::Exec => None,
            };
            self.book(
                wanted,
                depth,
                Job {
                    to: self.origin(id, ticket).to,
                    frame,
                    write_bytes,
                },
            );
        }
        Dispatch::Taken
    }

    /// About how much the work will log.
    #[inline]
    fn write_bytes(&self, id: ClientId, work: Work) -> usize {
        match (work, &self.clients[id].transaction) {
            (Work::Command(command, _, frame), _) if command.has(Flags::WRITE) => frame.len(),
            (Work::Exec, Some(transaction)) if transaction.writes => transaction.frames.len(),
            _ => 0,
        }
    }

    #[inline]
    fn itinerary(&self, wanted: ShardSet, depth: Option<Depth>) -> ShardSet {
        if depth.is_some() {
            self.runner.router.shards().collect()
        } else {
            wanted
        }
    }

    /// A job joins a lease that is out for its shards anyway. A survey has to be fresh.
    fn book(&mut self, wanted: ShardSet, depth: Option<Depth>, job: Job) {
        let may_join = depth.is_none() && job.write_bytes <= SHARED_WRITE_BYTES;
        match self
            .leases
            .errands
            .iter_mut()
            .filter(|errand| errand.writes || job.write_bytes == 0)
            .find(|errand| may_join && errand.wanted.covers(wanted))
        {
            Some(errand) => errand.jobs.push_back(job),
            None => self.send_out(wanted, depth, VecDeque::from([job])),
        }
    }

    /// Sends for the shards that a woken client of this core's shard needs.
    #[cold]
    pub(super) fn fetch_missing_shards(&mut self) {
        if !self
            .leases
            .errands
            .iter()
            .any(|errand| errand.wanted.covers(self.missing))
        {
            self.send_out(self.missing, None, VecDeque::new());
        }
    }

    pub(super) fn send_for_dead_letters(&mut self, wanted: ShardSet) {
        self.send_out(wanted, None, VecDeque::new());
        let errand = self.leases.errands.last_mut();
        errand.expect("it was just sent").is_for_timers = true;
    }

    fn send_out(&mut self, wanted: ShardSet, depth: Option<Depth>, jobs: VecDeque<Job>) {
        self.leases.last_number += 1;
        let number = self.leases.last_number;
        let write_bytes = jobs.iter().map(|job| job.write_bytes).sum();
        self.leases.errands.push(Errand {
            number,
            wanted,
            writes: write_bytes > 0,
            depth,
            jobs,
            is_for_timers: false,
        });
        let to_visit = self.itinerary(wanted, depth);
        let lease = Lease {
            id: LeaseId {
                home: self.id,
                number,
            },
            to_visit,
            wanted,
            depth,
            write_bytes,
            held: Held::default(),
        };
        self.send_on(Box::new(lease));
    }

    fn send_on(&mut self, lease: Box<Lease>) {
        self.mesh.send(
            lease.to_visit.lowest().unwrap_or(lease.id.home),
            Message::Lease(lease),
        );
    }

    pub(super) fn accept_lease(&mut self, lease: Box<Lease>) {
        if lease.to_visit.is_empty() {
            self.use_lease(*lease);
        } else {
            self.leases.visitors.push_back(lease);
            self.receive_visitors();
        }
    }

    pub(super) fn receive_visitors(&mut self) {
        while self.shard.is_some() {
            let Some(mut lease) = self.leases.visitors.pop_front() else {
                return;
            };
            if lease.write_bytes > 0 && self.defers(lease.write_bytes) {
                return self.leases.visitors.push_front(lease);
            }
            self.visit(&mut lease.held, lease.depth);
            lease.to_visit.remove(self.id);
            if lease.wanted.contains(self.id) {
                lease.held.shards.extend(self.shard.take());
            }
            self.send_on(lease);
        }
    }

    fn visit(&self, held: &mut Held, depth: Option<Depth>) {
        let shard = self.shard.as_ref().expect("the shard is here");
        held.survey
            .extend(depth.map(|depth| (self.report(depth), ShardReport::of(shard))));
    }

    pub(super) fn report(&self, depth: Depth) -> CoreReport {
        CoreReport::of(
            self.id,
            &self.runner.stats,
            &self.clients,
            depth,
            self.runner.now,
        )
    }

    /// A lease has come home with all that it went for.
    fn use_lease(&mut self, lease: Lease) {
        let Lease { id, mut held, .. } = lease;
        let place = self
            .leases
            .errands
            .iter()
            .position(|errand| errand.number == id.number);
        let mut errand = self
            .leases
            .errands
            .remove(place.expect("the lease was sent from here"));
        // Earlier replies wait for this core's log alone, and those from here on for the lease's.
        self.send_replies();
        self.runner.start_clock();
        self.policies.awaits_lease &= !errand.is_for_timers;
        let transaction = CrossShardWrite::begin(&mut held.shards);
        let missing = loop {
            let missing = self.runner.serve_waiters(&mut held.shards);
            self.pass_on_side_effects();
            match errand.jobs.pop_front_if(|_| missing.is_empty()) {
                Some(job) => self.run_job(&mut held, &job),
                None if missing.is_empty() && std::mem::take(&mut errand.is_for_timers) => {
                    self.follow_timers(&mut held.shards);
                }
                None => break missing,
            }
        };
        transaction.end(&mut held.shards);
        self.give_back(id, held);
        if !errand.jobs.is_empty() {
            self.send_out(errand.wanted.union(missing), errand.depth, errand.jobs);
        }
    }

    fn run_job(&mut self, held: &mut Held, job: &Job) {
        if self.clients.addressee(job.to).is_none() {
            return;
        }
        let mut args = Args::new();
        let work = match &job.frame {
            Some(frame) => Work::Command(next_request(&mut &frame[..], &mut args), &args, frame),
            None => Work::Exec,
        };
        self.run_work(held, job.to.client, work, Some(job.to.ticket));
    }

    fn give_back(&mut self, id: LeaseId, held: Held) {
        let replies: Vec<_> = std::iter::from_fn(|| self.runner.replies.pop()).collect();
        let mut awaited = 0;
        for shard in held.shards {
            let confirm = (!replies.is_empty() && shard.journal.position() > 0).then_some(id);
            awaited += usize::from(confirm.is_some());
            self.mesh.send(shard.id, Message::Return { shard, confirm });
        }
        if awaited == 0 {
            self.release(replies);
        } else {
            self.leases.unconfirmed.push(Unconfirmed {
                number: id.number,
                awaited,
                replies,
            });
        }
    }

    pub(super) fn take_back(&mut self, shard: Box<Shard>, confirm: Option<LeaseId>) {
        self.commit.position = shard.journal.position();
        if let Some(lease) = confirm {
            self.send_when_committed(lease.home, Message::Confirm(lease));
        }
        self.shard = Some(shard);
        self.reset_shard_counts();
        self.missing = ShardSet::default();
        self.runner.start_clock();
        self.after_own_command();
        self.run_backlog();
        // The shard may be lent again before the turn ends.
        self.send_snapshots();
        self.collect_effects();
        self.advance_census();
        self.receive_visitors();
    }

    pub(super) fn confirm_lease(&mut self, id: LeaseId) {
        let unconfirmed = &mut self.leases.unconfirmed;
        let place = unconfirmed
            .iter()
            .position(|lease| lease.number == id.number)
            .expect("the lease awaits this");
        unconfirmed[place].awaited -= 1;
        if unconfirmed[place].awaited == 0 {
            let replies = unconfirmed.remove(place).replies;
            self.release(replies);
        }
    }

    fn release(&mut self, replies: Vec<(ShardId, Box<Replies>)>) {
        for (core, replies) in replies {
            self.mesh.send(core, Message::Replies(replies));
        }
    }
}
