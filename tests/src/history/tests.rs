use super::call::Call::{self, Get, GetMany, Increment, SetMany, Transaction, Watch};
use super::model::{Model, Value};
use super::{History, Verdict, search};
use crate::Reply;

enum Event {
    Send(usize, Call),
    /// In RESP, with a space for each line end.
    Hear(usize, &'static str),
}
use Event::{Hear, Send};

/// Of three connections and two keys, which hold `end` afterwards. Zero stands for no key.
fn is_explained(events: impl IntoIterator<Item = Event>, end: [i64; 2]) -> bool {
    let mut history = History::new(0);
    history.start = Model::holding(vec![None; 2]);
    history.connections.resize_with(3, Default::default);
    for event in events {
        match event {
            Send(connection, call) => history.record(connection, call),
            Hear(connection, text) => {
                let wire = text.replace(' ', "\r\n") + "\r\n";
                let mut rest = wire.as_bytes();
                while !rest.is_empty() {
                    history.receive(connection, Reply::read(&mut rest).unwrap());
                }
            }
        }
    }
    let end = end.map(|value| (value != 0).then_some(Value::Number(value)));
    search::judge(&history, Some(&Model::holding(end.into()))) == Verdict::Explained
}

fn two_writes() -> [Event; 2] {
    [Send(0, Increment(0)), Send(0, Increment(1))]
}

#[test]
fn a_reader_may_see_any_prefix_of_a_pipeline_and_nothing_else() {
    let sees = |reply| {
        let read = [
            Send(1, GetMany(vec![0, 1])),
            Hear(1, reply),
            Hear(0, ":1 :1"),
        ];
        is_explained(two_writes().into_iter().chain(read), [1, 1])
    };
    assert!(sees("*2 $-1 $-1") && sees("*2 $1 1 $-1") && sees("*2 $1 1 $1 1"));
    assert!(!sees("*2 $-1 $1 1"));
}

#[test]
fn a_read_is_stale_only_if_it_began_after_the_write_was_answered() {
    let write = || Send(0, Increment(0));
    assert!(is_explained(
        [write(), Send(1, Get(0)), Hear(0, ":1"), Hear(1, "$-1")],
        [1, 0]
    ));
    assert!(!is_explained(
        [write(), Hear(0, ":1"), Send(1, Get(0)), Hear(1, "$-1")],
        [1, 0]
    ));
}

#[test]
fn a_crash_keeps_a_prefix_with_all_that_was_answered_or_seen() {
    let keeps = |end| is_explained(two_writes(), end);
    assert!(keeps([0, 0]) && keeps([1, 0]) && keeps([1, 1]) && !keeps([0, 1]));
    assert!(!is_explained(
        [Send(0, Increment(0)), Hear(0, ":1")],
        [0, 0]
    ));
    assert!(!is_explained(
        [Send(0, Increment(0)), Send(1, Get(0)), Hear(1, "$1 1")],
        [0, 0]
    ));
    assert!(!is_explained([Send(0, SetMany(vec![0, 1], 7))], [7, 0]));
}

#[test]
fn a_transaction_fails_just_if_a_watched_key_changed() {
    let gives = |changed, reply, end| {
        let events = [
            Send(0, Watch(vec![0])),
            Hear(0, "+OK"),
            Send(1, Increment(changed)),
            Hear(1, ":1"),
            Send(0, Transaction(vec![Get(1)])),
            Hear(0, "+OK +QUEUED"),
            Hear(0, reply),
        ];
        is_explained(events, end)
    };
    assert!(gives(0, "*-1", [1, 0]) && !gives(0, "*1 $-1", [1, 0]));
    assert!(gives(1, "*1 $1 1", [0, 1]) && !gives(1, "*-1", [0, 1]));
}
