//! Sending all keys as an RDB file, the way that `redis-cli --rdb` asks for it.
//!
//! A replica of Redis asks with the same commands, and then waits for a stream of writes. It is
//! refused, since it would take a copy that never changes for a current one.

use sha2::{Digest, Sha256};
use tracing::{info, warn};

use super::parse::is;
use super::spec::{Flags, Spec, flags};
use super::{Error, Session};
use crate::base::CoreSet;
use crate::client::{Readiness, Stage, StreamedReply};
use crate::disk::cold::{BlockCache, Catalog};
use crate::rdb::FileWriter;
use crate::rdb_value::Source;

const SYNC_FLAGS: Flags = flags!(Flags: ADMIN | NOSCRIPT | NO_ASYNC_LOADING | NO_MULTI);

pub const COMMANDS: &[Spec] = &[
    Spec::session("psync", -3, |_, _| Err(NO_REPLICAS))
        .flags(SYNC_FLAGS)
        .doc(
            "replication-id offset",
            "Is refused, since Redis cannot be a replica of ringtide.",
        ),
    Spec::session("replconf", -1, replconf)
        .flags(flags!(Flags: ADMIN | NOSCRIPT | LOADING | STALE | ALLOW_BUSY))
        .doc(
            "[CAPA capability] [RDB-ONLY flag]",
            "Says that the connection wants a dump, and no later writes.",
        ),
    Spec::session("sync", 1, sync)
        .flags(SYNC_FLAGS.union(flags!(Flags: ALL_SHARDS | READS_ALL_KEYS)))
        .doc(
            "",
            "Sends all keys as an RDB file, for redis-cli --rdb, and closes the connection.",
        ),
];

/// Each keeps a clone of every key that changes before it is sent.
const MAX_EXPORTS: usize = 4;
const LOGGED_LOSSES: u64 = 1000;
const MARK_BYTES: usize = 20;

const NO_REPLICAS: Error = Error::fixed(
    "ERR ringtide cannot be the master of a Redis or Valkey replica, since it sends no stream of \
     writes. For a copy of its data, use redis-cli --rdb of version 6.2 or later",
);
const NO_FILTERS: Error =
    Error::fixed("ERR ringtide has no functions, and sends a dump only with all its keys");
const TOO_MANY: Error = Error::fixed("ERR four dumps are being sent already; try again later");

fn replconf(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (options, []) = args[1..].as_chunks() else {
        return Err(Error::SYNTAX);
    };
    let client = &mut *session.client;
    for &[name, value] in options {
        match value {
            _ if is(name, "CAPA") => client.takes_end_mark |= is(value, "EOF"),
            b"0" | b"1" if is(name, "RDB-ONLY") => client.wants_dump_only = value == b"1",
            _ if is(name, "RDB-ONLY") => return Err(Error::SYNTAX),
            _ if is(name, "RDB-FILTER-ONLY") => return Err(NO_FILTERS),
            _ => return Err(NO_REPLICAS),
        }
    }
    session.reply.simple("OK");
    Ok(())
}

fn sync(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    if !(session.client.wants_dump_only && session.client.takes_end_mark) {
        return Err(NO_REPLICAS);
    }
    let shards = &mut *session.keys.shards;
    if shards[0].is_partly_loaded() {
        return Err(Error::LOADING_DUMP);
    }
    if shards.iter().any(|it| it.export_count() >= MAX_EXPORTS) {
        return Err(TOO_MANY);
    }
    let (format, serial) = (session.config.rdb_format, session.client.serial);
    let writer = FileWriter::new(shards, session.core, format, session.keys.now_ms);
    let address = &session.client.peer.address;
    info!(id = serial, address, %format, "sending a dump");
    let mark = end_mark(session);
    let output = &mut session.client.output;
    (output.tail()).extend_from_slice(format!("$EOF:{mark}\r\n").as_bytes());
    output.continue_with(Box::new(Unsent {
        writer,
        mark,
        serial,
        logged_losses: 0,
        has_failed: false,
    }));
    // The client reads until the mark, so only a close can tell it of a failure.
    session.client.stage = Stage::Draining;
    Ok(())
}

/// The length of the file is not known ahead. It ends with digits that no value can be made to hold.
fn end_mark(session: &Session) -> String {
    let digest = Sha256::new()
        .chain_update(session.server.run_id)
        .chain_update(session.client.serial.to_le_bytes())
        .chain_update(session.now.monotonic_ns.to_le_bytes());
    hex::encode(&digest.finalize()[..MARK_BYTES])
}

struct Unsent {
    writer: FileWriter,
    mark: String,
    serial: u64,
    logged_losses: u64,
    has_failed: bool,
}

impl StreamedReply for Unsent {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        match self.writer.prepare(block_cache) {
            Source::Ready => Readiness::Ready,
            Source::Waiting => Readiness::Waiting,
            Source::Failed(fault) => {
                warn!(id = self.serial, "cannot finish the dump: {fault}");
                self.has_failed = true;
                Readiness::Failed(fault)
            }
        }
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        if self.has_failed {
            return true;
        }
        let id = self.serial;
        let is_last = self.writer.write_some(out, &mut |loss| {
            if self.logged_losses < LOGGED_LOSSES {
                self.logged_losses += 1;
                warn!(id, "left out of the dump: {loss}");
            }
        });
        if is_last {
            out.extend_from_slice(self.mark.as_bytes());
            let counts = &self.writer.counts;
            if let more @ 1.. = counts.losses - self.logged_losses {
                warn!(
                    id,
                    "left out of the dump: {more} more, which the dump names"
                );
            }
            info!(id, keys = counts.keys, bytes = counts.bytes, "sent a dump");
        }
        is_last
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        self.writer.shed(catalog, budget_bytes);
    }

    fn reads_disk(&self) -> bool {
        true
    }

    fn take_wakes(&mut self) -> CoreSet {
        self.writer.take_wakes()
    }
}
