//! A checkpoint's writes, as direct I/O in one of glommio's task queues.
//!
//! Through the page cache, a kernel worker would copy every byte on the core's CPU while requests
//! wait. Direct I/O takes only whole blocks, so the ends of a file still go that way. So does any
//! write that fails here: the ring then either succeeds or learns the true cause.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use glommio::io::{DmaFile, OpenOptions};
use glommio::{Latency, Shares, TaskQueueHandle};
use ringtide_engine::{DISK_BLOCK_BYTES, DiskOp, DiskRequest, FileName};
use tracing::debug;

/// How often glommio submits and reaps while it has work. The pump sleeps no longer meanwhile.
pub const TICK: Duration = Duration::from_micros(200);
/// Of 1,000, which the pump's own queue has.
const SHARES: usize = 100;
/// One step copies no more than this.
const PIECE_BYTES: usize = 1 << 20;

pub enum Outcome {
    Written(DiskRequest),
    /// It has to go through the page cache.
    Refused(DiskRequest),
}

#[derive(Default)]
struct Shared {
    /// Those that are not being written to. `None` for a file that takes no direct I/O.
    files: RefCell<Vec<(FileName, Option<DmaFile>)>>,
    outcomes: RefCell<VecDeque<Outcome>>,
    tasks: Cell<usize>,
}

pub struct DirectWrites {
    queue: TaskQueueHandle,
    shared: Rc<Shared>,
}

impl DirectWrites {
    /// Must be called on an executor.
    pub fn new() -> Self {
        let (shares, latency) = (Shares::Static(SHARES), Latency::NotImportant);
        Self {
            queue: glommio::executor().create_task_queue(shares, latency, "checkpoint"),
            shared: Rc::default(),
        }
    }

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

    /// `descriptor` is the ring's for the file, and stays open until the outcome.
    pub fn write(&self, name: FileName, descriptor: RawFd, request: DiskRequest) {
        let (shared, known) = (self.shared.clone(), self.take(name));
        self.spawn(async move {
            let file = match known {
                Some(file) => file,
                None => open(name, descriptor).await,
            };
            let outcome = match (&file, &request.op) {
                (Some(file), DiskOp::Write { offset, bytes, .. })
                    if write_all(file, *offset, bytes).await =>
                {
                    Outcome::Written(request)
                }
                _ => Outcome::Refused(request),
            };
            shared.files.borrow_mut().push((name, file));
            shared.outcomes.borrow_mut().push_back(outcome);
        });
    }

    pub fn close(&self, name: FileName) {
        if let Some(Some(file)) = self.take(name) {
            // The ring's sync has reported all that there is to know.
            self.spawn(async move { drop(file.close().await) });
        }
    }

    /// Whether the executor has to be given turns.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.shared.tasks.get() > 0
    }

    #[inline]
    pub fn next_outcome(&self) -> Option<Outcome> {
        self.shared.outcomes.borrow_mut().pop_front()
    }

    /// Outwaits every write, so that none lands in a folder which has been recovered anew.
    pub async fn finish(self) {
        while self.is_busy() {
            glommio::timer::sleep(TICK).await;
        }
        for file in self.shared.files.take().into_iter().filter_map(|it| it.1) {
            drop(file.close().await);
        }
    }

    fn take(&self, name: FileName) -> Option<Option<DmaFile>> {
        let mut files = self.shared.files.borrow_mut();
        let place = files.iter().position(|(open, _)| *open == name)?;
        Some(files.swap_remove(place).1)
    }

    fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        let shared = self.shared.clone();
        shared.tasks.update(|count| count + 1);
        let task = async move {
            work.await;
            shared.tasks.update(|count| count - 1);
        };
        let task = glommio::spawn_local_into(task, self.queue);
        task.expect("the queue is never removed").detach();
    }
}

/// By descriptor, since the folder may have been renamed.
async fn open(name: FileName, descriptor: RawFd) -> Option<DmaFile> {
    // glommio panics in a sandbox that forbids this folder.
    Path::new("/sys/dev/block/.").try_exists().ok()?;
    let path = format!("/proc/self/fd/{descriptor}");
    let opened = OpenOptions::new().write(true).dma_open(path).await;
    opened
        .inspect_err(|error| debug!("{name} takes no direct I/O: {error}"))
        .ok()
}

async fn write_all(file: &DmaFile, offset: u64, bytes: &[u8]) -> bool {
    for (offset, piece) in (offset..)
        .step_by(PIECE_BYTES)
        .zip(bytes.chunks(PIECE_BYTES))
    {
        let mut buffer = file.alloc_dma_buffer(piece.len());
        buffer.as_bytes_mut().copy_from_slice(piece);
        if file.write_at(buffer, offset).await.ok() != Some(piece.len()) {
            return false;
        }
    }
    true
}
