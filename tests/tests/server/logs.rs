//! What the server tells its operator: the log, the pidfile, and systemd's notification.

use std::fs::{self, File};
use std::os::unix::net::UnixDatagram;
use std::process::{Child, Command};

use ringtide_tests::{Client, Launch, PATIENCE, binary, reserve_port, wait_until};
use serde_json::Value;
use tempfile::TempDir;

/// A server that is started as systemd would, and so is known to be ready without its log.
struct Service {
    child: Child,
    dir: TempDir,
    port: u16,
}

impl Service {
    fn start(flags: &[&str]) -> Self {
        let (dir, (_reservation, port)) = (TempDir::new().unwrap(), reserve_port());
        let socket = dir.path().join("notify");
        let supervisor = UnixDatagram::bind(&socket).unwrap();
        let child = Command::new(binary())
            .args(["--threads", "2", "--port", &port.to_string(), "--dir"])
            .arg(dir.path())
            .args(flags)
            .env("NOTIFY_SOCKET", socket)
            .stderr(File::create(dir.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let (service, mut message) = (Self { child, dir, port }, [0; 64]);
        supervisor.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = supervisor.recv(&mut message).unwrap();
        assert_eq!(&message[..length], b"READY=1\n");
        service
    }

    fn client(&self) -> Client {
        Client::try_connect(self.port).unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.path().join(name)).unwrap()
    }

    fn stop(&mut self) {
        self.client().send("SHUTDOWN");
        wait_until("it exits", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
fn a_logfile_takes_every_message_and_can_be_rotated_by_renaming() {
    let mut service = Service::start(&["--logfile", "log"]);
    let dir = service.dir.path();
    fs::rename(dir.join("log"), dir.join("log.1")).unwrap();
    service.stop();
    assert!(service.read("log.1").contains("ready to accept"));
    assert!(service.read("log").contains("stopped"));
    assert_eq!(service.read("stderr"), "");
}

#[test]
fn the_level_hides_lesser_messages_and_can_change() {
    let mut service = Service::start(&["--loglevel", "warning", "--hz", "1"]);
    service.client().check("CONFIG SET loglevel notice", "+OK");
    service.stop();
    let log = service.read("stderr");
    assert!(
        log.contains("not apply") && log.contains("stopped"),
        "{log}"
    );
    assert!(!log.contains("ready"), "{log}");
}

#[test]
fn in_json_each_line_is_an_object_and_so_is_a_failure() {
    let parse = |log: &str| -> Vec<Value> {
        let objects = log.lines().map(|line| serde_json::from_str(line).unwrap());
        objects.collect()
    };
    let launch = Launch::ringtide(2).flags(&["--log-format", "json"]);
    let mut service = Service::start(&["--log-format", "json"]);
    service.stop();
    let lines = parse(&service.read("stderr"));
    let ready = lines.iter().find(|line| line["threads"] == 2).unwrap();
    assert_eq!(ready["level"], "INFO");
    assert!(ready["timestamp"].is_string());
    assert!(ready["message"].as_str().unwrap().starts_with("ready"));

    let (_, log) = launch.flags(&["--aclfile", "no\"\nfile"]).refusal();
    let lines = parse(&log);
    assert!(
        matches!(&lines[..], [line] if line["level"] == "ERROR"),
        "{log}"
    );
}

#[test]
fn in_logfmt_each_message_is_one_line_of_pairs() {
    let launch = Launch::ringtide(2).flags(&["--log-format", "logfmt"]);
    let log = launch.clone().start().log();
    assert!(
        log.contains(" level=info message=\"ready") && log.contains(" threads=2"),
        "{log}"
    );
    let (_, log) = launch.flags(&["--aclfile", "no\"\nfile"]).refusal();
    assert!(
        log.contains(" level=error ") && log.lines().count() == 1,
        "{log}"
    );
}

#[test]
fn the_pidfile_lasts_as_long_as_the_server() {
    let mut service = Service::start(&["--pidfile", "pid"]);
    assert_eq!(service.read("pid"), format!("{}\n", service.child.id()));
    service.stop();
    assert!(!service.dir.path().join("pid").exists());
}
