//! How other threads reach a core: to wake it, or to hand it a connection.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, mem};

use ringtide_engine::CoreId;
use rustix::event::{EventfdFlags, eventfd};

use super::connections::Arrival;
use crate::listen::Endpoint;

/// One mailbox for each core, in order.
#[derive(Clone)]
pub struct Mailboxes(Arc<[Mailbox]>);

impl Mailboxes {
    pub fn new(cores: usize) -> io::Result<Self> {
        let mailboxes = (0..cores).map(|_| Mailbox::new());
        mailboxes.collect::<io::Result<_>>().map(Self)
    }

    pub fn wake_all(&self) {
        self.0.iter().for_each(Mailbox::wake);
    }

    pub fn wake(&self, core: CoreId) {
        self.0[core.index()].wake();
    }

    /// Gives the first core a connection that no listener has accepted.
    pub fn hand_to_first(&self, endpoint: Endpoint) {
        self.0[0].hand_over(Arrival::New(endpoint));
    }

    /// Closes the connections that were on their way to cores which have exited.
    pub fn clear(&self) {
        for mailbox in self.all() {
            mailbox.arrivals().clear();
            mailbox.connections.store(0, Ordering::Relaxed);
        }
    }

    pub(super) fn all(&self) -> &[Mailbox] {
        &self.0
    }
}

pub(super) struct Mailbox {
    bell: OwnedFd,
    /// Bounded by the limit on descriptors.
    arrivals: Mutex<Vec<Arrival>>,
    /// The core's connections, including those in `arrivals`.
    connections: AtomicUsize,
}

impl Mailbox {
    fn new() -> io::Result<Self> {
        Ok(Self {
            bell: eventfd(0, EventfdFlags::CLOEXEC)?,
            arrivals: Mutex::default(),
            connections: AtomicUsize::new(0),
        })
    }

    /// The eventfd that the core watches in its ring.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub fn wake(&self) {
        rustix::io::write(&self.bell, &1_u64.to_ne_bytes()).expect("an eventfd counts to 2^64");
    }

    pub fn hand_over(&self, arrival: Arrival) {
        self.connections.fetch_add(1, Ordering::Relaxed);
        self.arrivals().push(arrival);
        self.wake();
    }

    pub fn take_arrivals(&self) -> Vec<Arrival> {
        mem::take(&mut self.arrivals())
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    pub fn count_departures(&self, count: usize) {
        self.connections.fetch_sub(count, Ordering::Relaxed);
    }

    fn arrivals(&self) -> MutexGuard<'_, Vec<Arrival>> {
        self.arrivals.lock().expect("a panic aborts the process")
    }
}
