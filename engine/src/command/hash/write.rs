//! Setting and removing fields.

use super::read::write_values;
use super::target::Target;
use super::{arguments, errors};
use crate::command::members::names::Distinct;
use crate::command::parse::{canonical_integer, integer};
use crate::command::string::{self, LongDouble};
use crate::command::{Context, Error};

pub fn hset(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let added = set_pairs(context, args, "hset")?;
    context.reply.unsigned(added as u64);
    Ok(())
}

pub fn hmset(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    set_pairs(context, args, "hmset")?;
    context.reply.ok();
    Ok(())
}

/// Returns how many fields are new.
#[inline]
fn set_pairs(context: &mut Context, args: &[&[u8]], command: &str) -> Result<usize, Error> {
    let (keys, pairs) = (&mut context.keys, &args[2..]);
    if !pairs.len().is_multiple_of(2) {
        return Err(Error::arity(command));
    }
    let mut target = Target::to_change(keys, args[1])?.purged(keys, pairs.iter().step_by(2));
    let old_len = target.len(keys);
    target.set(context, pairs, false, "hset");
    Ok(target.len(&context.keys) - old_len)
}

pub fn hsetnx(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let mut target = Target::to_change(keys, args[1])?.purged(keys, &args[2..3]);
    let is_new = target.get(keys, args[2]).is_none();
    if is_new {
        target.set(context, &args[2..], false, "hset");
    }
    context.reply.integer(is_new.into());
    Ok(())
}

pub fn hincrby(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, step) = (&mut context.keys, integer(args[3])?);
    let mut target = Target::to_change(keys, args[1])?.purged(keys, &args[2..3]);
    let old = target.get(keys, args[2]).map_or(Some(0), canonical_integer);
    let sum = old
        .ok_or(errors::NOT_AN_INTEGER)?
        .checked_add(step)
        .ok_or(string::errors::OVERFLOW)?;
    target.set(
        context,
        &[args[2], itoa::Buffer::new().format(sum).as_bytes()],
        true,
        "hincrby",
    );
    context.reply.integer(sum);
    Ok(())
}

pub fn hincrbyfloat(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let step = LongDouble::parse(args[3]).ok_or(string::errors::NOT_A_FLOAT)?;
    if !step.is_finite() {
        return Err(errors::INFINITE_STEP);
    }
    let keys = &mut context.keys;
    let mut target = Target::to_change(keys, args[1])?.purged(keys, &args[2..3]);
    let old = target
        .get(keys, args[2])
        .map_or(Some(LongDouble::ZERO), LongDouble::parse);
    let sum = old.ok_or(errors::NOT_A_FLOAT)? + step;
    if !sum.is_finite() {
        return Err(string::errors::NOT_FINITE);
    }
    let text = sum.to_string();
    target.set(context, &[args[2], text.as_bytes()], true, "hincrbyfloat");
    context.reply.bulk(text);
    Ok(())
}

pub fn hdel(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let target = Target::to_change(keys, args[1])?.purged(keys, &args[2..]);
    reply.unsigned(target.remove(keys, &args[2..]) as u64);
    Ok(())
}

pub fn hgetdel(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let target = Target::to_change(&mut context.keys, args[1])?;
    let fields = arguments::only_fields(&args[2..])?;
    take(context, target, fields);
    Ok(())
}

/// Replies with the values of the fields, and removes them.
pub fn take(context: &mut Context, target: Target, fields: &[&[u8]]) {
    let (target, mut seen) = (
        target.purged(&mut context.keys, fields),
        Distinct::default(),
    );
    write_values(
        context,
        target,
        fields
            .iter()
            .map(|&field| seen.insert(field).then_some(field)),
    );
    target.remove(&mut context.keys, fields);
}
