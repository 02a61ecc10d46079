//! The follower's connection to the cores of its own server.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use ringtide_engine::{Bookmark, Conduit, Following, Job, Refusal};
use tracing::warn;

use super::Failure;
use crate::listen::{Endpoint, Transport};
use crate::pump::Mailboxes;

const FULL_DISK_PAUSE: Duration = Duration::from_millis(200);
const FULL_DISK: &str = "the disk is full";

pub struct Cores {
    socket: UnixStream,
    conduit: Arc<Conduit>,
    view: Arc<Following>,
    /// As of the last job, and committed.
    pub bookmark: Option<Arc<Bookmark>>,
    pub has_keys: bool,
}

impl Cores {
    pub fn connect(mailboxes: &Mailboxes, view: Arc<Following>) -> Result<Self, Failure> {
        let ((socket, theirs), conduit) = (UnixStream::pair()?, Arc::<Conduit>::default());
        mailboxes.hand_to_first(Endpoint {
            socket: theirs.into(),
            transport: Transport::Follower(conduit.clone()),
        });
        Ok(Self {
            socket,
            conduit,
            view,
            bookmark: None,
            has_keys: false,
        })
    }

    /// Returns once the job is committed. On a full disk it waits, until an operator asks for something.
    pub fn run(&mut self, mut job: Job) -> Result<(), Failure> {
        loop {
            match self.run_once(job)? {
                None => return Ok(()),
                Some(Refusal::Failed(why)) => return Err(Failure::Lasting(why)),
                Some(Refusal::NotLeading) => {
                    return Err(Failure::Passing("this host does not lead its group".into()));
                }
                Some(Refusal::NoRoom(_)) if self.view.has_request() => {
                    return Err(Failure::Passing(FULL_DISK.into()));
                }
                Some(Refusal::NoRoom(returned)) => job = returned,
            }
            if (self.view.status().trouble.replace(FULL_DISK.into())).is_none() {
                warn!("the master's data has to wait, since {FULL_DISK}");
            }
            thread::sleep(FULL_DISK_PAUSE);
        }
    }

    fn run_once(&mut self, job: Job) -> Result<Option<Refusal>, Failure> {
        self.conduit.offer(job);
        let exchange =
            (self.socket.write_all(b"+")).and_then(|()| self.socket.read_exact(&mut [0]));
        let Some(report) = exchange.ok().and_then(|()| self.conduit.take_report()) else {
            // The next connection finds the bookmark wherever this job has left it.
            self.conduit.take_job();
            return Err(Failure::Passing(
                "this server has closed its follower's connection".into(),
            ));
        };
        (self.bookmark, self.has_keys) = (report.bookmark, report.has_keys);
        let mut status = self.view.status();
        if let Some(Bookmark { place, .. }) = self.bookmark.as_deref() {
            status.committed_offset = place.offset;
            status.replication_id.clone_from(&place.replication_id);
        }
        if report.refusal.is_none() {
            status.trouble.take_if(|it| it == FULL_DISK);
        }
        Ok(report.refusal)
    }
}
