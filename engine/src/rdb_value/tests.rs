use super::payload::Payload;
use super::{Fault, Found, Settings, Target, Writer};
use crate::config::Config;
use crate::value::Value;

fn read_within(body: &[u8], growth_bytes: u64) -> Result<Value, Fault> {
    let bytes = [body, b"\x0E\0\0\0\0\0\0\0\0\0"].concat();
    let settings = Settings::of(&Config::default());
    match Payload::verify(&bytes)
        .unwrap()
        .read(&settings, growth_bytes)?
    {
        Found::Value(value) => Ok(value),
        Found::Foreign(kind) => panic!("it is of the type {kind}"),
    }
}

fn written(value: Value) -> Vec<u8> {
    let mut writer = Writer::new(value, Target::of(Default::default()), 0);
    let mut bytes = vec![writer.type_code()];
    while !writer.write_some(&mut bytes) {}
    bytes
}

#[test]
fn what_is_written_in_many_slices_is_read_back() {
    for (code, tail) in [(1, &b""[..]), (2, b""), (4, b"\x01v"), (5, &[0; 8])] {
        let mut body = vec![code, 0x80, 0, 0, 0x50, 0];
        for number in 0..0x5000 {
            body.extend_from_slice(&[b"\x08", format!("{number:08}").as_bytes(), tail].concat());
        }
        let once = written(read_within(&body, 0).unwrap());
        assert_eq!(once.len(), body.len());
        assert!(written(read_within(&once, 0).unwrap()) == once);
    }
}

#[test]
fn what_no_key_can_hold_is_refused() {
    let not_a_number = [&b"\x05\x01\x01a"[..], &f64::NAN.to_le_bytes()].concat();
    for body in [
        &b"\x01\0"[..],
        b"\x02\x02\x01a\x01a",
        b"\x04\x02\x01f\x011\x01f\x012",
        b"\x03\x01\x01a\xFD",
        b"\x03\x01\x01a\x03nan",
        &not_a_number,
        b"\x0B\x0A\x02\0\0\0\x02\0\0\0\x01\0",
        b"\x09\x04\x01\x01f\xFF",
        b"\x10\x09\x09\0\0\0\x01\0\x01\x01\xFF",
    ] {
        let outcome = read_within(body, u64::MAX);
        assert!(
            matches!(outcome, Err(Fault::Damage(_))),
            "{}",
            body.escape_ascii()
        );
    }
}

#[test]
fn compression_and_shared_names_grow_a_payload_only_so_far() {
    // One byte, and a copy of 264 more.
    let compressed = b"\0\xC3\x05\x41\x09\0a\xE0\xFF\0";
    assert!(read_within(compressed, 260).is_ok());
    assert!(matches!(read_within(compressed, 259), Err(Fault::TooLarge)));

    let mut pack = super::write::Listpack::new(super::write::Sizes::Shortest);
    [100, 0, 1].into_iter().for_each(|it| pack.integer(it));
    pack.string(&[b'n'; 10_000]);
    pack.integer(0);
    (0..100)
        .flat_map(|seq| [2, 1, seq, 7, 4])
        .for_each(|it| pack.integer(it));
    let pack = pack.finish();
    let len = (0x4000 | pack.len() as u16).to_be_bytes();
    let stream = [
        &b"\x0F\x01\x10"[..],
        &[0; 16],
        &len,
        &pack,
        b"\x40\x64\x02\0\0",
    ]
    .concat();
    assert!(read_within(&stream, 2_000_000).is_ok());
    assert!(matches!(
        read_within(&stream, 500_000),
        Err(Fault::TooLarge)
    ));
}
