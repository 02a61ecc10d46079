//! Accepts connections on one core, and deals them out to all.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use socket2::Socket;
use tracing::warn;

use super::connections::Arrival;
use super::mailbox::Mailbox;
use crate::limits;
use crate::listen::{Endpoint, Transport};
use crate::uring::Ring;

/// How long a listener rests after an error that would come straight back.
const REST_NS: u64 = 50_000_000;
const WARNING_INTERVAL_NS: u64 = 10_000_000_000;
const REFUSALS_PER_REST: usize = 128;
const REFUSAL: &[u8] = b"-ERR max number of clients reached\r\n";
const OUT_OF_DESCRIPTORS: &str =
    "refusing new clients: out of descriptors; raise the limit (ulimit -n)";

pub struct Acceptor {
    listeners: Vec<Endpoint>,
    /// The listeners that have no accept in the ring, and when they get one.
    resting: Vec<usize>,
    resume_at_ns: u64,
    next_warning_ns: u64,
    /// Given up for a moment when descriptors run out, to tell waiting clients so.
    spare: Option<OwnedFd>,
    first_reserved_descriptor: u64,
    /// Where the search for the emptiest core starts, so that ties go round.
    next_core: usize,
}

impl Acceptor {
    pub fn new(listeners: Vec<Endpoint>, threads: usize) -> Self {
        Self {
            resting: (0..listeners.len()).collect(),
            resume_at_ns: 0,
            next_warning_ns: 0,
            spare: listeners[0].socket.as_fd().try_clone_to_owned().ok(),
            first_reserved_descriptor: limits::first_reserved_descriptor(threads),
            next_core: 0,
            listeners,
        }
    }

    /// When `resume` next has something to do.
    pub(super) fn deadline_ns(&self) -> Option<u64> {
        (!self.resting.is_empty()).then_some(self.resume_at_ns)
    }

    pub(super) fn resume(&mut self, ring: &mut Ring, now_ns: u64) {
        if self.deadline_ns().is_some_and(|due| due <= now_ns) {
            for listener in self.resting.drain(..) {
                ring.accept(listener, &self.listeners[listener].socket);
            }
        }
    }

    pub(super) fn handle_arrival(
        &mut self,
        listener: usize,
        socket: Socket,
        mailboxes: &[Mailbox],
        now_ns: u64,
    ) {
        if (socket.as_raw_fd() as u64) < self.first_reserved_descriptor {
            return self.deal(listener, socket, mailboxes);
        }
        refuse(socket, &self.listeners[listener].transport);
        self.warn(OUT_OF_DESCRIPTORS, now_ns);
    }

    /// Hands `socket` to the core with the fewest connections.
    fn deal(&mut self, listener: usize, socket: Socket, mailboxes: &[Mailbox]) {
        let core = (self.next_core..mailboxes.len())
            .chain(0..self.next_core)
            .min_by_key(|&core| mailboxes[core].connections())
            .expect("there is a core");
        self.next_core = core + 1;
        let transport = self.listeners[listener].transport.clone();
        mailboxes[core].hand_over(Arrival::New(Endpoint { socket, transport }));
    }

    pub(super) fn handle_stop(&mut self, listener: usize) {
        self.resting.push(listener);
    }

    pub(super) fn handle_error(&mut self, listener: usize, error: &io::Error, now_ns: u64) {
        if error.kind() == io::ErrorKind::ConnectionAborted {
            return;
        }
        self.resume_at_ns = now_ns + REST_NS;
        if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) {
            self.refuse_waiting(listener);
            self.warn(OUT_OF_DESCRIPTORS, now_ns);
        } else {
            self.warn(&format!("cannot accept a connection: {error}"), now_ns);
        }
    }

    fn warn(&mut self, message: &str, now_ns: u64) {
        if now_ns >= self.next_warning_ns {
            self.next_warning_ns = now_ns + WARNING_INTERVAL_NS;
            warn!("{message}");
        }
    }

    fn refuse_waiting(&mut self, listener: usize) {
        let Endpoint {
            socket: listener,
            transport,
        } = &self.listeners[listener];
        self.spare = None;
        // Only for now: some kernels fail a ring's accept on a socket that does not block.
        if listener.set_nonblocking(true).is_ok() {
            for (client, _) in (0..REFUSALS_PER_REST).map_while(|_| listener.accept().ok()) {
                refuse(client, transport);
            }
            listener.set_nonblocking(false).expect("it was just set");
        }
        self.spare = listener.as_fd().try_clone_to_owned().ok();
    }
}

/// The client is dropped whether or not it hears why.
fn refuse(client: Socket, transport: &Transport) {
    if !matches!(transport, Transport::Tls(_)) {
        let _ = client.send_with_flags(REFUSAL, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
    }
}

#[cfg(test)]
mod tests {
    use socket2::{Domain, Type};

    use super::*;
    use crate::pump::Mailboxes;

    #[test]
    fn connections_go_to_the_emptiest_core_and_round_on_ties() {
        let socket = || Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        let mailboxes = Mailboxes::new(3).unwrap();
        let cores = mailboxes.all();
        let listener = Endpoint {
            socket: socket(),
            transport: Transport::Tcp,
        };
        let mut acceptor = Acceptor::new(vec![listener], cores.len());
        let mut deal = || {
            acceptor.deal(0, socket(), cores);
            let has_arrival = |core: &Mailbox| !core.take_arrivals().is_empty();
            cores.iter().position(has_arrival).unwrap()
        };

        for expected in [0, 1, 2] {
            assert_eq!(deal(), expected);
            cores[expected].count_departures(1);
        }
        assert_eq!([(); 6].map(|()| deal()), [0, 1, 2, 0, 1, 2]);
        cores[1].count_departures(2);
        assert_eq!([(); 3].map(|()| deal()), [1, 1, 2]);
    }
}
