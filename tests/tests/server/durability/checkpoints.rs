//! Checkpoints: the commands that ask for them, and what they leave on the disk.

use std::collections::BTreeMap;

use fastrand::Rng;
use ringtide_tests::{Client, Launch, Server, THREAD_COUNTS, alongside, wait_until};

use super::history::text;
use super::image::Image;
use super::{NO_AUTOMATIC_CHECKPOINTS, SETUPS, folder, launch};

const MIB: u64 = 1 << 20;

fn disk_use(server: &Server) -> u64 {
    folder::lengths(&folder::path(server)).values().sum()
}

/// Sends `command` with a value of 4 KiB, 256 times.
fn write_a_mib(client: &mut Client, command: &str) {
    let value = text(&mut Rng::with_seed(1), 4096);
    let command = ringtide_tests::Command::from(command).arg(value);
    let replies = client.pipeline(vec![command; 256]);
    assert!(!replies.iter().any(|reply| reply.is_error()));
}

#[test]
fn each_command_makes_a_checkpoint_that_info_reports() {
    for (threads, policy) in SETUPS {
        let mut server = launch(threads, policy)
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        let mut client = server.client();
        let commands = [
            ("SAVE", "+OK"),
            ("BGSAVE", "+Background saving started"),
            (
                "BGREWRITEAOF",
                "+Background append only file rewriting started",
            ),
        ];
        for (count, (command, reply)) in (1..).zip(commands) {
            client.check(format!("RPUSH jobs {}", "x".repeat(20_000)), ":?");
            let began: u64 = client.call("TIME")[0].text().parse().unwrap();
            client.check(command, reply);
            let mut info = |field| client.info("persistence", field);
            wait_until("it ends", || info("rdb_bgsave_in_progress") == 0);
            assert_eq!(info("aof_rewrite_in_progress"), 0);
            assert_eq!((info("rdb_saves"), info("aof_rewrites")), (count, count));
            assert!(info("aof_base_size") > count * 20_000);
            wait_until("the log is dropped", || {
                info("aof_current_size") < info("aof_base_size") + 1000
            });
            let saved_at = info("rdb_last_save_time");
            assert!(saved_at >= began);
            client.check("LASTSAVE", &format!(":{saved_at}"));
        }
        let saved_at = client.call("LASTSAVE");
        server.restart();
        assert_eq!(server.client().call("LASTSAVE"), saved_at);
    }
}

#[test]
fn a_capped_stream_under_endless_load_keeps_giving_its_disk_back() {
    for threads in THREAD_COUNTS {
        let flags = ["--auto-aof-rewrite-min-size", "256kb"];
        let server = Launch::ringtide(threads).flags(&flags).start();
        let mut client = server.client();
        let mut write = || write_a_mib(&mut client, "XADD capped MAXLEN ~ 50 * f");
        for _ in 0..3 {
            (0..8).for_each(|_| write());
            // How far the log runs ahead of a checkpoint depends on the machine.
            let ((), ()) = alongside(
                |goes_on| {
                    let mut client = server.client();
                    let add = format!("XADD capped MAXLEN ~ 50 * f {}", "x".repeat(1000));
                    while goes_on() {
                        client.check(&add, r#""?-?""#);
                    }
                },
                || wait_until("the folder is small", || disk_use(&server) < 5 * MIB),
            );
        }
        // Time alone would have brought fewer.
        assert!(client.info("persistence", "rdb_saves") >= 3);
    }
}

#[test]
fn deleted_data_leaves_the_disk_with_the_next_checkpoint() {
    for (threads, policy) in SETUPS {
        let server = launch(threads, policy).start();
        let mut client = server.client();
        (0..3).for_each(|_| write_a_mib(&mut client, "XADD events * f"));
        (0..3).for_each(|_| write_a_mib(&mut client, "RPUSH jobs"));
        client.check("SAVE", "+OK");
        assert!(client.info("persistence", "aof_base_size") > 6 * MIB);
        client.pipeline(["XTRIM events MAXLEN 0", "DEL jobs", "SAVE"]);
        assert!(segments(&server).is_empty());
    }
}

fn segments(server: &Server) -> BTreeMap<String, u64> {
    let mut files = folder::lengths(&folder::path(server));
    files.retain(|name, _| name.ends_with(".segment"));
    files
}

#[test]
fn sealed_blocks_are_written_once_through_saves_renames_and_restarts() {
    let mut server = launch(1, "everysec")
        .flags(NO_AUTOMATIC_CHECKPOINTS)
        .start();
    let mut client = server.client();
    (0..2).for_each(|_| write_a_mib(&mut client, "XADD events0 * f"));
    client.check("SAVE", "+OK");
    let first = segments(&server);
    let first_bytes: u64 = first.values().sum();
    assert!(first_bytes > 2 * MIB - 100_000);
    for (round, threads) in (1..).zip([1, 2, 5, 5]) {
        let mut client = server.client();
        client.check(format!("RENAME events{} events{round}", round - 1), "+OK");
        client.pipeline(vec![format!("XADD events{round} * f v"); 20]);
        client.check("SAVE", "+OK");
        assert!(client.info("persistence", "aof_base_size") < first_bytes + 100_000);
        server.restart_as(launch(threads, "everysec").flags(NO_AUTOMATIC_CHECKPOINTS));
        let now = segments(&server);
        assert!(first.keys().all(|name| now.contains_key(name)), "{now:?}");
        assert!(now.values().sum::<u64>() < first_bytes + 100_000, "{now:?}");
    }
    server.client().check("XLEN events4", ":592");
}

#[test]
fn a_copy_of_a_running_server_after_a_save_is_a_backup() {
    let mut server = launch(2, "everysec").start();
    let mut client = server.client();
    write_a_mib(&mut client, "XADD events * f");
    client.check("CONFIG SET auto-aof-rewrite-percentage 0", "+OK");
    client.check("SAVE", "+OK");
    let backup = folder::read(&folder::path(&server));
    let before = Image::of(&server);
    client.pipeline(["FLUSHALL", "SAVE"]);
    server.kill();
    folder::restore(&server, &backup);
    server.restart();
    Image::of(&server).assert_is(&before, "after a restore");
}

/// Each checkpoint adds to a segment that ends in the middle of a block, so direct writes and
/// those through the page cache meet there.
#[test]
fn checkpoints_that_add_to_one_segment_keep_every_byte_and_no_descriptor() {
    for threads in THREAD_COUNTS {
        let launch = Launch::ringtide(threads).flags(NO_AUTOMATIC_CHECKPOINTS);
        let (mut server, mut rng) = (launch.start(), Rng::with_seed(3));
        let mut client = server.client();
        for _ in 0..3 {
            let add = |_| ringtide_tests::Command::from("XADD feed * f").arg(text(&mut rng, 3001));
            client.pipeline((0..700).map(add));
            client.check("SAVE", "+OK");
        }
        wait_until("the checkpoint's files are closed", || {
            let open = std::fs::read_dir(format!("/proc/{}/fd", server.process_id())).unwrap();
            let mut paths = open.filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
            !paths.any(|path| path.to_string_lossy().contains(".segment"))
        });
        let entries = client.call("XRANGE feed - +");
        server.restart();
        assert_eq!(entries.items().len(), 2100);
        assert!(server.client().call("XRANGE feed - +") == entries);
    }
}
