//! Files that are spelled out byte by byte, since no release at hand writes them. Redis 8.8 loads
//! each of them with the same keys.

use ringtide_tests::{Launch, Server};

use super::{assert_logged, sample, stopped_with};

fn start_on(parts: &[&[u8]], flags: &[&str]) -> Server {
    let mut server = stopped_with(&[("dump.rdb", &parts.concat())]);
    server.restart_as(Launch::ringtide(2).flags(flags));
    server
}

const NO_CHECKSUM: &[u8] = &[0; 8];

const OLD_RECORDS: &[&[u8]] = &[
    b"\xFE\0",
    b"\x01\x01q\x02\x01a\xC0\x07",
    b"\x03\x01z\x03\x01a\x031.5\x01b\xFE\x01c\xFF",
    b"\x09\x06zipmap\x0F\x02\x01f\x01\x02v..\x01g\x02\0wx\xFF",
    b"\x0A\x07ziplist\x10\x10\0\0\0\x0D\0\0\0\x02\0\0\x01a\x03\xF6\xFF",
    b"\x0B\x06intset\x0C\x02\0\0\0\x02\0\0\0\xFF\xFF\x05\0",
    b"\x0C\x02zz\x10\x10\0\0\0\x0D\0\0\0\x02\0\0\x01a\x03\xF6\xFF",
    b"\x0D\x02hz\x10\x10\0\0\0\x0D\0\0\0\x02\0\0\x01a\x03\xF6\xFF",
    b"\xFD\xFF\xFF\xFF\x7F\0\x05lease\x01v",
    b"\xFD\x01\0\0\0\0\x04gone\x01v",
    b"\xFF",
];

#[test]
fn the_encodings_of_old_formats_load_with_or_without_a_checksum_after_them() {
    for (header, end) in [(b"REDIS0002", &[][..]), (b"REDIS0005", NO_CHECKSUM)] {
        let server = start_on(&[header, &OLD_RECORDS.concat(), end], &[]);
        let mut client = server.client();
        client.check("LRANGE q 0 -1", r#"["a" "7"]"#);
        client.check(
            "ZRANGE z 0 -1 WITHSCORES",
            r#"["c" "-inf" "a" "1.5" "b" "inf"]"#,
        );
        client.check("HGETALL zipmap", r#"["f" "v" "g" "wx"]"#);
        client.check("LRANGE ziplist 0 -1", r#"["a" "5"]"#);
        client.check("SMEMBERS intset", r#"["-1" "5"]"#);
        client.check("ZSCORE zz a", r#""5""#);
        client.check("HGET hz a", r#""5""#);
        client.check("EXPIRETIME lease", ":2147483647");
        client.check("DBSIZE", ":8");
    }
}

#[test]
fn what_a_module_attached_to_a_key_is_left_out_and_the_key_keeps_its_expiry() {
    let expiry = b"\xFC\0\0\0\0\0\x10\0\0";
    let metadata = b"\xF3\x01\x01\0\0\0\x02\x05\x05\x02xy\0";
    let server = start_on(
        &[
            b"REDIS0013",
            expiry,
            metadata,
            b"\0\x01k\x01v\xFF",
            NO_CHECKSUM,
        ],
        &[],
    );
    server.client().check("PEXPIRETIME k", ":17592186044416");
    assert_logged(&server, "what modules attached to keys: 1");
}

#[test]
fn a_dump_that_was_sent_over_a_socket_loads_in_spite_of_its_end_mark_and_padding() {
    for padding in [&b""[..], b"\r\n", &[0; 512]] {
        let parts = [&sample("supported.rdb"), &b"09af".repeat(10), padding];
        let server = start_on(&parts, &[]);
        server.client().check("GET greeting", r#""hello""#);
    }
}
