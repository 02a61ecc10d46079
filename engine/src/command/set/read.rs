//! Reading one set.

use crate::command::members::rows::{Row, write_rows};
use crate::command::members::{random, read, scan};
use crate::command::{Context, Error};
use crate::value::set::Set;

pub fn scard(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    reply.unsigned(read(keys, args[1])?.map_or(0, Set::len) as u64);
    Ok(())
}

pub fn sismember(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let set = read::<Set>(keys, args[1])?;
    for member in &args[2..] {
        reply.integer(set.is_some_and(|set| set.contains(member)).into());
    }
    Ok(())
}

pub fn smismember(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    context.reply.array(args.len() - 2);
    sismember(context, args)
}

pub fn smembers(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let missing = Set::default();
    let set = read(&mut context.keys, args[1])?.unwrap_or(&missing);
    context.reply.set(set.len());
    context.continuation = write_rows(&mut context.reply, &set.run(), Row::Name);
    Ok(())
}

pub fn srandmember(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    if args.len() > 3 {
        return Err(Error::SYNTAX);
    }
    let request = random::parse(&args[2..], "", Row::Name)?;
    let set = read(&mut context.keys, args[1])?;
    context.continuation = random::write(&mut context.reply, set, Set::run, request);
    Ok(())
}

pub fn sscan(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    scan::scan(context, args, Row::Name, Set::scan, |_, _, _| false)
}
