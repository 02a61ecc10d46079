//! A core's io_uring, behind a safe interface.
//!
//! The ring owns all memory that the kernel reads or writes, and outwaits every operation before
//! it frees any. Callers keep a socket open until its operations have ended, and use a slot (their
//! number for a connection) again only after that.

mod buffers;
mod files;
mod queues;
mod reads;
mod unavailable;

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::time::Duration;

use io_uring::types::{CancelBuilder, Fd};
use io_uring::{cqueue, opcode, squeue};
use ringtide_engine::{DiskRequest, FileName, ReadRequest};
use socket2::Socket;

pub use buffers::{Buffer, Buffers};
pub use files::FILE_MODE;
use files::{Files, Progress};
use queues::Queues;
use reads::Reads;
pub use unavailable::explain;

/// The result of one send is a 32-bit count.
const MAX_SEND_BYTES: usize = 1 << 30;

/// What has come of an operation. One that repeats goes on until `is_last`.
pub enum Completion {
    Signalled {
        is_last: bool,
    },
    Accepted {
        listener: usize,
        socket: io::Result<Socket>,
        is_last: bool,
    },
    Received {
        slot: usize,
        outcome: Received,
        is_last: bool,
    },
    /// All of the bytes are out, or the rest never will be.
    Sent {
        slot: usize,
        bytes: io::Result<Vec<u8>>,
    },
    Disk(DiskRequest, io::Result<()>),
    Read(ReadRequest, io::Result<()>),
}

pub enum Received {
    Bytes(Buffer),
    End,
    OutOfBuffers,
    Cancelled,
    Failed(io::Error),
}

/// The kind of an operation: the low byte of its tag. The rest is a slot or a listener's index.
mod kind {
    pub const WATCH: u8 = 0;
    pub const ACCEPT: u8 = 1;
    pub const RECEIVE: u8 = 2;
    pub const SEND: u8 = 3;
    pub const CANCEL: u8 = 4;
    pub const DISK: u8 = 5;
    pub const DISK_DONE: u8 = 6;
    pub const READ: u8 = 7;
}

fn tag(kind: u8, index: usize) -> u64 {
    (index as u64) << 8 | u64::from(kind)
}

struct Outgoing {
    socket: RawFd,
    bytes: Vec<u8>,
    sent: usize,
    is_cancelled: bool,
}

pub struct Ring {
    queues: Queues,
    buffers: Buffers,
    /// The send in progress, by slot.
    outgoing: Vec<Option<Outgoing>>,
    /// `None` without a data folder.
    files: Option<Files>,
    reads: Reads,
    /// Disk requests that needed no operation. A no-op announces each.
    done: VecDeque<(DiskRequest, io::Result<()>)>,
}

impl Ring {
    /// Only the thread that makes a ring may use it.
    pub fn new() -> io::Result<Self> {
        let queues = Queues::new()?;
        // SAFETY: `drop` ends every receive before the pool goes.
        let buffers = unsafe { Buffers::register(queues.ring())? };
        Ok(Self {
            queues,
            buffers,
            outgoing: Vec::new(),
            files: None,
            reads: Reads::default(),
            done: VecDeque::new(),
        })
    }

    pub fn buffers(&mut self) -> &mut Buffers {
        &mut self.buffers
    }

    /// Reports every write to an eventfd, which need never be read.
    pub fn watch(&mut self, event: BorrowedFd) {
        let watch = opcode::PollAdd::new(Fd(event.as_raw_fd()), libc::POLLIN as u32).multi(true);
        self.start(watch.build(), tag(kind::WATCH, 0));
    }

    pub fn accept(&mut self, listener: usize, socket: &Socket) {
        let accept = opcode::AcceptMulti::new(Fd(socket.as_raw_fd())).flags(libc::SOCK_CLOEXEC);
        self.start(accept.build(), tag(kind::ACCEPT, listener));
    }

    pub fn receive(&mut self, slot: usize, socket: &Socket) {
        let receive = opcode::RecvMulti::new(Fd(socket.as_raw_fd()), buffers::GROUP);
        self.start(receive.build(), tag(kind::RECEIVE, slot));
    }

    pub fn send(&mut self, slot: usize, socket: &Socket, bytes: Vec<u8>) {
        if self.outgoing.len() <= slot {
            self.outgoing.resize_with(slot + 1, || None);
        }
        assert!(self.outgoing[slot].is_none(), "one send at a time");
        let outgoing = Outgoing {
            socket: socket.as_raw_fd(),
            bytes,
            sent: 0,
            is_cancelled: false,
        };
        self.send_rest(slot, outgoing);
    }

    /// Must come before any disk request.
    pub fn use_folder(&mut self, folder: File) {
        assert!(self.files.replace(Files::new(folder)).is_none());
    }

    pub fn request_disk(&mut self, request: DiskRequest) {
        let progress = self
            .files
            .as_mut()
            .expect("there is a folder")
            .start(request);
        if let Some(Completion::Disk(request, outcome)) = self.follow(progress) {
            self.done.push_back((request, outcome));
            self.start(opcode::Nop::new().build(), tag(kind::DISK_DONE, 0));
        }
    }

    /// Of a file that is open.
    pub fn descriptor(&self, name: FileName) -> RawFd {
        let files = self.files.as_ref().expect("there is a folder");
        files.file(&name).as_raw_fd()
    }

    pub fn request_read(&mut self, request: ReadRequest) {
        let folder = self.files.as_ref().expect("there is a folder").folder();
        let (slot, entry) = self.reads.start(folder, request);
        self.submit_read(slot, entry);
    }

    fn submit_read(&mut self, slot: usize, entry: squeue::Entry) {
        // SAFETY: `self.reads` keeps what the entry points to until it gets the completion.
        unsafe { self.queues.push(&entry.user_data(tag(kind::READ, slot))) };
    }

    /// Whether a kernel thread has work of this ring's. Reads mostly need none.
    pub fn awaits_disk(&self) -> bool {
        self.files.as_ref().is_some_and(Files::is_busy)
    }

    /// Whether replies wait for a write that is synced as well.
    #[inline]
    pub fn awaits_synced_write(&self) -> bool {
        self.files.as_ref().is_some_and(Files::is_syncing_write)
    }

    fn follow(&mut self, progress: Progress) -> Option<Completion> {
        match progress {
            Progress::Done(request, outcome) => return Some(Completion::Disk(request, outcome)),
            // SAFETY: `self.files` keeps what the entry points to until it gets the completion.
            Progress::Submit(slot, entry) => unsafe {
                self.queues.push(&entry.user_data(tag(kind::DISK, slot)));
            },
        }
        None
    }

    /// Hastens the receive's last completion.
    pub fn cancel_receive(&mut self, slot: usize) {
        self.cancel(tag(kind::RECEIVE, slot));
    }

    /// Hastens the send's completion.
    pub fn cancel_send(&mut self, slot: usize) {
        if let Some(outgoing) = &mut self.outgoing[slot] {
            outgoing.is_cancelled = true;
            self.cancel(tag(kind::SEND, slot));
        }
    }

    /// Submits what has been started, and returns how many times `next_completion` may be called.
    pub fn poll(&mut self) -> usize {
        self.queues.poll()
    }

    /// Like `poll`, but waits up to `timeout` for a completion.
    pub fn wait(&mut self, timeout: Duration) -> usize {
        self.queues.wait(timeout)
    }

    /// Takes one completion. `None` if it was of no interest to the caller.
    pub fn next_completion(&mut self) -> Option<Completion> {
        let entry = self.queues.pop()?;
        let index = (entry.user_data() >> 8) as usize;
        let is_last = !cqueue::more(entry.flags());
        let result = u32::try_from(entry.result())
            .map_err(|_| io::Error::from_raw_os_error(-entry.result()));
        match entry.user_data() as u8 {
            kind::RECEIVE => Some(Completion::Received {
                slot: index,
                outcome: self.received(result, entry.flags()),
                is_last,
            }),
            kind::SEND => self.sent(index, result),
            kind::ACCEPT => Some(Completion::Accepted {
                listener: index,
                // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
                socket: result.map(|socket| unsafe { Socket::from_raw_fd(socket as RawFd) }),
                is_last,
            }),
            kind::DISK => {
                // SAFETY: the tag is the one that `follow` gave the entry.
                let progress = unsafe { self.files.as_mut()?.complete(index, result) };
                self.follow(progress)
            }
            kind::READ => {
                let folder = self.files.as_ref()?.folder();
                // SAFETY: the tag is the one that `submit_read` gave the entry.
                match unsafe { self.reads.complete(folder, index, result) } {
                    reads::Progress::Done(request, outcome) => {
                        Some(Completion::Read(request, outcome))
                    }
                    reads::Progress::Submit(entry) => {
                        self.submit_read(index, entry);
                        None
                    }
                }
            }
            kind::DISK_DONE => {
                let (request, outcome) = self.done.pop_front()?;
                Some(Completion::Disk(request, outcome))
            }
            kind::WATCH => Some(Completion::Signalled { is_last }),
            _ => None,
        }
    }

    fn received(&mut self, result: io::Result<u32>, flags: u32) -> Received {
        if let Some(id) = cqueue::buffer_select(flags) {
            let len = *result.as_ref().unwrap_or(&0);
            // SAFETY: both values come from a completion that has just been popped.
            let buffer = unsafe { self.buffers.take(id, len) };
            if len > 0 {
                return Received::Bytes(buffer);
            }
            self.buffers.give_back(buffer);
        }
        match result {
            Ok(_) => Received::End,
            Err(error) => match error.raw_os_error() {
                Some(libc::ENOBUFS) => Received::OutOfBuffers,
                Some(libc::ECANCELED) => Received::Cancelled,
                _ => Received::Failed(error),
            },
        }
    }

    fn sent(&mut self, slot: usize, result: io::Result<u32>) -> Option<Completion> {
        let mut outgoing = self.outgoing[slot].take().expect("a send is in progress");
        outgoing.sent += *result.as_ref().unwrap_or(&0) as usize;
        let bytes = match result {
            Err(error) => Err(error),
            Ok(_) if outgoing.sent == outgoing.bytes.len() => Ok(outgoing.bytes),
            Ok(_) if outgoing.is_cancelled => Err(io::Error::from_raw_os_error(libc::ECANCELED)),
            Ok(0) => Err(io::ErrorKind::WriteZero.into()),
            Ok(_) => {
                self.send_rest(slot, outgoing);
                return None;
            }
        };
        Some(Completion::Sent { slot, bytes })
    }

    fn send_rest(&mut self, slot: usize, outgoing: Outgoing) {
        let outgoing = self.outgoing[slot].insert(outgoing);
        let rest = &outgoing.bytes[outgoing.sent..];
        let len = rest.len().min(MAX_SEND_BYTES) as u32;
        let send = opcode::Send::new(Fd(outgoing.socket), rest.as_ptr(), len)
            .flags(libc::MSG_NOSIGNAL)
            .build()
            .user_data(tag(kind::SEND, slot));
        // SAFETY: the bytes stay in `self.outgoing`, untouched, until `sent` sees the completion.
        unsafe { self.queues.push(&send) };
    }

    fn cancel(&mut self, target: u64) {
        let cancel = opcode::AsyncCancel::new(target);
        self.start(cancel.build(), tag(kind::CANCEL, 0));
    }

    /// Starts an operation that points to no memory.
    fn start(&mut self, entry: squeue::Entry, tag: u64) {
        // SAFETY: the entry holds no pointer. A receive writes only to `self.buffers`.
        unsafe { self.queues.push(&entry.user_data(tag)) };
    }
}

impl Drop for Ring {
    /// Gives queued sends one try, then ends every operation.
    fn drop(&mut self) {
        for outgoing in self.outgoing.iter_mut().flatten() {
            outgoing.is_cancelled = true;
        }
        let cancel_all = opcode::AsyncCancel2::new(CancelBuilder::any());
        self.start(cancel_all.build(), tag(kind::CANCEL, 0));
        while self.queues.in_flight() > 0 {
            for _ in 0..self.wait(Duration::from_secs(1)) {
                self.next_completion();
            }
        }
    }
}
