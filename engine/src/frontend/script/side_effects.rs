//! What a script does beside changing keys. All of it waits for the script's end, so that a run
//! which is rolled back leaves nothing, and nobody hears of one halfway.

use std::sync::atomic::Ordering;

use ringtide_resp::{Protocol, Writer};

use super::run::Run;
use crate::acl::Denial;
use crate::base::{ClientId, Time};
use crate::client::Client;
use crate::command::{Command, Error};
use crate::executor::Runner;
use crate::frontend::Frontend;
use crate::frontend::monitoring::{line, line_from};
use crate::keyspace::{Db, Notification};
use crate::pubsub::index::TopicKind;
use crate::pubsub::{Publication, Timing};
use crate::stats::Stats;

/// The buffer for replies keeps this much room.
const RETAINED_BYTES: usize = 64 * 1024;

pub enum Event {
    Notification(Notification),
    Publication(Box<Publication>),
    /// For `MONITOR`.
    Line(Vec<u8>),
    Denial(Denial),
}

#[derive(Default)]
pub struct CallCount {
    /// Its place in the table.
    command: usize,
    pub calls: u64,
    pub took_ns: u64,
    pub failed: u64,
    pub rejected: u64,
}

#[derive(Default)]
pub struct SideEffects {
    /// To the call that is being made.
    pub reply: Vec<u8>,
    /// About what the events take, and the script's records in the journals.
    pub bytes: usize,
    pub redeliveries: u64,
    events: Vec<Event>,
    counts: Vec<CallCount>,
    /// By code. The codes are the server's own, so there are few.
    errors: Vec<(Box<[u8]>, u64)>,
}

impl SideEffects {
    pub fn add(&mut self, event: Event) {
        self.bytes += size_of::<Event>()
            + match &event {
                Event::Notification(it) => it.channel.len() + it.message.len(),
                Event::Publication(it) => it.memory_bytes(),
                Event::Line(line) => line.len(),
                Event::Denial(it) => it.object.len() + it.user.len(),
            };
        self.events.push(event);
    }

    #[inline]
    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn show_request(&mut self, now: Time, client: &Client, args: &[&[u8]]) {
        self.add(Event::Line(line(now, client, args)));
    }

    pub fn show_call(&mut self, now: Time, db: Db, args: &[&[u8]]) {
        self.add(Event::Line(line_from(now, db, "lua", args)));
    }

    #[inline]
    pub fn count_of(&mut self, command: &Command) -> &mut CallCount {
        let known = self.counts.iter().position(|it| it.command == command.id);
        let place = known.unwrap_or_else(|| {
            self.counts.push(CallCount {
                command: command.id,
                ..CallCount::default()
            });
            self.counts.len() - 1
        });
        &mut self.counts[place]
    }

    /// Makes the error the reply to the call.
    #[cold]
    pub fn answer_with(&mut self, error: &Error) {
        match self.errors.iter_mut().find(|it| *it.0 == *error.code()) {
            Some((_, count)) => *count += 1,
            None => self.errors.push((error.code().into(), 1)),
        }
        self.reply.clear();
        Writer::new(&mut self.reply, Protocol::Resp2).error(error.text());
    }

    #[inline]
    pub fn clear_reply(&mut self) {
        self.reply.clear();
        self.reply.shrink_to(RETAINED_BYTES);
    }

    /// Leaves nothing but the events.
    #[inline]
    pub fn add_counts_to(&mut self, stats: &mut Stats) {
        for count in self.counts.drain(..) {
            let total = &mut stats.commands[count.command];
            if count.calls > 0 {
                total.record(count.took_ns, count.calls);
            }
            total.failed += count.failed;
            total.rejected += count.rejected;
        }
        while let Some((code, count)) = self.errors.pop() {
            stats.count_errors(&code, count);
        }
        stats.policies.redeliveries += std::mem::take(&mut self.redeliveries);
        self.bytes = 0;
        self.clear_reply();
    }
}

impl Frontend {
    pub(super) fn let_out(&mut self, runner: &Runner, id: ClientId, run: &mut Run, is_gated: bool) {
        let (index, moment) = (&runner.shared.index, &runner.shared.moment);
        let moment = moment.load(Ordering::Acquire);
        self.hub.timing = Timing { moment, is_gated };
        for event in std::mem::take(&mut run.side_effects.events) {
            match event {
                Event::Notification(it) => {
                    (self.hub).publish(index, TopicKind::Channel, &it.channel, &it.message);
                }
                // During a pause, subscriptions have been confirmed and ended.
                Event::Publication(it) if run.has_paused => {
                    self.hub.publish(index, it.kind, &it.channel, &it.payload);
                }
                Event::Publication(it) => self.hub.release(index, &it),
                Event::Line(line) => self.hub.publish_line(&line),
                Event::Denial(denial) => self.log_denial_in_script(runner, id, denial),
            }
        }
    }
}
