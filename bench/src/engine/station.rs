//! The driver of one core, and the clients that are connected to it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use ringtide_engine::{Action, ClientId, Core, CoreId, MovingClient, Peer, Time};

use super::traffic::Conversation;

/// What has passed so far.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Of replies to the load.
    pub lines: u64,
    /// Of requests and replies.
    pub bytes: u64,
}

struct Connection {
    conversation: Conversation,
    is_paused: bool,
}

/// The connections that are on their way to one core.
#[derive(Default)]
struct Mailbox {
    has_mail: AtomicBool,
    moved: Mutex<Vec<(MovingClient, Conversation)>>,
}

pub struct Station {
    index: usize,
    mailboxes: Arc<[Mailbox]>,
    leaving: Vec<(ClientId, CoreId)>,
    core: Core,
    arrivals: Vec<Conversation>,
    /// By the index of their client.
    connections: Vec<Option<Connection>>,
    /// Those that may have a batch to send.
    ready: Vec<ClientId>,
    sent: Vec<(ClientId, Vec<u8>)>,
    is_stopping: bool,
    pub counts: Counts,
}

impl Station {
    pub fn all(cores: Vec<Core>) -> Vec<Self> {
        let mailboxes: Arc<[Mailbox]> = cores.iter().map(|_| Mailbox::default()).collect();
        let station = |(index, core)| Self {
            index,
            mailboxes: mailboxes.clone(),
            leaving: Vec::new(),
            core,
            arrivals: Vec::new(),
            connections: Vec::new(),
            ready: Vec::new(),
            sent: Vec::new(),
            is_stopping: false,
            counts: Counts::default(),
        };
        cores.into_iter().enumerate().map(station).collect()
    }

    /// It connects in the next turn.
    pub fn open(&mut self, conversation: Conversation) {
        self.arrivals.push(conversation);
    }

    /// The load starts no more batches.
    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// Whether no client waits for anything.
    pub fn is_quiet(&self) -> bool {
        let mut connections = self.connections.iter().flatten();
        !self.mailboxes[self.index].has_mail.load(Ordering::Acquire)
            && self.ready.is_empty()
            && connections.all(|it| !it.conversation.is_waiting())
    }

    pub fn take_transcripts(&mut self) -> Vec<u8> {
        let connections = self.connections.iter_mut().flatten();
        let transcripts = connections.filter_map(|it| it.conversation.transcript.as_mut());
        transcripts.flat_map(std::mem::take).collect()
    }

    /// Begins a turn, and feeds the core all that its clients have.
    pub fn begin_turn(&mut self, now: Time) {
        self.core.begin_turn(now);
        while let Some(conversation) = self.arrivals.pop() {
            let client = self.core.connect(Peer {
                address: "127.0.0.1:1".to_owned(),
                local_address: "127.0.0.1:6379".to_owned(),
                descriptor: -1,
                is_unix: false,
            });
            self.seat(client, conversation);
        }
        self.move_connections();
        for (client, bytes) in self.sent.drain(..) {
            self.core.handle_sent(client, bytes);
        }
        for client in self.ready.drain(..) {
            if let Some(connection) = &mut self.connections[client.index()]
                && !connection.is_paused
                && let Some(batch) = connection.conversation.next_batch(self.is_stopping)
            {
                self.counts.bytes += batch.len() as u64;
                self.core.handle_input(client, batch);
            }
        }
    }

    /// Returns whether the turn did any work.
    pub fn end_turn(&mut self) -> Result<bool> {
        let has_worked = self.core.end_turn();
        while let Some(action) = self.core.poll_action() {
            match action {
                Action::Send { client, bytes } => {
                    let conversation = &mut self.connection(client).conversation;
                    let lines = conversation.receive(&bytes)?;
                    if !conversation.is_waiting() {
                        self.ready.push(client);
                    }
                    self.counts.lines += lines;
                    self.counts.bytes += bytes.len() as u64;
                    self.sent.push((client, bytes));
                }
                Action::PauseReading(client) => self.connection(client).is_paused = true,
                Action::ResumeReading(client) => {
                    self.connection(client).is_paused = false;
                    self.ready.push(client);
                }
                Action::Move { client, to } => self.leaving.push((client, to)),
                // No core sleeps.
                Action::Wake(_) => {}
                other => bail!("the engine asked for {other:?}"),
            }
        }
        Ok(has_worked)
    }

    fn move_connections(&mut self) {
        while let Some((client, to)) = self.leaving.pop() {
            if let Some(moving) = self.core.detach(client) {
                let connection = self.connections[client.index()].take();
                let conversation = connection.expect("it was on this core").conversation;
                let mailbox = &self.mailboxes[to.index()];
                let mut moved = mailbox.moved.lock().expect("a core panicked");
                moved.push((moving, conversation));
                mailbox.has_mail.store(true, Ordering::Release);
            }
        }
        let mailbox = &self.mailboxes[self.index];
        if mailbox.has_mail.load(Ordering::Acquire) {
            let mut moved = mailbox.moved.lock().expect("a core panicked");
            mailbox.has_mail.store(false, Ordering::Release);
            let arrivals = std::mem::take(&mut *moved);
            drop(moved);
            for (moving, conversation) in arrivals {
                let client = self.core.attach(moving);
                self.seat(client, conversation);
            }
        }
    }

    fn seat(&mut self, client: ClientId, conversation: Conversation) {
        let len = self.connections.len().max(client.index() + 1);
        self.connections.resize_with(len, || None);
        self.connections[client.index()] = Some(Connection {
            conversation,
            is_paused: false,
        });
        self.ready.push(client);
    }

    fn connection(&mut self, client: ClientId) -> &mut Connection {
        let connection = self.connections[client.index()].as_mut();
        connection.expect("the client is on this core")
    }
}
