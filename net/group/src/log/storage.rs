//! The log, in the shape that openraft asks for.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};

use futures_util::{Stream, TryStreamExt, stream};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};

use super::{Log, Record};
use crate::types::{Entry, LogId, Types, Vote};

impl Log {
    fn clamp(&self, range: impl RangeBounds<u64>) -> Range<u64> {
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => index + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index + 1,
            Bound::Excluded(&index) => index,
            Bound::Unbounded => u64::MAX,
        };
        let index = self.index();
        start.max(index.start())..end.min(index.end())
    }

    /// Holds one batch at a time.
    fn stream(&self, range: Range<u64>) -> impl Stream<Item = io::Result<Entry>> + use<> {
        let batches = stream::try_unfold((self.clone(), range), |(log, range)| async move {
            let entries = log.read(range.clone()).await?;
            let rest = range.start + entries.len() as u64..range.end;
            let is_over = entries.is_empty();
            let batch = stream::iter(entries.into_iter().map(Ok));
            io::Result::Ok((!is_over).then_some((batch, (log, rest))))
        });
        Box::pin(batches.try_flatten())
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug,
    {
        self.stream(self.clamp(range)).try_collect().await
    }

    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug,
    {
        self.stream(self.clamp(range))
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.index().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let index = self.index();
        Ok(LogState {
            last_purged_log_id: index.purged,
            last_log_id: index.last(),
        })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.store(Record::Vote(*vote)).await;
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry>,
    {
        for entry in entries {
            self.push(Record::Entry(entry));
        }
        self.0.state.borrow_mut().callbacks.push(callback);
        self.0.queued.notify();
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.store(Record::Truncate(last.next_index())).await;
        Ok(())
    }

    /// If a crash undoes it, the entries are merely there again.
    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.push(Record::Purge(last));
        Ok(())
    }
}
