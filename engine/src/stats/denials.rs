//! The latest refusals, for `ACL LOG`.

use std::collections::VecDeque;

use super::ClientReport;
use crate::acl::Denial;

/// A denial is added to a like one among this many of the newest, unless that is older than this.
const MERGED_ENTRIES: usize = 10;
const MERGED_WITHIN_MS: u64 = 60_000;

pub struct DenialEntry {
    pub id: u64,
    pub denial: Denial,
    /// Where the command stood, in the word that `ACL LOG` has for it.
    pub context: &'static str,
    pub count: u64,
    /// The last one that was refused.
    pub client: ClientReport,
    pub created_ms: u64,
    pub updated_ms: u64,
}

#[derive(Default)]
pub struct DenialLog {
    /// The newest first.
    pub entries: VecDeque<DenialEntry>,
    /// For each [`crate::acl::Reason`].
    pub counts: [u64; 4],
    next_id: u64,
}

impl DenialLog {
    pub fn add(&mut self, denial: Denial, client: ClientReport, now_ms: u64, max_len: u64) {
        self.counts[denial.reason as usize] += 1;
        let context = match (client.is_in_script, client.queued_commands) {
            (true, _) => "lua",
            (false, Some(_)) => "multi",
            (false, None) => "toplevel",
        };
        let like = self.entries.iter().take(MERGED_ENTRIES).position(|entry| {
            (&entry.denial, entry.context) == (&denial, context)
                && entry.updated_ms.abs_diff(now_ms) <= MERGED_WITHIN_MS
        });
        let (id, count, created_ms) = match like.and_then(|place| self.entries.remove(place)) {
            Some(old) => (old.id, old.count + 1, old.created_ms),
            None => {
                self.next_id += 1;
                (self.next_id - 1, 1, now_ms)
            }
        };
        self.entries.push_front(DenialEntry {
            id,
            denial,
            context,
            count,
            client,
            created_ms,
            updated_ms: now_ms,
        });
        self.entries.truncate(max_len as usize);
    }
}
