//! A core's connections: what each has in the ring, and whose input the engine gets next.
//!
//! Received buffers wait in their connection's backlog. A turn feeds the engine one buffer from each
//! connection in rotation, up to a budget. A connection whose receive has stopped gets a new one
//! only when its backlog is empty, so a greedy client that drains the pool then leaves the returned
//! buffers to its neighbours.

mod encrypted;
mod moving;

use std::collections::{BTreeSet, VecDeque};
use std::io;

use ringtide_engine::{ClientId, Core, CoreId};
use socket2::Socket;
use tracing::debug;

use self::encrypted::Encrypted;
use self::moving::Moved;
use crate::listen::{Endpoint, Transport};
use crate::uring::{Buffer, Received, Ring};

/// The input after which a turn ends, so that its replies go out while other input waits.
const TURN_BUDGET_BYTES: usize = 32 * 1024;

pub enum Arrival {
    New(Endpoint),
    /// From another core.
    Moved(Moved),
}

enum Input {
    Bytes(Buffer),
    End,
    Failure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Receive {
    /// None is in the ring, because of a pause or a backlog.
    Stopped,
    /// In `Connections::hungry`.
    Wanted,
    Running,
    Cancelling,
    /// There will be no more input.
    Over,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// The engine has been told of an error, and has yet to ask for the close.
    Failed,
    /// Waiting for its operations to end.
    Closing,
}

struct Connection {
    client: ClientId,
    socket: Socket,
    tls: Option<Box<Encrypted>>,
    /// Bounded by the pool of buffers. Empty unless the phase is `Open`.
    backlog: VecDeque<Input>,
    receive: Receive,
    phase: Phase,
    is_paused: bool,
    is_sending: bool,
    /// The core that it goes to once nothing of it is in the ring.
    moves_to: Option<CoreId>,
}

/// Connections by slot, which is the index of their `ClientId`.
#[derive(Default)]
pub struct Connections {
    slots: Vec<Option<Connection>>,
    /// Exactly the connections that have a backlog.
    ready: VecDeque<usize>,
    /// Those that wait for a receive, which is started when there is a buffer for it.
    hungry: VecDeque<usize>,
    /// Those that are closing, and have nothing left in the ring.
    finished: Vec<usize>,
    /// Those that are about to move.
    moving: Vec<usize>,
    /// The deadline and the slot of each TLS handshake in progress.
    handshakes: BTreeSet<(u64, usize)>,
}

impl Connections {
    /// Whether the next turn has work even if the kernel completes nothing.
    pub fn has_work(&self) -> bool {
        !(self.ready.is_empty() && self.hungry.is_empty() && self.finished.is_empty())
            || self.next_to_move().is_some()
    }

    /// Fails if the client has already gone.
    pub fn open(&mut self, arrival: Arrival, core: &mut Core, now_ns: u64) -> io::Result<()> {
        let arrival = match arrival {
            Arrival::New(endpoint) => endpoint,
            Arrival::Moved(moved) => {
                self.insert(core.attach(moved.client), moved.socket, moved.tls);
                return Ok(());
            }
        };
        let peer = arrival.prepare(core.config())?;
        let tls = match &arrival.transport {
            Transport::Tls(tls) => Some(Encrypted::new(tls.current(), core.config(), now_ns)?),
            Transport::Tcp | Transport::Unix(_) | Transport::Follower(_) => None,
        };
        let client = match arrival.transport {
            Transport::Follower(conduit) => core.connect_follower(peer, conduit),
            _ => core.connect(peer),
        };
        if let Some(tls) = &tls {
            self.handshakes.insert((tls.deadline_ns, client.index()));
        }
        self.insert(client, arrival.socket, tls);
        Ok(())
    }

    fn insert(&mut self, client: ClientId, socket: Socket, tls: Option<Box<Encrypted>>) {
        let slot = client.index();
        if self.slots.len() <= slot {
            self.slots.resize_with(slot + 1, || None);
        }
        self.slots[slot] = Some(Connection {
            client,
            socket,
            tls,
            backlog: VecDeque::new(),
            receive: Receive::Stopped,
            phase: Phase::Open,
            is_paused: false,
            is_sending: false,
            moves_to: None,
        });
        self.want_input(slot);
    }

    pub fn handle_received(&mut self, slot: usize, got: Received, is_last: bool, ring: &mut Ring) {
        let connection = self.get(slot);
        if is_last {
            connection.receive = match got {
                Received::End | Received::Failed(_) => Receive::Over,
                _ => Receive::Stopped,
            };
        } else if connection.is_paused {
            // Most pauses end before any input arrives, so a receive is only cancelled here.
            connection.cancel_receive(ring);
        }
        match got {
            Received::Bytes(buffer) => self.enqueue(slot, Input::Bytes(buffer), ring),
            Received::End => self.enqueue(slot, Input::End, ring),
            Received::Failed(error) => {
                debug!("cannot read from a client: {error}");
                self.enqueue(slot, Input::Failure, ring);
            }
            // More buffers help a client that got none, and only lengthen a greedy one's backlog.
            Received::OutOfBuffers if connection.backlog.is_empty() => ring.buffers().grow(),
            Received::OutOfBuffers | Received::Cancelled => {}
        }
        if is_last {
            self.want_input(slot);
            self.finish_if_quiet(slot);
        }
    }

    pub fn handle_sent(
        &mut self,
        slot: usize,
        bytes: io::Result<Vec<u8>>,
        core: &mut Core,
        ring: &mut Ring,
    ) {
        let connection = self.get(slot);
        connection.is_sending = false;
        match (connection.phase, bytes) {
            (Phase::Open, Ok(records)) if connection.tls.is_some() => {
                connection.handle_sent_records(records, core, ring)
            }
            (Phase::Open, Ok(bytes)) => core.handle_sent(connection.client, bytes),
            (Phase::Open, Err(error)) => {
                debug!("cannot write to a client: {error}");
                // What it sent before it left still counts.
                self.enqueue(slot, Input::Failure, ring);
            }
            _ => self.finish_if_quiet(slot),
        }
    }

    /// Gives the engine one turn's worth of input.
    pub fn feed(&mut self, core: &mut Core, ring: &mut Ring) {
        let mut fed_bytes = 0;
        for _ in 0..self.ready.len() {
            let slot = self.ready.pop_front().expect("it was counted");
            let connection = self.get(slot);
            match connection.backlog.pop_front().expect("it is ready") {
                Input::Bytes(buffer) if connection.tls.is_some() => {
                    fed_bytes += self.feed_records(slot, buffer, core, ring);
                }
                Input::Bytes(buffer) => {
                    let bytes = ring.buffers().bytes(&buffer);
                    fed_bytes += bytes.len();
                    core.handle_input(connection.client, bytes);
                    ring.buffers().give_back(buffer);
                }
                Input::End => core.handle_end_of_input(connection.client),
                Input::Failure => {
                    core.handle_failure(connection.client);
                    self.stop_input(slot, Phase::Failed, ring);
                }
            }
            if self.get(slot).backlog.is_empty() {
                self.want_input(slot);
            } else {
                self.ready.push_back(slot);
            }
            if fed_bytes >= TURN_BUDGET_BYTES {
                break;
            }
        }
    }

    /// Starts receives for those that have waited longest, while each can count on a buffer.
    pub fn start_receives(&mut self, ring: &mut Ring) {
        for _ in 0..self.hungry.len().min(ring.buffers().offered()) {
            let slot = self.hungry.pop_front().expect("it was counted");
            let connection = self.get(slot);
            if connection.is_paused {
                connection.receive = Receive::Stopped;
            } else {
                connection.receive = Receive::Running;
                ring.receive(slot, &connection.socket);
            }
        }
    }

    /// Closes the sockets that the kernel is done with, and returns how many there were.
    pub fn release_finished(&mut self, core: &mut Core) -> usize {
        let count = self.finished.len();
        while let Some(slot) = self.finished.pop() {
            let connection = self.slots[slot].take().expect("it finishes once");
            core.handle_closed(connection.client);
        }
        count
    }

    pub fn send(&mut self, client: ClientId, bytes: Vec<u8>, ring: &mut Ring) {
        let connection = self.get(client.index());
        match &mut connection.tls {
            _ if connection.phase != Phase::Open => {}
            None => connection.send(bytes, ring),
            Some(tls) => {
                tls.session.queue(bytes);
                connection.send_records(ring);
            }
        }
    }

    pub fn pause(&mut self, client: ClientId) {
        let connection = self.get(client.index());
        // A client that is turned away has to finish its handshake to hear why.
        connection.is_paused = !connection.is_handshaking();
    }

    pub fn resume(&mut self, client: ClientId) {
        self.get(client.index()).is_paused = false;
        self.want_input(client.index());
    }

    pub fn close(&mut self, client: ClientId, ring: &mut Ring) {
        let slot = client.index();
        assert!(self.get(slot).phase != Phase::Closing, "one close each");
        self.stop_input(slot, Phase::Closing, ring);
        self.moving.retain(|&other| other != slot);
        if self.get(slot).is_sending {
            ring.cancel_send(slot);
        }
        self.end_encryption(slot);
        self.finish_if_quiet(slot);
    }

    fn get(&mut self, slot: usize) -> &mut Connection {
        self.slots[slot].as_mut().expect("the slot is in use")
    }

    fn enqueue(&mut self, slot: usize, input: Input, ring: &mut Ring) {
        let connection = self.get(slot);
        if connection.phase != Phase::Open {
            return input.discard(ring);
        }
        connection.backlog.push_back(input);
        if connection.backlog.len() == 1 {
            self.ready.push_back(slot);
        }
    }

    fn want_input(&mut self, slot: usize) {
        let connection = self.get(slot);
        if connection.receive == Receive::Stopped
            && connection.phase == Phase::Open
            && !connection.is_paused
            && connection.moves_to.is_none()
            && connection.backlog.is_empty()
        {
            connection.receive = Receive::Wanted;
            self.hungry.push_back(slot);
        }
    }

    fn stop_input(&mut self, slot: usize, phase: Phase, ring: &mut Ring) {
        let connection = self.get(slot);
        connection.phase = phase;
        connection.cancel_receive(ring);
        if connection.receive == Receive::Wanted {
            connection.receive = Receive::Over;
            self.hungry.retain(|&other| other != slot);
        } else if !connection.backlog.is_empty() {
            for input in connection.backlog.drain(..) {
                input.discard(ring);
            }
            self.ready.retain(|&other| other != slot);
        }
    }

    fn finish_if_quiet(&mut self, slot: usize) {
        let connection = self.get(slot);
        let is_receiving = matches!(connection.receive, Receive::Running | Receive::Cancelling);
        if connection.phase == Phase::Closing && !is_receiving && !connection.is_sending {
            self.finished.push(slot);
        }
    }
}

impl Connection {
    fn send(&mut self, bytes: Vec<u8>, ring: &mut Ring) {
        self.is_sending = true;
        ring.send(self.client.index(), &self.socket, bytes);
    }

    fn cancel_receive(&mut self, ring: &mut Ring) {
        if self.receive == Receive::Running {
            self.receive = Receive::Cancelling;
            ring.cancel_receive(self.client.index());
        }
    }
}

impl Input {
    fn discard(self, ring: &mut Ring) {
        if let Self::Bytes(buffer) = self {
            ring.buffers().give_back(buffer);
        }
    }
}
