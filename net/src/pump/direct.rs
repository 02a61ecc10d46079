//! A checkpoint's writes, as direct I/O on a glommio executor that serves all cores.
//!
//! Through the page cache, the kernel would have to find a new page for every 4 KiB, on the core's
//! CPU and while requests wait. Direct I/O takes only whole blocks, so the ends of a file still go
//! that way. So does any write that fails here: the ring then succeeds, or learns the true cause.
//!
//! The cores' own executors cannot do this. They turn to their I/O only when a timer preempts the
//! pump, and if a short timer fires before any task has run, glommio parks with the pump runnable.

use std::io;
use std::os::fd::RawFd;
use std::path::Path;
use std::sync::mpsc;

use async_channel::{Receiver, Sender};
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

enum Job {
    Write(RawFd, DiskRequest),
    Close(FileName),
}

/// The thread's end of one core's channels.
struct Line {
    core: CoreId,
    jobs: Receiver<Job>,
    outcomes: mpsc::Sender<Outcome>,
}

/// The way to the writing thread.
#[derive(Clone)]
pub struct DirectWriter(Sender<Line>);

impl DirectWriter {
    pub fn start(mailboxes: &Mailboxes) -> anyhow::Result<Self> {
        let (mailboxes, (sender, lines)) = (mailboxes.clone(), async_channel::unbounded());
        cores::spawn_service("checkpoint", move || async move {
            while let Ok(line) = lines.recv().await {
                glommio::spawn_local(serve(line, mailboxes.clone())).detach();
            }
        })?;
        Ok(Self(sender))
    }

    pub fn for_core(&self, core: CoreId) -> DirectWrites {
        let ((job_sender, jobs), (outcomes, receiver)) =
            (async_channel::unbounded(), mpsc::channel());
        let line = Line {
            core,
            jobs,
            outcomes,
        };
        self.0.try_send(line).expect("the thread never ends");
        DirectWrites {
            jobs: job_sender,
            outcomes: receiver,
            open: Vec::new(),
            is_busy: false,
        }
    }
}

/// One core's end. A checkpoint has one write at a time and two open files, which bounds the channels.
pub struct DirectWrites {
    jobs: Sender<Job>,
    outcomes: mpsc::Receiver<Outcome>,
    open: Vec<FileName>,
    is_busy: bool,
}

impl DirectWrites {
    /// Starts the request, or gives it back if it is for the ring. The core's bell announces the outcome.
    pub fn offer(
        &mut self,
        request: DiskRequest,
        descriptor_of: impl FnOnce(FileName) -> RawFd,
    ) -> Option<DiskRequest> {
        match request.op {
            DiskOp::Write {
                file: file @ (FileName::Snapshot { .. } | FileName::Segment(_)),
                offset,
                ref bytes,
                syncs: false,
            } if (offset | bytes.len() as u64).is_multiple_of(DISK_BLOCK_BYTES) => {
                if !self.open.contains(&file) {
                    self.open.push(file);
                }
                self.is_busy = true;
                self.send(Job::Write(descriptor_of(file), request));
                return None;
            }
            DiskOp::Close(file) if self.open.contains(&file) => {
                self.open.retain(|open| *open != file);
                self.send(Job::Close(file));
            }
            _ => {}
        }
        Some(request)
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub fn take_outcome(&mut self) -> Option<Outcome> {
        let outcome = self.outcomes.try_recv().ok()?;
        self.is_busy = false;
        Some(outcome)
    }

    /// Outwaits the write, so that it cannot land in a folder which has been recovered anew.
    pub fn finish(self) {
        if self.is_busy {
            drop(self.outcomes.recv());
        }
    }

    fn send(&self, job: Job) {
        self.jobs.try_send(job).expect("the thread never ends");
    }
}

async fn serve(line: Line, mailboxes: Mailboxes) {
    // `None` stands for a file that takes no direct I/O.
    let mut files: Vec<(FileName, Option<DmaFile>)> = Vec::new();
    while let Ok(job) = line.jobs.recv().await {
        let (descriptor, request) = match job {
            Job::Write(descriptor, request) => (descriptor, request),
            Job::Close(name) => {
                close(files.extract_if(.., |it| it.0 == name).collect()).await;
                continue;
            }
        };
        let DiskOp::Write {
            file: name,
            offset,
            ref bytes,
            ..
        } = request.op
        else {
            unreachable!("only writes come here");
        };
        if !files.iter().any(|it| it.0 == name) {
            let opened = open(descriptor).await;
            let opened = opened.inspect_err(|error| debug!("{name} takes no direct I/O: {error}"));
            files.push((name, opened.ok()));
        }
        let outcome = match files.iter().find(|it| it.0 == name) {
            Some((_, Some(file))) if write_all(file, offset, bytes).await => {
                Outcome::Written(request)
            }
            _ => Outcome::Refused(request),
        };
        drop(line.outcomes.send(outcome));
        mailboxes.wake(line.core);
    }
    close(files).await;
}

/// By the ring's descriptor, since the data folder may have been renamed.
async fn open(descriptor: RawFd) -> io::Result<DmaFile> {
    // glommio panics in a sandbox that forbids this folder.
    Path::new("/sys/dev/block/.").try_exists()?;
    let path = format!("/proc/self/fd/{descriptor}");
    Ok(OpenOptions::new().write(true).dma_open(path).await?)
}

async fn write_all(file: &DmaFile, offset: u64, bytes: &[u8]) -> bool {
    let offsets = (offset..).step_by(PIECE_BYTES);
    for (offset, piece) in offsets.zip(bytes.chunks(PIECE_BYTES)) {
        let mut buffer = file.alloc_dma_buffer(piece.len());
        buffer.as_bytes_mut().copy_from_slice(piece);
        if file.write_at(buffer, offset).await.ok() != Some(piece.len()) {
            return false;
        }
    }
    true
}

/// The ring's sync has reported all that there is to know of them.
async fn close(files: Vec<(FileName, Option<DmaFile>)>) {
    for file in files.into_iter().filter_map(|it| it.1) {
        drop(file.close().await);
    }
}
