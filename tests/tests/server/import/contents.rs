//! What arrives, and when an import happens at all.

use std::fs;

use ringtide_tests::{Launch, Server, THREAD_COUNTS, inventory};

use super::{assert_logged, assert_refused, sample, stopped_with};

/// Valkey shows fewer fields of a stream than ringtide does, so more facts may be found.
#[track_caller]
fn assert_holds(server: &Server, name: &str) {
    // Redis gives an empty stream the highest first ID if it comes from format 9, and else 0-0.
    let expected = String::from_utf8(sample(&format!("{name}.txt"))).unwrap();
    let expected = expected.replace(&format!("{0}-{0}", u64::MAX), "0-0");
    let found = inventory(&mut server.client());
    let is_missing = |line: &&str| !found.iter().any(|it| it == line);
    let missing: Vec<_> = expected.lines().filter(is_missing).collect();
    let found = found.join("\n");
    assert!(missing.is_empty(), "{name} lacks {missing:#?} in\n{found}");
}

#[test]
fn the_file_of_each_release_arrives_whole_and_the_keys_that_it_skips_are_named() {
    let releases = [
        "redis-6.2",
        "redis-7.0",
        "redis-7.2",
        "redis-7.4",
        "redis-8.6",
        "redis-8.8",
        "valkey-9.1",
    ];
    for (name, threads) in releases.into_iter().zip(THREAD_COUNTS.iter().cycle()) {
        let mut server = stopped_with(&[("dump.rdb", &sample(&format!("{name}.rdb")))]);
        let (has_arrays, mut launch) = (name == "redis-8.8", Launch::ringtide(*threads));
        let array = r#""array:cursor" (array, database 0)"#;
        if has_arrays {
            assert_refused(&mut server, &[], "cannot hold (array: 2)");
            assert_logged(&server, array);
            assert_logged(&server, "--rdb-skip-unsupported yes");
            launch = launch.flags(&["--rdb-skip-unsupported", "yes"]);
        }
        server.restart_as(launch);
        assert_eq!(
            server.log().contains(&format!("skipping the key {array}")),
            has_arrays
        );
        assert_logged(&server, "hash: 4, list: 3, set: 3");
        assert_logged(&server, "and 1 had expired");
        let names_functions = server.log().contains("libraries of functions: 1");
        assert_eq!(names_functions, name != "redis-6.2", "{name}");
        assert_holds(&server, name);
    }
}

#[test]
fn consumers_and_producers_go_on_where_they_were() {
    let mut server = stopped_with(&[("dump.rdb", &sample("supported.rdb"))]);
    server.restart_as(Launch::ringtide(2));
    let mut client = server.client();
    client.check(
        "XREADGROUP GROUP workers bob COUNT 1 STREAMS jobs >",
        r#"[["jobs" [["4-0" ["kind" "mail" "to" "di"]]]]]"#,
    );
    client.check(
        "XAUTOCLAIM jobs workers cy 0 0 JUSTID",
        r#"["0-0" ["1-2" "3-0" "4-0"] ["2-0"]]"#,
    );
    client.check("XADD once IDMP shop order-2 * f 2", r#""9000000000000-2""#);
    client.check(
        "XREADGROUP GROUP workers bob COUNT 2 CLAIM 9000000000000 STREAMS released >",
        r#"[["released" [["3-0" ...] ["1-0" ...]]]]"#,
    );
}

#[test]
fn a_file_is_imported_once_and_left_as_it_is() {
    let dump = sample("supported.rdb");
    for threads in THREAD_COUNTS {
        let mut server = stopped_with(&[("dump.rdb", &dump)]);
        server.restart_as(Launch::ringtide(threads));
        server.restart_as(Launch::ringtide(3));
        assert_holds(&server, "supported");
        server.client().check("FLUSHALL", "+OK");
        server.client().check("SAVE", "+OK");
        server.restart();
        assert_logged(&server, "is not imported, because");
        server.client().check("DBSIZE", ":0");
        assert!(fs::read(server.dir().join("dump.rdb")).unwrap() == dump);
    }
}

#[test]
fn without_a_log_each_start_imports_anew_and_writes_nothing() {
    let mut server = stopped_with(&[("dump.rdb", &sample("supported.rdb"))]);
    for threads in THREAD_COUNTS {
        server.restart_as(Launch::ringtide(threads).flags(&["--appendonly", "no"]));
        assert_holds(&server, "supported");
        server.client().check("DEL jobs", ":1");
        assert_eq!(fs::read_dir(server.dir()).unwrap().count(), 1);
    }
}

#[test]
fn a_file_elsewhere_is_imported_by_its_path() {
    let redis = stopped_with(&[("dump.rdb", &sample("supported.rdb"))]);
    let path = redis.dir().join("dump.rdb");
    let flags = ["--dbfilename", path.to_str().unwrap()];
    assert_holds(&Launch::ringtide(2).flags(&flags).start(), "supported");
}
