//! Turning a master's dump into jobs of a bounded size.
//!
//! A key is one piece. A long stream comes first without its entries, and these follow as commands,
//! so its older blocks can leave memory before the newer ones are read.

use std::io::{self, BufReader, Read};
use std::mem;

use ringtide_resp::{Protocol, Writer};

use super::job::{DumpedKey, Job, Piece};
use crate::config::Config;
use crate::keyspace::Db;
use crate::rdb::{self, DumpError, DumpSummary, Key, Sink};
use crate::rdb_value::{Fault, Input, PassedEntries, Settings};

const JOB_BYTES: usize = 256 << 10;

/// Reads the dump from an offset on.
type Open<'a> = &'a dyn Fn(u64) -> Box<dyn Read + 'a>;

/// Gives `run` the jobs that load a dump. Keys whose time has passed are kept, since only their
/// master may remove them.
pub fn read_dump<'a>(
    open: Open<'a>,
    config: &Config,
    run: &'a mut dyn FnMut(Job) -> io::Result<()>,
) -> Result<DumpSummary, DumpError> {
    let mut jobs = Jobs {
        open,
        run,
        settings: Settings::of(config),
        pieces: Vec::new(),
        bytes: 0,
    };
    let summary = rdb::read(&mut open(0), config, 0, &mut jobs)?;
    jobs.flush()?;
    Ok(summary)
}

/// Reads a dump to its end, and keeps nothing of it.
pub fn check_dump(open: Open, config: &Config) -> Result<DumpSummary, DumpError> {
    read_dump(&|offset| open(offset), config, &mut |_| Ok(()))
}

struct Jobs<'a> {
    open: Open<'a>,
    run: &'a mut dyn FnMut(Job) -> io::Result<()>,
    settings: Settings,
    pieces: Vec<Piece>,
    bytes: usize,
}

impl Jobs<'_> {
    fn add(&mut self, piece: Piece) -> io::Result<()> {
        self.bytes += piece.write_bytes();
        self.pieces.push(piece);
        match self.bytes >= JOB_BYTES {
            true => self.flush(),
            false => Ok(()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.bytes = 0;
        (self.run)(Job::Load(mem::take(&mut self.pieces)))
    }

    fn add_entries(&mut self, db: Db, name: &[u8], passed: PassedEntries) -> Result<(), Fault> {
        let source = &mut BufReader::new((self.open)(passed.offset));
        let mut commands = Vec::new();
        passed.read(&mut Input::limited(source, u64::MAX), |id, fields| {
            let mut out = Writer::new(&mut commands, Protocol::Resp2);
            out.array(3 + fields.len());
            out.bulk("XADD");
            out.bulk(name);
            id.write(&mut out);
            fields.iter().for_each(|field| out.bulk(field));
            if commands.len() >= JOB_BYTES {
                self.add(Piece::Commands(db, mem::take(&mut commands)))?;
            }
            Ok(())
        })?;
        let (mut out, counters) = (Writer::new(&mut commands, Protocol::Resp2), passed.counters);
        out.array(7);
        out.bulk("XSETID");
        out.bulk(name);
        counters.last_id.write(&mut out);
        out.bulk("ENTRIESADDED");
        out.bulk(counters.entries_added.to_string());
        out.bulk("MAXDELETEDID");
        counters.max_deleted_id.write(&mut out);
        Ok(self.add(Piece::Commands(db, commands))?)
    }
}

impl Sink for Jobs<'_> {
    fn takes_payloads(&self) -> bool {
        true
    }

    fn take(&mut self, key: Key) -> Result<(), Fault> {
        self.add(Piece::Key(Box::new(DumpedKey {
            db: key.db,
            name: key.name.to_vec(),
            expires_at_ms: key.expires_at_ms,
            value: key.value,
            payload: key.payload,
            settings: self.settings,
        })))?;
        (key.passed).map_or(Ok(()), |passed| self.add_entries(key.db, key.name, passed))
    }
}
