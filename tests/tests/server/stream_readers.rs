//! Readers of one stream share what `XREAD` has written, and none may see the difference.

use fastrand::Rng;
use ringtide_tests::{Client, Reply, Server, THREAD_COUNTS};

const KEYS: [&str; 2] = ["feed", "other"];

/// Reads on from `after`, and compares the reply with that of `XRANGE`, which shares nothing.
fn read_on(client: &mut Client, key: &str, after: &mut String, count: usize) {
    let read = client.call(format!("XREAD COUNT {count} STREAMS {key} {after}"));
    let range = client.call(format!("XRANGE {key} ({after} + COUNT {count}"));
    let entries: &[Reply] = if read.is_null() {
        &[]
    } else {
        read[0][1].items()
    };
    assert_eq!(entries, range.items(), "{count} of {key} after {after}");
    if let Some(last) = entries.last() {
        *after = last[0].text().to_owned();
    }
}

/// The IDs start anew whenever a stream does, so stale entries would fit.
fn change(client: &mut Client, rng: &mut Rng, key: &str) {
    let other = KEYS[usize::from(key == KEYS[0])];
    let newest = client.call(format!("XREVRANGE {key} + - COUNT 3"));
    let recent = (newest.items().last()).map_or("1-1", |entry| entry[0].text());
    let commands = match rng.u8(..100) {
        0..3 => vec![format!("XDEL {key} {recent}")],
        3..5 => vec![format!("XTRIM {key} MAXLEN 2")],
        5 => vec![format!("DEL {key}")],
        6 => vec![format!("COPY {other} {key} REPLACE")],
        7 => vec![format!("RENAME {other} {key}")],
        _ => (0..rng.u8(1..8))
            .map(|_| {
                format!(
                    "XADD {key} 1-* f {}{}",
                    rng.u32(..),
                    "x".repeat(rng.usize(..6000))
                )
            })
            .collect(),
    };
    client.pipeline(commands);
}

#[test]
fn readers_that_follow_each_other_see_every_change() {
    for threads in THREAD_COUNTS {
        let (server, mut rng) = (Server::start(threads), Rng::with_seed(threads as u64));
        let mut client = server.client();
        let mut readers = vec!["0-0".to_owned(); 8];
        let mut places = vec!["0-0".to_owned()];
        for _ in 0..2500 {
            let reader = rng.usize(..readers.len());
            let (key, after) = (KEYS[reader % 2], &mut readers[reader]);
            match rng.u8(..20) {
                0..5 => change(&mut client, &mut rng, key),
                5..8 => {
                    *after =
                        places[rng.usize(places.len().saturating_sub(20)..places.len())].clone()
                }
                8 => *after = "0-0".to_owned(),
                9..11 => read_on(&mut client, key, after, rng.usize(1..10)),
                _ => read_on(&mut client, key, after, 1000),
            }
            places.push(after.clone());
        }
    }
}

#[test]
fn a_reader_that_is_further_behind_than_what_is_kept_gets_every_entry() {
    for threads in THREAD_COUNTS {
        let server = Server::start(threads);
        let mut client = server.client();
        let mut readers = vec!["0-0".to_owned(); 4];
        for round in 1..=200 {
            client.call(format!("XADD feed 1-* f {round}{}", "x".repeat(5000)));
            for (after, period) in readers.iter_mut().zip([1, 1, 20, 100]) {
                if round % period == 0 {
                    read_on(&mut client, "feed", after, 1000);
                }
            }
        }
        assert_eq!(readers, ["1-199"; 4]);
    }
}
