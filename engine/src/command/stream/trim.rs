//! `XTRIM`, and the trimming options that `XADD` shares.

use super::delete::{References, forget_everywhere};
use super::target::Target;
use super::{error, ids};
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::config::Config;
use crate::keyspace::Keyspace;
use crate::value::stream::entries::{Precision, TrimRule};
use crate::value::stream::{Spare, StreamEffect, TrimPlan};

#[derive(Default)]
pub struct TrimOptions {
    rule: Option<TrimRule>,
    is_approximate: bool,
    limit: Option<u64>,
    references: Option<References>,
}

impl TrimOptions {
    /// Takes the option that `args` start with, if it is one of these, and returns what follows.
    pub fn parse_one<'r, 'a>(
        &mut self,
        args: &'r [&'a [u8]],
    ) -> Result<Option<&'r [&'a [u8]]>, Error> {
        match args {
            [word, _, ..] if is(word, "MAXLEN") => {
                let (len, rest) = self.threshold(&args[1..])?;
                let len = u64::try_from(integer(len)?).map_err(|_| error::NEGATIVE_MAXLEN)?;
                self.rule = Some(TrimRule::MaxLen(len));
                Ok(Some(rest))
            }
            [word, _, ..] if is(word, "MINID") => {
                let (id, rest) = self.threshold(&args[1..])?;
                self.rule = Some(TrimRule::MinId(ids::id(id)?));
                Ok(Some(rest))
            }
            [word, limit, rest @ ..] if is(word, "LIMIT") => {
                let limit = u64::try_from(integer(limit)?);
                self.limit = Some(limit.map_err(|_| error::NEGATIVE_LIMIT)?);
                Ok(Some(rest))
            }
            [word, rest @ ..] if self.references.is_none() => {
                self.references = References::parse(word);
                Ok(self.references.map(|_| rest))
            }
            _ => Ok(None),
        }
    }

    /// Steps over `~` or `=`, and returns the threshold and what follows it.
    fn threshold<'r, 'a>(
        &mut self,
        args: &'r [&'a [u8]],
    ) -> Result<(&'a [u8], &'r [&'a [u8]]), Error> {
        if self.rule.is_some() {
            return Err(error::TWO_TRIM_RULES);
        }
        if let [sign @ (b"~" | b"="), threshold, rest @ ..] = args {
            self.is_approximate = *sign == b"~";
            return Ok((threshold, rest));
        }
        Ok((args[0], &args[1..]))
    }

    pub fn finish(self) -> Result<Option<Trim>, Error> {
        match (self.rule, self.limit) {
            (None, Some(1..)) => Err(error::LIMIT_WITHOUT_RULE),
            (_, Some(_)) if !self.is_approximate => Err(error::LIMIT_WITHOUT_TILDE),
            (rule, limit) => Ok(rule.map(|rule| Trim {
                rule,
                is_approximate: self.is_approximate,
                limit,
                references: self.references.unwrap_or_default(),
            })),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Trim {
    rule: TrimRule,
    is_approximate: bool,
    limit: Option<u64>,
    references: References,
}

impl Trim {
    /// Returns how many entries went.
    pub fn run(self, keys: &mut Keyspace, config: &Config, target: Target) -> u64 {
        let stream = target.stream(keys);
        let limit = self.limit(config);
        let plan = match self.references {
            References::Keep => {
                let precision = match self.is_approximate {
                    true => Precision::WholeBlocks { limit },
                    false => Precision::Exact,
                };
                let Some(trim) = stream.entries().plan_trim(self.rule, precision) else {
                    return 0;
                };
                TrimPlan {
                    through: Some(trim.through),
                    scattered: Vec::new(),
                    count: trim.count,
                }
            }
            References::Delete => stream.plan_trim(self.rule, Spare::Nothing, limit),
            References::Respect => stream.plan_trim(self.rule, Spare::Needed, limit),
        };

        if let Some(through) = plan.through {
            if self.references == References::Delete {
                forget_everywhere(keys, target, through, |stream, group| {
                    let pending = group.pending.by_id(None, stream.first_id());
                    let ids = pending.flat_map(|stretch| stretch.ids).copied();
                    let mut reader = stream.entries().reader();
                    ids.take_while(|id| *id <= through)
                        .filter(|id| reader.contains(*id))
                        .collect()
                });
            }
            target.apply(keys, StreamEffect::Trim { through });
        }
        if !plan.scattered.is_empty() {
            target.apply(
                keys,
                StreamEffect::TrimEach {
                    ids: &plan.scattered,
                },
            );
        }
        if plan.count > 0 {
            target.notify(keys, "xtrim");
        }
        plan.count
    }

    /// The most entries that may go. With `~` and no `LIMIT`, that is a hundred full blocks.
    fn limit(self, config: &Config) -> u64 {
        match (self.limit, config.stream_node_max_entries) {
            (Some(limit @ 1..), _) => limit,
            (None, 0) if self.is_approximate => 10_000,
            (None, block_len) if self.is_approximate => block_len.min(10_000) * 100,
            _ => u64::MAX,
        }
    }
}

pub fn xtrim(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let mut options = TrimOptions::default();
    let mut rest = &args[2..];
    while !rest.is_empty() {
        rest = options.parse_one(rest)?.ok_or(Error::SYNTAX)?;
    }
    if options.rule.is_none() && options.limit.unwrap_or(0) == 0 {
        return Err(error::NO_TRIM_RULE);
    }
    let trim = options.finish()?.ok_or(error::NO_TRIM_RULE)?;

    let target = Target::find(&mut context.keys, args[1])?;
    let count = target.map_or(0, |target| {
        trim.run(&mut context.keys, context.config, target)
    });
    context.reply.unsigned(count);
    Ok(())
}
