//! What a connection can do before it logs in, and where passwords do not show.

use ringtide_tests::{Launch, Server, THREAD_COUNTS, at_each_thread_count, wait_until};

fn locked(threads: usize) -> Server {
    let flags = ["--requirepass", "hunter2"];
    Launch::ringtide(threads).flags(&flags).start()
}

#[test]
fn requests_must_be_small_until_their_client_has_logged_in() {
    for server in THREAD_COUNTS.map(locked) {
        for (claim, kind) in [("*11\r\n", "multibulk"), ("*2\r\n$16385\r\n", "bulk")] {
            let mut client = server.client();
            client.send_bytes(claim.as_bytes());
            client.expect(&format!(
                "-ERR Protocol error: unauthenticated {kind} length"
            ));
            client.expect_close();
        }
        let mut client = server.client();
        client.check(format!("ECHO {}", "x".repeat(16384)), "-NOAUTH ...");
        let push = format!("RPUSH k {}{}", "x".repeat(2 << 20), " y".repeat(20));
        assert_eq!(client.pipeline(["AUTH hunter2", &push])[1].integer(), 21);
    }
}

#[test]
fn a_client_that_piles_up_refusals_without_logging_in_is_closed() {
    let server = locked(2);
    let (mut admin, mut client) = (server.client(), server.client());
    let requests = b"PING\r\n".repeat(10_000);
    wait_until("it is closed", || client.try_send_bytes(&requests).is_err());
    admin.check("AUTH hunter2", "+OK");
    let closed = ["query", "output"].map(|kind| {
        admin.info(
            "stats",
            &format!("client_{kind}_buffer_limit_disconnections"),
        )
    });
    assert_eq!(closed.iter().sum::<u64>(), 1);
    assert!(server.log().contains("without logging in"));
}

#[test]
fn an_http_request_is_dropped_before_its_body_runs() {
    at_each_thread_count(|server| {
        for head in ["POST / HTTP/1.1", "PUT / HTTP/1.1\r\nhost: localhost"].repeat(4) {
            let mut client = server.client();
            client.send_bytes(format!("{head}\r\n\r\nSET k v\r\n").as_bytes());
            wait_until("it is closed", || client.try_read().is_err());
        }
        server.client().check("EXISTS k", ":0");
        let warnings = server.log().matches("HTTP request").count();
        assert!((1..=server.threads()).contains(&warnings), "{warnings}");
    });
}

#[test]
fn no_log_shows_a_password() {
    let server = locked(2);
    let mut client = server.client();
    let replies = client.pipeline([
        "AUTH hunter2",
        "CONFIG SET slowlog-log-slower-than 0 loglevel debug",
        "AUTH nobody hunter3",
        "HELLO 2 AUTH default hunter2",
        "CONFIG SET requirepass hunter4",
        "MULTI",
        "ACL SETUSER u >hunter5",
        "EXEC",
        "SLOWLOG GET -1",
        "ACL LOG",
        "ACL LIST",
        "INFO everything",
    ]);
    let shown = format!("{replies:?}{}", server.log());
    assert!(shown.contains(r#"["AUTH" "(redacted)" "(redacted)"]"#));
    assert!(!shown.contains("hunter"), "{shown}");
}

#[test]
fn generated_passwords_have_the_asked_length_and_differ() {
    let server = Server::start(1);
    let mut client = server.client();
    for (bits, digits) in [("", 64), ("1", 1), ("5", 2), ("4096", 1024)] {
        let password = client.call(format!("ACL GENPASS {bits}"));
        assert_eq!(password.bytes().len(), digits);
        assert!(password.bytes().iter().all(u8::is_ascii_hexdigit));
    }
    assert_ne!(client.call("ACL GENPASS"), client.call("ACL GENPASS"));
}

#[test]
fn config_set_changes_no_path_but_those_that_tls_reads() {
    let server = Server::start(1);
    let mut client = server.client();
    let settings = client.call("CONFIG GET *file *filename *dir *dirname *socket");
    assert!(settings.items().len() >= 4);
    let names = settings.items().iter().step_by(2);
    for name in names.filter(|name| !name.text().starts_with("tls-")) {
        let request = format!("CONFIG SET {} elsewhere", name.text());
        client.check(request, "-ERR ... can't set immutable config");
    }
}
