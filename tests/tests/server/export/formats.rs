//! What each format holds, and what is named as left out.

use ringtide_tests::{Server, THREAD_COUNTS, inventory};

use super::{assert_refused, download, export, run, started_on};
use crate::dumps::stocked;

#[test]
fn a_running_and_a_stopped_server_give_every_type_whole() {
    for threads in THREAD_COUNTS {
        let mut server = stocked(threads);
        let before = inventory(&mut server.client());
        let sent = download(&server).unwrap();
        assert_eq!(inventory(&mut started_on(&sent).client()), before);
        server.kill();
        let (written, printed) = export(&server.dir(), &[]).unwrap();
        assert!(printed.ends_with("nothing is left out\n"), "{printed}");
        assert_eq!(inventory(&mut started_on(&written).client()), before);
    }
}

/// Each with the newest of `FORMATS` that has no place for it.
const LOSSES: &[(usize, &str)] = &[
    (0, r#""jobs\n" (stream, database 3): its retention policy"#),
    (0, "its delayed entries (1)"),
    (0, r#"the retry policy of its group "crew""#),
    (
        1,
        r#"the release of entries of its group "crew" (1); they are pending with the consumer "released-2""#,
    ),
    (2, "its idempotency records (1)"),
    (2, "its limits on idempotency records"),
    (
        5,
        r#""h" (hash, database 3): the times of expiry of its fields (1)"#,
    ),
    (
        7,
        r#"the times of the last deliveries to the consumers of its group "crew""#,
    ),
];

const FORMATS: [(&str, &str); 8] = [
    ("redis-8.8", "REDIS0014"),
    ("redis-8.6", "REDIS0013"),
    ("redis-7.4", "REDIS0012"),
    ("valkey-9.1", "VALKEY080"),
    ("valkey-9.0", "VALKEY080"),
    ("redis-7.2", "REDIS0011"),
    ("valkey-8", "REDIS0011"),
    ("redis-7.0", "REDIS0010"),
];

#[test]
fn what_a_format_has_no_place_for_is_named_in_the_log_the_dump_and_the_report() {
    let mut server = Server::start(2);
    let mut client = server.client();
    for command in [
        "SELECT 3",
        r#"XGROUP CREATE "jobs\n" crew 0 MKSTREAM"#,
        r#"XCFGSET "jobs\n" IDMP-DURATION 5000"#,
        r#"XADD "jobs\n" 1 job one"#,
        r#"XADD "jobs\n" IDMP shop order-1 * job two"#,
        r#"XREADGROUP GROUP crew released STREAMS "jobs\n" >"#,
        r#"XNACK "jobs\n" crew FAIL IDS 1 1"#,
        r#"XRETAIN "jobs\n" MAXLEN 100"#,
        r#"XRETRY "jobs\n" crew AFTER 3600000 BACKOFF 2 7200000"#,
        r#"XDELAY "jobs\n" AFTER 3600000 FIELDS job three"#,
        "HSET h kept 1 leased 2 gone 3",
        "HPEXPIREAT h 9000000000000 FIELDS 1 leased",
        "HPEXPIRE h 1 FIELDS 1 gone",
    ] {
        assert!(
            !client.call(command.replace(r"\n", "\n")).is_error(),
            "{command}"
        );
    }
    ringtide_tests::wait_until("the field expires", || client.call("HLEN h").integer() == 2);
    client.check(format!("XADD edge 1 f {}", "e".repeat(16_378)), r#""1-0""#);
    for (age, (format, header)) in FORMATS.into_iter().enumerate() {
        client.check(format!("CONFIG SET rdb-format {format}"), "+OK");
        let log_len = server.log().len();
        let dump = download(&server).unwrap();
        assert!(dump.starts_with(header.as_bytes()), "{format}");
        for text in [&server.log()[log_len..], &String::from_utf8_lossy(&dump)] {
            for &(first_age, loss) in LOSSES {
                assert_eq!(text.contains(loss), age >= first_age, "{format}: {loss}");
            }
        }
        let is_padded = dump.windows(4).any(|it| it == b"e\0\xFF\xFF");
        assert_eq!(is_padded, !["redis-8.8", "valkey-9.1"].contains(&format));
        let loaded = started_on(&dump);
        let mut loaded = loaded.client();
        loaded.check("SELECT 3", "+OK");
        loaded.check("HGETALL h", r#"["kept" "1" "leased" "2"]"#);
        let expiry = if age >= 5 {
            "[:-1]"
        } else {
            "[:9000000000000]"
        };
        loaded.check("HPEXPIRETIME h FIELDS 1 leased", expiry);
        let claim = "XAUTOCLAIM 'jobs\n' crew next 3600000 0 JUSTID";
        loaded.check(claim, r#"["0-0" ["1-0"] []]"#);
    }
    server.kill();
    let (_, printed) = export(&server.dir(), &["--format", "redis-7.0"]).unwrap();
    assert!(LOSSES.iter().all(|it| printed.contains(it.1)), "{printed}");
    assert_eq!(printed.lines().count(), LOSSES.len() + 1);
}

#[test]
fn an_export_that_would_be_incomplete_or_replace_a_file_is_refused() {
    let mut server = Server::start(1);
    server.client().check("SET greeting hello", "+OK");
    server.client().check("SAVE", "+OK");
    assert_refused(export(&server.dir(), &[]), "redis-cli --rdb");
    server.kill();
    let (dir, data) = (server.dir(), server.dir().join("ringtide-data"));
    assert_refused(export(&dir, &["--format", "redis-5"]), "valkey-9");
    let manifest = data.join("manifest");
    assert_refused(run(&["export", dir.to_str().unwrap()], &manifest), "exists");
    let mut files = data.read_dir().unwrap().map(|it| it.unwrap().path());
    let snapshot = files.find(|it| it.extension().is_some_and(|it| it == "keys"));
    std::fs::write(snapshot.unwrap(), "lost").unwrap();
    assert_refused(export(&dir, &[]), "is damaged");
}
