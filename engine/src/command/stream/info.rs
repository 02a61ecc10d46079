//! `XINFO`.

use std::cell::LazyCell;
use std::sync::Arc;

use ringtide_resp::Writer;

use super::error;
use super::pending::{Columns, Listing};
use super::reply::{Gaps, Span};
use super::target::Target;
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::value::stream::{Group, Stream, StreamId};

/// How many entries each list of `FULL` shows without `COUNT`.
const DEFAULT_LIMIT: usize = 10;

pub fn stream(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let stream = require(keys, args[2])?.stream(keys);
    let limit = match args[3..] {
        [] => {
            write_brief(reply, stream, keys.now_ms).finish(context);
            return Ok(());
        }
        [full] if is(full, "FULL") => DEFAULT_LIMIT,
        [full, word, count] if is(full, "FULL") && is(word, "COUNT") => match integer(count)? {
            0 => usize::MAX,
            count => usize::try_from(count).unwrap_or(DEFAULT_LIMIT),
        },
        _ => return Err(Error::subcommand_syntax(args)),
    };

    let mut gaps = Gaps::default();
    write_head(reply, stream, 2, keys.now_ms);
    reply.bulk("entries");
    let entries = stream.entries();
    gaps.span(
        reply,
        entries,
        Span::after(entries, StreamId::MIN, limit as u64),
    );
    reply.bulk("groups");
    reply.array(stream.groups().len());
    for (name, group) in stream.groups() {
        reply.map(8);
        write_text(reply, "name", name);
        write_progress(reply, stream, group);
        let listing = Listing::new(Columns::OwnerAndTime, limit, keys.now_ms);
        write_holdings(reply, &mut gaps, group, listing);
    }
    gaps.finish(context);
    Ok(())
}

fn write_brief(reply: &mut Writer, stream: &Stream, now_ms: u64) -> Gaps {
    write_head(reply, stream, 3, now_ms);
    write_count(reply, "groups", stream.groups().len() as u64);
    let (entries, mut gaps) = (stream.entries(), Gaps::default());
    for (field, id) in [
        ("first-entry", entries.first_id()),
        ("last-entry", entries.last_id()),
    ] {
        reply.bulk(field);
        match id {
            Some(id) => gaps.elements(reply, entries, &[id]),
            None => reply.null_bulk(),
        }
    }
    gaps
}

/// Opens the map, with room for `more` fields.
fn write_head(reply: &mut Writer, stream: &Stream, more: usize, now_ms: u64) {
    let (entries, counters) = (stream.entries(), stream.counters());
    let (limits, stats) = (
        stream.idempotency().limits(),
        stream.idempotency().stats(now_ms),
    );
    reply.map(13 + more);
    write_count(reply, "length", entries.len());
    write_count(reply, "radix-tree-keys", entries.block_count() as u64);
    write_count(reply, "radix-tree-nodes", entries.node_count() as u64);
    write_id(reply, "last-generated-id", counters.last_id);
    write_id(reply, "max-deleted-entry-id", counters.max_deleted_id);
    write_count(reply, "entries-added", counters.entries_added);
    write_id(reply, "recorded-first-entry-id", stream.first_id());
    write_count(reply, "idmp-duration", limits.duration_s.into());
    write_count(reply, "idmp-maxsize", limits.max_messages.into());
    write_count(reply, "pids-tracked", stats.producers);
    write_count(reply, "iids-tracked", stats.messages);
    write_count(reply, "iids-added", stats.added);
    write_count(reply, "iids-duplicates", stats.duplicates);
}

fn write_progress(reply: &mut Writer, stream: &Stream, group: &Group) {
    write_id(reply, "last-delivered-id", group.position.last_delivered);
    let (entries_read, lag) = stream.progress(group);
    let entries_read = entries_read.map(|read| read as i64);
    for (field, count) in [("entries-read", entries_read), ("lag", lag)] {
        reply.bulk(field);
        match count {
            Some(count) => reply.integer(count),
            None => reply.null_bulk(),
        }
    }
}

/// The pending entries of a group, and its consumers with theirs.
fn write_holdings(reply: &mut Writer, gaps: &mut Gaps, group: &Group, listing: Listing) {
    let snapshot = LazyCell::new(|| Arc::new(group.clone()));
    write_count(reply, "pel-count", group.pending.len());
    write_count(reply, "nacked-count", group.pending.len_of(None));
    reply.bulk("pending");
    listing.write(reply, gaps, group, || Arc::clone(&snapshot));
    reply.bulk("consumers");
    reply.array(group.consumers.len());
    for (id, consumer) in group.consumers.iter() {
        reply.map(5);
        write_text(reply, "name", &consumer.name);
        write_count(reply, "seen-time", consumer.seen_ms);
        write_time(reply, "active-time", consumer.active_ms);
        write_count(reply, "pel-count", group.pending.len_of(Some(id)));
        reply.bulk("pending");
        let listing = Listing {
            columns: Columns::Time,
            owner: Some(id),
            ..listing
        };
        listing.write(reply, gaps, group, || Arc::clone(&snapshot));
    }
}

pub fn groups(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let stream = require(keys, args[2])?.stream(keys);
    reply.array(stream.groups().len());
    for (name, group) in stream.groups() {
        reply.map(6);
        write_text(reply, "name", name);
        write_count(reply, "consumers", group.consumers.len() as u64);
        write_count(reply, "pending", group.pending.len());
        write_progress(reply, stream, group);
    }
    Ok(())
}

pub fn consumers(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let group = require(keys, args[2])?.stream(keys).group(args[3]);
    let group = group.ok_or_else(|| error::no_group(args[2], args[3]))?;
    let since = |time_ms| keys.now_ms.saturating_sub(time_ms);
    reply.array(group.consumers.len());
    for (id, consumer) in group.consumers.iter() {
        reply.map(4);
        write_text(reply, "name", &consumer.name);
        write_count(reply, "pending", group.pending.len_of(Some(id)));
        write_count(reply, "idle", since(consumer.seen_ms));
        write_time(reply, "inactive", consumer.active_ms.map(since));
    }
    Ok(())
}

fn require<'n>(keys: &mut Keyspace, name: &'n [u8]) -> Result<Target<'n>, Error> {
    Target::find_to_read(keys, name)?.ok_or(Error::NO_SUCH_KEY)
}

fn write_text(reply: &mut Writer, field: &str, text: &[u8]) {
    reply.bulk(field);
    reply.bulk(text);
}

fn write_count(reply: &mut Writer, field: &str, count: u64) {
    reply.bulk(field);
    reply.unsigned(count);
}

/// What never happened has the time -1.
fn write_time(reply: &mut Writer, field: &str, time_ms: Option<u64>) {
    reply.bulk(field);
    reply.integer(time_ms.map_or(-1, |time_ms| time_ms as i64));
}

fn write_id(reply: &mut Writer, field: &str, id: StreamId) {
    reply.bulk(field);
    id.write(reply);
}
