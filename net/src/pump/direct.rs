//! A checkpoint's writes, as direct I/O on a glommio executor that serves all cores.
//!
//! Through the page cache, the kernel would have to find a new page for every 4 KiB, on the core's
//! CPU and while requests wait. Direct I/O takes only whole blocks, so the ends of a file still go
//! that way. So does any write that fails here: the ring then succeeds, or learns the true cause.
//!
//! The cores' own executors cannot do this. They turn to their I/O only when a timer preempts the
//! pump, and if a short timer fires before any task has run, glommio parks with the pump runnable.

use std::os::fd::RawFd;
use std::path::Path;
use std::sync::mpsc;

use glommio::io::{DmaFile, OpenOptions};
use ringtide_engine::{CoreId, DISK_BLOCK_BYTES, DiskOp, DiskRequest, FileName};
use tracing::debug;

use super::Mailboxes;
use crate::cores;

/// One step copies no more than this.
const PIECE_BYTES: usize = 1 << 20;

pub enum Outcome {
    Written(DiskRequest),
    /// It has to go through the page cache.
    Refused(DiskRequest),
}

struct Job {
    core: CoreId,
    descriptor: RawFd,
    request: DiskRequest,
    outcomes: mpsc::SyncSender<Outcome>,
}

/// The way to the writing thread. Each core has at most one job there.
#[derive(Clone)]
pub struct DirectWriter(async_channel::Sender<Job>);

impl DirectWriter {
    pub fn start(mailboxes: &Mailboxes) -> anyhow::Result<Self> {
        let mailboxes = mailboxes.clone();
        let (sender, jobs) = async_channel::bounded(mailboxes.all().len());
        cores::spawn_service("checkpoint", move || async move {
            while let Ok(job) = jobs.recv().await {
                glommio::spawn_local(carry_out(job, mailboxes.clone())).detach();
            }
        })?;
        Ok(Self(sender))
    }

    pub fn for_core(&self, core: CoreId) -> DirectWrites {
        DirectWrites {
            writer: self.clone(),
            core,
            running: None,
        }
    }
}

/// One core's end. A checkpoint has one write at a time.
pub struct DirectWrites {
    writer: DirectWriter,
    core: CoreId,
    running: Option<mpsc::Receiver<Outcome>>,
}

impl DirectWrites {
    /// The file of an operation that can be carried out here.
    pub fn file_of(op: &DiskOp) -> Option<FileName> {
        match *op {
            DiskOp::Write {
                file: file @ (FileName::Snapshot { .. } | FileName::Segment(_)),
                offset,
                ref bytes,
                syncs: false,
            } if (offset | bytes.len() as u64).is_multiple_of(DISK_BLOCK_BYTES) => Some(file),
            _ => None,
        }
    }

    /// `descriptor` is the ring's for the file, and must stay open until the outcome. The core's
    /// bell announces that.
    pub fn start(&mut self, descriptor: RawFd, request: DiskRequest) {
        let (outcomes, running) = mpsc::sync_channel(1);
        assert!(self.running.replace(running).is_none(), "one at a time");
        let job = Job {
            core: self.core,
            descriptor,
            request,
            outcomes,
        };
        assert!(self.writer.0.try_send(job).is_ok(), "each core has a place");
    }

    pub fn is_busy(&self) -> bool {
        self.running.is_some()
    }

    pub fn take_outcome(&mut self) -> Option<Outcome> {
        let outcome = self.running.as_ref()?.try_recv().ok()?;
        self.running = None;
        Some(outcome)
    }

    /// Outwaits the write, so that it cannot land in a folder which has been recovered anew.
    pub fn finish(self) {
        self.running.into_iter().for_each(|it| drop(it.recv()));
    }
}

async fn carry_out(job: Job, mailboxes: Mailboxes) {
    let DiskOp::Write {
        file: name,
        offset,
        bytes,
        ..
    } = &job.request.op
    else {
        unreachable!("only writes come here");
    };
    let outcome = match write(job.descriptor, *offset, bytes).await {
        Ok(()) => Outcome::Written(job.request),
        Err(error) => {
            debug!("{name} is written through the page cache: {error}");
            Outcome::Refused(job.request)
        }
    };
    drop(job.outcomes.send(outcome));
    mailboxes.wake(job.core);
}

async fn write(descriptor: RawFd, offset: u64, bytes: &[u8]) -> std::io::Result<()> {
    // glommio panics in a sandbox that forbids this folder.
    Path::new("/sys/dev/block/.").try_exists()?;
    // By descriptor, since the data folder may have been renamed.
    let path = format!("/proc/self/fd/{descriptor}");
    let file = OpenOptions::new().write(true).dma_open(path).await?;
    let written = write_pieces(&file, offset, bytes).await;
    file.close().await?;
    written
}

async fn write_pieces(file: &DmaFile, offset: u64, bytes: &[u8]) -> std::io::Result<()> {
    let offsets = (offset..).step_by(PIECE_BYTES);
    for (offset, piece) in offsets.zip(bytes.chunks(PIECE_BYTES)) {
        let mut buffer = file.alloc_dma_buffer(piece.len());
        buffer.as_bytes_mut().copy_from_slice(piece);
        if file.write_at(buffer, offset).await? < piece.len() {
            return Err(std::io::ErrorKind::WriteZero.into());
        }
    }
    Ok(())
}
