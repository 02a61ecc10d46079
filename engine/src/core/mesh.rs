//! One core's ends of the rings.
//!
//! A message that finds its ring full waits in order behind it. Nothing is dropped and the core
//! does not block: while anything waits, the clients that would add to it are not run.

use std::collections::VecDeque;

use super::message::Message;
use crate::driver::ShardId;
use crate::stats::Rings;
use crate::sync::{Consumer, Doorbell, Producer, ring};

struct Link {
    outgoing: Producer<Message>,
    incoming: Consumer<Message>,
    waiting: VecDeque<Message>,
    /// Whether the other core has to hear of something: a message, or room in a ring that was full.
    has_news: bool,
}

pub struct Mesh {
    /// By core. There is none to this core itself, whose messages go to `own`.
    links: Vec<Option<Link>>,
    own: VecDeque<Message>,
    ring_capacity: usize,
    /// The most messages found in one ring, in this round of upkeep and in the one before.
    depths: [usize; 2],
    is_congested: bool,
    has_news: bool,
}

impl Mesh {
    /// Joins each pair of cores by one ring in each direction.
    pub fn mesh(core_count: usize, ring_capacity: usize) -> Vec<Self> {
        let unlinked = || Self {
            links: (0..core_count).map(|_| None).collect(),
            own: VecDeque::new(),
            ring_capacity,
            depths: [0; 2],
            is_congested: false,
            has_news: false,
        };
        let link = |outgoing, incoming| {
            Some(Link {
                outgoing,
                incoming,
                waiting: VecDeque::new(),
                has_news: false,
            })
        };
        let mut meshes: Vec<Self> = (0..core_count).map(|_| unlinked()).collect();
        for high in 0..core_count {
            for low in 0..high {
                let ((up, from_low), (down, from_high)) =
                    (ring(ring_capacity), ring(ring_capacity));
                meshes[low].links[high] = link(up, from_high);
                meshes[high].links[low] = link(down, from_low);
            }
        }
        meshes
    }

    pub fn send(&mut self, to: ShardId, message: Message) {
        let Some(link) = &mut self.links[to.index()] else {
            return self.own.push_back(message);
        };
        let refused = if link.waiting.is_empty() {
            link.outgoing.push(message).err()
        } else {
            Some(message)
        };
        self.is_congested |= refused.is_some();
        link.waiting.extend(refused);
        (link.has_news, self.has_news) = (true, true);
    }

    /// Commits what was sent, and calls `wake` for each sleeping core that has to know.
    pub fn flush(&mut self, doorbells: &[Doorbell], mut wake: impl FnMut(ShardId)) {
        if !self.has_news && !self.is_congested {
            return;
        }
        (self.has_news, self.is_congested) = (false, false);
        for (core, link) in (0..).map(ShardId).zip(&mut self.links) {
            let Some(link) = link else { continue };
            while let Some(message) = link.waiting.pop_front() {
                if let Err(refused) = link.outgoing.push(message) {
                    link.waiting.push_front(refused);
                    self.is_congested = true;
                    break;
                }
                link.has_news = true;
            }
            if std::mem::take(&mut link.has_news) {
                link.outgoing.commit();
                if doorbells[core.index()].ring() {
                    wake(core);
                }
            }
        }
    }

    /// Moves everything that other cores had committed by now behind this core's own messages.
    #[inline]
    pub fn collect(&mut self) {
        for link in self.links.iter_mut().flatten() {
            let before = self.own.len();
            self.own
                .extend(std::iter::from_fn(|| link.incoming.pop()).take(self.ring_capacity));
            let depth = self.own.len() - before;
            self.depths[0] = self.depths[0].max(depth);
            if depth == self.ring_capacity {
                (link.has_news, self.has_news) = (true, true);
            }
        }
    }

    #[inline]
    pub fn receive(&mut self) -> Option<Message> {
        self.own.pop_front()
    }

    /// Whether a message waits for room in some ring.
    #[inline]
    pub fn is_congested(&self) -> bool {
        self.is_congested
    }

    pub fn age_depth(&mut self) {
        self.depths = [0, self.depths[0]];
    }

    pub fn rings(&self) -> Rings {
        let links = self.links.iter().flatten();
        Rings {
            depth: self.depths[0].max(self.depths[1]) as u64,
            overflow: links.map(|link| link.waiting.len() as u64).sum(),
        }
    }

    pub fn has_work(&mut self) -> bool {
        let can_go_on = |link: &mut Link| {
            !link.incoming.is_empty() || (!link.waiting.is_empty() && !link.outgoing.is_full())
        };
        self.has_news || !self.own.is_empty() || self.links.iter_mut().flatten().any(can_go_on)
    }
}
