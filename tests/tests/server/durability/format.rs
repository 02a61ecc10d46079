//! Folders that other versions wrote.

use std::fs;
use std::path::{Path, PathBuf};

use ringtide_tests::{Launch, Server, cases};

use super::folder::{self, Files};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("data/format-1")
        .join(name)
}

fn stopped_with(files: &Files) -> Server {
    let mut server = Server::start(1);
    server.kill();
    folder::restore(&server, files);
    server
}

#[test]
fn a_folder_in_format_1_opens_whole() {
    let expected = fs::read_to_string(sample("expected.txt")).unwrap();
    let files = folder::read(&sample("ringtide-data"));
    for threads in ringtide_tests::THREAD_COUNTS {
        let mut server = stopped_with(&files);
        assert!(folder::check(&server, &[], 0).contains("is sound"));
        server.restart_as(Launch::ringtide(threads));
        for conversation in cases::parse(&expected) {
            conversation.replay(server.port()).unwrap();
        }
    }
}

#[test]
fn a_folder_of_format_1_keeps_its_slot_table_until_its_keys_are_dealt_out_anew() {
    let expected = fs::read_to_string(sample("expected.txt")).unwrap();
    let files = folder::read(&sample("ringtide-data"));
    let is_whole_after_a_start = |server: &mut Server, threads| {
        server.restart_as(Launch::ringtide(threads));
        for conversation in cases::parse(&expected) {
            conversation.replay(server.port()).unwrap();
        }
    };
    let mut server = stopped_with(&files);
    server.restart_as(Launch::ringtide(2));
    let opened = folder::read(&folder::path(&server));
    for (name, bytes) in files.iter().filter(|(name, _)| name.ends_with(".keys")) {
        assert!(opened.get(name) == Some(bytes), "{name} was rewritten");
    }
    server.client().check("SAVE", "+OK");
    server.kill();
    let saved = folder::read(&folder::path(&server));
    is_whole_after_a_start(&mut server, 2);

    let mut without_manifest = saved;
    without_manifest.remove("manifest");
    let mut server = stopped_with(&without_manifest);
    assert!(folder::check(&server, &["--repair"], 0).contains("now holds the rest"));
    is_whole_after_a_start(&mut server, 2);
}

#[test]
fn a_start_raises_the_manifest_to_format_2_before_it_takes_a_write() {
    let format = |files: &Files| files["manifest"][8];
    let files = folder::read(&sample("ringtide-data"));
    assert_eq!(format(&files), 1);
    let mut server = stopped_with(&files);
    // With as many threads as the sample has shards, its logs are added to.
    server.restart_as(Launch::ringtide(2));
    server.kill();
    assert_eq!(format(&folder::read(&folder::path(&server))), 2);
    assert!(folder::check(&server, &[], 0).contains("is sound"));
}

#[test]
fn a_file_of_a_newer_format_is_refused_by_name_and_never_repaired() {
    let files = folder::read(&sample("ringtide-data"));
    let server = stopped_with(&files);
    for file in files.keys() {
        let mut files = files.clone();
        let header = files.get_mut(file).unwrap();
        header[8] = 3;
        let checksum = crc32fast::hash(&header[..20]);
        header[20..24].copy_from_slice(&checksum.to_le_bytes());
        folder::restore(&server, &files);
        let named = format!("{file} has format 3, and this version reads only formats up to 2");
        for text in [
            folder::refusal(&server),
            folder::check(&server, &["--repair"], 1),
        ] {
            assert!(text.contains(&named), "{text}");
        }
        assert!(
            folder::read(&folder::path(&server)) == files,
            "the folder has changed"
        );
    }
}
