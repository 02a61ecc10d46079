//! What the receiver and the follower share, for the length of one connection to the master.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, Thread};

use ringtide_engine::{Config, StreamPlace};
use rustix::event::{EventfdFlags, eventfd};

use super::Failure;
use super::spool::Spool;

/// Where the master's commands go on from.
pub enum Start {
    /// From the bookmark, under this replication ID.
    Bookmark(String),
    /// From a dump, which has arrived whole.
    Dump(File, StreamPlace),
}

pub struct Inbox {
    pub start: Option<Start>,
    pub commands: Spool,
    /// Why no more will come. Either thread may set it.
    pub end: Option<Failure>,
}

pub struct Link {
    inbox: Mutex<Inbox>,
    /// The offset that the master may be told. It is 0 until the keys are a copy of the master's.
    committed: AtomicU64,
    follower: Thread,
    /// An eventfd that wakes the receiver.
    pub bell: OwnedFd,
}

impl Link {
    /// To be called by the follower.
    pub fn new(config: &Config) -> io::Result<Self> {
        Ok(Self {
            inbox: Mutex::new(Inbox {
                start: None,
                commands: Spool::new(&config.dir, config.follow_buffer_limit)?,
                end: None,
            }),
            committed: AtomicU64::new(0),
            follower: thread::current(),
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        })
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().expect("a panic stops the process")
    }

    pub fn committed(&self) -> u64 {
        self.committed.load(Ordering::Acquire)
    }

    pub fn note_committed(&self, offset: u64) {
        self.committed.store(offset, Ordering::Release);
        self.wake_receiver();
    }

    pub fn wake_follower(&self) {
        self.follower.unpark();
    }

    fn wake_receiver(&self) {
        rustix::io::write(&self.bell, &1_u64.to_ne_bytes()).expect("an eventfd counts to 2^64");
    }

    /// The first reason counts.
    pub fn end(&self, why: Failure) {
        self.inbox().end.get_or_insert(why);
        self.wake_follower();
        self.wake_receiver();
    }
}
