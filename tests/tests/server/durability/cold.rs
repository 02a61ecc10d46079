//! Streams whose blocks are on disk alone.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use fastrand::Rng;
use ringtide_tests::{Client, Command, Launch, Reply, Server, THREAD_COUNTS, wait_until};

use super::history::{History, text};
use super::image::Image;
use super::{SETUPS, folder, launch, seed};
use crate::export::{back_up, download, export, started_on};

const MIB: u64 = 1 << 20;
const VALUE_BYTES: usize = 16 << 10;
const ENTRIES_A_MIB: u64 = MIB / VALUE_BYTES as u64;

fn value(number: u64) -> Vec<u8> {
    let mut bytes = vec![0; VALUE_BYTES];
    Rng::with_seed(number).fill(&mut bytes);
    bytes
}

/// Each entry's number is its ID.
fn append(client: &mut Client, key: &str, numbers: Range<u64>) {
    let add = |&number: &u64| Command::from(format!("XADD {key} {number} f")).arg(value(number));
    for numbers in numbers.collect::<Vec<_>>().chunks(64) {
        for reply in client.pipeline(numbers.iter().map(add)) {
            assert!(!reply.is_error(), "{reply}");
        }
    }
}

#[track_caller]
fn assert_entries(entries: &[Reply], numbers: Range<u64>) {
    assert_eq!(entries.len() as u64, numbers.end - numbers.start);
    for (entry, number) in entries.iter().zip(numbers) {
        assert_eq!(entry[0].text(), format!("{number}-0"));
        assert!(entry[1][1].bytes() == value(number), "entry {number}");
    }
}

fn figure(client: &mut Client, name: &str) -> u64 {
    client.info("persistence", name)
}

/// Takes every sealed block out of memory, and then lifts the limit again.
pub fn freeze(server: &Server) {
    let mut client = server.client();
    client.check("SAVE", "+OK");
    client.check("CONFIG SET maxmemory 1", "+OK");
    // A write is refused only once no block is left that could make room.
    client.check("SET refused 1", "-OOM...");
    client.check("CONFIG SET maxmemory 0", "+OK");
}

fn segments(server: &Server) -> Vec<(PathBuf, u64)> {
    let files = folder::lengths(&folder::path(server)).into_iter();
    let segments = files.filter(|(name, _)| name.ends_with(".segment"));
    segments
        .map(|(name, len)| (folder::path(server).join(name), len))
        .collect()
}

fn segment_bytes(server: &Server) -> u64 {
    segments(server).iter().map(|(_, len)| len).sum()
}

/// Damages an entry in the only segment. A second call undoes that.
fn flip_a_byte_of(server: &Server, number: u64) {
    let (path, _) = &segments(server)[0];
    let (bytes, wanted) = (fs::read(path).unwrap(), value(number));
    let found = bytes.windows(64).position(|it| it == &wanted[100..164]);
    let offset = found.expect("the value is stored as it is") + 64;
    let file = File::options().write(true).open(path).unwrap();
    file.write_all_at(&[!bytes[offset]], offset as u64).unwrap();
}

#[test]
fn ten_times_maxmemory_is_written_and_read_back_in_little_memory_across_a_restart() {
    let limited = |threads| Launch::ringtide(threads).flags(&["--maxmemory", "16mb"]);
    let numbers = 1..160 * ENTRIES_A_MIB;
    let mut server = limited(2).start();
    let read_all = |server: &Server| {
        let entries = server.client().call("XRANGE big - +");
        assert_entries(entries.items(), numbers.clone());
    };
    server.capped(100, || {
        append(&mut server.client(), "big", numbers.clone());
        read_all(&server);
        assert!(download(&server).unwrap().len() as u64 > 159 * MIB);
    });
    server.restart_as(limited(1));
    server.capped(100, || read_all(&server));
    assert!(figure(&mut server.client(), "cold_bytes") > 140 * MIB);
}

/// None of their replies depends on the clock.
const COMMANDS: &str = "
    XRANGE s - +
    XREVRANGE s 250 (20 COUNT 150
    XREAD COUNT 30 STREAMS s s 7 280
    XREAD BLOCK 0 COUNT 2 STREAMS s 0
    XINFO STREAM s
    XINFO STREAM s FULL COUNT 50
    XDEL s 1 2 20 21 999
    XTRIM s MINID 6
    XTRIM s MAXLEN ~ 280
    XRANGE s - 40
    XGROUP CREATE s g 30
    XREADGROUP GROUP g a COUNT 40 STREAMS s >
    XDELEX s KEEPREF IDS 1 35
    XREADGROUP GROUP g a STREAMS s 0
    XCLAIM s g b 0 60 33 35 50
    XCLAIM s g b 0 200 FORCE
    XAUTOCLAIM s g c 0 40 COUNT 25
    XACKDEL s g IDS 2 41 42
    XTRIM s MINID 80 ACKED
    XADD s MAXLEN 260 400 f v
    XINFO GROUPS s
    COPY s copy
    XDEL copy 100
    RENAME s moved
    MULTI
    XRANGE moved 90 110
    XREVRANGE copy 110 90
    DEL moved
    XRANGE moved - +
    EXEC
    XSETID copy 500
    XINFO STREAM copy";

#[test]
fn every_command_answers_from_disk_as_it_does_from_memory() {
    for ((threads, policy), hello) in SETUPS.into_iter().zip(["HELLO 2", "HELLO 3", "HELLO 2"]) {
        let servers = [(); 2].map(|()| launch(threads, policy).start());
        let mut clients = servers.each_ref().map(Server::client);
        for client in &mut clients {
            let mut random = Rng::with_seed(seed());
            client.call(hello);
            client.pipeline((1..300).map(|id| format!("XADD s {id} f {}", text(&mut random, 40))));
        }
        freeze(&servers[0]);
        for command in COMMANDS.trim().lines() {
            let [cold, warm] = clients.each_mut().map(|client| client.call(command));
            assert!(!warm.is_error(), "{command} gave {warm}");
            assert_eq!(cold, warm, "{command}");
        }
        let reads = clients.each_mut().map(|it| figure(it, "cold_reads"));
        assert!(reads[0] > 0 && reads[1] == 0, "{reads:?}");
    }
}

#[test]
fn a_dump_or_a_backup_has_the_blocks_that_are_on_disk_or_else_fails() {
    let (mut server, home) = (Server::start(2), tempfile::tempdir().unwrap());
    append(&mut server.client(), "big", 1..100);
    freeze(&server);
    let intact = fs::read(&segments(&server)[0].0).unwrap();
    flip_a_byte_of(&server, 50);
    assert_eq!(download(&server), None);
    assert!(server.log().contains("cannot finish the dump"));
    let complaint = back_up(&server, home.path(), &[]).unwrap_err();
    assert!(complaint.contains("is damaged at offset"), "{complaint}");
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);

    fs::write(&segments(&server)[0].0, intact).unwrap();
    let sent = download(&server).unwrap();
    server.kill();
    for dump in [sent, export(&server.dir(), &[]).unwrap().0] {
        let entries = started_on(&dump).client().call("XRANGE big - +");
        assert_entries(entries.items(), 1..100);
    }
}

#[test]
fn random_writes_to_streams_on_disk_survive_a_restart() {
    for (threads, policy) in SETUPS {
        let mut server = launch(threads, policy).start();
        let (mut history, mut client) = (History::new(seed(), [0, 1]), server.client());
        for _ in 0..4 {
            client.pipeline((0..200).flat_map(|_| history.any_step()));
            let before = Image::of(&server);
            freeze(&server);
            Image::of(&server).assert_is(&before, "on disk");
        }
        assert!(figure(&mut client, "cold_reads") > 0);
        let before = Image::of(&server);
        server.restart_as(launch(3, policy).flags(&["--maxmemory", "1"]));
        Image::of(&server).assert_is(&before, "after a restart");
    }
}

#[test]
fn a_subscriber_replays_from_disk_and_goes_on_with_new_entries() {
    for threads in THREAD_COUNTS {
        let server = Server::start(threads);
        let (mut writer, mut subscriber) = (server.client(), server.client());
        append(&mut writer, "feed", 1..200);
        freeze(&server);
        subscriber.check("XSUBSCRIBE feed 0", r#"["xsubscribe" "feed" :1]"#);
        append(&mut writer, "feed", 200..250);
        let mut entries = Vec::new();
        while entries.len() < 249 {
            entries.extend_from_slice(subscriber.read()[2].items());
        }
        assert_entries(&entries, 1..250);
        assert!(figure(&mut writer, "cold_read_bytes") > 3 * MIB);
    }
}

#[test]
fn a_replay_reads_ahead_and_leaves_the_newest_entries_in_memory() {
    let server = Launch::ringtide(2).flags(&["--maxmemory", "32mb"]).start();
    let (mut client, end) = (server.client(), 48 * ENTRIES_A_MIB);
    append(&mut client, "events", 1..end);
    for first in (1..end).step_by(4) {
        let page = client.call(format!("XRANGE events {first} + COUNT 4"));
        assert_entries(page.items(), first..end.min(first + 4));
    }
    let (reads, blocks) = (
        figure(&mut client, "cold_reads"),
        figure(&mut client, "cold_blocks"),
    );
    assert!(reads > 0 && reads < blocks, "{reads} for {blocks} blocks");
    let first = end - 8 * ENTRIES_A_MIB;
    let tail = client.call(format!("XRANGE events {first} +"));
    assert_entries(tail.items(), first..end);
    assert_eq!(figure(&mut client, "cold_reads"), reads);
}

#[test]
fn more_readers_than_the_cache_holds_do_not_multiply_the_reads() {
    const READERS: u64 = 24;
    const SHARE: u64 = 32;
    let server = Server::start(1);
    let mut client = server.client();
    append(&mut client, "events", 1..READERS * SHARE + 1);
    freeze(&server);
    client.check("CONFIG SET maxmemory 16mb", "+OK");
    for step in 1..=SHARE {
        for number in (0..READERS).map(|reader| reader * SHARE + step) {
            let page = client.call(format!("XRANGE events {number} + COUNT 1"));
            assert_entries(page.items(), number..number + 1);
        }
    }
    let read_bytes = figure(&mut client, "cold_read_bytes");
    let stored_bytes = figure(&mut client, "cold_bytes");
    assert!(read_bytes < stored_bytes * 3 / 2, "{read_bytes}");
}

#[test]
fn trimming_frees_the_disk_and_a_reply_that_has_begun_stays_whole() {
    for threads in THREAD_COUNTS {
        let server = Server::start(threads);
        let (mut client, mut reader, end) = (server.client(), server.client(), 24 * ENTRIES_A_MIB);
        append(&mut client, "events", 1..end);
        freeze(&server);
        reader.send("XRANGE events - +");
        wait_until("the reply has begun", || reader.is_readable());
        client.pipeline(["XTRIM events MAXLEN 64", "SAVE", "SAVE"]);
        assert_entries(reader.read().items(), 1..end);
        wait_until("the disk is freed", || segment_bytes(&server) < 2 * MIB);
        assert_entries(client.call("XRANGE events - +").items(), end - 64..end);
    }
}

#[test]
fn a_reply_that_is_left_unread_gives_up_its_segments_once_they_are_trimmed() {
    let server = Server::start(2);
    let (mut client, mut stuck) = (server.client(), server.client());
    append(&mut client, "events", 1..24 * ENTRIES_A_MIB);
    freeze(&server);
    stuck.send("XRANGE events - +");
    wait_until("the reply has begun", || stuck.is_readable());
    client.check("CONFIG SET unread-reply-timeout 1", "+OK");
    client.pipeline(["XTRIM events MAXLEN 64", "SAVE", "SAVE"]);
    wait_until("the disk is freed", || segment_bytes(&server) < 2 * MIB);
    assert!(server.log().contains("unread-reply-timeout"));
    assert!(stuck.try_read().is_err());
}

#[test]
fn a_damaged_block_is_an_error_that_names_its_place_and_spares_the_others() {
    for threads in THREAD_COUNTS {
        let server = Server::start(threads);
        let mut client = server.client();
        append(&mut client, "events", 1..40);
        freeze(&server);
        flip_a_byte_of(&server, 30);

        let fault = "-ERR ?.segment is damaged at offset ?: ...";
        client.check("XRANGE events 29 31", fault);
        let all = client.call("XRANGE events - +");
        assert_entries(&all.items()[..29], 1..30);
        assert!(all[29].matches(fault));
        assert_entries(&all.items()[30..], 31..40);
        let mut subscriber = server.client();
        subscriber.check("XSUBSCRIBE events 29", r#"["xsubscribe" "events" :1]"#);
        subscriber.expect(fault);
        subscriber.expect_close();
        assert!(figure(&mut client, "cold_read_errors") >= 3);
        assert_eq!(server.log().matches("is damaged").count(), 1);
        client.check("SAVE", "+OK");

        client.pipeline([
            "XGROUP CREATE events g 29",
            "XREADGROUP GROUP g c COUNT 1 STREAMS events >",
            "XRETRY events g AFTER 1 MAXDELIVERIES 1 DEADLETTER dead",
        ]);
        wait_until("a dead letter has failed", || {
            client.info("stats", "stream_dead_letter_faults") > 0
        });
        client.check("EXISTS dead", ":0");

        flip_a_byte_of(&server, 30);
        assert_entries(client.call("XRANGE events - +").items(), 1..40);
        let letters = client.call("XREAD BLOCK 0 STREAMS dead 0");
        assert!(letters[0][1][0][1][1].bytes() == value(30));
    }
}

#[test]
fn a_dump_reads_its_blocks_from_disk_and_never_passes_damage_on() {
    let server = Launch::ringtide(2).flags(&["--maxmemory", "16mb"]).start();
    let mut client = server.client();
    let numbers = 1..8 * ENTRIES_A_MIB;
    append(&mut client, "s", numbers.clone());
    client.check("XDEL s 1 40", ":2");
    let warm = client.call("DUMP s");
    freeze(&server);
    assert!(figure(&mut client, "cold_bytes") > 7 * MIB);
    flip_a_byte_of(&server, 300);
    client.check("DUMP s", "-ERR ...segment...");
    flip_a_byte_of(&server, 300);
    let replies = client.transaction(["DUMP s", "DEL s"]);
    assert!(replies[0] == warm);
    client.check(Command::from("RESTORE s 0").arg(warm.bytes()), "+OK");
    assert_entries(client.call("XRANGE s 40 +").items(), 41..numbers.end);
}

#[test]
fn a_segment_that_is_gone_is_an_error_and_its_entries_can_be_trimmed() {
    let mut server = Server::start(2);
    let mut client = server.client();
    append(&mut client, "events", 1..10);
    freeze(&server);
    fs::remove_file(&segments(&server)[0].0).unwrap();
    client.check("XRANGE events - +", "-ERR cannot read ?.segment at ...");
    client.check("XTRIM events MAXLEN 0", ":9");
    append(&mut client, "events", 10..20);
    // The first may fail, as it tries to add to that segment.
    client.call("SAVE");
    client.check("SAVE", "+OK");
    server.restart();
    assert_entries(server.client().call("XRANGE events - +").items(), 10..20);
}

#[test]
fn what_cannot_leave_memory_still_fills_it() {
    let server = Launch::ringtide(2).flags(&["--maxmemory", "16mb"]).start();
    let mut client = server.client();
    append(&mut client, "events", 1..8 * ENTRIES_A_MIB);
    let push = || client.call(Command::from("RPUSH jobs").arg(value(0)));
    let mut replies = std::iter::repeat_with(push).take(20 * ENTRIES_A_MIB as usize);
    assert!(replies.any(|reply| reply.matches("-OOM...")));
    assert!(figure(&mut client, "cold_bytes") > 7 * MIB);
    client.check("DEL jobs", ":1");
    wait_until("writes resume", || !client.call("SET k v").is_error());
}

#[test]
fn the_example_of_the_manual_runs() {
    ringtide_tests::run_examples("docs/larger-than-memory.md");
}

#[test]
fn policies_work_on_entries_that_are_on_disk() {
    for (threads, policy) in SETUPS {
        let server = launch(threads, policy).start();
        let (jobs, dead) = (server.key_on(0, "jobs"), server.key_on(1, "dead"));
        let client = &mut server.client();
        append(client, &jobs, 1..101);
        let read = format!("XREADGROUP GROUP g c BLOCK 0 STREAMS {jobs} >");
        client.pipeline([&format!("XGROUP CREATE {jobs} g 0"), &read]);
        freeze(&server);
        let retry = format!("XRETRY {jobs} g AFTER 1 MAXDELIVERIES 2 DEADLETTER {dead}");
        client.check(retry, "+OK");
        assert_entries(client.call(read)[0][1].items(), 1..101);
        wait_until("all are dead", || {
            client.call(format!("XLEN {dead}")).integer() == 100
        });
        let letters = client.call(format!("XRANGE {dead} - +"));
        for (letter, number) in letters.items().iter().zip(1..) {
            assert!(letter[1][1].bytes() == value(number), "letter {number}");
        }
        assert!(figure(client, "cold_bytes") > MIB);
        client.check(format!("XRETAIN {jobs} MAXBYTES {MIB}"), "+OK");
        client.check(format!("XLEN {jobs}"), &format!(":{}", ENTRIES_A_MIB - 1));
    }
}

#[test]
fn a_script_reads_entries_that_are_on_disk_alone() {
    for threads in THREAD_COUNTS {
        let server = Server::start(threads);
        let mut client = server.client();
        append(&mut client, "s", 1..200);
        freeze(&server);
        let read = "redis.call('INCR', ARGV[1]) return redis.call('XRANGE', KEYS[1], 1, 150)";
        let eval = |counter| format!("EVAL \"{read}\" 1 s {counter}");
        assert_entries(client.call(eval("{s}runs")).items(), 1..151);
        let replies = client.transaction([eval("runs"), "MGET {s}runs runs".into()]);
        assert_entries(replies[0].items(), 1..151);
        assert_eq!(replies[1].to_string(), r#"["1" "1"]"#);
    }
}
