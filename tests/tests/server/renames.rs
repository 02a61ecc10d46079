//! `rename-command`.

use ringtide_tests::THREAD_COUNTS;

use crate::configuration::Files;

const RENAMES: &str = "rename-command FLUSHALL \"\"\nrename-command DEBUG \"\"\n\
    rename-command CONFIG \"#a_name-longer-than-sixteen\"\nrename-command MIGRATE away\n\
    rename-command BLPOP wait-for\nrename-command AUTH login\n\
    rename-command GET spare\nrename-command STRLEN get\nrename-command spare strlen";

#[test]
fn only_the_new_name_reaches_a_command_from_clients_transactions_and_scripts() {
    for threads in THREAD_COUNTS {
        let flags = ["--rename-command", "KEYS", ""];
        let server = Files::new(RENAMES).launch(threads).flags(&flags).start();
        let (mut client, mut other) = (server.client(), server.client());
        let key = server.key_on(1, "k");
        client.send_bytes(format!("SET {key} abc\r\nflushall\r\nSTRLEN {key}\r\n").as_bytes());
        for reply in ["+OK", "-ERR unknown command 'flushall'", r#""abc""#] {
            client.expect(reply);
        }
        for gone in ["FlushAll", "KEYS *", "CONFIG GET port", "spare k", "away"] {
            client.check(gone, "-ERR unknown command ...");
        }
        client.check(
            "'#A_NAME-longer-than-sixteen' GET timeout",
            r#"["timeout" "0"]"#,
        );
        client.check("'#a_name-longer-than-sixteen' GET rename*", "[]");
        let both = client.transaction([format!("GET {key}"), format!("STRLEN {key}")]);
        assert!(both.matches(r#"[:3 "abc"]"#), "{both}");
        assert!(client.pipeline(["MULTI", "FLUSHALL", "EXEC"])[2].matches("-EXECABORT ..."));

        let call = |name| format!("EVAL \"return redis.call('{name}', KEYS[1])\" 1 {key}");
        client.check(call("get"), ":3");
        client.check(call("keys"), "-ERR Unknown Redis command ...");
        let check = "EVAL \"return redis.acl_check_cmd('flushall')\" 0";
        client.check(check, "-ERR Invalid command ...");

        other.send("wait-for jobs 0");
        client.wait_for_blocked(1);
        client.check("RPUSH jobs a", ":1");
        other.expect(r#"["jobs" "a"]"#);
    }
}

#[test]
fn rules_and_listings_use_true_names_and_leave_out_what_is_disabled() {
    let files = Files::new(format!("{RENAMES}\nuser ann on >pw ~* +get -flushall"));
    let server = files.start(&[]);
    let (mut client, mut monitor) = (server.client(), server.client());
    let all = Files::new("").start(&[]).client().call("COMMAND COUNT");
    assert_eq!(client.call("COMMAND COUNT").integer(), all.integer() - 1);
    client.check("COMMAND INFO flushall config|get", "[$-1 $-1]");
    client.check("COMMAND INFO wait-for", r#"[["blpop" ...]]"#);
    client.check("COMMAND LIST FILTERBY PATTERN flush*", r#"["flushdb"]"#);
    client.check("COMMAND GETKEYS wait-for a 0", r#"["a"]"#);
    client.check(
        "COMMAND GETKEYS blpop a 0",
        "-ERR Invalid command specified",
    );
    client.check("ACL DRYRUN ann strlen k", "+OK");

    monitor.check("MONITOR", "+OK");
    client.check("login ann pw", "+OK");
    monitor.expect(r#"+..."auth" "(redacted)" "(redacted)""#);
    client.check("STRLEN k", "$-1");
    client.check("GET k", "-NOPERM ...'strlen'...");
}
