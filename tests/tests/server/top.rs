//! `TOP`, and `ringtide top` in a pipe and on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{self, Stdio};
use std::sync::{Arc, Mutex};
use std::{ptr, thread};

use ringtide_tests::{
    Command, Launch, Server, at_each_thread_count, binary, reserve_port, wait_until,
};

fn top(arguments: &[&str]) -> process::Command {
    let mut top = process::Command::new(binary());
    top.args(["top", "--interval", "0.25"]).args(arguments);
    top.env_remove("REDISCLI_AUTH").stdin(Stdio::null());
    top
}

/// What it printed, or how it failed.
fn outcome(top: &mut process::Command) -> Result<String, String> {
    let output = top.output().unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

pub fn run_top(arguments: &[&str]) -> Result<String, String> {
    outcome(&mut top(arguments))
}

fn url(server: &Server, login: &str) -> String {
    format!("redis://{login}127.0.0.1:{}", server.port())
}

#[test]
fn the_busiest_streams_and_channels_come_first() {
    at_each_thread_count(|server| {
        let (mut client, mut subscriber) = (server.client(), server.client());
        client.pipeline(["XADD long * a b"; 500]);
        subscriber.call("SUBSCRIBE loud");
        wait_until("the rates are measured", || {
            client.pipeline(["XADD busy MAXLEN 1 * a b", "PUBLISH quiet x"]);
            client.pipeline(["PUBLISH loud x"; 3]);
            client.call("TOP").matches(concat!(
                r#"..."streams" [["db" :0 "stream" "busy" "length" :1 ...] "#,
                r#"["db" :0 "stream" "long" "length" :500 "per-second" "0"]] ..."#,
                r#""channels" [["channel" "loud" "receivers" :1 ...] ["channel" "quiet" ..."#,
            ))
        });
    });
}

#[test]
fn a_subscriber_that_does_not_read_is_listed_whatever_it_subscribed_to() {
    for (subscribe, feed) in [
        ("SUBSCRIBE news", "PUBLISH news"),
        ("XSUBSCRIBE news 0", "XADD news * text"),
    ] {
        let server = Server::start(2);
        let (mut client, mut stalled) = (server.client(), server.client());
        stalled.pipeline(["CLIENT SETNAME desk", subscribe]);
        wait_until("it is listed", || {
            client.call(Command::from(feed).arg(vec![b'x'; 200_000]));
            let listed =
                r#"..."subscribers" [[... "name" "desk" "unsent-bytes" :? "skipped" :0]]]"#;
            client.call("TOP").matches(listed)
        });
    }
}

#[test]
fn top_keeps_its_place_in_a_pipeline_and_stays_out_of_transactions() {
    at_each_thread_count(|server| {
        server.client().send("TOP");
        let mut client = server.client();
        client.send_all(["XADD a * f v", "TOP", "XADD b * f v", "TOP", "MULTI", "TOP"]);
        let with = |count| format!(r#"..."streams" :{count} "groups"..."#);
        for reply in ["\"...\"", &with(1), "\"...\"", &with(2), "+OK", "-ERR ..."] {
            client.expect(reply);
        }
    });
}

#[test]
fn in_a_pipe_one_report_is_printed_and_names_stay_text() {
    let server = Server::start(2);
    let mut client = server.client();
    client.pipeline(["XADD jobs * a b"; 5]);
    client.pipeline([
        "RPUSH mail a b c",
        "XDELAY jobs AFTER 900000 FIELDS a b",
        "XGROUP CREATE jobs near $",
        "XGROUP CREATE jobs far 0",
        "XREADGROUP GROUP far \x1b[2Jann COUNT 2 STREAMS jobs >",
    ]);
    let mut follower = server.client();
    follower.call("XSUBSCRIBE jobs 99999999999999-0");
    let mut text = String::new();
    wait_until("the consumer is idle", || {
        text = run_top(&[&format!("127.0.0.1:{}", server.port())]).unwrap();
        text.contains("2Jann")
    });
    assert!(!text.contains('\x1b'), "{text}");
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "consumers retries dead far jobs 3 2 ",
        "Queues (4 waiting) key kind waiting mail list 3 jobs delays 1",
        "Stream subscribers (1 gaps) stream subs lag gaps jobs 1 0 1",
        " near jobs 0 0 - 0 0 0",
        r"\u{1b}[2Jann far jobs 2 ",
    ] {
        assert!(words.contains(part), "no {part} in\n{text}");
    }
}

#[test]
fn a_password_comes_from_the_url_or_the_environment_and_is_never_shown() {
    let server = Launch::ringtide(2)
        .flags(&["--requirepass", "s3cret/@"])
        .start();
    let mut admin = server.client();
    admin.check("AUTH s3cret/@", "+OK");
    admin.check("ACL SETUSER watcher on >s3cret +top", "+OK");
    admin.check("ACL SETUSER worker on >s3cret +@all -@admin", "+OK");
    for (login, wanted) in [
        (":s3cret%2F%40@", Ok("Cores")),
        ("watcher:s3cret@", Ok("Cores")),
        ("worker:s3cret@", Err("NOPERM")),
        (":s3cret@", Err("WRONGPASS")),
        (":s3cret/@@", Err("the URL must be")),
        ("", Err("needs a password")),
    ] {
        let result = run_top(&[&url(&server, login)]);
        assert_eq!(result.is_ok(), wanted.is_ok(), "{login}: {result:?}");
        let (Ok(text) | Err(text), Ok(part) | Err(part)) = (result, wanted);
        assert!(text.contains(part) && !text.contains("s3cret"), "{text}");
    }
    outcome(top(&[&url(&server, "")]).env("REDISCLI_AUTH", "s3cret/@")).unwrap();
}

#[test]
fn a_unix_socket_can_be_watched() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("socket").display().to_string();
    let _server = Launch::ringtide(1).flags(&["--unixsocket", &path]).start();
    let text = run_top(&[&format!("unix://{path}")]).unwrap();
    assert!(text.contains(&path) && text.contains("Cores"), "{text}");
}

#[test]
fn a_server_that_is_not_there_is_named() {
    let (_reservation, port) = reserve_port();
    let error = run_top(&[&format!("redis://127.0.0.1:{port}")]).unwrap_err();
    assert!(error.contains(&format!("cannot connect to 127.0.0.1:{port}")));
}

/// The user's side of a new terminal of 80 by 24, and the program's.
fn open_terminal() -> (File, OwnedFd) {
    let size = libc::winsize {
        ws_row: 24,
        ws_col: 80,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let (mut user, mut program) = (0, 0);
    // SAFETY: the call reads `size` and writes two new descriptors, which nothing else owns.
    unsafe {
        let result = libc::openpty(&mut user, &mut program, ptr::null_mut(), ptr::null(), &size);
        assert_eq!(result, 0);
        (File::from_raw_fd(user), OwnedFd::from_raw_fd(program))
    }
}

#[test]
fn on_a_terminal_the_view_outlasts_a_restart_and_q_restores_the_screen() {
    let mut server = Server::start(2);
    let (mut keyboard, terminal) = open_terminal();
    let mut top = top(&[&url(&server, "")]);
    top.stdin(terminal.try_clone().unwrap()).stdout(terminal);
    // SAFETY: the closure makes system calls only, which is safe between fork and exec.
    unsafe {
        top.pre_exec(|| {
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
    let mut child = top.spawn().unwrap();
    let printed = Arc::new(Mutex::new(Vec::new()));
    let (mut screen, sink) = (keyboard.try_clone().unwrap(), printed.clone());
    thread::spawn(move || {
        let mut chunk = [0; 4096];
        while let Ok(len @ 1..) = screen.read(&mut chunk) {
            sink.lock().unwrap().extend_from_slice(&chunk[..len]);
        }
    });
    let wait_for = |text: &str| {
        wait_until(&format!("{text:?} is shown"), || {
            String::from_utf8_lossy(&printed.lock().unwrap()).contains(text)
        });
    };
    wait_for("Cores");
    server.kill();
    wait_for("stale:");
    server.restart();
    server.client().call("XADD afterwards * a b");
    wait_for("afterwards");
    keyboard.write_all(b"q").unwrap();
    wait_for("\x1b[?1049l");
    assert!(child.wait().unwrap().success());
}
