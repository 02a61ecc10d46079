//! One connection to the Sentinel port. Its driver feeds it bytes, and sends what it writes.

use std::sync::Arc;

use ringtide_resp::{Args, Limits, Protocol, Request, RequestParser, Writer};

use super::login::{Identity, NO_AUTH};
use super::queries::Query;
use super::subscriptions::{Kind, Subscriptions};
use super::{Sentinel, Topology, events};
use crate::acl::{Login, Users};
use crate::driver::Peer;
use crate::frontend::{LOGIN_LIMITS, PROTECTED};
use crate::group::Outcome;
use crate::spec::Error;

const LIMITS: Limits = Limits {
    max_args: 64,
    ..LOGIN_LIMITS
};
const HANDOVER_LOOK_NS: u64 = 5_000_000;

/// When a client needs its next run. A change in the group calls for one in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SentinelNeed {
    Input,
    /// At this reading of the monotonic clock. It must be given no input until then.
    Time(u64),
    /// Never: the connection closes once the output is sent.
    Close,
}

pub struct SentinelClient {
    identity: Identity,
    protocol: Protocol,
    parser: RequestParser,
    input: Vec<u8>,
    subscriptions: Subscriptions,
    /// What its subscriptions have been told of.
    announced: Arc<Topology>,
    handover: Option<Outcome>,
    is_unwelcome: bool,
}

impl SentinelClient {
    pub fn new(sentinel: &Sentinel, id: u64, peer: &Peer) -> Self {
        let (_, users) = sentinel.server.shared().settings();
        Self {
            identity: Identity {
                id,
                name: Vec::new(),
                login: Login::new(&users),
            },
            protocol: Protocol::Resp2,
            parser: RequestParser::default(),
            input: Vec::new(),
            subscriptions: Subscriptions::default(),
            announced: sentinel.topology.clone(),
            handover: None,
            is_unwelcome: sentinel.server.is_protected_from(peer),
        }
    }

    /// Takes the bytes that have arrived, and appends replies and events to `output`.
    pub fn run(
        &mut self,
        sentinel: &Sentinel,
        received: &[u8],
        now_ns: u64,
        output: &mut Vec<u8>,
    ) -> SentinelNeed {
        let (_, users) = sentinel.server.shared().settings();
        let out = &mut Writer::new(output, self.protocol);
        if self.is_unwelcome {
            out.error(PROTECTED.text());
        }
        if self.is_unwelcome || !self.identity.follow(&users) {
            return SentinelNeed::Close;
        }
        let old = std::mem::replace(&mut self.announced, sentinel.topology.clone());
        if !Arc::ptr_eq(&old, &self.announced) && !self.subscriptions.is_empty() {
            for event in events::between(&old, &self.announced, &sentinel.name) {
                self.subscriptions.deliver(&event, out);
            }
        }
        let mut input = std::mem::take(&mut self.input);
        input.extend_from_slice(received);
        let mut rest = &input[..];
        let need = loop {
            if let Some(need) = self.step(sentinel, &users, &mut rest, now_ns, out) {
                break need;
            }
        };
        input.drain(..input.len() - rest.len());
        (self.input, self.protocol) = (input, out.protocol());
        need
    }

    /// Answers the next request, and moves `input` past it. `None` if another may follow.
    fn step(
        &mut self,
        sentinel: &Sentinel,
        users: &Users,
        input: &mut &[u8],
        now_ns: u64,
        out: &mut Writer,
    ) -> Option<SentinelNeed> {
        if let Some(handover) = &self.handover {
            match handover.get() {
                None => return Some(SentinelNeed::Time(now_ns + HANDOVER_LOOK_NS)),
                Some(Ok(())) => out.ok(),
                Some(Err(why)) => out.error(format!("ERR {why}")),
            }
            self.handover = None;
        }
        let limits = match self.identity.login.needs_password() {
            true => LOGIN_LIMITS,
            false => LIMITS,
        };
        let mut args = Args::new();
        let (consumed, words) = match self.parser.parse(input, &limits, &mut args) {
            Ok(Request::Incomplete) => return Some(SentinelNeed::Input),
            Ok(Request::Command { consumed } | Request::Empty { consumed }) => (consumed, vec![]),
            Ok(Request::Inline { consumed, words }) => (consumed, words),
            Err(error) => {
                out.error(format!("ERR {error}"));
                return Some(SentinelNeed::Close);
            }
        };
        let args = Vec::from_iter(args.iter().copied().chain(words.iter().map(Vec::as_slice)));
        let need = self.obey(sentinel, users, &args, now_ns, out);
        let need = need.unwrap_or_else(|error| {
            out.error(error.text());
            None
        });
        if need.is_none() {
            *input = &input[consumed..];
        }
        need
    }

    /// If it gives a need, the request has yet to be answered, or is the last.
    fn obey(
        &mut self,
        sentinel: &Sentinel,
        users: &Users,
        args: &[&[u8]],
        now_ns: u64,
        out: &mut Writer,
    ) -> Result<Option<SentinelNeed>, Error> {
        let Some((name, rest)) = args.split_first() else {
            return Ok(None);
        };
        let is_listening = out.protocol() == Protocol::Resp2 && !self.subscriptions.is_empty();
        let name = String::from_utf8_lossy(name).to_ascii_lowercase();
        match (name.as_str(), rest) {
            // A web page can make a browser send a request whose body holds commands.
            ("post" | "host:", _) => return Ok(Some(SentinelNeed::Close)),
            ("quit", _) => {
                out.ok();
                return Ok(Some(SentinelNeed::Close));
            }
            ("auth", _) if !is_listening => self.identity.auth(users, args).map(|()| out.ok())?,
            ("hello", _) if !is_listening => self.identity.hello(users, args, out)?,
            _ if self.identity.login.needs_password() => return Err(NO_AUTH),
            ("subscribe" | "psubscribe", []) | ("ping", [_, _, ..]) | ("role", [_, ..]) => {
                return Err(Error::arity(&name));
            }
            ("subscribe", _) => self.subscriptions.add(Kind::Channel, rest, out)?,
            ("psubscribe", _) => self.subscriptions.add(Kind::Pattern, rest, out)?,
            ("unsubscribe", _) => self.subscriptions.remove(Kind::Channel, rest, out),
            ("punsubscribe", _) => self.subscriptions.remove(Kind::Pattern, rest, out),
            ("ping", _) if is_listening => {
                out.command(&[b"pong", rest.first().copied().unwrap_or_default()])
            }
            ("ping", []) => out.simple("PONG"),
            ("ping", [message]) => out.bulk(message),
            ("client" | "info" | "role" | "sentinel", _) if is_listening => {
                return Err(Error::subscribers_only(&name));
            }
            ("client", _) => self.identity.client(args, out)?,
            ("info", _) => sentinel.write_info(rest, out),
            ("role", _) => sentinel.write_role(out),
            ("sentinel", _) => {
                let query = Query::parse(args)?;
                if query == Query::Failover {
                    self.identity.check_failover()?;
                }
                let until_ns = sentinel.patient_until_ns;
                if let Some(until_ns) = until_ns.filter(|&it| now_ns < it && query.awaits_leader())
                {
                    return Ok(Some(SentinelNeed::Time(until_ns)));
                }
                self.handover = sentinel.answer(query, args.get(2).copied(), out)?;
            }
            _ => return Err(Error::unknown_command(args)),
        }
        Ok(None)
    }
}
