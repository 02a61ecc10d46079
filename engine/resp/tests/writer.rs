//! The bytes that the writer gives under each protocol.

use ringtide_resp::{Protocol, Value, Writer};

#[track_caller]
fn assert_writes(write: impl Fn(&mut Writer), resp2: &str, resp3: &str) {
    for (protocol, expected) in [(Protocol::Resp2, resp2), (Protocol::Resp3, resp3)] {
        let mut buffer = b"earlier".to_vec();
        write(&mut Writer::new(&mut buffer, protocol));
        assert_eq!(String::from_utf8(buffer), Ok(format!("earlier{expected}")));
    }
}

#[track_caller]
fn assert_always_writes(write: impl Fn(&mut Writer), expected: &str) {
    assert_writes(write, expected, expected);
}

#[test]
fn resp3_types_fall_back_under_resp2() {
    assert_writes(|w| w.null_bulk(), "$-1\r\n", "_\r\n");
    assert_writes(|w| w.null_array(), "*-1\r\n", "_\r\n");
    assert_writes(|w| w.value(&Value::Null), "$-1\r\n", "_\r\n");
    assert_writes(|w| w.value(&Value::NullArray), "*-1\r\n", "_\r\n");
    assert_writes(|w| w.map(5), "*10\r\n", "%5\r\n");
    assert_writes(|w| w.set(2), "*2\r\n", "~2\r\n");
    assert_writes(|w| w.push(3), "*3\r\n", ">3\r\n");
    assert_writes(|w| w.boolean(true), ":1\r\n", "#t\r\n");
    assert_writes(|w| w.boolean(false), ":0\r\n", "#f\r\n");
    assert_writes(|w| w.big_number("-12"), "$3\r\n-12\r\n", "(-12\r\n");
    assert_writes(|w| w.bulk_error("E\nx"), "-E x\r\n", "!3\r\nE\nx\r\n");
    assert_writes(|w| w.verbatim("txt", "a"), "$1\r\na\r\n", "=5\r\ntxt:a\r\n");
    assert_writes(|w| w.verbatim("c", "a"), "$1\r\na\r\n", "=5\r\nc  :a\r\n");
    let pair = |w: &mut Writer| [1, 2].into_iter().for_each(|n| w.integer(n));
    assert_writes(|w| w.attribute(1, pair), "", "|1\r\n:1\r\n:2\r\n");
}

#[test]
fn a_line_cannot_be_broken_by_its_text() {
    assert_always_writes(|w| w.ok(), "+OK\r\n");
    assert_always_writes(|w| w.simple("a\r\n+b"), "+a  +b\r\n");
    assert_always_writes(|w| w.error("ERR a\nb\r"), "-ERR a b \r\n");
}

#[test]
fn integers_of_every_width_are_written_in_full() {
    let powers = (0..19).map(|exponent| 10_i64.pow(exponent));
    let edges = powers.flat_map(|power| [power - 1, power, -power]);
    for value in (-200..200).chain(edges).chain([i64::MIN, i64::MAX]) {
        assert_always_writes(|w| w.integer(value), &format!(":{value}\r\n"));
    }
}

#[test]
fn an_unsigned_integer_stops_at_the_largest_that_clients_can_read() {
    assert_always_writes(|w| w.unsigned(7), ":7\r\n");
    assert_always_writes(|w| w.unsigned(u64::MAX), ":9223372036854775807\r\n");
}

#[test]
fn doubles_are_short() {
    for (value, text) in [
        (0.0, "0"),
        (0.1, "0.1"),
        (-3.0, "-3"),
        (1e18, "1000000000000000000"),
        (1.5e300, "1.5e+300"),
        (1e-7, "1e-7"),
        (-0.0, "-0"),
        (1e-6, "0.000001"),
        (1.234e-5, "1.234e-5"),
        (0.001234567890123456, "0.001234567890123456"),
        (1152921504606846976.0, "1152921504606846976"),
        (5e18, "5e+18"),
        (1.2345678901234569e23, "123456789012345690000000"),
        (-1.2345678901234568e24, "-1.2345678901234568e+24"),
        (f64::INFINITY, "inf"),
        (f64::NEG_INFINITY, "-inf"),
        (f64::NAN, "nan"),
    ] {
        let bulk = format!("${}\r\n{text}\r\n", text.len());
        assert_writes(|w| w.double(value), &bulk, &format!(",{text}\r\n"));
    }
}

#[test]
fn marks_nest() {
    let write = |writer: &mut Writer| {
        let map = writer.begin();
        let empty = writer.begin();
        writer.end_array(empty, 0);
        let array = writer.begin();
        (0..100).for_each(|_| writer.ok());
        writer.end_array(array, 100);
        writer.end_map(map, 1);
    };
    let pair = format!("*0\r\n*100\r\n{}", "+OK\r\n".repeat(100));
    assert_writes(write, &format!("*2\r\n{pair}"), &format!("%1\r\n{pair}"));
}

#[test]
fn a_change_of_protocol_holds_from_then_on() {
    let write = |writer: &mut Writer| {
        writer.null_bulk();
        writer.set_protocol(Protocol::Resp3);
        writer.null_bulk();
    };
    assert_writes(write, "$-1\r\n_\r\n", "_\r\n_\r\n");
}
