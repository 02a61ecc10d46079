//! A start that serves before it has read the sealed blocks.

use fastrand::Rng;
use ringtide_tests::{Command, Launch, Server, THREAD_COUNTS, wait_until};

use super::history::text;
use super::image::Image;
use super::{NO_AUTOMATIC_CHECKPOINTS, folder};

pub const ALL_READ: &str = "read and checked the remaining blocks";

/// Has some MiB in segments, a copy that shares them, and a log that changes both.
fn saved(threads: usize) -> Server {
    let launch = Launch::ringtide(threads).flags(NO_AUTOMATIC_CHECKPOINTS);
    let (server, mut rng) = (launch.start(), Rng::with_seed(4));
    let mut client = server.client();
    let mut add = |id| Command::from(format!("XADD feed {id} f")).arg(text(&mut rng, 1000));
    client.pipeline((1..=6000).map(&mut add));
    client.check("COPY feed copy", ":1");
    client.check("SAVE", "+OK");
    client.check("XDEL feed 1500 4001", ":2");
    client.check("XTRIM copy MINID 3002", ":3001");
    server
}

#[test]
fn every_block_is_served_from_the_start_and_outlasts_a_compaction() {
    for threads in THREAD_COUNTS {
        let mut server = saved(threads);
        let before = Image::of(&server);
        server.restart();
        assert!(Image::of(&server).differences(&before).is_empty());
        wait_until("all is read", || server.log().contains(ALL_READ));

        let kept = server.client().call("XRANGE feed 5001 +");
        server.restart();
        let commands = ["DEL copy", "XTRIM feed MINID 5001", "SAVE", "SAVE"];
        let replies = server.client().pipeline(commands);
        assert!(!replies.iter().any(|reply| reply.is_error()));
        wait_until("the old segment is removed", || {
            folder::lengths(&folder::path(&server))
                .values()
                .sum::<u64>()
                < 4 << 20
        });
        server.restart();
        assert!(server.client().call("XRANGE feed - +") == kept);
    }
}

#[test]
fn a_damaged_block_that_nobody_asks_for_still_stops_the_server() {
    for threads in THREAD_COUNTS {
        let mut server = saved(threads);
        folder::stop(&mut server);
        let mut files = folder::read(&folder::path(&server));
        let (name, bytes) = files.iter_mut().max_by_key(|it| it.1.len()).unwrap();
        let (name, offset) = (name.clone(), bytes.len() / 8);
        bytes[offset] ^= 1;
        folder::restore(&server, &files);

        server.respawn_as(Launch::ringtide(threads));
        assert_eq!(server.wait_for_exit().code(), Some(1));
        let log = server.log();
        assert!(
            log.contains(&format!("{name} is damaged at offset")),
            "{log}"
        );
        assert!(
            log.contains("ready to accept"),
            "the start has read it: {log}"
        );
        assert!(log.contains("ringtide check") && !log.contains(ALL_READ));
        folder::check(&server, &["--repair"], 0);
        server.restart();
        let len = server.client().call("XLEN feed").integer();
        assert!((5990..5998).contains(&len), "{len}");
    }
}
