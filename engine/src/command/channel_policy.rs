//! `PUBSUB POLICY`.

use ringtide_resp::Writer;

use super::parse::is;
use super::rules::{self, RULING, Rule};
use super::spec::Spec;
use super::{Context, Error};
use crate::keyspace::rules::{ByPattern, ChannelPolicy, Rules};

pub const POLICY: Spec = Spec::keyed("policy", -2, policy)
    .flags(RULING)
    .query_len(3)
    .doc(
        "[pattern [NONE | [LASTVALUE] [CONFLATE]]]",
        "Sets, removes or lists which channels keep their last message, and which are conflated.",
    );

impl Rule for ChannelPolicy {
    const PAIRS: usize = 2;

    fn among(rules: &Rules) -> &ByPattern<Self> {
        &rules.channels
    }

    fn among_mut(rules: &mut Rules) -> &mut ByPattern<Self> {
        &mut rules.channels
    }

    fn write_pairs(&self, reply: &mut Writer) {
        reply.bulk("lastvalue");
        reply.integer(self.keeps_last.into());
        reply.bulk("conflate");
        reply.integer(self.conflates.into());
    }
}

fn policy(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    rules::run(context, &args[2..], |policy, options| {
        parse(options).map(|parsed| *policy = parsed)
    })
}

fn parse(options: &[&[u8]]) -> Result<ChannelPolicy, Error> {
    let mut policy = ChannelPolicy::default();
    for word in options {
        let (name, is_set) = match word {
            _ if is(word, "NONE") && options.len() == 1 => break,
            _ if is(word, "LASTVALUE") => ("LASTVALUE", &mut policy.keeps_last),
            _ if is(word, "CONFLATE") => ("CONFLATE", &mut policy.conflates),
            _ => return Err(Error::SYNTAX),
        };
        if std::mem::replace(is_set, true) {
            return Err(Error::new(format!("ERR {name} is given twice")));
        }
    }
    Ok(policy)
}
