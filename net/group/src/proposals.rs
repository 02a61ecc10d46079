//! Takes the leader's proposals, and its requests to confirm that it still leads, to openraft.

use std::time::Duration;

use futures_util::FutureExt;
use openraft::ReadPolicy;
use openraft::impls::OneshotResponder;
use ringtide_engine::FromGroup;
use tracing::error;

use crate::data::Phase;
use crate::host::Host;
use crate::runtime;
use crate::types::{Leadership, Proposal};
use crate::wire::MOST_FRAME_BYTES;

/// openraft refuses while no majority has answered lately. That passes, or else `feed` ends the session.
const RETRY_PAUSE: Duration = Duration::from_millis(5);
/// Leaves room for what else is in a frame.
const MOST_PROPOSAL_BYTES: usize = MOST_FRAME_BYTES - (64 << 20);

/// A proposal builds on all before it, so it is handed in only once those are in the log.
pub async fn propose(host: &Host) {
    let data = &host.data;
    loop {
        (data
            .proposed
            .until(|| !data.state().session.proposals.is_empty()))
        .await;
        // A leader whose disk has stalled still has to finish what it has begun, to hand over.
        let is_draining = || matches!(data.phase(), Phase::Draining { .. });
        runtime::race(host.log.wait_for_room(), data.changed.until(is_draining)).await;
        let Some((term, proposal)) = data.state().session.proposals.front().cloned() else {
            continue;
        };
        if proposal.bytes.len() > MOST_PROPOSAL_BYTES {
            error!("a transaction is too large to replicate; closing all clients to undo it");
            data.tell(FromGroup::Depose);
            continue;
        }
        let session = data.session_id();
        data.state_mut().is_proposing = true;
        let is_appended = append(host, term, proposal).await;
        data.state_mut().is_proposing = false;
        if !is_appended {
            runtime::sleep(RETRY_PAUSE).await;
        } else if data.session_id() == session {
            data.state_mut().session.proposals.pop_front();
        }
    }
}

/// Returns whether it is in the log, or else the term is over.
async fn append(host: &Host, term: u64, proposal: Proposal) -> bool {
    let count = host.log.proposal_count();
    let (responder, outcome) = OneshotResponder::new_pair();
    let write = host.raft().write(proposal).responder(responder);
    write.with_leader(Leadership::new(term)).await.is_ok() && {
        runtime::race(host.log.wait_for_proposal_after(count), outcome.map(drop)).await;
        host.log.proposal_count() > count
    }
}

/// One round of heartbeats answers all that was asked before it began.
pub async fn confirm(host: &Host) {
    let data = &host.data;
    loop {
        let wanted = || data.state().session.confirmation;
        data.confirmation_wanted.until(|| wanted().is_some()).await;
        let (session, asked) = (data.session_id(), wanted());
        let (term, number) = asked.expect("it has just been seen");
        let is_leader = host
            .raft()
            .get_read_linearizer(ReadPolicy::ReadIndex)
            .await
            .is_ok();
        // A host stores its vote before it can lead in a later term.
        let is_same_term = host
            .log
            .index()
            .vote
            .is_some_and(|it| it.leader_id.term == term);
        if data.session_id() != session {
            continue;
        }
        if is_leader && is_same_term {
            data.state_mut()
                .session
                .confirmation
                .take_if(|it| Some(*it) == asked);
            data.tell(FromGroup::Confirmed { number });
        } else if data.phase().term() == Some(term) {
            runtime::sleep(RETRY_PAUSE).await;
        } else {
            data.state_mut()
                .session
                .confirmation
                .take_if(|it| Some(*it) == asked);
        }
    }
}
