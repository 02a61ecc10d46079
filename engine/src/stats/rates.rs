//! How fast streams grow and channels get messages, from one `TOP` to the next.

use std::cmp::Reverse;
use std::iter::{Flatten, Peekable};
use std::{mem, vec};

use xxhash_rust::xxh3::xxh3_64;

use super::TOP_ROWS;
use super::part::ChannelRow;
use crate::keyspace::Db;
use crate::pubsub::ChannelCounts;

/// A rate over less time would be noise. One who asks sooner gets the last rates again.
const SHORTEST_WINDOW_NS: u64 = 200_000_000;
/// Marks sit in pages, so that growth never copies them all.
const PAGE_LEN: usize = 4096;

struct Window {
    began_ns: u64,
}

impl Window {
    /// Begins the next one and returns this one's length in seconds, if it is long enough.
    fn close(&mut self, now_ns: u64) -> Option<f64> {
        let length_ns = now_ns.saturating_sub(self.began_ns);
        (length_ns >= SHORTEST_WINDOW_NS).then(|| {
            self.began_ns = now_ns;
            length_ns as f64 / 1e9
        })
    }
}

/// One stream, as a window began.
struct Mark {
    place: (Db, u32),
    name_hash: u32,
    per_second: f32,
    entries_added: u64,
}

/// Walks meet the streams in the order of their places, so each reads the last one's marks in turn.
pub struct StreamRates {
    window: Window,
    seconds: Option<f64>,
    earlier: Peekable<Flatten<vec::IntoIter<Vec<Mark>>>>,
    marks: Vec<Vec<Mark>>,
}

impl StreamRates {
    pub fn new(now_ns: u64) -> Self {
        Self {
            window: Window { began_ns: now_ns },
            seconds: None,
            earlier: Vec::new().into_iter().flatten().peekable(),
            marks: Vec::new(),
        }
    }

    pub fn begin_walk(&mut self, now_ns: u64) {
        self.seconds = self.window.close(now_ns);
        self.earlier = mem::take(&mut self.marks).into_iter().flatten().peekable();
    }

    /// Entries a second. Zero for a stream that the last walk did not meet.
    pub(super) fn measure(&mut self, place: (Db, u32), name: &[u8], entries_added: u64) -> f64 {
        while self.earlier.next_if(|mark| mark.place < place).is_some() {}
        let name_hash = xxh3_64(name) as u32;
        let is_same = |mark: &Mark| (mark.place, mark.name_hash) == (place, name_hash);
        let fresh = |per_second| Mark {
            place,
            name_hash,
            per_second,
            entries_added,
        };
        let mark = match (self.earlier.next_if(is_same), self.seconds) {
            (None, _) => fresh(0.0),
            (Some(earlier), None) => earlier,
            (Some(earlier), Some(seconds)) => {
                let added = entries_added.saturating_sub(earlier.entries_added);
                fresh((added as f64 / seconds) as f32)
            }
        };
        let per_second = mark.per_second.into();
        match self.marks.last_mut() {
            Some(page) if page.len() < PAGE_LEN => page.push(mark),
            _ => self.marks.push(vec![mark]),
        }
        per_second
    }
}

pub struct ChannelRates {
    window: Window,
    rows: Vec<ChannelRow>,
}

impl ChannelRates {
    pub fn new(now_ns: u64) -> Self {
        Self {
            window: Window { began_ns: now_ns },
            rows: Vec::new(),
        }
    }

    /// Gives more rows than `TOP` shows, since a channel may be busy only in the sum over cores.
    pub fn measure(&mut self, channel_counts: &mut ChannelCounts, now_ns: u64) -> Vec<ChannelRow> {
        if let Some(seconds) = self.window.close(now_ns) {
            let mut counts: Vec<_> = channel_counts.drain().collect();
            counts.sort_unstable_by_key(|count| Reverse(count.messages));
            counts.truncate(2 * TOP_ROWS);
            let rows = counts.into_iter().map(|count| ChannelRow {
                name: count.channel,
                receivers: count.receivers,
                per_second: count.messages as f64 / seconds,
            });
            self.rows = rows.collect();
        }
        self.rows.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_needs_the_same_stream_in_two_walks_that_are_far_enough_apart() {
        let mut rates = StreamRates::new(0);
        let mut walk = |now_ms: u64, streams: &[(u32, &str, u64)]| -> Vec<f64> {
            rates.begin_walk(now_ms * 1_000_000);
            let measure = |&(position, name, added): &(u32, &str, u64)| {
                rates.measure((Db::default(), position), name.as_bytes(), added)
            };
            streams.iter().map(measure).collect()
        };
        assert_eq!(walk(0, &[(0, "a", 5), (1, "b", 5), (2, "c", 5)]), [0.0; 3]);
        assert_eq!(walk(2000, &[(1, "other", 90), (2, "c", 25)]), [0.0, 10.0]);
        assert_eq!(walk(2001, &[(2, "c", 26)]), [10.0]);
        assert_eq!(walk(3000, &[(2, "c", 28)]), [3.0]);
    }
}
