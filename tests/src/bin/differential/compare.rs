//! Plays a recorded episode to a server, and finds the first reply that differs.

use std::fmt::Write;
use std::io;
use std::time::Duration;

use regex_lite::Regex;
use ringtide_tests::{Command, Reply};

use crate::episode::{NAMES, SOLO};
use crate::normalize::{Normal, normalize};
use crate::record::{Exchange, Heard};
use crate::session::{LAPSE, Session};

pub struct Difference {
    /// The index of the exchange.
    pub at: usize,
    /// The command that was answered differently.
    pub command: String,
    pub wanted: String,
    pub got: String,
}

impl Difference {
    /// False if the server was silent, late or gone.
    pub fn got_a_reply(&self) -> bool {
        !self.got["a< ".len()..].starts_with('(')
    }

    /// The same for differences that probably have one cause: the command, and the two replies
    /// from where they part, without their data.
    pub fn kind(&self) -> String {
        let data = Regex::new(r#"'[^']*'|"[^"]*"|\d+"#).expect("a valid pattern");
        let shared = self.wanted.split(' ').zip(self.got.split(' '));
        let shared = shared.take_while(|(wanted, got)| wanted == got).count();
        let outline = |reply: &str| {
            let words = if reply[3..].starts_with(['-', '(']) {
                6
            } else {
                1
            };
            let rest: Vec<_> = reply.split(' ').skip(shared).take(words).collect();
            data.replace_all(&rest.join(" "), "_").into_owned()
        };
        let (wanted, got) = (outline(&self.wanted), outline(&self.got));
        format!("{}: {wanted} / {got}", self.command)
    }
}

pub fn compare(
    port: u16,
    exchanges: &[Exchange],
    patience: Duration,
) -> io::Result<Option<Difference>> {
    let mut session = Session::open(port, patience)?;
    for (at, exchange) in exchanges.iter().enumerate() {
        let difference = match check(&mut session, exchange) {
            Ok(difference) => difference,
            Err(error) => Some(Difference::of_step(exchange, &error)),
        };
        if let Some(difference) = difference {
            return Ok(Some(Difference { at, ..difference }));
        }
    }
    Ok(None)
}

impl Difference {
    fn of_step(exchange: &Exchange, error: &io::Error) -> Self {
        let who = NAMES[exchange.step.who];
        Self {
            at: 0,
            command: name(exchange.step.commands.last()),
            wanted: format!("{who}< (the replies above)"),
            got: format!("{who}< ({error})"),
        }
    }

    fn of_reply(
        who: usize,
        source: Option<&Heard>,
        wanted: Option<&Normal>,
        got: Option<&Normal>,
    ) -> Self {
        let mut command = source.and_then(|source| source.command.as_ref());
        let (mut wanted_reply, mut got_reply) = (wanted.map(|n| &n.reply), got.map(|n| &n.reply));
        // Blame the command inside a transaction.
        if let (Some(source), Some(Reply::Array(a)), Some(Reply::Array(b))) =
            (source, wanted_reply, got_reply)
            && let Some((inner, (a, b))) = source
                .queued
                .iter()
                .zip(a.iter().zip(b))
                .find(|(_, (a, b))| a != b)
        {
            (command, wanted_reply, got_reply) = (Some(inner), Some(a), Some(b));
        }
        let show = |reply: Option<&Reply>, normal: Option<&Normal>| match (reply, normal) {
            (_, Some(normal)) if wanted_reply == got_reply => {
                format!("{}< (times {:?})", NAMES[who], normal.times_ms)
            }
            (Some(reply), _) => format!("{}< {reply}", NAMES[who]),
            _ => format!("{}< (nothing)", NAMES[who]),
        };
        Self {
            at: 0,
            command: name(command),
            wanted: show(wanted_reply, wanted),
            got: show(got_reply, got),
        }
    }
}

fn name(command: Option<&Command>) -> String {
    command.map_or_else(|| "a push".into(), crate::coverage::name_of)
}

fn check(session: &mut Session, exchange: &Exchange) -> io::Result<Option<Difference>> {
    let mut solo_replies = session.send(&exchange.step)?;
    for who in speaker_first(exchange) {
        let sources = &exchange.heard[who];
        let mut replies = std::mem::take(&mut solo_replies);
        while replies.len() < sources.len() && session.is_open(who) {
            match session.read(who) {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => break,
                reply => replies.push(reply?),
            }
        }
        let (wanted, got) = (expected(sources), normalize(replies, sources));
        for (index, wanted) in wanted.iter().enumerate() {
            if !got.get(index).is_some_and(|got| got.agrees_with(wanted)) {
                let source = sources.get(index);
                return Ok(Some(Difference::of_reply(
                    who,
                    source,
                    Some(wanted),
                    got.get(index),
                )));
            }
        }
    }
    let settled = session.wait_for_blocked(exchange.blocked);
    for who in speaker_first(exchange) {
        if session.is_readable(who) {
            let extra = normalize(vec![session.read(who)?], &[]);
            return Ok(Some(Difference::of_reply(who, None, None, extra.first())));
        }
    }
    settled.map(|()| None)
}

fn speaker_first(exchange: &Exchange) -> impl Iterator<Item = usize> {
    let speaker = exchange.step.who;
    std::iter::once(speaker).chain((0..NAMES.len()).filter(move |&who| who != speaker))
}

fn expected(heard: &[Heard]) -> Vec<Normal> {
    normalize(heard.iter().map(|one| one.reply.clone()).collect(), heard)
}

/// The exchanges in the format of `tests/cases`, with the replies of Redis.
pub fn as_case(exchanges: &[Exchange]) -> String {
    let mut case = String::new();
    for exchange in exchanges {
        let (step, speaker) = (&exchange.step, NAMES[exchange.step.who]);
        let commands: Vec<_> = step.commands.iter().map(Command::to_string).collect();
        let lapses = step.who == SOLO && step.commands[0].keyword(0) == "PEXPIRE";
        let joint = if lapses {
            format!("\nsleep {}\n{speaker}> ", LAPSE.as_millis())
        } else {
            " ; ".into()
        };
        let _ = writeln!(case, "{speaker}> {}", commands.join(&joint));
        for who in speaker_first(exchange) {
            for normal in expected(&exchange.heard[who]) {
                let _ = writeln!(case, "{}< {}", NAMES[who], normal.reply);
            }
        }
    }
    case
}
