//! Gives the data the committed entries, and has its role follow that of the host.

use std::io;
use std::time::Duration;

use openraft::{EntryPayload, LogIdOptionExt};
use ringtide_engine::FromGroup;
use tracing::{info, warn};

use crate::data::Phase;
use crate::host::Host;
use crate::types::{Entry, GroupId, Membership, Meta, term_of, weight_of};
use crate::{position, runtime, status};

struct Feed<'a> {
    host: &'a Host,
    group: GroupId,
    /// The session of the data that the next two are about.
    session: u64,
    next_index: u64,
    membership: Membership,
    /// Since when the leader has had no majority.
    alone_since: Option<Duration>,
    /// No entry from this one on was shown to a client before the data opened. Only a leader can tell.
    shown_end: Option<u64>,
    /// The data serves no reads yet.
    is_loading: bool,
}

/// Returns if the data has lost what the log cannot give it again.
pub async fn run(host: &Host, group: GroupId) -> io::Result<()> {
    let mut feed = Feed {
        host,
        group,
        session: 0,
        next_index: 0,
        membership: Membership::default(),
        alone_since: None,
        shown_end: None,
        is_loading: true,
    };
    while !host.data.state().has_shrunk {
        feed.follow_session();
        feed.adjust_role();
        feed.end_loading();
        match feed.is_due() {
            true => feed.send_entries().await?,
            false => host.data.changed.next().await,
        }
    }
    Ok(())
}

impl Feed<'_> {
    fn follow_session(&mut self) {
        let session = self.host.data.session_id();
        if std::mem::replace(&mut self.session, session) != session {
            let start = self.host.checkpoint_meta();
            self.next_index = start.as_ref().map(|meta| meta.log_id).next_index();
            self.membership = start.map(|meta| meta.membership).unwrap_or_default();
            let committed_end = self.host.data.state().committed.next_index();
            self.shown_end = self.shown_end.map(|end| end.max(committed_end));
            self.is_loading = true;
        }
    }

    /// Data opens at its checkpoint, and a read of that would take back what clients have seen since.
    fn end_loading(&mut self) {
        if !self.is_loading
            || self.host.data.phase() != Phase::Replica
            || self.host.group().is_none()
        {
            return;
        }
        // A leader knows all that has committed once an entry of its own term has.
        let reported = self.host.metrics(|it| {
            (it.cluster_committed).filter(|committed| term_of(committed) == it.current_term)
        });
        self.shown_end = self.shown_end.or(reported.map(|it| it.index + 1));
        if self.shown_end.is_some_and(|end| self.next_index >= end) {
            self.is_loading = false;
            self.host.data.tell(FromGroup::Follow);
        }
    }

    fn adjust_role(&mut self) {
        let (host, data) = (self.host, &self.host.data);
        let (phase, leading) = (data.phase(), host.leading_term());
        let has_majority = leading.is_some() && status::has_quorum(host);
        self.alone_since = (phase.term().is_some() && !has_majority)
            .then(|| self.alone_since.unwrap_or_else(runtime::now));
        let is_hopeless = |since| runtime::now() - since > host.settings.patience();
        let is_handing_over = data.state().is_handing_over;
        match phase {
            Phase::Leader { term } | Phase::Draining { term } => {
                if leading != Some(term) {
                    self.depose("this host no longer leads");
                } else if self.alone_since.is_some_and(is_hopeless) {
                    self.depose("this host cannot reach a majority of its group");
                }
            }
            Phase::Closed => {}
            _ if is_handing_over => {}
            Phase::Drained | Phase::Replica => match leading {
                Some(term)
                    if has_majority && !host.is_stopping.get() && self.has_caught_up(term) =>
                {
                    info!(term, "taking writes as the leader");
                    (self.is_loading, self.shown_end) = (false, Some(self.next_index));
                    data.tell(FromGroup::Lead { term });
                }
                _ if phase == Phase::Drained && !has_majority => data.tell(FromGroup::Follow),
                _ => {}
            },
        }
    }

    fn depose(&self, why: &str) {
        warn!("{why}; closing its clients, and reloading the committed data");
        self.host.data.tell(FromGroup::Depose);
    }

    /// Whether the data has been sent the whole log, which ends in this term and cannot grow unasked.
    fn has_caught_up(&self, term: u64) -> bool {
        let index = self.host.log.index();
        !self.host.data.state().is_proposing
            && self.next_index == index.end()
            && index.last().is_some_and(|last| term_of(&last) == term)
    }

    fn is_due(&self) -> bool {
        let state = self.host.data.state();
        state.session.phase != Phase::Closed
            && self.next_index < state.committed.next_index()
            && state.session.unapplied_bytes <= self.host.settings.limits.cache_bytes / 4
    }

    async fn send_entries(&mut self) -> io::Result<()> {
        let end = self.host.data.state().committed.next_index();
        let entries = self.host.log.read(self.next_index..end).await?;
        if entries.is_empty() && self.host.data.session_id() == self.session {
            return Err(io::Error::other(format!(
                "the log lacks entry {}",
                self.next_index
            )));
        }
        for entry in entries {
            self.send(entry).await;
        }
        Ok(())
    }

    async fn send(&mut self, entry: Entry) {
        let (data, log_id, weight) = (&self.host.data, entry.log_id, weight_of(&entry));
        let own_term = data.phase().term();
        let (mut number, mut bytes) = (None, Vec::new());
        match entry.payload {
            EntryPayload::Normal(proposal) if own_term.is_some() => number = Some(proposal.number),
            EntryPayload::Normal(it) => {
                bytes = runtime::on_bytes(it.bytes.len(), move || it.bytes.to_vec()).await;
            }
            EntryPayload::Membership(it) => self.membership = Membership::new(Some(log_id), it),
            EntryPayload::Blank => {}
        }
        if data.session_id() != self.session {
            return;
        }
        if own_term.is_some_and(|term| term != term_of(&log_id)) {
            return self.depose("this host no longer leads");
        }
        let membership = self.membership.clone();
        let position = position::encode(self.group, &Meta { log_id, membership });
        self.next_index = log_id.index + 1;
        if let Some(number) = number {
            data.state_mut().session.applied_index = log_id.index;
            return data.tell(FromGroup::Committed { number, position });
        }
        if data.phase() == Phase::Drained && !bytes.is_empty() {
            data.tell(FromGroup::Follow);
        }
        data.tell(FromGroup::Apply { position, bytes });
        let session = &mut data.state_mut().session;
        session.unapplied.push_back((log_id.index, weight));
        session.unapplied_bytes += weight;
    }
}
