//! What `XDEFAULTS` and `PUBSUB POLICY` have in common: listing and changing the server's rules.

use ringtide_resp::Writer;

use super::lengths::check_pattern;
use super::spec::{Flags, flags};
use super::{Context, Error};
use crate::keyspace::rules::{ByPattern, Rules};

pub const RULING: Flags = flags!(Flags: WRITE | ADMIN | NOSCRIPT | ALL_SHARDS);

/// A new stream, or a message, is matched against every pattern of its kind.
const MAX_PATTERNS: usize = 1000;
const TOO_MANY: Error =
    Error::fixed("ERR there are 1000 such patterns already; remove one with NONE");

/// One kind of rule.
pub trait Rule: Clone + Default + PartialEq {
    /// How many pairs [`Self::write_pairs`] writes.
    const PAIRS: usize;

    fn among(rules: &Rules) -> &ByPattern<Self>;

    fn among_mut(rules: &mut Rules) -> &mut ByPattern<Self>;

    fn write_pairs(&self, reply: &mut Writer);
}

/// Runs a command whose arguments are nothing, a pattern, or a pattern and options. `edit` applies
/// the options to the pattern's rule.
pub fn run<R: Rule>(
    context: &mut Context,
    args: &[&[u8]],
    edit: impl FnOnce(&mut R, &[&[u8]]) -> Result<(), Error>,
) -> Result<(), Error> {
    let (shards, reply) = (&mut *context.keys.shards, &mut context.reply);
    let known = R::among(&shards[0].rules);
    let [pattern, options @ ..] = args else {
        reply.array(known.iter().len());
        known.iter().for_each(|(it, rule)| write(reply, it, rule));
        return Ok(());
    };
    let old = known.get(pattern);
    if options.is_empty() {
        match old {
            Some(rule) => write(reply, pattern, rule),
            None => reply.null_array(),
        }
        return Ok(());
    }
    let mut rule = old.cloned().unwrap_or_default();
    edit(&mut rule, options)?;
    if rule != old.cloned().unwrap_or_default() {
        if old.is_none() {
            check_pattern(context.config, pattern)?;
            if known.iter().len() >= MAX_PATTERNS {
                return Err(TOO_MANY);
            }
        }
        let mut change = shards[0].rules.next_change();
        R::among_mut(&mut change).insert(pattern, rule);
        shards.iter_mut().for_each(|it| it.change_rules(&change));
        context.shared.last_values.follow_rules(&shards[0].rules);
    }
    reply.ok();
    Ok(())
}

fn write<R: Rule>(reply: &mut Writer, pattern: &[u8], rule: &R) {
    reply.map(1 + R::PAIRS);
    reply.bulk("pattern");
    reply.bulk(pattern);
    rule.write_pairs(reply);
}
