//! `CONFIG REWRITE`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use ringtide_tests::{Command, Server};

use crate::configuration::{Files, setting};

fn main_text(files: &Files) -> Vec<u8> {
    fs::read(files.0.path().join("main.conf")).unwrap()
}

#[test]
fn only_the_lines_that_differ_change_and_a_link_and_its_mode_stay() {
    let head = b"# caf\xe9\r\nhz 10\r\nMaxMemory  2gb\r\nrename-command KEYS \"\"\r\n";
    let files = Files::new([&head[..], b"timeout 900\r\n# two\r\ntimeout 901\r\n# end"].concat());
    let [main, real] = ["main.conf", "real"].map(|name| files.0.path().join(name));
    fs::rename(&main, &real).unwrap();
    symlink(&real, &main).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    let server = files.start(&[]);
    let mut client = server.client();
    client.check("CONFIG SET timeout 902 maxclients 77", "+OK");
    client.check("CONFIG REWRITE", "+OK");
    let text = main_text(&files);
    let rest = str::from_utf8(text.strip_prefix(head).unwrap()).unwrap();
    assert!(
        rest.starts_with("# two\r\ntimeout 902\r\n# end\r\n# Generated"),
        "{rest}"
    );
    for line in [
        "maxclients 77".to_owned(),
        format!("port {}", server.port()),
    ] {
        assert!(rest.contains(&format!("\n{line}\r\n")), "{rest}");
    }
    client.check("CONFIG REWRITE", "+OK");
    assert_eq!(main_text(&files), text);
    assert!(main.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(files.0.path()).unwrap().count(), 2);
}

#[test]
fn a_restart_has_the_same_settings_and_users_in_spite_of_includes() {
    const PASSWORD: &str = "a \"b\"\\ #é\nport 1";
    let files = Files::new("timeout 900\nappendonly no\nsave 1 1\nuser old\ninclude HERE/late");
    files.add("late", "timeout 901\nsave 2 2");
    let mut server = files.launch(2).flags(&["--user", "flagged on"]).start();
    for save in ["'3 3'", "''"] {
        let mut client = server.client();
        client.call(Command::from("AUTH").arg(PASSWORD));
        client.check(Command::from("CONFIG SET requirepass").arg(PASSWORD), "+OK");
        let changes = "timeout 0 notify-keyspace-events KEA maxmemory-clients 5% \
                       client-output-buffer-limit 'pubsub 9mb 1mb 5' latency-tracking-info-percentiles ''";
        client.check(format!("CONFIG SET {changes} save {save}"), "+OK");
        client.check("ACL SETUSER new reset on >pw ~a\\b '(+get ~x)'", "+OK");
        client.call("ACL DELUSER old");
        client.check("CONFIG REWRITE", "+OK");
        let before = client.pipeline(["CONFIG GET *", "ACL LIST"]);
        server.restart();
        let mut client = server.client();
        client.check(Command::from("AUTH").arg(PASSWORD), "+OK");
        assert_eq!(client.pipeline(["CONFIG GET *", "ACL LIST"]), before);
    }
}

#[test]
fn a_server_that_keeps_nothing_still_keeps_nothing_without_its_flags() {
    let files = Files::new("");
    let mut server = files.start(&["--appendonly", "no"]);
    server.client().check("CONFIG REWRITE", "+OK");
    server.restart_as(files.launch(1));
    assert_eq!(setting(&server, "appendonly"), "no");
}

#[test]
fn a_rewrite_that_cannot_be_done_says_why_and_changes_nothing() {
    let refusal = "-ERR The server is running without a config file";
    Server::start(1).client().check("CONFIG REWRITE", refusal);
    let files = Files::new("include HERE/users");
    files.add("users", "user ann on");
    let (server, text) = (files.start(&[]), main_text(&files));
    let mut client = server.client();
    client.check("ACL SETUSER ann off", "+OK");
    client.check(
        "CONFIG REWRITE",
        "-ERR Rewriting config file: user \"ann\" ...",
    );
    assert_eq!(main_text(&files), text);
    fs::remove_file(files.0.path().join("main.conf")).unwrap();
    client.check(
        "CONFIG REWRITE",
        "-ERR Rewriting config file: cannot find ...",
    );
}
