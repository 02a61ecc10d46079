//! Configuration files in Redis's syntax, and the flags that override them.

use std::fs;

use ringtide_tests::{Launch, Server, THREAD_COUNTS};
use tempfile::TempDir;

/// A folder with a `main.conf`. In any file of it, `HERE` stands for the folder.
pub struct Files(pub TempDir);

impl Files {
    pub fn new(main: impl AsRef<[u8]>) -> Self {
        let files = Self(TempDir::new().unwrap());
        match str::from_utf8(main.as_ref()) {
            Ok(text) => files.add("main.conf", text),
            Err(_) => fs::write(files.0.path().join("main.conf"), main).unwrap(),
        }
        files
    }

    pub fn add(&self, name: &str, text: &str) {
        let text = text.replace("HERE", self.0.path().to_str().unwrap());
        fs::write(self.0.path().join(name), text).unwrap();
    }

    pub fn launch(&self, threads: usize) -> Launch {
        let path = self.0.path().join("main.conf");
        Launch::ringtide(threads).flags(&[path.to_str().unwrap()])
    }

    pub fn start(&self, flags: &[&str]) -> Server {
        self.launch(1).flags(flags).start()
    }

    /// The one line that the server ends with.
    pub fn refusal(&self, flags: &[&str]) -> String {
        let (status, log) = self.launch(1).flags(flags).refusal();
        assert_eq!((status.code(), log.lines().count()), (Some(1), 1), "{log}");
        log
    }
}

pub fn setting(server: &Server, name: &str) -> String {
    let reply = server.client().call(format!("CONFIG GET {name}"));
    reply.items()[1].text().to_owned()
}

#[test]
fn a_file_may_use_quotes_units_tabs_any_case_crlf_and_a_byte_order_mark() {
    let text = "\u{feff}MaxMemory\t2Gb\r\n\r\n  # it's a comment\r\ntimeout 1\r\nTIMEOUT '900'\r\n\
                notify-keyspace-events \"\\x45g\"\r\nclient-output-buffer-limit pubsub 1k 1kb 3";
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &wide] {
        let server = Files::new(bytes).start(&[]);
        assert_eq!(setting(&server, "maxmemory"), "2147483648");
        assert_eq!(setting(&server, "timeout"), "900");
        assert_eq!(setting(&server, "notify-keyspace-events"), "gE");
        assert!(setting(&server, "client-output-buffer-limit").ends_with("pubsub 1000 1024 3"));
    }
}

#[test]
fn passwords_and_users_of_a_file_guard_the_server() {
    let text = "requirepass \"a #b\\\"\"\nuser ann on >x ~* +@all -flushall\n";
    let server = Files::new(text).start(&[]);
    let mut client = server.client();
    client.check("PING", "-NOAUTH ...");
    client.check("AUTH 'a #b\"'", "+OK");
    client.check("AUTH ann x", "+OK");
    client.check("FLUSHALL", "-NOPERM ...");
}

#[test]
fn a_file_on_which_redis_would_serve_other_machines_is_told_to_add_bind() {
    for (text, is_told) in [
        ("requirepass x", true),
        ("protected-mode no", true),
        ("requirepass x\nbind 127.0.0.1", false),
        ("protected-mode yes", false),
    ] {
        let log = Files::new(text).start(&[]).log();
        assert_eq!(log.contains("add bind"), is_told, "{text}: {log}");
    }
}

#[test]
fn a_default_user_is_warned_of_only_if_it_undoes_requirepass() {
    for (rules, is_undone) in [("on >x", false), ("on >y", true), ("on nopass", true)] {
        let files = Files::new(format!("requirepass x\nuser default {rules}"));
        let log = files.start(&[]).log();
        let is_warned = log.contains("takes the place of requirepass");
        assert_eq!(is_warned, is_undone, "{rules}: {log}");
    }
}

#[test]
fn includes_are_read_in_place_and_flags_come_last() {
    let files = Files::new(
        "maxclients 11\ntimeout 901\ndir HERE\ninclude *.part\ninclude HERE/none*\ntimeout 902",
    );
    files.add("a.part", "maxclients 12\ntimeout 903\nacllog-max-len 1");
    files.add("b.part", "maxclients 13\nslowlog-max-len 1");
    files.add(".hidden.part", "nonsense");
    files.add("late", "slowlog-max-len 3\nacllog-max-len 3");
    let late = files.0.path().join("late");
    let flags = [
        "--slowlog-max-len",
        "2",
        "--include",
        late.to_str().unwrap(),
    ];
    let server = files.start(&[&flags[..], &["--ACLLOG-max-len", "4"]].concat());
    let names = ["maxclients", "timeout", "slowlog-max-len", "acllog-max-len"];
    assert_eq!(
        names.map(|it| setting(&server, it)),
        ["13", "902", "3", "4"]
    );
}

#[test]
fn a_flag_takes_words_that_start_with_one_dash() {
    let flags = "--bind 127.0.0.1 -::1 --user ann on >x +@all -get --slowlog-log-slower-than -1";
    let server = Files::new("").start(&flags.split(' ').collect::<Vec<_>>());
    assert_eq!(setting(&server, "bind"), "127.0.0.1 -::1");
    assert_eq!(setting(&server, "slowlog-log-slower-than"), "-1");
    let mut client = server.client();
    client.check("AUTH ann x", "+OK");
    client.check("GET k", "-NOPERM ...'get'...");
}

#[test]
fn what_does_not_apply_is_listed_in_one_warning() {
    let files = Files::new(
        "hz 10\nhz 20\nmaxmemory-policy allkeys-lru\n\
         replicaof 127.0.0.1 1\nslaveof no one\nloadmodule ./modules/rejson.so\n\
         list-max-ziplist-size 5\nlist-max-listpack-size 7",
    );
    let log = files
        .start(&["--supervised", "systemd", "--daemonize", "no"])
        .log();
    let warnings: Vec<_> = log.lines().filter(|it| it.contains("not apply")).collect();
    let names = ": hz, maxmemory-policy allkeys-lru, \
                 loadmodule, list-max-listpack-size, supervised, daemonize";
    assert!(matches!(warnings[..], [it] if it.ends_with(names)), "{log}");
}

#[test]
fn an_encoding_that_ringtide_lacks_can_be_set_and_the_log_says_that_it_has_no_effect() {
    let server = Files::new("list-compress-depth 2").start(&[]);
    let mut client = server.client();
    client.check(
        "CONFIG GET list-compress-depth",
        r#"["list-compress-depth" "2"]"#,
    );
    client.check("CONFIG SET list-max-ziplist-size 5", "+OK");
    client.check(
        "CONFIG GET list-max-listpack-size",
        r#"["list-max-listpack-size" "5"]"#,
    );
    ringtide_tests::wait_until("it is logged", || {
        server
            .log()
            .contains("CONFIG SET list-max-listpack-size. No effect")
    });
}

#[test]
fn a_directive_that_guards_data_or_access_is_refused_in_a_file_and_as_a_flag() {
    for line in [
        "cluster-enabled YES",
        "min-replicas-to-write 1",
        "loadmodule auth.so",
        "sentinel",
    ] {
        let name = line.split(' ').next().unwrap().to_lowercase();
        let log = Files::new(format!("hz 10\n{line}")).refusal(&[]);
        assert!(
            log.contains(&format!("main.conf:2: {name} is refused")),
            "{log}"
        );
        let flag = format!("--{line}");
        let log = Files::new("").refusal(&flag.split(' ').collect::<Vec<_>>());
        assert!(log.contains(&format!("--{name} is refused")), "{log}");
    }
}

#[test]
fn settings_of_a_group_that_do_not_fit_together_are_refused_with_the_reason() {
    let member = "peers 127.0.0.1:1,[::1]:2 localhost:3\npeer-address 127.0.0.1:1";
    for (file, flags, complaint) in [
        ("", "--sentinel-port 1", "--sentinel-port needs --peers"),
        ("", "--peers a", "HOST:PORT"),
        ("", "--peers ::1:7", "HOST:PORT"),
        ("", "--peers a:1,A:1", "given twice"),
        ("", "--peers 0.0.0.0:1", "name this machine"),
        ("", "--peers a:1", "needs --peer-address"),
        (member, "--peer-address b:1", "b:1 is not among --peers"),
        (
            member,
            "--peers 127.0.0.1:1,b:1",
            "b:1 in --peers is not a loopback",
        ),
        (member, "--peer-secret hunter2", "at least 16 bytes"),
        (member, "--tls-replication yes", "needs --tls-cert-file"),
        (member, "--appendonly no", "keeps its data on disk"),
        (
            member,
            "--appendonly yes --min-replicas-to-write 3",
            "has 2 replicas",
        ),
        (member, "--sentinel-port 1 --cluster-enabled yes", "choose"),
    ] {
        let flags = Vec::from_iter(flags.split(' '));
        let log = Files::new(file).refusal(&flags);
        assert!(log.contains(complaint), "{flags:?}: {log}");
        assert!(!log.contains("hunter2"), "{log}");
    }
}

#[test]
fn a_mistake_names_its_file_and_line_and_shows_no_password() {
    for (line, complaint) in [
        (&b"maxmemroy 1gb"[..], "did you mean maxmemory?"),
        (b"replicaoff a 1", "did you mean replicaof?"),
        (b"qqqqqqqq 1", "--help"),
        (b"maxmemory 1tb", "memory value"),
        (b"timeout", "needs a value"),
        (b"timeout 5 # five", "a line of its own"),
        (b"save 900", "Invalid save parameters"),
        (b"requirepass hunter2 x", "takes one value"),
        (b"requirepass \"hunter2", "quote is not closed"),
        (b"requirepass hunter2\xff", "not UTF-8"),
        (b"user ann \">hunter2 on\"", "#HASH"),
        (b"user ann >hunter2 what", "'what': Syntax error"),
        (
            b"user ann >hunter2 resetdbs",
            "'resetdbs': A user cannot be limited",
        ),
        (b"rename-command FLUSHAL hunter2", "no command \"flushal\""),
        (b"rename-command CONFIG get", "that of another command"),
        (b"rename-command CONFIG", "a command and a new name"),
        (b"tls-protocols TLS1.3", "TLSv1.3"),
        (b"ts-port 1", "did you mean tls-port?"),
        (b"user bob >hunter2", "Duplicate user"),
        (b"include HERE/absent", "No such file"),
        (b"include HERE/main.conf", "include itself"),
        (b"logfile HERE/absent/log", "No such file"),
    ] {
        let first = if line.starts_with(b"user") {
            "user bob"
        } else {
            ""
        };
        let log = Files::new([first.as_bytes(), b"\r\n# two\n", line].concat()).refusal(&[]);
        assert!(
            log.contains("main.conf:3") && log.contains(complaint),
            "{log}"
        );
        assert!(!log.contains("hunter2"), "{log}");
    }
    let files = Files::new("include HERE/other");
    files.add("other", "\nprot 1");
    assert!(files.refusal(&[]).contains("other:2: "));
}

#[test]
fn one_start_reports_all_problems_in_the_order_of_their_lines() {
    let files =
        Files::new("loadmodule a.so\nprot 1\nuser a what\nuser b\ninclude HERE/other\ndir \"");
    files.add("other", "timeout x");
    let (status, log) = files.launch(1).flags(&["--maxclients", "0"]).refusal();
    let places = [
        "6 problems",
        "conf:1:",
        "conf:2:",
        "conf:3:",
        "other:1:",
        "conf:6:",
        "--maxclients",
    ];
    assert_eq!((status.code(), log.lines().count()), (Some(1), 7), "{log}");
    assert!(
        log.lines()
            .zip(places)
            .all(|(line, place)| line.contains(place)),
        "{log}"
    );
    let (_, log) = Files::new("prot 1\n".repeat(900)).launch(1).refusal();
    assert!(log.contains("at least 50 problems"), "{log}");
    let log = Files::new("include HERE/main.conf\n".repeat(9)).refusal(&[]);
    assert!(log.contains("include itself"), "{log}");
}

#[test]
fn what_valkey_and_the_bundled_modules_put_in_a_file_grants_nothing() {
    let server = Files::new(
        "ts-retention-policy 5\nsearch-_numeric-compress no\nbf.bloom-capacity 9\n\
         commandlog-execution-slower-than 7\n\
         user a on nopass alldbs -commandlog +commandlog|get +@search +json.get +ping",
    )
    .start(&["--cf-bucket-size", "2"]);
    let names = "ts-retention-policy, search-_numeric-compress, bf.bloom-capacity, cf-bucket-size";
    assert!(server.log().contains(names));
    assert_eq!(setting(&server, "slowlog-log-slower-than"), "7");
    let mut client = server.client();
    client.check("AUTH a x", "+OK");
    client.check("PING", "+PONG");
    client.check("DBSIZE", "-NOPERM ...");
}

#[test]
fn data_survives_a_kill_wherever_redis_would_take_snapshots() {
    let cases: [(&str, &[&str], bool); 7] = [
        ("appendonly no", &[], true),
        ("save 900 1\nappendonly no", &[], true),
        ("appendonly no\nsave \"\"\nsave 900 1", &[], true),
        ("save 900 1", &["--appendonly", "no"], true),
        ("save \"\"", &[], true),
        ("save 900 1\nappendonly no\nsave \"\"", &[], false),
        ("appendonly yes", &["--appendonly", "no"], false),
    ];
    let thread_counts = THREAD_COUNTS.into_iter().cycle();
    for ((text, flags, is_kept), threads) in cases.into_iter().zip(thread_counts) {
        let files = Files::new(text);
        let mut server = files.launch(threads).flags(flags).start();
        server.client().check("XADD s 1-1 f v", r#""1-1""#);
        server.restart();
        let length = server.client().call("XLEN s").integer();
        assert_eq!(length, i64::from(is_kept), "{text:?} {flags:?}");
    }
}

#[test]
fn a_schedule_adds_up_and_cannot_be_set_where_nothing_is_kept() {
    let server = Files::new("save 900 1\nsave 60 5").start(&[]);
    assert_eq!(setting(&server, "save"), "900 1 60 5");
    let server = Files::new("").start(&["--appendonly", "no"]);
    let refusal = "-ERR ...--appendonly no";
    server.client().check("CONFIG SET save '900 1'", refusal);
}
