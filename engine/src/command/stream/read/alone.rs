//! `XREAD`.

use std::borrow::Cow;

use ringtide_resp::Args;
use smallvec::SmallVec;

use super::Answer;
use super::request::{Reader, Request};
use crate::command::lengths::check_repeats;
use crate::command::stream::reply::{Gaps, Span};
use crate::command::stream::target::Target;
use crate::command::stream::{error, ids};
use crate::command::{Context, Error, Role};
use crate::keyspace::Want;
use crate::value::stream::{Stream, StreamId, StreamWant};

pub fn xread(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let request = Request::parse(args, Reader::Alone, keys.now_ms)?;
    check_repeats(context.config, request.names)?;

    let mut targets = SmallVec::<[_; 8]>::new();
    let mut starts = SmallVec::<[_; 8]>::new();
    for (name, id) in request.names.iter().zip(request.ids) {
        let target = Target::find_to_read(keys, name)?;
        starts.push(resolve(id, target.map(|target| target.stream(keys)))?);
        targets.push(target);
    }

    let mut answer = Answer::begin(reply);
    answer.gaps = Gaps::within(context.inline_bytes);
    for ((name, target), &after) in request.names.iter().zip(targets).zip(&starts) {
        let Some(target) = target else {
            // Redis reports each missing key a second time.
            keys.find_to_read(name);
            continue;
        };
        let stream = target.stream(keys);
        if stream.has_entries_after(after) {
            let span = Span::after(stream.entries(), after, request.limit);
            let gaps = answer.add_stream(reply, name);
            (context.recent_reads).write(gaps, reply, stream.entries(), span);
        }
    }

    if answer.streams == 0 && request.block_ms.is_some() && context.may_block {
        block(context, args, &request, &starts);
    } else {
        answer.finish(context);
    }
    Ok(())
}

/// The most entries from each stream, for an `XREAD` whose arguments up to `STREAMS` are `options`.
pub fn xread_limit(options: &mut Args, now_ms: u64) -> Result<u64, Error> {
    // They are checked as those of a request with one stream.
    options.extend([&[][..]; 2]);
    Request::parse(options, Reader::Alone, now_ms).map(|it| it.limit)
}

/// One stream's element of the reply to an `XREAD` that does not wait. It is empty if there is
/// nothing to read.
#[inline(always)]
pub fn xread_one(context: &mut Context, name: &[u8], id: &[u8], limit: u64) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let stream = Target::find_to_read(keys, name)?.map(|target| target.stream(keys));
    let after = resolve(id, stream)?;
    match stream {
        Some(stream) if stream.has_entries_after(after) => {
            let mut answer = Answer::begin(reply);
            answer.gaps = Gaps::within(context.inline_bytes);
            let span = Span::after(stream.entries(), after, limit);
            let gaps = answer.add_stream(reply, name);
            (context.recent_reads).write(gaps, reply, stream.entries(), span);
            answer.gaps.finish(context);
        }
        Some(_) => {}
        // Redis reports each missing key a second time.
        None => drop(keys.find_to_read(name)),
    }
    Ok(())
}

/// The ID after which reading starts.
#[inline(always)]
fn resolve(id: &[u8], stream: Option<&Stream>) -> Result<StreamId, Error> {
    let after = match id {
        b"$" => stream.map(|stream| stream.counters().last_id),
        b"+" => stream.and_then(|stream| stream.entries().last_id()?.previous()),
        b">" => return Err(error::NEW_WITHOUT_GROUP),
        _ => Some(ids::id(id)?),
    };
    Ok(after.unwrap_or(StreamId::MIN))
}

/// `$` keeps the meaning that it has now, while `+` is the last entry at the time of waking.
fn block(context: &mut Context, args: &[&[u8]], request: &Request, starts: &[StreamId]) {
    let mut again: SmallVec<[Cow<[u8]>; 8]> = args.iter().copied().map(Cow::Borrowed).collect();
    for (id, after) in again[args.len() - starts.len()..].iter_mut().zip(starts) {
        if **id == *b"$" {
            *id = Cow::Owned(after.to_string().into_bytes());
        }
    }
    let wants = starts
        .iter()
        .map(|after| Want::Stream(StreamWant::After(*after)));
    let wants = request.names.iter().copied().zip(wants);
    context.block(Role::Reads, request.timeout_ms(), wants, &again);
}
