//! Reading, while the server already serves, the blocks that its start has left unread.

use std::path::PathBuf;
use std::time::Instant;
use std::{io, process, thread};

use anyhow::Context;
use ringtide_engine::{FileName, LateReader, Server};
use rustix::process::setpriority_process;
use rustix::thread::gettid;
use tracing::{error, info};

use super::ADVICE;
use super::folder::read_at;

/// Less than this is read in about a millisecond, and so before the server serves.
pub const LEAST_BYTES: u64 = 1 << 20;
/// The thread shares its CPUs with the cores.
const NICENESS: i32 = 10;

/// The data folder's path.
pub struct Segments(pub PathBuf);

impl LateReader for Segments {
    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        read_at(&self.0, file, offset, buffer)
    }

    fn fail(&self, fault: &str) -> ! {
        error!("cannot use {:?}: {fault}{ADVICE}", self.0);
        process::exit(1)
    }
}

pub fn start_reading(server: &Server) -> anyhow::Result<()> {
    let Some(unread) = server.take_unread() else {
        return Ok(());
    };
    let read = move || {
        let start = Instant::now();
        // It fails only if the whole process is nicer than that.
        let _ = setpriority_process(Some(gettid()), NICENESS);
        unread.read_all();
        let took_ms = start.elapsed().as_millis();
        info!("read and checked the remaining blocks in {took_ms} ms");
    };
    let builder = thread::Builder::new().name("load".to_owned());
    builder.spawn(read).context("cannot start a thread")?;
    Ok(())
}
