//! The channels and patterns that one connection to the Sentinel port listens to.

use std::collections::BTreeMap;

use ringtide_resp::Writer;

use super::events::Event;
use crate::glob::Glob;
use crate::spec::Error;

/// Redis Sentinel has some fifty channels, and none with a long name.
const MOST_NAMES: usize = 128;
const LONGEST_NAME: usize = 256;
const TOO_MUCH: Error = Error::fixed(
    "ERR the Sentinel port takes up to 128 subscriptions, with names of up to 256 bytes",
);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Channel,
    Pattern,
}

impl Kind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Channel => "",
            Self::Pattern => "p",
        }
    }
}

#[derive(Default)]
pub struct Subscriptions(BTreeMap<(Kind, Vec<u8>), Option<Glob>>);

impl Subscriptions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, kind: Kind, names: &[&[u8]], out: &mut Writer) -> Result<(), Error> {
        let is_long = |name: &&[u8]| name.len() > LONGEST_NAME;
        if self.0.len() + names.len() > MOST_NAMES || names.iter().any(is_long) {
            return Err(TOO_MUCH);
        }
        for name in names {
            let glob = (kind == Kind::Pattern).then(|| Glob::new(name));
            self.0.insert((kind, name.to_vec()), glob);
            self.confirm(kind, "subscribe", Some(name), out);
        }
        Ok(())
    }

    /// Without names, it removes all of that kind.
    pub fn remove(&mut self, kind: Kind, names: &[&[u8]], out: &mut Writer) {
        let own = self.0.keys().filter(|it| it.0 == kind);
        let names: Vec<Vec<u8>> = match names {
            [] => own.map(|it| it.1.clone()).collect(),
            _ => names.iter().map(|name| name.to_vec()).collect(),
        };
        if names.is_empty() {
            self.confirm(kind, "unsubscribe", None, out);
        }
        for name in names {
            self.0.remove(&(kind, name.clone()));
            self.confirm(kind, "unsubscribe", Some(&name), out);
        }
    }

    fn confirm(&self, kind: Kind, verb: &str, name: Option<&[u8]>, out: &mut Writer) {
        out.push(3);
        out.bulk(format!("{}{verb}", kind.prefix()));
        match name {
            Some(name) => out.bulk(name),
            None => out.null_bulk(),
        }
        out.unsigned(self.0.len() as u64);
    }

    pub fn deliver(&self, (channel, message): &Event, out: &mut Writer) {
        for ((_, name), glob) in &self.0 {
            let head: &[&[u8]] = match glob {
                None if name == channel.as_bytes() => &[b"message"],
                Some(glob) if glob.matches(channel.as_bytes()) => &[b"pmessage", name],
                _ => continue,
            };
            out.push(head.len() + 2);
            head.iter().for_each(|word| out.bulk(word));
            out.bulk(channel);
            out.bulk(message);
        }
    }
}
