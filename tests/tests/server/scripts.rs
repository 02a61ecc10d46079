//! Scripts: what no recorded conversation can show. `tests/cases/scripts.txt` has the rest.

use ringtide_tests::{Client, Command, Server, at_each_thread_count, in_parallel, wait_until};

fn eval(text: &str, keys: &[&str], args: &[&str]) -> Command {
    let head = Command::from("EVAL").arg(text).arg(keys.len().to_string());
    keys.iter().chain(args).fold(head, Command::arg)
}

/// Starts a script that does not end, and waits until others are told so.
fn hang(server: &Server, commands: Vec<Command>) -> (Client, Client) {
    let (mut runner, mut other) = (server.client(), server.client());
    other.check("CONFIG SET lua-time-limit 20", "+OK");
    runner.send_all(commands);
    wait_until("the server is busy", || {
        other
            .call("PING")
            .matches("-BUSY Redis is busy running a script...")
    });
    (runner, other)
}

#[test]
fn a_shebang_declares_what_a_script_may_do() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        let script =
            |line: &str| eval(&format!("{line}\nreturn redis.call('INCR', 'n')"), &[], &[]);
        for (line, reply) in [
            ("#!lua", ":1"),
            (
                "#!lua flags=allow-stale,no-cluster,allow-cross-slot-keys",
                ":2",
            ),
            (
                "#!lua flags=no-writes",
                "-ERR Write commands are not allowed...:2.",
            ),
            ("#!lua flags=x", "-ERR Unexpected flag in script shebang: x"),
            ("#!lua name=x", "-ERR Unknown lua shebang option: name=x"),
            ("#!js", "-ERR Unexpected engine in script shebang: #!js"),
        ] {
            client.check(script(line), reply);
        }
        let read_only = Command::from("EVAL_RO").arg("#!lua\nreturn 1").arg("0");
        client.check(
            read_only,
            "-ERR Can not execute a script with write flag...",
        );

        client.check("CONFIG SET maxmemory 1", "+OK");
        client.check("SET refused 1", "-OOM...");
        client.check(script(""), "-OOM ... script: ...");
        client.check(
            script("#!lua"),
            "-OOM command not allowed when used memory > 'maxmemory'.",
        );
        client.check(script("#!lua flags=allow-oom"), ":3");
        // One that has begun to write is not stopped halfway.
        client.check(script("redis.call('DEL', 'other')"), ":4");
        client.check(eval("#!lua flags=no-writes\nreturn 7", &[], &[]), ":7");
    });
}

#[test]
fn an_error_names_its_line() {
    let server = Server::start(1);
    for text in [
        "local a\n\nreturn a.b",
        "local a\n\nreturn redis.call('GET')",
        "local function get()\n\nreturn redis.call('GET')\nend\nreturn get()",
        "--[[\n]] local a = '\\\n' return cjson.decode('{')",
    ] {
        let reply = "-ERR ..., on @user_script:3.";
        server.client().check(eval(text, &[], &[]), reply);
    }
}

#[test]
fn a_script_reaches_nothing_outside_and_leaves_nothing_behind() {
    let server = Server::start(1);
    let mut client = server.client();
    let mut check = |text: &str, reply| client.check(eval(text, &[], &[]), reply);
    for name in "io require package dofile loadfile debug jit ffi getfenv newproxy".split(' ') {
        check(&format!("return {name}"), "-ERR ...nonexistent global...");
    }
    check(
        "local name = next(os) return {name, next(os, name)}",
        r#"["clock"]"#,
    );
    for number in ["1LL", "0x1ull", "1i", "1.i", ".5I", "1e+3i"] {
        check(&format!("return {number}"), "-ERR ...malformed number...");
        check(
            &format!("return type(loadstring('return {number}'))"),
            r#""nil""#,
        );
    }
    check("local i = 1e+1 return 0xf + .5 + 1. .. i", r#""16.510""#);
    let bytecode = "string.dump(function() return 1 end)";
    check(&format!("return type(loadstring({bytecode}))"), r#""nil""#);
    let pieces =
        format!("local left = {{{bytecode}}} local function read() return table.remove(left) end");
    check(&format!("{pieces} return type(load(read))"), r#""nil""#);
    check("cjson.encode_number_precision(2) redis.setresp(3)", "$-1");
    check("return {cjson.encode(0.125), false}", r#"["0.125" $-1]"#);
}

#[test]
fn endless_allocation_and_recursion_get_an_error() {
    let server = Server::start(2);
    let mut client = server.client();
    client.check("CONFIG SET script-memory-limit 24mb", "+OK");
    client.check(Command::from("SET big").arg([b'x'; 100_000]), "+OK");
    let shared = "local t = {redis.call('GET', 'big')} for i = 1, 100 do t = {t, t} end";
    for (text, cause) in [
        ("local t = {} while true do t[#t + 1] = {} end", "memory"),
        ("local s = 'x' while true do s = s .. s end", "memory"),
        (
            "local t = {} for i = 1, 1e9 do t[i] = redis.call('GET', 'big') .. i end",
            "memory",
        ),
        (&format!("{shared} return t"), "memory"),
        (&format!("{shared} return cjson.encode(t)"), "memory"),
        (
            "local function f() return 1 + f() end f()",
            "stack overflow",
        ),
        (
            "local function f() string.gsub('a', 'a', f) end f()",
            "stack overflow",
        ),
        (
            "local t = {table.sort} t[2] = t table.sort(t, table.sort)",
            "stack overflow",
        ),
        (
            "return cmsgpack.unpack(string.rep('\\145', 5000))",
            "stack overflow",
        ),
    ] {
        client.check(eval(text, &["big"], &[]), &format!("-ERR ...{cause}..."));
        client.check(eval("return 1", &["big"], &[]), ":1");
    }
    assert!(client.info("memory", "used_memory_lua") < 20 << 20);
}

#[test]
fn an_endless_script_makes_the_server_busy_until_it_is_killed() {
    at_each_thread_count(|server| {
        let key = server.key_on(1, "key");
        for (text, keys) in [
            ("while true do end", &[][..]),
            (
                "while true do pcall(redis.call, 'GET', KEYS[1]) end",
                &[&*key],
            ),
            (
                "redis.call('DBSIZE') table.sort({1, 2}, function() while 1 do end end)",
                &[],
            ),
        ] {
            let commands = vec![eval(text, keys, &[]), format!("INCR {key}").into()];
            let (mut runner, mut other) = hang(server, commands);
            server.client().check(format!("GET {key}"), "-BUSY...");
            other.check("SHUTDOWN", "-BUSY...");
            other.check("SCRIPT KILL", "+OK");
            runner.expect("-ERR Script killed by user with SCRIPT KILL...");
            runner.expect(":1");
            other.check(format!("DEL {key}"), ":1");
            other.check("SCRIPT KILL", "-NOTBUSY...");
        }
        let endless = eval("while true do end", &[], &[]);
        let count = Command::from(format!("INCR {key}"));
        let commands = vec!["MULTI".into(), count.clone(), endless, count, "EXEC".into()];
        let (mut runner, mut other) = hang(server, commands);
        other.check("SCRIPT KILL", "+OK");
        for reply in [
            "+OK",
            "+QUEUED",
            "+QUEUED",
            "+QUEUED",
            "[:1 -ERR Script killed... :2]",
        ] {
            runner.expect(reply);
        }
    });
}

#[test]
fn a_script_that_has_written_ends_only_with_the_server_and_then_never_ran() {
    for threads in [1, 3] {
        let mut server = Server::start(threads);
        server.client().check("SET kept 1", "+OK");
        let text = "redis.call('DEL', KEYS[1]) redis.call('SET', 'a', 1) while true do end";
        let (_runner, mut other) = hang(&server, vec![eval(text, &["kept"], &[])]);
        other.check("SCRIPT KILL", "-UNKILLABLE...");
        other.send("SHUTDOWN NOSAVE");
        assert!(server.wait_for_exit().success());
        server.restart();
        server.client().check("MGET kept a", r#"["1" $-1]"#);
    }
}

#[test]
fn a_long_script_outlives_its_client_and_nobody_sees_it_halfway() {
    at_each_thread_count(|server| {
        let text = "redis.call('INCR', KEYS[1]) for i = 1, 3e6 do end redis.call('INCR', ARGV[1])";
        let mut reader = server.client();
        for (round, other) in ["same{a}", "b", "c"].into_iter().enumerate() {
            let first = format!("{round}{{a}}");
            server.client().send(eval(text, &[&first], &[other]));
            wait_until("the script has run", || {
                let counts = reader.call(format!("MGET {first} {other}"));
                assert_eq!(counts[0], counts[1]);
                !counts[0].is_null()
            });
        }
    });
}

#[test]
fn later_commands_wait_for_a_script_that_is_run_again() {
    at_each_thread_count(|server| {
        in_parallel(0..3, |who| {
            let (mut commands, mut wanted) = (Vec::new(), Vec::new());
            for round in 0..60 {
                let own = server.key_on(round, &format!("own{who}-"));
                let other = server.key_on(round / 2, &format!("other{who}-"));
                let text = format!(
                    "redis.call('RPUSH', KEYS[1], 1) redis.call('SET', ARGV[1], {round}) return {who}"
                );
                commands.push(eval(&text, &[&own], &[&other]));
                commands.extend(
                    [format!("GETDEL {other}"), format!("LPOP {own} 9")].map(Command::from),
                );
                wanted.extend([format!(":{who}"), format!("\"{round}\""), r#"["1"]"#.into()]);
            }
            let replies = server.client().pipeline(commands);
            assert_eq!(
                replies.iter().map(ToString::to_string).collect::<Vec<_>>(),
                wanted
            );
        });
    });
}

#[test]
fn monitors_and_figures_see_each_call_once() {
    at_each_thread_count(|server| {
        let (mut client, mut monitor) = (server.client(), server.client());
        let (own, other) = (server.key_on(0, "own"), server.key_on(1, "other"));
        monitor.check("MONITOR", "+OK");
        let text = "redis.call('INCR', KEYS[1]) redis.pcall('LPOP', KEYS[1]) \
            redis.call('SELECT', 2) return redis.call('GET', ARGV[1])";
        client.check(eval(text, &[&own], &[&other]), "$-1");
        monitor.expect(r#"+...[0 127.0.0.1:?] "EVAL" ..."#);
        monitor.expect(&format!(r#"+...[0 lua] "INCR" "{own}""#));
        monitor.expect(&format!(r#"+...[0 lua] "LPOP" "{own}""#));
        monitor.expect(r#"+...[2 lua] "SELECT" "2""#);
        monitor.expect(&format!(r#"+...[2 lua] "GET" "{other}""#));
        for line in ["eval:calls=1,", "incr:calls=1,", "WRONGTYPE:count=1"] {
            client.check("INFO commandstats errorstats", &format!("\"...{line}...\""));
        }
        assert_eq!(client.info("memory", "number_of_cached_scripts"), 1);

        client.check("CONFIG SET slowlog-log-slower-than 0", "+OK");
        client.check(eval("return 1", &[&other], &[]), ":1");
        client.check("SLOWLOG GET 1", r#"[[:? :? :? ["EVAL" "return 1" ...]]"#);
        client.check("ACL SETUSER default -get", "+OK");
        client.check(
            eval("redis.call('GET', KEYS[1])", &[&other], &[]),
            "-ERR ACL...",
        );
        client.check("ACL LOG", r#"[[..."context" "lua" "object" "get"...]]"#);
    });
}

#[test]
fn scripts_that_eval_brings_are_evicted_unless_they_are_used() {
    let server = Server::start(2);
    let mut client = server.client();
    let loaded = client.call("SCRIPT LOAD 'return 0'").text().to_owned();
    let used = client.call(eval("return redis.sha1hex('return 1')", &[], &[]));
    client.check(eval("return 1", &[], &[]), ":1");
    for round in 0..12 {
        let scripts = (0..100).map(|number| eval(&format!("return {round}.{number}"), &[], &[]));
        client.pipeline(scripts);
        client.check(format!("EVALSHA {} 0", used.text()), ":1");
    }
    client.check(format!("EVALSHA {loaded} 0"), ":0");
    assert_eq!(client.info("memory", "number_of_cached_scripts"), 501);
    assert!(client.info("memory", "used_memory_scripts_eval") > 4000);
    assert_eq!(client.info("stats", "evicted_scripts"), 702);
}

#[test]
fn a_reply_does_not_wait_for_a_later_command_that_a_script_holds_up() {
    for is_stopped in [false, true] {
        let mut server = Server::start(2);
        let (mut runner, mut client, mut observer) =
            (server.client(), server.client(), server.client());
        let info = client.call("CLIENT INFO");
        let home = usize::from(info.text().contains("io-thread=1"));
        let (jobs, held) = (server.key_on(home, "jobs"), server.key_on(1 - home, "held"));
        client.pipeline([
            "CONFIG SET lua-time-limit 0".to_owned(),
            format!("RPUSH {jobs} job"),
        ]);
        let text = "redis.log(redis.LOG_WARNING, 'looping') while true do end";
        runner.send(eval(text, &[&held], &[]));
        wait_until("the script runs", || server.log().contains("looping"));
        client.send_all([format!("LPOP {jobs}"), format!("GET {held}")]);
        if is_stopped {
            wait_until("it is taken", || {
                observer.call(format!("LLEN {jobs}")).matches(":0")
            });
            server.signal(libc::SIGTERM);
            assert!(server.wait_for_exit().success());
        }
        client.expect(r#""job""#);
    }
}

#[test]
fn a_long_script_stops_no_other_shard_before_the_server_is_busy() {
    let server = Server::start(3);
    let (held, free) = (server.key_on(1, "held"), server.key_on(2, "free"));
    let endless = eval("while true do end", &[&held], &[]);
    let (mut runner, mut other) = (server.client(), server.client());
    other.check("CONFIG SET lua-time-limit 0", "+OK");
    runner.send(endless);
    for count in 1..=200 {
        other.check(format!("INCR {free}"), &format!(":{count}"));
    }
    other.check("CONFIG SET lua-time-limit 1", "+OK");
    wait_until("it is busy", || other.call("PING").matches("-BUSY..."));
    other.check(format!("GET {held}"), "-BUSY...");
    other.check("SCRIPT KILL", "+OK");
    runner.expect("-ERR Script killed...");
}

#[test]
fn a_client_that_has_sent_its_last_byte_gets_the_replies_of_long_scripts() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        let long = "for i = 1, 1e6 do end return redis.call('INCR', ARGV[1])";
        client.send_all(["a", "b", "a"].map(|key| eval(long, &["c"], &[key])));
        client.socket().shutdown(std::net::Shutdown::Write).unwrap();
        [":1", ":1", ":2"].iter().for_each(|it| client.expect(it));
        client.expect_close();
    });
}

#[test]
fn endless_writes_and_messages_get_an_error() {
    let server = Server::start(2);
    let mut client = server.client();
    client.check("CONFIG SET script-memory-limit 2mb", "+OK");
    for command in ["SET", "PUBLISH"] {
        let text = "while true do redis.call(ARGV[1], KEYS[1], ARGV[2]) end";
        let endless = eval(text, &["k"], &[command, &"x".repeat(1000)]);
        client.check(endless, "-ERR ...exceed script-memory-limit...");
    }
    let text = "while true do redis.call('RPUSH', KEYS[1], ARGV[1]) end";
    let large = eval(text, &["list"], &[&"x".repeat(800_000)]);
    client.check(large, "-ERR ...exceed script-memory-limit...");
    client.check("LLEN list", ":3");
}

#[test]
fn a_pause_of_writes_holds_scripts_unless_they_only_read() {
    let server = Server::start(2);
    let (mut admin, mut writer) = (server.client(), server.client());
    admin.check(eval("return redis.call('WAIT', 1, 0)", &[], &[]), ":0");
    admin.check("CLIENT PAUSE 600000 WRITE", "+OK");
    writer.send(eval("return redis.call('INCR', 'n')", &[], &[]));
    admin.wait_for_blocked(1);
    admin.check(r#"EVAL_RO "return redis.call('EXISTS', 'n')" 0"#, ":0");
    let reader = "#!lua flags=no-writes\nreturn 5";
    admin.check(eval(reader, &[], &[]), ":5");
    let sha = admin.call(Command::from("SCRIPT LOAD").arg(reader));
    admin.check(format!("EVALSHA {} 0", sha.text()), ":5");
    admin.check("CLIENT UNPAUSE", "+OK");
    writer.expect(":1");
}

#[test]
fn a_script_of_few_but_slow_calls_can_be_killed() {
    let server = Server::start(1);
    server.client().check("SETRANGE big 1000000 x", ":1000001");
    for step in ["redis.sha1hex(big)", "redis.call('GET', 'big')"] {
        let text = format!("local big = redis.call('GET', 'big') for i = 1, 1e9 do {step} end");
        let (mut runner, mut other) = hang(&server, vec![eval(&text, &[], &[])]);
        other.check("SCRIPT KILL", "+OK");
        runner.expect("-ERR Script killed...");
    }
}
