//! One core's links to all others, and the one order in which every core takes its messages.
//!
//! A core sends in *rounds*. A round may take a stamp, and every core takes stamped rounds in the
//! order of their stamps. A round without one comes after every stamp that its sender knew of, and
//! before every stamp that is taken once it is sent. So one sender's messages stay in order.

use std::collections::VecDeque;

use super::Doorbell;
use super::link::{Receiver, Sender, link};
use super::primitive::Arc;
use super::sequencer::Sequencer;
use crate::base::{CoreId, CoreSet};

/// A round's place in the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u64);

impl Rank {
    fn at(stamp: u64) -> Self {
        Self(2 * stamp)
    }

    fn after(stamp: u64) -> Self {
        Self(2 * stamp + 1)
    }
}

struct Common {
    sequencer: Sequencer,
    doorbells: Box<[Doorbell]>,
}

struct Peer<T> {
    sender: Sender<(Rank, T)>,
    receiver: Receiver<(Rank, T)>,
}

pub struct Mesh<T> {
    id: CoreId,
    common: Arc<Common>,
    /// By core. There is none for this core, whose own messages go straight to `arrived`.
    peers: Vec<Option<Peer<T>>>,
    /// By rank, and within a rank as they were sent.
    arrived: VecDeque<(Rank, T)>,
    /// As it was read before the last collection.
    horizon: u64,
    last_stamp: u64,
    /// Of the round that is being sent.
    rank: Rank,
    /// The cores that have to hear of something: a message, or the end of a congestion.
    unrung: CoreSet,
    congested: CoreSet,
    /// The most messages found in one link since [`Self::take_depth`].
    depth: usize,
}

impl<T: Send> Mesh<T> {
    /// Joins each pair of cores by one link in each direction. Stamps start after `last_stamp`.
    pub fn join(core_count: usize, ring_capacity: usize, last_stamp: u64) -> Vec<Self> {
        let common = Arc::new(Common {
            sequencer: Sequencer::new(core_count, last_stamp),
            doorbells: (0..core_count).map(|_| Doorbell::default()).collect(),
        });
        let unlinked = |id| Self {
            id,
            common: common.clone(),
            peers: (0..core_count).map(|_| None).collect(),
            arrived: VecDeque::new(),
            horizon: last_stamp,
            last_stamp,
            rank: Rank::after(last_stamp),
            unrung: CoreSet::default(),
            congested: CoreSet::default(),
            depth: 0,
        };
        let mut meshes: Vec<Self> = CoreId::first(core_count).map(unlinked).collect();
        let peer = |sender, receiver| Some(Peer { sender, receiver });
        for high in 0..core_count {
            for low in 0..high {
                let (up, from_low) = link(ring_capacity);
                let (down, from_high) = link(ring_capacity);
                meshes[low].peers[high] = peer(up, from_high);
                meshes[high].peers[low] = peer(down, from_low);
            }
        }
        meshes
    }

    /// Opens a round that follows all that this core has sent or collected. If it takes a stamp,
    /// no core gets past that until the round ends.
    #[inline]
    pub fn begin_round(&mut self, takes_stamp: bool) -> Option<u64> {
        if !takes_stamp {
            self.rank = Rank::after(self.horizon.max(self.last_stamp));
            return None;
        }
        self.last_stamp = self.common.sequencer.take(self.id.index());
        self.rank = Rank::at(self.last_stamp);
        Some(self.last_stamp)
    }

    #[inline]
    pub fn send(&mut self, to: CoreId, message: T) {
        let Some(peer) = &mut self.peers[to.index()] else {
            let place = self.arrived.partition_point(|it| it.0 <= self.rank);
            return self.arrived.insert(place, (self.rank, message));
        };
        self.unrung.insert(to);
        if !peer.sender.push((self.rank, message)) {
            self.congested.insert(to);
        }
    }

    /// Commits the round, and calls `wake` for each sleeping core that has to know.
    #[inline]
    pub fn end_round(&mut self, mut wake: impl FnMut(CoreId)) {
        let unrung = std::mem::take(&mut self.unrung);
        for core in unrung {
            self.peer(core).sender.commit();
        }
        if self.rank == Rank::at(self.last_stamp) {
            let sequencer = &self.common.sequencer;
            sequencer.finish(self.id.index(), self.last_stamp);
        }
        for core in unrung {
            if self.common.doorbells[core.index()].ring() {
                wake(core);
            }
        }
    }

    fn peer(&mut self, core: CoreId) -> &mut Peer<T> {
        let peer = self.peers[core.index()].as_mut();
        peer.expect("it is another core")
    }

    /// Reads the horizon, and takes in all that has been sent through it.
    #[inline]
    pub fn collect(&mut self) {
        self.horizon = self.common.sequencer.horizon();
        let old_len = self.arrived.len();
        for (core, peer) in CoreId::first(self.peers.len()).zip(&mut self.peers) {
            let Some(peer) = peer else { continue };
            let before = self.arrived.len();
            if peer.receiver.drain_into(&mut self.arrived) {
                self.unrung.insert(core);
            }
            self.depth = self.depth.max(self.arrived.len() - before);
        }
        if self.arrived.len() > old_len {
            self.arrived.make_contiguous().sort_by_key(|it| it.0);
        }
        for core in self.congested {
            if !self.peer(core).sender.is_congested() {
                self.congested.remove(core);
            }
        }
    }

    /// The next message in the order, if nothing that belongs before it can still arrive. It comes
    /// with the stamp of its round, or the last stamp before that.
    #[inline]
    pub fn receive(&mut self) -> Option<(u64, T)> {
        let limit = Rank::after(self.horizon);
        let (rank, message) = self.arrived.pop_front_if(|it| it.0 <= limit)?;
        Some((rank.0 / 2, message))
    }

    /// Whether a message has been collected, or sent to this core by itself, and not yet received.
    #[inline]
    pub fn has_arrivals(&self) -> bool {
        !self.arrived.is_empty()
    }

    /// Whether whatever any core sends from now on comes after all that this one has sent.
    #[inline]
    pub fn is_in_effect(&self) -> bool {
        self.last_stamp <= self.horizon || self.last_stamp <= self.common.sequencer.horizon()
    }

    /// The cores whose ring from this one is full.
    #[inline]
    pub fn congested(&self) -> CoreSet {
        self.congested
    }

    pub fn announce_awake(&self) {
        self.common.doorbells[self.id.index()].announce_awake();
    }

    /// Returns whether the core may sleep. If so, it is woken when there is something for it.
    ///
    /// A message beyond the horizon keeps it awake: the core that is in the way needs a moment only.
    pub fn announce_sleep(&mut self) -> bool {
        self.common.doorbells[self.id.index()].announce_sleep();
        let has_room_again =
            (self.congested.into_iter()).any(|core| !self.peer(core).sender.is_congested());
        let mut peers = self.peers.iter_mut().flatten();
        !has_room_again
            && peers.all(|peer| peer.receiver.is_empty())
            && self.arrived.is_empty()
            && self.unrung.is_empty()
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn take_depth(&mut self) -> usize {
        std::mem::take(&mut self.depth)
    }

    /// How many messages have found their ring full, and have yet to be taken.
    pub fn overflow_len(&self) -> usize {
        let peers = self.peers.iter().flatten();
        peers.map(|peer| peer.sender.overflow_len()).sum()
    }
}
