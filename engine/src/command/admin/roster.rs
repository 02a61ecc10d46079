//! The subcommands of `CLIENT` that describe connections, or act on those of any core.

use std::fmt::Write;

use ahash::{AHashMap, AHashSet};
use ringtide_resp::Protocol;

use crate::acl::Users;
use crate::base::UserId;
use crate::client::Stage;
use crate::command::lengths::check_repeats;
use crate::command::parse::{canonical_integer, integer, is};
use crate::command::{Error, Order, Session, TABLE};
use crate::stats::ClientReport;

const BAD_LISTED_ID: Error = Error::fixed("ERR Invalid client ID");
const BAD_KILLED_ID: Error = Error::fixed("ERR client-id should be greater than 0");
const BAD_AGE: Error = Error::fixed("ERR maxage is not an integer or out of range");
const AGE_TOO_LOW: Error = Error::fixed("ERR maxage should be greater than 0");
const NO_SUCH_CLIENT: Error = Error::fixed("ERR No such client");
const BAD_REASON: Error = Error::fixed("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
const UNBLOCKED: Error = Error::fixed("UNBLOCKED client unblocked via CLIENT UNBLOCK");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Normal,
    Subscriber,
    /// A master or a replica, of which there are none.
    Server,
}

impl Kind {
    fn parse(word: &[u8]) -> Result<Self, Error> {
        match &word.to_ascii_lowercase()[..] {
            b"normal" => Ok(Self::Normal),
            b"pubsub" => Ok(Self::Subscriber),
            b"master" | b"replica" | b"slave" => Ok(Self::Server),
            _ => Err(Error::join(&[b"ERR Unknown client type '", word, b"'"])),
        }
    }

    fn of(client: &ClientReport) -> Self {
        if client.is_subscribed() {
            Self::Subscriber
        } else {
            Self::Normal
        }
    }
}

/// The clients of all cores, the oldest first, less those that this transaction has killed.
fn everyone<'a>(session: &Session<'a>) -> Vec<&'a ClientReport> {
    let serial_if_killed = |order: &Order| match order {
        Order::Kill(to) => Some(to.serial),
        _ => None,
    };
    let killed: AHashSet<u64> = session.orders.iter().filter_map(serial_if_killed).collect();
    let reported = session.reports.iter().flat_map(|(core, _)| &core.clients);
    let mut clients: Vec<_> = reported
        .filter(|client| !killed.contains(&client.to.serial))
        .collect();
    clients.sort_unstable_by_key(|client| client.to.serial);
    clients
}

pub fn info(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let own = ClientReport::of(session.core, session.id, session.client, session.now);
    describe_all(session, &[&own]);
    Ok(())
}

pub fn list(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let mut clients = everyone(session);
    match args[2..] {
        [] => {}
        [option, word] if is(option, "TYPE") => {
            let kind = Kind::parse(word)?;
            clients.retain(|client| Kind::of(client) == kind);
        }
        [option, _, ..] if is(option, "ID") => {
            check_repeats(session.config, &args[3..])?;
            let numbered = clients
                .drain(..)
                .map(|client| (client.to.serial as i64, client));
            let by_serial: AHashMap<_, _> = numbered.collect();
            for serial in &args[3..] {
                clients.extend(by_serial.get(&canonical_integer(serial).ok_or(BAD_LISTED_ID)?));
            }
        }
        _ => return Err(Error::SYNTAX),
    }
    describe_all(session, &clients);
    Ok(())
}

fn describe_all(session: &mut Session, clients: &[&ClientReport]) {
    let mut text = String::new();
    for client in clients {
        describe(&mut text, client).expect("a string takes any text");
    }
    session.reply.verbatim("txt", text);
}

pub fn describe(out: &mut String, client: &ClientReport) -> std::fmt::Result {
    // Names were checked to hold no blanks.
    let text = String::from_utf8_lossy;
    let (peer, [channels, patterns, shard_channels]) = (&client.peer, client.subscriptions);
    let command = client.last_command.map(|id| &*TABLE.all()[id].full_name);
    let fields: [(&str, &dyn std::fmt::Display); _] = [
        ("addr", &peer.address),
        ("laddr", &peer.local_address),
        ("fd", &peer.descriptor),
        ("name", &text(&client.name)),
        ("age", &client.age_seconds),
        ("idle", &client.idle_seconds),
        ("flags", &flags(client)),
        ("db", &client.db.index()),
        ("sub", &channels),
        ("psub", &patterns),
        ("ssub", &shard_channels),
        (
            "multi",
            &client.queued_commands.map_or(-1, |len| len as i64),
        ),
        ("watch", &client.watched_keys),
        ("qbuf", &client.input_bytes),
        (
            "qbuf-free",
            &client.input_capacity.saturating_sub(client.input_bytes),
        ),
        // Arguments are read where they lie, and replies are not kept in a list.
        ("argv-mem", &0),
        ("multi-mem", &client.queued_bytes),
        ("rbs", &client.output_capacity),
        ("obl", &client.unsent_bytes),
        ("oll", &0),
        ("omem", &client.unsent_bytes),
        ("tot-mem", &client.memory_bytes),
        (
            "events",
            &letters(&[(client.is_reading, 'r'), (client.unsent_bytes > 0, 'w')]),
        ),
        ("cmd", &command.unwrap_or("NULL")),
        ("user", &text(&client.user.name)),
        ("redir", &-1),
        (
            "resp",
            &if client.protocol == Protocol::Resp3 {
                3
            } else {
                2
            },
        ),
        ("lib-name", &text(&client.library.name)),
        ("lib-ver", &text(&client.library.version)),
        ("io-thread", &client.to.core.index()),
        ("tot-net-in", &client.received_bytes),
        ("tot-net-out", &client.sent_bytes),
        ("tot-cmds", &client.command_count),
        ("xsub", &client.subscribed_streams),
        ("conflate", &u8::from(client.conflates)),
        ("conflate-skipped", &client.skipped_messages),
    ];
    write!(out, "id={}", client.to.serial)?;
    for (name, value) in fields {
        write!(out, " {name}={value}")?;
    }
    writeln!(out)
}

fn flags(client: &ClientReport) -> String {
    let flags = letters(&[
        (client.is_monitor, 'O'),
        (client.is_subscribed(), 'P'),
        (client.queued_commands.is_some(), 'x'),
        (client.waiting.is_some() || client.awaits_unpause, 'b'),
        (client.has_broken_watch, 'd'),
        (client.is_closing, 'c'),
        (client.peer.is_unix, 'U'),
        (!client.is_evictable, 'e'),
        (!client.marks_use, 'T'),
    ]);
    if flags.is_empty() { "N".into() } else { flags }
}

fn letters(choices: &[(bool, char)]) -> String {
    let chosen = choices.iter().filter(|(is_chosen, _)| *is_chosen);
    chosen.map(|(_, letter)| letter).collect()
}

/// Whom `CLIENT KILL` is meant for. Of a filter that is given twice, the last counts.
#[derive(Default)]
struct Filter<'a> {
    serial: Option<u64>,
    kind: Option<Kind>,
    user: Option<UserId>,
    address: Option<&'a [u8]>,
    local_address: Option<&'a [u8]>,
    min_age_seconds: u64,
    includes_sender: bool,
}

impl<'a> Filter<'a> {
    fn parse(options: &[&'a [u8]], users: &Users) -> Result<Self, Error> {
        let positive = |number: i64| u64::try_from(number).ok().filter(|&number| number > 0);
        let mut filter = Self::default();
        for pair in options.chunks(2) {
            let &[option, value] = pair else {
                return Err(Error::SYNTAX);
            };
            match &option.to_ascii_uppercase()[..] {
                b"ID" => {
                    let serial = canonical_integer(value).and_then(positive);
                    filter.serial = Some(serial.ok_or(BAD_KILLED_ID)?);
                }
                b"MAXAGE" => {
                    let seconds = canonical_integer(value).ok_or(BAD_AGE)?;
                    filter.min_age_seconds = positive(seconds).ok_or(AGE_TOO_LOW)?;
                }
                b"TYPE" => filter.kind = Some(Kind::parse(value)?),
                b"ADDR" => filter.address = Some(value),
                b"LADDR" => filter.local_address = Some(value),
                b"USER" => {
                    let unknown = || Error::join(&[b"ERR No such user '", value, b"'"]);
                    filter.user = Some(users.find(value).ok_or_else(unknown)?.id);
                }
                b"SKIPME" if is(value, "YES") => filter.includes_sender = false,
                b"SKIPME" if is(value, "NO") => filter.includes_sender = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(filter)
    }

    fn passes(&self, client: &ClientReport, sender: u64) -> bool {
        let is_at = |wanted: Option<&[u8]>, address: &str| {
            wanted.is_none_or(|wanted| wanted == address.as_bytes())
        };
        self.serial.is_none_or(|serial| serial == client.to.serial)
            && self.kind.is_none_or(|kind| kind == Kind::of(client))
            && self.user.is_none_or(|user| user == client.user.id)
            && is_at(self.address, &client.peer.address)
            && is_at(self.local_address, &client.peer.local_address)
            && client.age_seconds >= self.min_age_seconds
            && (self.includes_sender || client.to.serial != sender)
    }
}

pub fn kill(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    if let [address] = args[2..] {
        let filter = Filter {
            address: Some(address),
            includes_sender: true,
            ..Filter::default()
        };
        match kill_all(session, &filter) {
            0 => return Err(NO_SUCH_CLIENT),
            _ => session.reply.ok(),
        }
    } else {
        let count = kill_all(session, &Filter::parse(&args[2..], session.users)?);
        session.reply.unsigned(count as u64);
    }
    Ok(())
}

fn kill_all(session: &mut Session, filter: &Filter) -> usize {
    let (mut victims, sender) = (everyone(session), session.client.serial);
    victims.retain(|client| filter.passes(client, sender));
    for victim in &victims {
        if victim.to.serial == sender {
            session.client.stage = Stage::Draining;
        } else {
            session.orders.push(Order::Kill(victim.to));
        }
    }
    victims.len()
}

pub fn unblock(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let error = match args[3..] {
        [] => None,
        [reason] if is(reason, "TIMEOUT") => None,
        [reason] if is(reason, "ERROR") => Some(UNBLOCKED),
        [_] => return Err(BAD_REASON),
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let serial = integer(args[2])?;
    let mut clients = everyone(session).into_iter();
    let named = clients.find(|client| client.to.serial as i64 == serial);
    // A job or a timeout may have ended the wait since the scrape.
    let claimed = named.filter(|client| {
        let wait_token = client.waiting.as_ref();
        wait_token.is_some_and(|wait_token| wait_token.claim(client.to.ticket))
    });
    let order = claimed.map(|client| Order::Unblock(client.to, error));
    session.reply.integer(order.is_some().into());
    session.orders.extend(order);
    Ok(())
}
