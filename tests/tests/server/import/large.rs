//! A dump that is larger than `maxmemory`.

use std::fs;

use ringtide_tests::{Command, Launch, Server};

use super::{assert_refused, stopped_with};
use crate::following::master::dump_of;

fn peak_resident_bytes(server: &Server) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.process_id())).unwrap();
    let (_, rest) = status.split_once("VmHWM:").unwrap();
    let kib: usize = rest.split_whitespace().next().unwrap().parse().unwrap();
    kib << 10
}

#[test]
fn streams_go_to_the_disk_as_they_are_read_and_a_failure_leaves_none_of_them() {
    let source = Server::start(1);
    let (mut client, mut random) = (source.client(), fastrand::Rng::with_seed(1));
    let noise = String::from_iter((0..40_000).map(|_| random.alphanumeric()));
    client.pipeline((1..=50).map(|n| Command::from(format!("XADD s {n}-1 f")).arg(&noise[n..])));
    let payload = client.call("DUMP s");
    let names = Vec::from_iter((0..40).map(|n| format!("s{n}")));
    let keys = Vec::from_iter(names.iter().map(|name| (&**name, payload.bytes())));
    let (dump, flags) = (dump_of(&keys), ["--maxmemory", "16mb"]);

    let mut server = stopped_with(&[("dump.rdb", &dump[..dump.len() / 8])]);
    assert_refused(&mut server, &flags, "the file ends too soon");
    let left = fs::read_dir(server.dir().join("ringtide-data")).unwrap();
    let left_bytes: u64 = left.map(|it| it.unwrap().metadata().unwrap().len()).sum();
    assert!(left_bytes < 64 << 10, "{left_bytes}");

    fs::write(server.dir().join("dump.rdb"), &dump).unwrap();
    server.restart_as(Launch::ringtide(1).flags(&flags));
    let more_bytes = peak_resident_bytes(&server).saturating_sub(peak_resident_bytes(&source));
    assert!(more_bytes < dump.len() / 2, "{more_bytes}");
    let wanted = client.call("XRANGE s - +");
    for name in ["s0", "s16", "s39"] {
        assert!(server.client().call(format!("XRANGE {name} - +")) == wanted);
    }
}
