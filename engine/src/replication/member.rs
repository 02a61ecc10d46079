//! What the cores of one server share with its group, from when its data opens until it closes.
//!
//! All is behind one lock, which a core takes at most a few times in a turn. Messages for the group
//! are sent under it, so they leave in the order in which they were decided.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, OnceLock};

use crossbeam_utils::CachePadded;
use tracing::warn;

use super::proposer::Proposer;
use super::published::Published;
use super::seat::Seat;
use super::{Checkpoint, FromGroup, ToGroup};
use crate::base::{CoreId, CoreSet, Position, Progress, ShardId};
use crate::keyspace::Shard;
use crate::keyspace::journal::Role;

/// The core that carries out orders, and passes on what other hosts have published.
const FIRST: CoreId = CoreId(0);
/// Beyond this, messages from other hosts are dropped until the first core has caught up.
const PUBLISHED_BYTES: usize = 32 << 20;

/// What the connections' side of each core does with commands on keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    /// It refuses writes. The clients through this serial knew the server as the leader, and have to go.
    Replica {
        demoted_serial: u64,
        /// It refuses reads too, as the data may lack what this host has shown before it was opened.
        is_loading: bool,
    },
    Leader,
    /// It starts none, since leadership is being handed over.
    Paused,
}

/// Why the cores of a server have exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Stop,
    /// The data has to be opened again.
    Reopen,
    /// The same, from the checkpoint that the group has received.
    Install,
}

/// Work for the first core, under a lock on all shards.
pub enum Order {
    Apply(Position, Vec<u8>),
    Lead {
        term: u64,
    },
    Pause,
    /// Every core has paused.
    StepDown,
    Follow,
    Checkpoint,
}

struct Driver {
    to_group: Box<dyn Fn(ToGroup) + Send + Sync>,
    wake: Box<dyn Fn(CoreId) + Send + Sync>,
}

struct State {
    /// What the folder held when it was opened, until the group has been told.
    opened: Option<Checkpoint>,
    ending: Option<Ending>,
    stance: Stance,
    term: u64,
    progress: Progress,
    proposer: Proposer,
    orders: VecDeque<Order>,
    /// The cores that have yet to pause.
    unpaused: CoreSet,
    /// Each shard's last batch, from when the leader steps down until all have committed.
    last_batches: Option<Vec<u64>>,
    /// A checkpoint that was cut in that time.
    draining_cut: Option<u64>,
    /// The latest checkpoint whose cut is known to be committed, and where.
    cut: Option<(u64, Progress)>,
    published: Vec<Vec<u8>>,
    published_bytes: usize,
    /// Whether that has been logged since the first core last kept up.
    has_dropped_published: bool,
    /// How many messages found no room, since the core last asked.
    dropped_published: u64,
}

pub struct Member {
    seats: Box<[CachePadded<Seat>]>,
    driver: OnceLock<Driver>,
    state: Mutex<State>,
}

impl Member {
    pub fn new(shard_count: usize, progress: Progress, opened: Option<Checkpoint>) -> Self {
        Self {
            seats: (0..shard_count).map(|_| CachePadded::default()).collect(),
            driver: OnceLock::new(),
            state: Mutex::new(State {
                opened,
                ending: None,
                stance: Stance::Replica {
                    demoted_serial: 0,
                    is_loading: true,
                },
                term: 0,
                progress,
                proposer: Proposer::new(shard_count),
                orders: VecDeque::new(),
                unpaused: CoreSet::default(),
                last_batches: None,
                draining_cut: None,
                cut: None,
                published: Vec::new(),
                published_bytes: 0,
                has_dropped_published: false,
                dropped_published: 0,
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a panic stops the process")
    }

    fn driver(&self) -> &Driver {
        (self.driver.get()).expect("a server joins its group before its first turn")
    }

    fn tell(&self, state: &State, message: ToGroup) {
        if state.ending.is_none() {
            (self.driver().to_group)(message);
        }
    }

    pub fn send(&self, message: ToGroup) {
        self.tell(&self.state(), message);
    }

    pub fn seat(&self, core: CoreId) -> &Seat {
        &self.seats[core.index()]
    }

    fn cores(&self) -> impl Iterator<Item = CoreId> + use<> {
        CoreId::first(self.seats.len())
    }

    fn notify(&self, core: CoreId) {
        if self.seat(core).notify() {
            (self.driver().wake)(core);
        }
    }

    /// What the folder held when it was opened. Only before [`Self::join`].
    pub fn opened(&self) -> Option<Checkpoint> {
        self.state().opened.clone()
    }

    pub fn join(
        &self,
        to_group: Box<dyn Fn(ToGroup) + Send + Sync>,
        wake: Box<dyn Fn(CoreId) + Send + Sync>,
    ) {
        let is_first = self.driver.set(Driver { to_group, wake }).is_ok();
        assert!(is_first, "data joins its group once");
        let checkpoint = self.state().opened.take();
        self.send(ToGroup::Opened { checkpoint });
    }

    /// `None` while the data is to stay open.
    pub fn ending(&self) -> Option<Ending> {
        self.state().ending
    }

    /// The last committed entry that the data holds.
    pub fn committed_index(&self) -> u64 {
        self.state().progress.position.index
    }

    pub fn stance(&self) -> Stance {
        self.state().stance
    }

    pub fn handle(&self, message: FromGroup) {
        let state = &mut *self.state();
        if state.ending.is_some() || self.driver.get().is_none() {
            return;
        }
        match message {
            FromGroup::Apply { position, bytes } => {
                self.order(state, Order::Apply(position, bytes))
            }
            FromGroup::Lead { term } => self.order(state, Order::Lead { term }),
            FromGroup::Drain => self.order(state, Order::Pause),
            FromGroup::Follow => self.order(state, Order::Follow),
            FromGroup::CheckpointWanted => self.order(state, Order::Checkpoint),
            FromGroup::Committed { number, position } => {
                state.proposer.handle_committed(number, position);
                self.advance(state);
            }
            FromGroup::Confirmed { number } => {
                state.proposer.handle_confirmed(number);
                self.advance(state);
            }
            FromGroup::Depose => self.close(state, Ending::Reopen),
            FromGroup::Install => self.close(state, Ending::Install),
            FromGroup::Published { bytes } if state.published_bytes < PUBLISHED_BYTES => {
                state.published_bytes += bytes.len();
                state.published.push(bytes);
                self.notify(FIRST);
            }
            FromGroup::Published { bytes } => {
                state.dropped_published += Published::count(&bytes);
                if !std::mem::replace(&mut state.has_dropped_published, true) {
                    warn!("this host is too slow, and drops messages that others have published");
                }
            }
        }
    }

    fn order(&self, state: &mut State, order: Order) {
        state.orders.push_back(order);
        self.notify(FIRST);
    }

    fn close(&self, state: &mut State, ending: Ending) {
        state.ending = Some(ending);
        state.orders.clear();
        self.cores().for_each(|core| self.notify(core));
    }

    fn take_stance(&self, state: &mut State, stance: Stance) {
        state.stance = stance;
        self.cores().for_each(|core| self.notify(core));
    }

    /// Takes a shard's new batches, if there is room for them.
    pub fn collect(&self, shard: &mut Shard, now_ms: u64) {
        if shard.journal.unwritten_bytes() > 0 {
            let state = &mut *self.state();
            state.progress.clock_ms = state.progress.clock_ms.max(now_ms);
            state.proposer.collect(shard.id, &mut shard.journal);
            self.advance(state);
        }
    }

    /// Tells the shards what has committed, and asks the group for what comes next.
    fn advance(&self, state: &mut State) {
        while let Some(flight) = state.proposer.pop_done() {
            state.progress.reach(flight.progress.position.clone());
            if let Some(generation) = flight.checkpoint {
                state.cut = Some((generation, flight.progress));
            }
            for (shard, batch) in flight.batches {
                self.seat(shard.owner()).commit(batch);
                self.notify(shard.owner());
            }
        }
        while let Some(request) = state.proposer.poll(state.term, state.progress.clock_ms) {
            self.tell(state, request);
        }
        let are_committed = |batches: &mut Vec<u64>| {
            (self.seats.iter().zip(batches)).all(|(seat, last)| seat.committed() >= *last)
        };
        if state.last_batches.take_if(are_committed).is_some() {
            if let Some(generation) = state.draining_cut.take() {
                state.cut = Some((generation, state.progress.clone()));
                self.notify(FIRST);
            }
            self.tell(state, ToGroup::Drained);
        }
    }

    /// A shard is about to be cut for a checkpoint, at the stamp at which all of them are.
    pub fn cut(&self, shard: &mut Shard, stamp: u64, generation: u64) {
        let is_leader = shard.journal.role() == Role::Leader;
        if is_leader {
            let all = (0..self.seats.len() as u16).map(ShardId);
            shard.journal.mark(stamp, all.collect());
        }
        if shard.id != FIRST.shard() {
            return;
        }
        let state = &mut *self.state();
        if is_leader {
            state.proposer.cut = Some((stamp, generation));
        } else if state.last_batches.is_some() {
            state.draining_cut = Some(generation);
        } else {
            state.cut = Some((generation, state.progress.clone()));
        }
    }

    /// Where a checkpoint was cut, once all that it holds is committed.
    pub fn committed_cut(&self, generation: u64) -> Option<Progress> {
        let cut = self.state().cut.take_if(|cut| cut.0 == generation);
        cut.map(|(_, progress)| progress)
    }

    /// What other hosts have published, and how many further messages were dropped.
    pub fn take_published(&self) -> (Vec<Vec<u8>>, u64) {
        let mut state = self.state();
        state.has_dropped_published &= state.published_bytes >= PUBLISHED_BYTES;
        state.published_bytes = 0;
        let dropped = std::mem::take(&mut state.dropped_published);
        (std::mem::take(&mut state.published), dropped)
    }

    /// How many orders wait, and whether the first takes memory.
    pub fn count_orders(&self) -> (usize, bool) {
        let orders = &self.state().orders;
        let writes = matches!(orders.front(), Some(Order::Apply(_, bytes)) if !bytes.is_empty());
        (orders.len(), writes)
    }

    pub fn pop_order(&self) -> Option<Order> {
        self.state().orders.pop_front()
    }

    pub fn note_applied(&self, position: Position, clock_ms: u64) {
        let (state, index) = (&mut *self.state(), position.index);
        state.progress.reach(position);
        state.progress.clock_ms = state.progress.clock_ms.max(clock_ms);
        self.tell(state, ToGroup::Applied { index });
    }

    pub fn lead(&self, term: u64, shards: &mut [Box<Shard>]) {
        let state = &mut *self.state();
        for shard in shards {
            shard.journal.lead(state.progress.clock_ms);
        }
        state.term = term;
        self.take_stance(state, Stance::Leader);
        self.tell(state, ToGroup::Leading { term });
    }

    pub fn pause(&self) {
        let state = &mut *self.state();
        state.unpaused = self.cores().collect();
        self.take_stance(state, Stance::Paused);
    }

    /// The core has sent the shards all the commands that it started before the pause.
    pub fn note_paused(&self, core: CoreId) {
        let state = &mut *self.state();
        if state.unpaused.contains(core) {
            state.unpaused.remove(core);
            if state.unpaused.is_empty() {
                self.order(state, Order::StepDown);
            }
        }
    }

    /// `stamp` is that of the lock. Its mark is left here, since a replica's journal takes none.
    pub fn step_down(&self, stamp: u64, shards: &mut [Box<Shard>]) {
        let all = shards.iter().map(|shard| shard.id).collect();
        for shard in shards.iter_mut() {
            shard.journal.mark(stamp, all);
            shard.journal.follow();
        }
        let positions = shards.iter().map(|shard| shard.journal.position());
        self.state().last_batches = Some(positions.collect());
    }

    /// `last_serial` is that of the latest client.
    pub fn follow(&self, last_serial: u64) {
        let state = &mut *self.state();
        let demoted_serial = match state.stance {
            Stance::Replica { demoted_serial, .. } => demoted_serial,
            _ => last_serial,
        };
        let stance = Stance::Replica {
            demoted_serial,
            is_loading: false,
        };
        self.take_stance(state, stance);
    }
}
