//! Waiting until every other core has caught up with this one.
//!
//! An unsubscribe is confirmed behind a barrier, so that each message that counted the subscriber
//! arrives first. An order, such as that to kill a client, holds on every core before its reply.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Message;
use super::links::Link;
use crate::base::CoreId;
use crate::client::Standstill;
use crate::command::Order;
use crate::keyspace::ReplyTo;
use crate::pubsub::Departure;

/// What a barrier tells every core.
#[derive(Clone)]
pub enum Notice {
    Order(Order),
    Link(Arc<Link>),
    Unlink(Arc<Link>),
}

/// What waits for one barrier.
#[derive(Default)]
pub struct Barrier {
    pub notices: Vec<Notice>,
    pub replies: Vec<(ReplyTo, Vec<u8>)>,
    pub departures: Vec<Departure>,
    /// They keep the clients that its orders name on their cores.
    pub standstills: Vec<Standstill>,
}

pub struct Barriers {
    id: CoreId,
    /// Left by the command that is running, and how many of them this core has carried out.
    pub new_orders: Vec<Order>,
    pub obeyed_len: usize,
    /// Whether the next barrier or echo must follow, on every shard, all that this core has sent.
    pub needs_stamp: bool,
    /// To be sent with the next round.
    open: Option<Barrier>,
    sent: VecDeque<Barrier>,
    /// For each core, how many of `sent` it has echoed.
    echoes: Vec<usize>,
    /// The cores whose barriers have come since the last round.
    owed: Vec<CoreId>,
}

impl Barriers {
    pub fn new(id: CoreId, core_count: usize) -> Self {
        Self {
            id,
            new_orders: Vec::new(),
            obeyed_len: 0,
            needs_stamp: false,
            open: None,
            sent: VecDeque::new(),
            echoes: vec![0; core_count],
            owed: Vec::new(),
        }
    }

    /// The next barrier. There is none if this is the only core.
    pub fn open(&mut self) -> Option<&mut Barrier> {
        (self.echoes.len() > 1).then(|| self.open.get_or_insert_default())
    }

    pub fn owe_echo(&mut self, to: CoreId) {
        self.owed.push(to);
    }

    #[inline]
    pub fn has_messages(&self) -> bool {
        self.open.is_some() || !self.owed.is_empty()
    }

    #[inline]
    pub fn send(&mut self, mut send: impl FnMut(CoreId, Message)) {
        self.needs_stamp = false;
        for core in self.owed.drain(..) {
            send(core, Message::Echo(self.id));
        }
        let Some(barrier) = self.open.take() else {
            return;
        };
        let notices: Arc<[Notice]> = barrier.notices[..].into();
        for core in CoreId::first(self.echoes.len()).filter(|&core| core != self.id) {
            send(core, Message::Barrier(self.id, notices.clone()));
        }
        self.sent.push_back(barrier);
        self.echoes[self.id.index()] += 1;
    }

    /// Returns the barrier that this was the last echo of.
    pub fn count_echo(&mut self, from: CoreId) -> Option<Barrier> {
        self.echoes[from.index()] += 1;
        if self.echoes.contains(&0) {
            return None;
        }
        self.echoes.iter_mut().for_each(|echoes| *echoes -= 1);
        self.sent.pop_front()
    }
}
