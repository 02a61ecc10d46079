//! Torn tails, flipped bits and missing files, at a start and in `ringtide check`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use ringtide_tests::Server;

use super::folder::{self, Files};
use super::image::Image;
use super::{NO_AUTOMATIC_CHECKPOINTS, SETUPS, launch, seed};

/// A stopped server whose folder has every kind of file.
struct Sample {
    server: Server,
    image: Image,
    files: Files,
}

impl Sample {
    fn new(threads: usize, policy: &str) -> Self {
        let mut server = launch(threads, policy)
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        let mut client = server.client();
        for number in 1..=30 {
            let value = if number == 12 { "in-a-segment" } else { "v" };
            client.check(format!("XADD events {number} f {value}"), r#""?-0""#);
        }
        client.check("SET saved in-a-snapshot", "+OK");
        client.check("SAVE", "+OK");
        client.check("SET {log}before 1", "+OK");
        client.check("SET {log}hit in-a-log", "+OK");
        client.check("MSET {log}after 1 a 1 b 1 c 1", "+OK");
        let image = Image::of(&server);
        folder::stop(&mut server);
        let files = folder::read(&folder::path(&server));
        Self {
            server,
            image,
            files,
        }
    }

    /// Puts the folder back with one bit flipped, and returns it.
    fn flip(&mut self, file: &str, offset: usize, bit: u8) -> Files {
        let mut files = self.files.clone();
        files.get_mut(file).unwrap()[offset] ^= 1 << bit;
        self.server.kill();
        folder::restore(&self.server, &files);
        files
    }
}

/// The file and the offset at which `text` is stored.
fn find(files: &Files, text: &str) -> (String, usize) {
    let place = files.iter().find_map(|(name, bytes)| {
        let mut windows = bytes.windows(text.len());
        Some((
            name.clone(),
            windows.position(|bytes| bytes == text.as_bytes())?,
        ))
    });
    place.unwrap_or_else(|| panic!("no file has {text}"))
}

/// Asserts that `text` names the file, and an offset at `offset` or a little before.
#[track_caller]
fn assert_names(text: &str, file: &str, offset: usize) {
    let named = text.split_once(&format!("{file} is damaged at offset "));
    let named = named.and_then(|(_, rest)| rest.split(':').next()?.parse::<usize>().ok());
    let is_near = named.is_some_and(|named| (named..named + 400).contains(&offset));
    assert!(is_near, "wanted {file} at {offset}: {text}");
}

/// Flips a bit, sees it refused, and repairs it. Returns the report and the keys that changed.
fn refuse_and_repair(sample: &mut Sample, file: &str, offset: usize) -> (String, Vec<String>) {
    let damaged = sample.flip(file, offset, 0);
    let (server, path) = (&sample.server, folder::path(&sample.server));
    assert_names(&folder::refusal(server), file, offset);
    assert_names(&folder::check(server, &[], 1), file, offset);
    assert!(folder::read(&path) == damaged, "the folder has changed");

    fs::set_permissions(&path, Permissions::from_mode(0o750)).unwrap();
    let report = folder::check(server, &["--repair"], 0);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_names(&report, file, offset);
    let originals = path.with_extension("damaged-1");
    assert!(report.contains(originals.to_str().unwrap()), "{report}");
    assert!(
        folder::read(&originals) == damaged,
        "the originals have changed"
    );
    assert!(folder::check(server, &[], 0).contains("is sound"));

    sample.server.restart();
    let repaired = Image::of(&sample.server);
    let changed = repaired.differences(&sample.image).into_iter();
    (report, changed.map(|(_, key)| key.clone()).collect())
}

#[test]
fn a_flipped_bit_in_a_log_is_refused_and_a_repair_loses_one_batch() {
    for (threads, policy) in SETUPS {
        let mut sample = Sample::new(threads, policy);
        let (file, offset) = find(&sample.files, "in-a-log");
        assert!(file.ends_with(".log"));
        let (_, changed) = refuse_and_repair(&mut sample, &file, offset);
        assert_eq!(changed, ["{log}hit"]);
        sample.server.client().check("EXISTS {log}hit", ":0");
    }
}

#[test]
fn a_flipped_bit_in_a_segment_is_refused_and_a_repair_loses_one_block() {
    for (threads, policy) in SETUPS {
        let mut sample = Sample::new(threads, policy);
        let (file, offset) = find(&sample.files, "in-a-segment");
        assert!(file.ends_with(".segment"));
        let (report, changed) = refuse_and_repair(&mut sample, &file, offset);
        assert!(report.contains("events"), "{report}");
        assert_eq!(changed, ["events"]);
        let mut client = sample.server.client();
        client.check("XLEN events", ":22");
        client.check(
            "XRANGE events 8 17",
            r#"[["8-0" ["f" "v"]] ["17-0" ["f" "v"]]]"#,
        );
    }
}

#[test]
fn a_flipped_bit_in_a_snapshot_is_refused_and_a_repair_keeps_the_log() {
    for (threads, policy) in SETUPS {
        let mut sample = Sample::new(threads, policy);
        let (file, offset) = find(&sample.files, "in-a-snapshot");
        assert!(file.ends_with(".keys"));
        let (_, mut changed) = refuse_and_repair(&mut sample, &file, offset);
        // The stream may share the frame.
        changed.retain(|key| key != "events");
        assert_eq!(changed, ["saved"]);
        sample.server.client().check("EXISTS saved", ":0");
    }
}

#[test]
fn a_flipped_bit_in_the_manifest_is_refused_and_a_repair_loses_nothing() {
    let mut sample = Sample::new(2, "everysec");
    for offset in [0, 14, 30, 70, sample.files["manifest"].len() - 1] {
        let (_, changed) = refuse_and_repair(&mut sample, "manifest", offset);
        assert!(changed.is_empty(), "{changed:?}");
    }
}

#[test]
fn a_flipped_bit_anywhere_is_refused_or_changes_nothing() {
    let mut random = Rng::with_seed(seed());
    let mut sample = Sample::new(2, "everysec");
    for (file, bytes) in sample.files.clone() {
        let used = bytes.iter().rposition(|&byte| byte != 0).unwrap();
        for _ in 0..6 {
            let offset = random.usize(..=used);
            sample.flip(&file, offset, random.u8(..8));
            sample.server.respawn_as(launch(2, "everysec"));
            let log = || sample.server.log();
            ringtide_tests::wait_until("it starts or refuses", || {
                log().contains("cannot use") || log().to_lowercase().contains("ready to accept")
            });
            if log().contains("cannot use") {
                assert_eq!(sample.server.wait_for_exit().code(), Some(1));
                let log = sample.server.log();
                assert!(log.contains(&file), "{file} at {offset}: {log}");
            } else {
                Image::of(&sample.server).assert_is(&sample.image, &format!("{file} at {offset}"));
            }
        }
    }
}

#[test]
fn a_missing_or_emptied_file_is_named() {
    let sample = Sample::new(2, "everysec");
    for file in sample.files.keys() {
        let mut files = sample.files.clone();
        for stand_in in [Some(Vec::new()), None] {
            files.remove(file);
            files.extend(stand_in.map(|bytes| (file.clone(), bytes)));
            folder::restore(&sample.server, &files);
            let log = folder::refusal(&sample.server);
            assert!(log.contains(file), "{file}: {log}");
        }
    }
}

#[test]
fn a_torn_tail_is_cut_and_logged_once_and_takes_its_transaction_along() {
    for threads in ringtide_tests::THREAD_COUNTS {
        let mut server = launch(threads, "no")
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        let (near, far) = (server.key_on(0, "near"), server.key_on(1, "far"));
        let mut client = server.client();
        client.check(format!("MSET {near} 1 {far} 1"), "+OK");
        client.check(format!("MSET {near} 2 {far} torn-here"), "+OK");
        server.kill();
        let mut files = folder::read(&folder::path(&server));
        let (file, offset) = find(&files, "torn-here");
        files.get_mut(&file).unwrap()[offset..].fill(0);
        folder::restore(&server, &files);

        let cut = format!("a torn tail in {file} at offset");
        assert!(folder::check(&server, &[], 0).contains(&cut));
        server.restart();
        assert!(server.log().contains(&cut));
        let mut client = server.client();
        client.check(format!("MGET {near} {far}"), r#"["1" "1"]"#);
        client.check(format!("SET {far} 3"), "+OK");
        server.restart();
        assert!(!server.log().contains("cutting"));
        server
            .client()
            .check(format!("MGET {near} {far}"), r#"["1" "3"]"#);
    }
}

#[test]
fn a_log_cut_short_after_a_clean_stop_is_refused_and_a_repair_keeps_the_others() {
    for (threads, policy) in SETUPS {
        let mut sample = Sample::new(threads, policy);
        let (file, offset) = find(&sample.files, "in-a-log");
        let mut files = sample.files.clone();
        files.get_mut(&file).unwrap().truncate(offset);
        folder::restore(&sample.server, &files);
        assert_names(&folder::refusal(&sample.server), &file, offset);
        assert_names(&folder::check(&sample.server, &[], 1), &file, offset);
        folder::check(&sample.server, &["--repair"], 0);
        sample.server.restart();
        let mut client = sample.server.client();
        client.check("MGET {log}before {log}hit", r#"["1" $-1]"#);
        assert_eq!(client.call("EXISTS a b c").integer() > 0, threads > 1);
    }
}

#[test]
fn a_log_cut_short_after_a_kill_is_refused() {
    let mut server = launch(2, "always").flags(NO_AUTOMATIC_CHECKPOINTS).start();
    server
        .client()
        .check("XADD events 1 f in-a-log", r#""1-0""#);
    let read = || folder::read(&folder::path(&server));
    let (file, offset) = find(&read(), "in-a-log");
    // The sync record after the header says which batch is synced.
    ringtide_tests::wait_until("the sync record is written", || read()[&file][36] == 1);
    server.kill();
    let mut files = folder::read(&folder::path(&server));
    for kept in [offset, 64, 24] {
        files.get_mut(&file).unwrap().truncate(kept);
        folder::restore(&server, &files);
        assert_names(&folder::refusal(&server), &file, kept);
        assert_names(&folder::check(&server, &[], 1), &file, kept);
    }
}
