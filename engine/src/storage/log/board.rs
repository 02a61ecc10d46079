//! Where the shards find out together which rounds of writes are stored in all of their logs.
//!
//! A round that writes on several shards leaves a mark with its stamp in the log of each. Recovery
//! cuts a log at the first mark that another log lacks, and that can cut further logs. So a round is
//! sure to be recovered once every mark through its stamp is stored, on whichever shard.

use crossbeam_utils::CachePadded;

use crate::base::{ShardId, ShardSet};
use crate::sync::primitive::{AtomicU64, Ordering, fence};

struct Log {
    /// The highest stamp of a mark that has been sent to it.
    expected: AtomicU64,
    /// It has stored all its marks through this stamp.
    stored: AtomicU64,
}

pub struct Board {
    logs: Box<[CachePadded<Log>]>,
    highest_stored: CachePadded<AtomicU64>,
    committed: CachePadded<AtomicU64>,
}

impl Board {
    pub fn new(shard_count: usize) -> Self {
        let log = |_| {
            CachePadded::new(Log {
                expected: AtomicU64::new(0),
                stored: AtomicU64::new(0),
            })
        };
        Self {
            logs: (0..shard_count).map(log).collect(),
            highest_stored: CachePadded::new(AtomicU64::new(0)),
            committed: CachePadded::new(AtomicU64::new(0)),
        }
    }

    /// To be called before the round with this stamp is finished, so before any shard passes it.
    pub fn expect(&self, members: ShardSet, stamp: u64) {
        for shard in members {
            let log = &self.logs[shard.index()];
            log.expected.fetch_max(stamp, Ordering::AcqRel);
        }
    }

    /// Notes that a shard, which has passed `stamp`, has stored all its marks through it. If that
    /// commits more rounds, returns the last of them, and the shards that may be waiting for that.
    pub fn store(&self, shard: ShardId, stamp: u64) -> Option<(u64, ShardSet)> {
        let own = &self.logs[shard.index()];
        own.stored.store(stamp, Ordering::Release);
        let highest = self.highest_stored.fetch_max(stamp, Ordering::AcqRel);
        // Of two shards that store together, at least one sees that both have.
        fence(Ordering::SeqCst);
        let reach = |log: &CachePadded<Log>| {
            let stored = log.stored.load(Ordering::Acquire);
            (stored < log.expected.load(Ordering::Acquire)).then_some(stored)
        };
        let lagging = self.logs.iter().filter_map(reach);
        let committed = lagging.fold(highest.max(stamp), u64::min);
        let before = self.committed.fetch_max(committed, Ordering::AcqRel);
        (committed > before).then(|| {
            let logs = (0..).map(ShardId).zip(&self.logs);
            let waiting = logs.filter(|(_, log)| log.expected.load(Ordering::Acquire) > before);
            (committed, waiting.map(|(shard, _)| shard).collect())
        })
    }
}

#[cfg(all(test, loom))]
mod models {
    use loom::sync::Arc;
    use loom::thread;

    use super::*;

    /// Round 1 is on shards 0 and 1, and round 2 on shards 0 and 2.
    fn two_rounds() -> Arc<Board> {
        let board = Board::new(3);
        board.expect([0, 1].map(ShardId).into_iter().collect(), 1);
        board.expect([0, 2].map(ShardId).into_iter().collect(), 2);
        Arc::new(board)
    }

    #[test]
    fn board_commits_a_round_once_the_last_log_has_it() {
        loom::model(|| {
            let board = two_rounds();
            assert_eq!(board.store(ShardId(0), 2), None);
            let other = board.clone();
            let other = thread::spawn(move || other.store(ShardId(1), 1));
            let outcomes = [board.store(ShardId(2), 2), other.join().unwrap()];
            let told = outcomes.into_iter().flatten().find(|it| it.0 == 2);
            let (_, told) = told.expect("both rounds are committed");
            assert!(told.contains(ShardId(0)) && told.contains(ShardId(2)));
        });
    }

    #[test]
    fn board_commits_nothing_that_rests_on_a_round_which_is_not_stored() {
        loom::model(|| {
            let board = two_rounds();
            let other = board.clone();
            let other = thread::spawn(move || other.store(ShardId(0), 2));
            assert_eq!(board.store(ShardId(2), 2), None);
            assert_eq!(other.join().unwrap(), None);
        });
    }
}
