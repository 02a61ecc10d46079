//! The times to live of fields.

use super::arguments::{Expire, Lifetime, WithLifetime, only_fields};
use super::read::write_values;
use super::target::Target;
use super::write::take;
use crate::command::key::TimeForm;
use crate::command::members::names::{Distinct, Names, distinct};
use crate::command::{Context, Error};

/// What the replies say of one field.
const NO_FIELD: i64 = -2;
const NO_EXPIRY: i64 = -1;
const REFUSED: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

pub fn expire(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
    form: TimeForm,
) -> Result<(), Error> {
    let target = Target::to_change(keys, args[1])?;
    let Expire {
        at_ms,
        condition,
        fields,
    } = Expire::parse(args, form, keys.now_ms)?;
    let (target, removes) = (target.purged(keys, fields), at_ms <= keys.now_ms);
    let allows = |old_ms| condition.is_none_or(|it| it.allows(old_ms, at_ms));
    let (mut seen, mut changed) = (Distinct::default(), Names::new());
    reply.array(fields.len());
    for &field in fields {
        let mut old = target.expiry(keys, field);
        // A field that is named again is as its first mention has left it.
        if old.is_some_and(allows) && !seen.insert(field) {
            old = (!removes).then_some(Some(at_ms));
        }
        reply.integer(match old {
            None => NO_FIELD,
            Some(old_ms) if !allows(old_ms) => REFUSED,
            Some(_) => {
                changed.push(field);
                if removes { REMOVED } else { CHANGED }
            }
        });
    }
    target.expire_at(keys, &changed, Some(at_ms));
    Ok(())
}

pub fn hpersist(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (target, fields) = (Target::to_change(keys, args[1])?, only_fields(&args[2..])?);
    let mut changed = Distinct::default();
    reply.array(fields.len());
    for field in fields {
        reply.integer(match target.expiry(keys, field) {
            None => NO_FIELD,
            Some(Some(_)) if changed.insert(field) => CHANGED,
            Some(_) => NO_EXPIRY,
        });
    }
    target.expire_at(keys, &changed.names, None);
    Ok(())
}

pub fn ttl(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
    form: TimeForm,
) -> Result<(), Error> {
    let (target, fields) = (Target::to_read(keys, args[1])?, only_fields(&args[2..])?);
    let (unit_ms, origin_ms) = form.scale_ms(keys.now_ms);
    reply.array(fields.len());
    for field in fields {
        match target.expiry(keys, field) {
            None => reply.integer(NO_FIELD),
            Some(None) => reply.integer(NO_EXPIRY),
            Some(Some(at_ms)) => reply.unsigned((at_ms - origin_ms).div_ceil(unit_ms)),
        }
    }
    Ok(())
}

pub fn hgetex(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let target = Target::to_change(&mut context.keys, args[1])?;
    let WithLifetime {
        lifetime, fields, ..
    } = WithLifetime::of_hgetex(args, context.keys.now_ms)?;
    if matches!(lifetime, Lifetime::Until(at_ms) if at_ms <= context.keys.now_ms) {
        take(context, target, fields);
        return Ok(());
    }
    let target = target.purged(&mut context.keys, fields);
    write_values(context, target, fields.iter().copied().map(Some));
    let (keys, fields) = (&mut context.keys, fields.iter().copied());
    match lifetime {
        Lifetime::Unstated => {}
        Lifetime::Keyword => {
            let expiring =
                distinct(fields.filter(|field| target.expiry(keys, field).flatten().is_some()));
            target.expire_at(keys, &expiring, None);
        }
        Lifetime::Until(at_ms) => {
            let existing: Names = fields
                .filter(|field| target.get(keys, field).is_some())
                .collect();
            target.expire_at(keys, &existing, Some(at_ms));
        }
    }
    Ok(())
}

pub fn hsetex(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let WithLifetime {
        lifetime,
        must_exist,
        fields: pairs,
    } = WithLifetime::of_hsetex(args, keys.now_ms)?;
    let fields: Names = pairs.iter().copied().step_by(2).collect();
    let mut target = Target::to_change(keys, args[1])?.purged(keys, &fields);
    let is_allowed = must_exist.is_none_or(|wanted| {
        fields
            .iter()
            .all(|field| target.get(keys, field).is_some() == wanted)
    });
    if is_allowed {
        target.set(context, pairs, lifetime != Lifetime::Unstated, "hset");
        if let Lifetime::Until(at_ms) = lifetime {
            target.expire_at(&mut context.keys, &fields, Some(at_ms));
        }
    }
    context.reply.integer(is_allowed.into());
    Ok(())
}
