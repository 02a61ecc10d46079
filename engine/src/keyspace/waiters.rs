//! The clients that are blocked on the keys of one shard, in order of arrival.
//!
//! A client waits on several shards at once. Whoever ends its wait (a shard with data, a timeout,
//! a disconnect) first wins [`WaitToken::claim`], so it ends exactly once. The losing entries are
//! swept out later, and no message has to cross cores for that.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::HashMap;
use ringtide_resp::Protocol;

use super::PerDb;
use super::{Db, Value};
use crate::base::UserId;
use crate::driver::{ClientId, CoreId};
use crate::routing::ShardSet;
use crate::value::{Kind, Want};

/// One place in one connection's order of replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplyTo {
    pub core: CoreId,
    pub client: ClientId,
    /// The connection's `CLIENT ID`, which tells it from a later one with the same `client`.
    pub serial: u64,
    pub ticket: u64,
}

/// Which of a connection's requests, if any, may still be served by a wake.
#[derive(Debug)]
pub struct WaitToken {
    ticket: AtomicU64,
    /// Cannot change while a request waits.
    user: AtomicU64,
    /// For a client that also gets messages: the moment of its wake, which those from then on follow.
    woken_at: AtomicU64,
    pub descriptor: i32,
}

impl WaitToken {
    const NONE: u64 = u64::MAX;

    pub fn new(descriptor: i32) -> Self {
        Self {
            ticket: AtomicU64::new(Self::NONE),
            user: AtomicU64::new(UserId::DEFAULT.0),
            woken_at: AtomicU64::new(Self::NONE),
            descriptor,
        }
    }

    pub fn set_user(&self, user: UserId) {
        self.user.store(user.0, Ordering::Release);
    }

    pub fn user(&self) -> UserId {
        UserId(self.user.load(Ordering::Acquire))
    }

    pub fn expect(&self, ticket: u64) {
        self.ticket.store(ticket, Ordering::Release);
    }

    pub fn set_woken_at(&self, moment: u64) {
        self.woken_at.store(moment, Ordering::Release);
    }

    /// The reply has taken its place.
    pub fn forget_wake(&self) {
        self.woken_at.store(Self::NONE, Ordering::Relaxed);
    }

    pub fn was_woken_by(&self, moment: u64) -> bool {
        self.woken_at.load(Ordering::Acquire) <= moment
    }

    pub fn withdraw(&self) {
        self.ticket.store(Self::NONE, Ordering::Release);
    }

    pub fn expects(&self, ticket: u64) -> bool {
        self.ticket.load(Ordering::Acquire) == ticket
    }

    /// Takes the sole right to answer the request.
    pub fn claim(&self, ticket: u64) -> bool {
        self.ticket
            .compare_exchange(ticket, Self::NONE, Ordering::AcqRel, Ordering::Acquire)
            .is_ok()
    }
}

/// A blocked command.
pub struct Waiter {
    pub reply_to: ReplyTo,
    pub wait_token: Arc<WaitToken>,
    pub db: Db,
    pub protocol: Protocol,
    /// The request to run again.
    pub frame: Vec<u8>,
    /// The shards that it cannot run without, beside that of the ready key.
    pub needs: ShardSet,
    /// Whether serving it takes something away from other clients.
    pub consumes: bool,
    /// Whether its client may be sent messages while it waits.
    pub hears_messages: bool,
    pub marks_use: bool,
}

impl Waiter {
    fn is_waiting(&self) -> bool {
        self.wait_token.expects(self.reply_to.ticket)
    }
}

pub(super) enum Wake {
    Now,
    /// A time that is yet to come, since alarms ring only once in each millisecond.
    By(u64),
}

#[derive(Default)]
struct Line {
    places: VecDeque<(Want, Arc<Waiter>)>,
    is_signalled: bool,
    /// A bit for each type that has been waited for.
    kinds: u8,
    /// Kept once the key has held another type.
    mistyped: Option<Mistyped>,
    /// While signalled: how many places at the front are known not to be served by this signal.
    passed: usize,
    alarm_ms: Option<u64>,
}

impl Line {
    fn has_stream_wants(&self) -> bool {
        self.kinds & bit(Kind::Stream) != 0
    }
}

fn bit(kind: Kind) -> u8 {
    1 << kind as u8
}

/// Cloned for each awaited key that has come to hold the wrong type. A woken command has to fail on
/// such a key, so while there is one, a command that waits on several shards is woken with all of them.
#[derive(Clone, Default)]
pub struct Mistyped(Arc<()>);

impl Mistyped {
    #[inline]
    pub fn is_any(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

type Name = Arc<[u8]>;

const UNDATED: u64 = u64::MAX;

#[derive(Default)]
pub struct Waiters {
    lines: PerDb<HashMap<Name, Line, ahash::RandomState>>,
    /// Each with its date, which orders the keys of several shards.
    signalled: VecDeque<(Db, Name, u64)>,
    /// Lines whose first waiter needs shards that were not at hand.
    postponed: BTreeSet<(Db, Name)>,
    alarms: BTreeSet<(u64, Db, Name)>,
    /// The ordered group that must be searched before the waiter that was woken last is served.
    unsearched: Option<Name>,
    /// The places in all lines.
    len: usize,
    /// Places that outlived the last sweep, and those added since.
    kept: usize,
    added: usize,
}

impl Waiters {
    /// `met_at_ms` is when time alone will meet the want.
    pub fn add(&mut self, name: &[u8], want: Want, met_at_ms: Option<u64>, waiter: Arc<Waiter>) {
        let db = waiter.db;
        let lines = &mut self.lines[db];
        let line = match lines.get_mut(name) {
            Some(line) => line,
            None => lines.entry(name.into()).or_default(),
        };
        line.kinds |= bit(want.kind());
        line.places.push_back((want, waiter));
        if let Some(at_ms) = met_at_ms {
            set_alarm(&mut self.alarms, line, at_ms, db, &name.into());
        }
        (self.len, self.added) = (self.len + 1, self.added + 1);
        if self.added > self.kept.max(64) {
            self.sweep();
        }
    }

    /// Notes that a key changed.
    #[inline(always)]
    pub(super) fn signal(&mut self, db: Db, name: &[u8]) {
        if self.len > 0 && !self.lines[db].is_empty() {
            self.signal_line(db, name);
        }
    }

    fn signal_line(&mut self, db: Db, name: &[u8]) {
        let lines = &mut self.lines[db];
        let found = lines.get_key_value_mut(name);
        let Some((name, line)) = found.filter(|(_, line)| !line.places.is_empty()) else {
            return;
        };
        line.passed = 0;
        if !std::mem::replace(&mut line.is_signalled, true) {
            self.signalled.push_back((db, name.clone(), UNDATED));
        }
    }

    pub(super) fn signal_where(&mut self, db: Db, has_changed: impl Fn(&[u8]) -> bool) {
        let names = self.lines[db].keys();
        let changed: Vec<Name> = names.filter(|name| has_changed(name)).cloned().collect();
        changed.iter().for_each(|name| self.signal_line(db, name));
    }

    #[inline]
    pub fn has_signals(&self) -> bool {
        !self.signalled.is_empty()
    }

    /// Gives the signals that have come since the last call a date.
    #[inline]
    pub fn date_signals(&mut self, date: u64) {
        let latest = self.signalled.iter_mut().rev();
        for signal in latest.take_while(|signal| signal.2 == UNDATED) {
            signal.2 = date;
        }
    }

    pub fn first_signal_date(&self) -> u64 {
        self.signalled.front().map_or(UNDATED, |signal| signal.2)
    }

    /// Sets the first signal aside until [`Self::resume`].
    pub fn postpone(&mut self) {
        let (db, name, _) = self.signalled.pop_front().expect("a waiter was woken");
        let line = self.lines[db].get_mut(&name);
        line.expect("a signalled line is kept").is_signalled = false;
        self.postponed.insert((db, name));
    }

    /// The key and the name of an ordered group that may have nothing for the woken waiter after all.
    #[inline]
    pub fn take_unsearched(&mut self) -> Option<(Name, Name)> {
        let group = self.unsearched.take()?;
        Some((self.signalled.front()?.1.clone(), group))
    }

    /// Passes over the woken waiter, and has it looked at again by `at_ms`.
    pub fn pass_until(&mut self, at_ms: u64) {
        let (db, name, _) = self.signalled.front().expect("a waiter was woken");
        let line = self.lines[*db].get_mut(name);
        let line = line.expect("a signalled line is kept");
        line.passed += 1;
        set_alarm(&mut self.alarms, line, at_ms, *db, name);
    }

    pub fn resume(&mut self) {
        while let Some((db, name)) = self.postponed.pop_first() {
            self.signal_line(db, &name);
        }
    }

    pub fn next_alarm_ms(&self) -> Option<u64> {
        self.alarms.first().map(|&(at_ms, ..)| at_ms)
    }

    /// Has those who wait on a key look again.
    pub(super) fn wake(&mut self, db: Db, name: &[u8], wake: Wake) {
        let Wake::By(at_ms) = wake else {
            return self.signal(db, name);
        };
        if let Some(line) = self.lines[db].get_mut(name)
            && line.alarm_ms.is_none_or(|set_ms| at_ms < set_ms)
        {
            set_alarm(&mut self.alarms, line, at_ms, db, &name.into());
        }
    }

    /// Signals the keys on which a want may have been met by the passing of time.
    pub fn ring_alarms(&mut self, now_ms: u64) {
        while self.next_alarm_ms().is_some_and(|at_ms| at_ms <= now_ms) {
            let (_, db, name) = self.alarms.pop_first().expect("there is a first");
            if let Some(line) = self.lines[db].get_mut(&name) {
                line.alarm_ms = None;
                self.signal_line(db, &name);
            }
        }
    }

    /// The waiter stays first in line until it is claimed.
    pub(super) fn next_woken<'v>(
        &mut self,
        now_ms: u64,
        mistyped: &Mistyped,
        value_of: impl Fn(Db, &[u8]) -> Option<&'v Value>,
    ) -> Option<Arc<Waiter>> {
        while let Some((db, name, _)) = self.signalled.front() {
            let lines = &mut self.lines[*db];
            let line = lines.get_mut(name).expect("a signalled line is kept");
            let value = value_of(*db, name);
            if value.is_some_and(|it| bit(it.kind()) != line.kinds) {
                line.mistyped.get_or_insert_with(|| mistyped.clone());
            }
            let may_wake_any =
                line.has_stream_wants() || value.is_some_and(|it| it.kind().is_popped());
            while let Some((_, waiter)) = line.places.front()
                && line.passed == 0
                && !waiter.is_waiting()
            {
                // A line that is left empty costs the next writes nothing.
                line.places.pop_front();
                self.len -= 1;
            }
            while may_wake_any && let Some((want, waiter)) = line.places.get(line.passed) {
                if line.passed > 0 && line.places[line.passed - 1].0 == *want {
                    // The workers of one group all get the answer that the first of them got.
                    line.passed += 1;
                } else if !want.is_met(value, now_ms) {
                    if let Some(at_ms) = want.met_at_ms(value, now_ms) {
                        set_alarm(&mut self.alarms, line, at_ms, *db, name);
                    }
                    line.passed += 1;
                } else if waiter.is_waiting() {
                    self.unsearched = want.group_to_search(value, now_ms).map(Name::from);
                    return Some(waiter.clone());
                } else {
                    line.places.remove(line.passed);
                    self.len -= 1;
                }
            }
            line.is_signalled = false;
            self.signalled.pop_front();
        }
        None
    }

    /// How many keys a client waits on, and on how many of those a deletion would end a wait.
    pub fn count_keys(&self) -> (u64, u64) {
        let (mut keys, mut needed_keys) = (0, 0);
        for line in self.lines.iter().flat_map(|(_, lines)| lines.values()) {
            let mut waiting = line.places.iter().filter(|(_, waiter)| waiter.is_waiting());
            keys += u64::from(waiting.clone().next().is_some());
            let is_needed =
                line.has_stream_wants() && waiting.any(|(want, _)| want.is_met(None, 0));
            needed_keys += u64::from(is_needed);
        }
        (keys, needed_keys)
    }

    /// Drops the places of clients that no longer wait.
    pub fn sweep(&mut self) {
        (self.kept, self.added) = (0, 0);
        self.lines.retain(|db, lines| {
            lines.retain(|name, line| {
                line.places.retain(|(_, waiter)| waiter.is_waiting());
                line.passed = 0;
                self.kept += line.places.len();
                let is_kept = line.is_signalled || !line.places.is_empty();
                if let Some(at_ms) = line.alarm_ms.filter(|_| !is_kept) {
                    self.alarms.remove(&(at_ms, db, name.clone()));
                }
                is_kept
            });
            let room = 2 * lines.len();
            lines.shrink_to(room);
            !lines.is_empty()
        });
        self.len = self.kept;
    }
}

/// A line has one alarm, for the earliest time.
fn set_alarm(
    alarms: &mut BTreeSet<(u64, Db, Name)>,
    line: &mut Line,
    at_ms: u64,
    db: Db,
    name: &Name,
) {
    if line.alarm_ms.is_some_and(|set_ms| set_ms <= at_ms) {
        return;
    }
    if let Some(later_ms) = line.alarm_ms.replace(at_ms) {
        alarms.remove(&(later_ms, db, name.clone()));
    }
    alarms.insert((at_ms, db, name.clone()));
}
