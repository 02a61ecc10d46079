//! Plays an episode to Redis, and writes down what each connection hears after each step.

use std::collections::VecDeque;
use std::io;

use ringtide_tests::{Command, PATIENCE, Reply};

use crate::episode::{NAMES, Step, changes_subscriptions};
use crate::session::Session;

/// A reply and what it answers.
#[derive(Clone)]
pub struct Heard {
    pub reply: Reply,
    /// `None` for a published message.
    pub command: Option<Command>,
    /// The transaction, if the command is `EXEC`.
    pub queued: Vec<Command>,
}

pub struct Exchange {
    pub step: Step,
    /// For each connection.
    pub heard: Vec<Vec<Heard>>,
    /// How many connections are blocked afterwards.
    pub blocked: usize,
}

/// Steps of connections that are blocked or closed at the time are left out.
pub fn record(port: u16, steps: &[Step]) -> io::Result<Vec<Exchange>> {
    let mut session = Session::open(port, PATIENCE)?;
    let mut ledgers = NAMES.map(|_| Ledger::default());
    let mut flags = NAMES.map(|_| String::new());
    let mut exchanges = Vec::new();
    for mut step in steps.iter().cloned() {
        if flags[step.who].contains('x')
            || step.commands.iter().any(|one| one.keyword(0) == "MULTI")
        {
            // Several confirmations for one command would spill out of the reply to `EXEC`.
            step.commands
                .retain(|one| !changes_subscriptions(one) || one.0.len() == 2);
        }
        if step.commands.is_empty() || flags[step.who].contains('b') || !session.is_open(step.who) {
            continue;
        }
        ledgers[step.who].begin(&step.commands);
        let mut replies = NAMES.map(|_| Vec::new());
        replies[step.who] = session.send(&step)?;
        flags = settle(&mut session)?;
        let mut heard = Vec::new();
        for (who, mut replies) in replies.into_iter().enumerate() {
            while session.is_readable(who) {
                replies.push(session.read(who)?);
            }
            heard.push(replies.into_iter().map(|r| ledgers[who].enter(r)).collect());
        }
        let blocked = flags.iter().filter(|flags| flags.contains('b')).count();
        exchanges.push(Exchange {
            step,
            heard,
            blocked,
        });
    }
    Ok(exchanges)
}

/// Redis runs one loop. After three turns of it with no flush under way, it has read the step,
/// served whoever that woke, and written every reply. Returns each connection's flags.
fn settle(session: &mut Session) -> io::Result<[String; NAMES.len()]> {
    let mut quiet_turns = 0;
    loop {
        let list = session.observer.try_call("CLIENT LIST")?;
        let is_flushing = |line: &str| flags_of(line).contains('b') && line.contains(" cmd=flush");
        quiet_turns = if list.text().lines().any(is_flushing) {
            0
        } else {
            quiet_turns + 1
        };
        if quiet_turns == 3 {
            return Ok(std::array::from_fn(|who| {
                let id = format!("id={} ", session.ids[who]);
                let line = list.text().lines().find(|line| line.starts_with(&id));
                line.map(flags_of).unwrap_or_default().to_owned()
            }));
        }
    }
}

fn flags_of(client_line: &str) -> &str {
    let mut fields = client_line.split(' ');
    fields
        .find_map(|field| field.strip_prefix("flags="))
        .unwrap_or_default()
}

/// Pairs one connection's replies with its commands.
#[derive(Default)]
struct Ledger {
    unanswered: VecDeque<Command>,
    /// How many confirmations the first of them has had.
    confirmations: usize,
    queued: Vec<Command>,
}

impl Ledger {
    fn begin(&mut self, commands: &[Command]) {
        self.unanswered = commands.iter().cloned().collect();
        self.confirmations = 0;
    }

    fn enter(&mut self, reply: Reply) -> Heard {
        let command = match push_kind(&reply) {
            Some(kind) if kind.ends_with("message") => None,
            Some(kind) => self.next_confirmed(kind),
            None => self.next_answered(),
        };
        let mut queued = Vec::new();
        if let Some(command) = &command {
            if reply == Reply::Line("+QUEUED".into()) {
                self.queued.push(command.clone());
            } else if command.keyword(0) == "EXEC" {
                queued = std::mem::take(&mut self.queued);
            } else if command.keyword(0) == "MULTI" && !reply.is_error() {
                self.queued.clear();
            }
        }
        Heard {
            reply,
            command,
            queued,
        }
    }

    fn next_confirmed(&mut self, kind: &str) -> Option<Command> {
        let current = self.unanswered.front()?;
        if !current.mentions(kind) || self.confirmations + 1 == current.0.len() {
            self.pass_confirmed();
        }
        self.confirmations += 1;
        self.unanswered.front().cloned()
    }

    fn pass_confirmed(&mut self) {
        if std::mem::take(&mut self.confirmations) > 0 {
            self.unanswered.pop_front();
        }
    }

    /// Passes over what `CLIENT REPLY` has silenced.
    fn next_answered(&mut self) -> Option<Command> {
        self.pass_confirmed();
        let command = self.unanswered.pop_front()?;
        if command.keyword(1) == "REPLY" && (command.mentions("OFF") || command.mentions("SKIP")) {
            self.unanswered.pop_front();
            return self.unanswered.pop_front();
        }
        Some(command)
    }
}

/// The first word of a message or of a confirmation, in either protocol.
pub fn push_kind(reply: &Reply) -> Option<&str> {
    let (Reply::Array(items) | Reply::Push(items)) = reply else {
        return None;
    };
    let Some(Reply::Bulk(kind)) = items.first() else {
        return None;
    };
    let kind = str::from_utf8(kind).ok()?;
    (items.len() >= 3 && (kind.ends_with("message") || kind.ends_with("subscribe"))).then_some(kind)
}
