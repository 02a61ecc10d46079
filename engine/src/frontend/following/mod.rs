//! The connection of the follower, whose jobs each run under a lock on all shards.

mod commands;

use std::sync::Arc;

use super::Frontend;
use super::links::Linked;
use super::route::{Needs, Way};
use crate::base::ClientId;
use crate::executor::Executor;
use crate::following::{Conduit, Job, Piece, Refusal, Report};
use crate::group::Address;
use crate::keyspace::journal::Role;
use crate::keyspace::{Bookmark, Content, Db, Phase, Shard, StreamPlace};
use crate::rdb_value::payload::Payload;

const FLUSHALL: &[u8] = b"*1\r\n$8\r\nFLUSHALL\r\n";
const OWN_KEYS: &str = "this server has keys of its own, which the master's would replace; remove them first, with FLUSHALL";

fn has_keys(shards: &[Box<Shard>]) -> bool {
    shards.iter().any(|it| it.databases().next().is_some())
}

impl Frontend {
    /// Takes the place of parsing: each byte announces a job. Returns how many it is done with.
    #[cold]
    pub(super) fn run_jobs(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        conduit: &Conduit,
        count: usize,
    ) -> usize {
        let has_run = count > 0 && self.may_run_job(executor, id, conduit.write_bytes());
        if has_run {
            self.run_job(executor, id, conduit);
        }
        self.hub.deliver_local(&mut self.clients);
        usize::from(has_run)
    }

    fn may_run_job(&mut self, executor: &mut Executor, id: ClientId, write_bytes: usize) -> bool {
        if !self.clients[id].may_run() {
            return false;
        }
        // Once no more blocks can leave memory, the job runs all the same: its master had room.
        if executor.memory().is_awaited {
            self.clients[id].is_held = true;
            self.holds.memory.push(self.address(id, 0));
            return false;
        }
        let needs = Needs {
            shards: executor.runner.router.shards().collect(),
            write_bytes,
            is_divisible: false,
            linked: Linked::default(),
        };
        matches!(self.choose_way(executor, id, needs), Way::Here)
    }

    fn run_job(&mut self, executor: &mut Executor, id: ClientId, conduit: &Conduit) {
        let Some(job) = conduit.take_job() else {
            return;
        };
        executor.runner.start_clock();
        let (_, shards) = executor.at_hand();
        let is_full = self.role.is_disk_full() || shards.iter().any(|it| it.journal.is_full());
        let refusal = if !self.role.is_leading() || shards[0].journal.role() == Role::Replica {
            Some(Refusal::NotLeading)
        } else if is_full && matches!(job, Job::Load(_) | Job::Apply(_)) {
            Some(Refusal::NoRoom(job))
        } else {
            self.do_job(executor, id, job).err().map(Refusal::Failed)
        };
        let (_, shards) = executor.at_hand();
        conduit.report(Report {
            bookmark: shards[0].bookmark.clone(),
            has_keys: has_keys(shards),
            refusal,
        });
        let output = &mut self.clients[id].output;
        let offset = output.offset();
        output.tail().push(b'+');
        self.finish_session_work(executor, id, Some(offset));
    }

    fn do_job(&mut self, executor: &mut Executor, id: ClientId, job: Job) -> Result<(), String> {
        let (runner, shards) = executor.at_hand();
        let stored = shards[0].bookmark.as_deref().cloned();
        // The setting counts only for data that has never followed.
        let configured = (runner.config.replicaof.clone()).filter(|_| stored.is_none());
        let old = stored.filter(|it| it.phase != Phase::Ended);
        let blank = |master: Address| Bookmark {
            master,
            phase: Phase::Waiting,
            place: StreamPlace::default(),
        };
        let mut bookmark = match (old, &job, configured) {
            (Some(old), ..) => old,
            (None, Job::Follow(_), _) | (None, Job::Attach, Some(_)) if has_keys(shards) => {
                return Err(OWN_KEYS.into());
            }
            (None, Job::Follow(master), _) => blank(master.clone()),
            (None, Job::Attach | Job::TakeOver, Some(master)) => blank(master),
            (None, Job::Attach | Job::TakeOver, None) => return Ok(()),
            (None, ..) => return Err("this server no longer follows".into()),
        };
        let mut outcome = Ok(());
        match job {
            Job::Attach => {}
            Job::Follow(master) => bookmark.master = master,
            Job::Clear => {
                self.run_own_commands(executor, id, Db::default(), FLUSHALL)?;
                (bookmark.phase, bookmark.place) = (Phase::Loading, StreamPlace::default());
            }
            Job::Load(pieces) => {
                return (pieces.into_iter()).try_for_each(|it| self.load_piece(executor, id, it));
            }
            Job::Resume(place) => (bookmark.phase, bookmark.place) = (Phase::Current, place),
            Job::Apply(bytes) => outcome = self.apply(executor, id, &mut bookmark, &bytes),
            Job::TakeOver => {
                if bookmark.phase == Phase::Loading {
                    tracing::warn!("removing the keys of a dump that was only partly loaded");
                    self.run_own_commands(executor, id, Db::default(), FLUSHALL)?;
                }
                bookmark.phase = Phase::Ended;
            }
        }
        let ((runner, shards), bookmark) = (executor.at_hand(), Arc::new(bookmark));
        (shards.iter_mut()).for_each(|shard| shard.set_bookmark(bookmark.clone()));
        runner.shared.follow_bookmark(&bookmark);
        outcome
    }

    fn load_piece(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        piece: Piece,
    ) -> Result<(), String> {
        let key = match piece {
            Piece::Commands(db, bytes) => return self.run_own_commands(executor, id, db, &bytes),
            Piece::Key(key) => *key,
        };
        let content = Content::Dumped {
            value: key.value,
            payload: Payload::verify(&key.payload).expect("the reader has made it"),
            settings: &key.settings,
        };
        let (runner, shards) = executor.at_hand();
        (runner.keyspace(shards, key.db)).put(&key.name, content, key.expires_at_ms);
        Ok(())
    }
}
