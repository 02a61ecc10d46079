use std::io::ErrorKind;

use bytes::Bytes;
use openraft::EntryPayload;
use openraft::raft::AppendEntriesRequest;

use super::fuzzing::{Talk, accept, check, connect, frame, member, settings, talk};
use super::{Offer, Request};
use crate::settings::Settings;
use crate::types::{Entry, Meta, Proposal, Vote, log_id};

const SECRET: &str = "sixteen bytes or more";

/// Each end runs again with all that the other has sent, until the handshake is through.
fn handshake(connector: &Settings, acceptor: &Settings) -> (Talk, Talk) {
    let mut answer = (Ok(()), Vec::new());
    for _ in 0..2 {
        answer = accept(
            acceptor.clone(),
            2,
            &connect(connector.clone(), 1, &answer.1).1,
        );
    }
    (connect(connector.clone(), 1, &answer.1), answer)
}

fn reason(talk: Talk) -> String {
    talk.0.unwrap_err().to_string()
}

#[test]
fn only_hosts_with_the_same_secret_trust_each_other() {
    for (ours, theirs) in [(SECRET, SECRET), ("", "")] {
        let (connector, acceptor) = handshake(&settings(ours), &settings(theirs));
        assert!(connector.0.is_ok() && acceptor.0.is_ok());
    }
    for (ours, theirs) in [
        (SECRET, "another of that length"),
        (SECRET, ""),
        ("", SECRET),
    ] {
        let (connector, acceptor) = handshake(&settings(ours), &settings(theirs));
        assert!(reason(connector).contains("peer-secret"));
        assert!(reason(acceptor).contains("peer-secret"));
    }
}

#[test]
fn a_recorded_handshake_is_of_no_use_at_another_time_or_host() {
    let (connector, acceptor) = handshake(&settings(SECRET), &settings(SECRET));
    assert!(reason(accept(settings(SECRET), 3, &connector.1)).contains("peer-secret"));
    assert!(reason(connect(settings(SECRET), 3, &acceptor.1)).contains("peer-secret"));
    let other = Settings {
        address: "127.0.0.1:7102".parse().unwrap(),
        ..settings(SECRET)
    };
    assert!(reason(accept(other, 2, &connector.1)).contains("was dialled as"));
}

#[test]
fn a_host_without_a_secret_dials_only_loopback() {
    let (outcome, sent) = talk(0, b"", async |_| {
        super::connect(&settings(""), "192.0.2.1:7101", None)
            .await
            .map(drop)
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::PermissionDenied);
    assert!(sent.is_empty());
}

fn append(ids: &[(u64, u64)]) -> Request {
    let entry = |&(term, index)| Entry {
        log_id: log_id(term, index),
        payload: EntryPayload::Normal(Proposal {
            number: index,
            bytes: Bytes::from_static(b"records"),
        }),
    };
    Request::Append(AppendEntriesRequest {
        vote: Vote::new_committed(3, 1),
        prev_log_id: Some(log_id(2, 4)),
        entries: ids.iter().map(entry).collect(),
        leader_commit: None,
    })
}

fn offer(name: &str) -> Request {
    Request::Offer(Box::new(Offer {
        vote: Vote::new_committed(3, 1),
        meta: Meta {
            log_id: log_id(2, 4),
            membership: Default::default(),
        },
        seed: None,
        source: 1,
        manifest: Bytes::new(),
        files: vec![(name.to_owned(), 9)],
    }))
}

fn is_taken(bytes: &[u8], is_addressed: bool) -> bool {
    let read = async move |socket| member(socket).next_request(is_addressed).await.map(drop);
    talk(0, bytes, read).0.is_ok()
}

#[test]
fn requests_that_break_the_rules_are_refused() {
    let sound = [append(&[(2, 5), (3, 6)]), offer("00000001.segment")];
    for request in &sound {
        assert!(is_taken(&frame(request), true));
        assert!(!is_taken(&frame(request), false));
    }
    let unsound = [
        append(&[(2, 6)]),
        append(&[(1, 5)]),
        append(&[(4, 5)]),
        offer("../log/00000001.raft"),
        offer("manifest"),
    ];
    assert!(!unsound.iter().any(|it| is_taken(&frame(it), true)));
}

#[test]
fn a_frame_with_any_bit_flipped_or_any_end_missing_is_refused() {
    let sound = frame(&append(&[(2, 5), (3, 6)]));
    for bit in 0..8 * sound.len() {
        let mut bytes = sound.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(!is_taken(&bytes, true));
        assert!(!is_taken(&sound[..bit / 8], true));
        (0..4).for_each(|mode| check(&[&[mode], &bytes[8..]].concat()));
    }
}
