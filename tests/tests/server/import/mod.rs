//! Starting on the files of Redis and Valkey.

mod contents;
mod interruptions;
mod large;
mod old_formats;
mod refusals;

use std::fs;
use std::path::Path;

use ringtide_tests::{Launch, Server};

/// One of the files that `scripts/record-dumps` makes.
pub fn sample(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("data/rdb");
    fs::read(folder.join(name)).unwrap()
}

/// A server that has ended without making any data, in a directory with these files.
pub fn stopped_with(files: &[(&str, &[u8])]) -> Server {
    let mut server = Launch::ringtide(1).flags(&["--version"]).spawn();
    assert!(server.wait_for_exit().success());
    for (name, bytes) in files {
        let path = server.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    server
}

#[track_caller]
fn assert_logged(server: &Server, text: &str) {
    assert!(server.log().contains(text), "{text:?} is not in the log");
}

#[track_caller]
fn assert_refused(server: &mut Server, flags: &[&str], cause: &str) {
    server.respawn_as(Launch::ringtide(2).flags(flags));
    assert_eq!(server.wait_for_exit().code(), Some(1));
    assert_logged(server, cause);
}
