//! Connections as the kernel sees them: bytes move in random pieces, within a window.

use std::collections::VecDeque;
use std::sync::Arc;

use ringtide_engine::{ClientId, Conduit};

use super::cores::Completion;
use super::{Event, TaskId, World};

const LATENCY_NS: u64 = 5000;

#[derive(Default)]
pub struct Socket {
    core: usize,
    pub(super) client: Option<ClientId>,
    /// If it is that of a follower.
    pub(super) conduit: Option<Arc<Conduit>>,
    /// The server has closed it, or is gone.
    pub(super) is_closed: bool,
    /// While it moves between cores, what its next receive will find.
    pub(super) unread: Option<Vec<Completion>>,
    outbound: VecDeque<u8>,
    is_uploading: bool,
    is_paused: bool,
    /// The client sends no more, and whether the core has been told.
    is_finished: bool,
    has_ended_input: bool,
    /// The client reads no more.
    is_abandoned: bool,
    /// The send in progress, and how much of it is out.
    sending: Option<(Vec<u8>, usize)>,
    is_downloading: bool,
    inbound: Vec<u8>,
    window_bytes: usize,
    reader: Option<TaskId>,
}

/// The client's end.
impl World {
    /// To a random core, unless one is given.
    pub fn connect(&mut self, core: Option<usize>) -> usize {
        let core = core.unwrap_or_else(|| self.random.usize(..self.stations.len()));
        let socket = self.sockets.len();
        self.trace(format_args!("socket {socket} connects to core {core}"));
        self.sockets.push(Socket {
            core,
            window_bytes: [2 << 10, 256 << 10][self.random.usize(..2)],
            ..Socket::default()
        });
        self.post(core, Completion::Accepted(socket));
        socket
    }

    pub fn connect_follower(&mut self, conduit: Arc<Conduit>) -> usize {
        let socket = self.connect(Some(0));
        self.sockets[socket].conduit = Some(conduit);
        socket
    }

    pub fn write(&mut self, socket: usize, bytes: &[u8]) {
        self.sockets[socket].outbound.extend(bytes);
        self.start_upload(socket);
    }

    /// Appends what has arrived, and has `reader` polled when more does. Returns whether more can.
    pub fn read(&mut self, socket: usize, buffer: &mut Vec<u8>, reader: TaskId) -> bool {
        buffer.append(&mut self.sockets[socket].inbound);
        self.sockets[socket].reader = Some(reader);
        self.start_download(socket);
        !self.sockets[socket].is_closed
    }

    pub fn finish(&mut self, socket: usize) {
        self.trace(format_args!("socket {socket} sends no more"));
        self.sockets[socket].is_finished = true;
        self.machine.hang_up(socket as i32);
        self.start_upload(socket);
    }

    /// Either a close behind all that was written, or a reset that drops it.
    pub fn abandon(&mut self, socket: usize) {
        let is_reset = self.random.bool();
        let state = &mut self.sockets[socket];
        (state.is_abandoned, state.reader) = (true, None);
        if is_reset {
            state.outbound.clear();
            state.has_ended_input = true;
            let core = state.core;
            self.post(core, Completion::Failed(socket));
        }
        self.finish(socket);
        self.start_download(socket);
    }
}

/// The server's end.
impl World {
    pub(super) fn start_send(&mut self, socket: usize, bytes: Vec<u8>) {
        let state = &mut self.sockets[socket];
        assert!(!state.is_closed, "a send on the closed socket {socket}");
        assert!(
            state.sending.is_none(),
            "two sends at a time on socket {socket}"
        );
        state.sending = Some((bytes, 0));
        self.start_download(socket);
    }

    pub(super) fn pause(&mut self, socket: usize, is_paused: bool) {
        self.sockets[socket].is_paused = is_paused;
        self.start_upload(socket);
    }

    /// A socket that was moving is received from again.
    pub(super) fn resume_on(&mut self, socket: usize, core: usize) {
        self.sockets[socket].core = core;
        for completion in self.sockets[socket].unread.take().into_iter().flatten() {
            self.post(core, completion);
        }
    }

    pub(super) fn close(&mut self, socket: usize) {
        self.trace(format_args!("socket {socket} is closed by its core"));
        let state = &mut self.sockets[socket];
        assert!(!state.is_closed, "socket {socket} is closed twice");
        (state.is_closed, state.sending) = (true, None);
        self.post(self.sockets[socket].core, Completion::Closed(socket));
        self.wake_reader(socket);
    }

    pub(super) fn sever(&mut self, socket: usize) {
        let state = &mut self.sockets[socket];
        state.is_closed = true;
        if let Some((bytes, sent)) = state.sending.take() {
            state.inbound.extend_from_slice(&bytes[sent..]);
        }
        self.wake_reader(socket);
    }

    /// A socket that its client has closed, and the server has not.
    pub fn leaked_socket(&self) -> Option<usize> {
        self.sockets
            .iter()
            .position(|socket| socket.is_abandoned && !socket.is_closed)
    }
}

/// The network between them.
impl World {
    fn wake_reader(&mut self, socket: usize) {
        if let Some(task) = self.sockets[socket].reader.take() {
            self.schedule(Event::Poll(task), LATENCY_NS);
        }
    }

    fn piece_len(&mut self, len: usize) -> usize {
        match self.random.u8(..8) {
            0 => self.random.usize(1..=len.min(8)),
            1 | 2 => self.random.usize(1..=len),
            _ => len,
        }
    }

    fn start_upload(&mut self, socket: usize) {
        let state = &mut self.sockets[socket];
        let has_news = !state.outbound.is_empty() || (state.is_finished && !state.has_ended_input);
        if has_news && !state.is_uploading && !state.is_paused && !state.is_closed {
            state.is_uploading = true;
            self.schedule(Event::Upload(socket), LATENCY_NS);
        }
    }

    pub(super) fn upload(&mut self, socket: usize) {
        let state = &mut self.sockets[socket];
        state.is_uploading = false;
        let (core, len) = (state.core, state.outbound.len());
        if len > 0 {
            let len = self.piece_len(len);
            let outbound = &mut self.sockets[socket].outbound;
            let bytes = outbound.make_contiguous()[..len].to_vec();
            outbound.drain(..len);
            self.post(core, Completion::Received(socket, bytes));
        } else if !std::mem::replace(&mut state.has_ended_input, true) {
            self.post(core, Completion::EndOfInput(socket));
        }
        self.start_upload(socket);
    }

    fn start_download(&mut self, socket: usize) {
        let state = &mut self.sockets[socket];
        let has_room = state.inbound.len() < state.window_bytes || state.is_abandoned;
        if state.sending.is_some() && has_room && !state.is_downloading {
            state.is_downloading = true;
            self.schedule(Event::Download(socket), LATENCY_NS);
        }
    }

    pub(super) fn download(&mut self, socket: usize) {
        let state = &mut self.sockets[socket];
        state.is_downloading = false;
        let (core, room) = (
            state.core,
            state.window_bytes.saturating_sub(state.inbound.len()),
        );
        let Some((bytes, sent)) = state.sending.take() else {
            return;
        };
        if state.is_abandoned {
            // The first send to a closed socket still succeeds.
            let fails = self.random.bool();
            let outcome = if fails {
                Completion::Failed(socket)
            } else {
                Completion::Sent(socket, bytes)
            };
            return self.post(core, outcome);
        }
        let end = sent + self.piece_len(room.min(bytes.len() - sent));
        self.sockets[socket]
            .inbound
            .extend_from_slice(&bytes[sent..end]);
        if end == bytes.len() {
            self.post(core, Completion::Sent(socket, bytes));
        } else {
            self.sockets[socket].sending = Some((bytes, end));
        }
        self.wake_reader(socket);
        self.start_download(socket);
    }
}
