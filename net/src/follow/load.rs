//! Replacing the keys by those of a dump that has arrived.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use ringtide_engine::{
    Config, DumpError, DumpSummary, Following, Job, LinkState, StreamPlace, check_dump, read_dump,
};
use tracing::info;

use super::Failure;
use super::cores::Cores;
use crate::import;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);
const SOURCE: &str = "the master's dump";

/// Says when progress is worth another line of the log.
pub struct Pace(Instant);

impl Pace {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub fn is_due(&mut self) -> bool {
        let is_due = self.0.elapsed() >= PROGRESS_INTERVAL;
        if is_due {
            *self = Self::new();
        }
        is_due
    }
}

/// One of several readers of a file.
struct Cursor<'a> {
    file: &'a File,
    offset: u64,
    /// Where the latest read of any of them ended.
    latest: &'a Cell<u64>,
}

impl Read for Cursor<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(bytes, self.offset)?;
        self.offset += len as u64;
        self.latest.set(self.offset);
        Ok(len)
    }
}

pub fn run(
    (file, mut place): (File, StreamPlace),
    config: &Config,
    cores: &mut Cores,
    view: &Following,
) -> Result<(), Failure> {
    view.status().state = LinkState::Loading;
    let (size, started) = (file.metadata()?.len(), Instant::now());
    let (file, latest) = (&file, &Cell::new(0));
    let open = |offset| {
        Box::new(Cursor {
            file,
            offset,
            latest,
        }) as Box<dyn Read>
    };
    // A whole copy is not given up for a dump that will not load.
    if cores.has_keys {
        accept(check_dump(&open, config), config)?;
    }
    cores.run(Job::Clear)?;
    let (mut failure, mut pace) = (None, Pace::new());
    let mut run = |job| {
        cores.run(job).map_err(|why| {
            failure = Some(why);
            io::Error::other("the job has failed")
        })?;
        view.status().dump_loaded_bytes = latest.get();
        if pace.is_due() {
            info!("loading the dump: {} of {size} bytes", latest.get());
        }
        Ok(())
    };
    let outcome = read_dump(&open, config, &mut run);
    let summary = failure.map_or_else(|| accept(outcome, config), Err)?;
    import::report_losses(&summary, SOURCE);
    place.db = summary.selected_database;
    cores.run(Job::Resume(place))?;
    let (taken, took_ms) = (&summary.taken, started.elapsed().as_millis());
    info!(
        "loaded {SOURCE} in {took_ms} ms: {} keys ({taken})",
        taken.total()
    );
    let mut status = view.status();
    (status.dump_loaded_bytes, status.full_syncs) = (size, status.full_syncs + 1);
    Ok(())
}

fn accept(read: Result<DumpSummary, DumpError>, config: &Config) -> Result<DumpSummary, Failure> {
    let checked = (read.map_err(anyhow::Error::from))
        .and_then(|summary| import::check_support(&summary, config).map(|()| summary));
    checked.map_err(|why| Failure::Lasting(format!("{SOURCE} cannot be loaded: {why}")))
}
