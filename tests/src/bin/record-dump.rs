//! Has a real server write an RDB file, and notes what a real server finds in it.

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use ringtide_tests::{Client, Command, Launch, inventory, wait_until};

/// Has a real server write an RDB file, and notes beside it what a real server finds in it.
#[derive(Parser)]
struct Options {
    /// The server that writes the file
    writer: PathBuf,
    /// The server that loads it
    reader: PathBuf,
    file: PathBuf,
    /// Write only a few streams, lists and strings
    #[arg(long)]
    supported_only: bool,
}

/// The edges of every width in which an integer is stored, and what only looks like one.
const NUMBERS: &str = "0 12 13 -1 127 128 -128 -129 4095 4096 -4096 -4097 32767 32768 -32768 -32769 \
    8388607 8388608 -8388608 -8388609 2147483647 2147483648 -2147483648 -2147483649 \
    9223372036854775807 9223372036854775808 -9223372036854775808 007 -0 +1 1.5";

/// The edges of every width in which a length is stored.
const LENGTHS: [usize; 11] = [0, 63, 64, 125, 126, 253, 254, 4095, 4096, 16378, 16384];

const KEYS: &str = "
    SET greeting hello
    SET '' nameless
    SET lease held PX 9000000000000
    RPUSH queue a b c
    PEXPIREAT queue 99999999999999
    XADD jobs 1-1 kind mail to ann
    XADD jobs 1-2 kind mail to bob
    XADD jobs 2-0 kind sms
    XADD jobs 3-0 kind mail to cy
    XADD jobs 4-0 kind mail to di
    XADD jobs 5-0 kind mail to ed
    XGROUP CREATE jobs workers 0
    XGROUP CREATE jobs late $
    XGROUP CREATE jobs unread 0
    XREADGROUP GROUP workers alice COUNT 3 STREAMS jobs >
    XREADGROUP GROUP workers bob COUNT 1 STREAMS jobs >
    XACK jobs workers 1-1
    XCLAIM jobs workers bob 0 1-2 RETRYCOUNT 7 TIME 1000
    XGROUP CREATECONSUMER jobs workers idle
    XDEL jobs 2-0
    XGROUP CREATE unused workers $ MKSTREAM
    XADD emptied 9-9 f v
    XDEL emptied 9-9
    XADD wide 1-18446744073709551615 f v f w
    XADD wide 18446744073709551615-0 f v f w
    SELECT 3
    RPUSH queue three
    SELECT 15
    XADD jobs 7-7 f v
    PEXPIREAT jobs 88888888888888
    SELECT 0";

/// The IDs lie in the far future, so that no idempotency record ever expires.
const WHERE_KNOWN: &str = "
    XADD once 9000000000000-0 f v
    XCFGSET once IDMP-DURATION 500 IDMP-MAXSIZE 7
    XADD once IDMP shop order-1 * f 1
    XADD once IDMP shop order-2 * f 2
    XADD once IDMP shop order-1 * f 1
    XADD once IDMPAUTO till * f 3
    XADD released 1-0 f 1
    XADD released 2-0 f 2
    XADD released 3-0 f 3
    XGROUP CREATE released workers 0
    XREADGROUP GROUP workers alice STREAMS released >
    XNACK released workers FAIL IDS 1 3-0
    XNACK released workers FATAL IDS 1 1-0";

/// Each type in each of its encodings.
const COLLECTIONS: &str = "
    HSET hash:plain f v
    HSET hash:table f LONG
    HSET hash:small f v
    HSET hash:large f LONG
    SADD set:integers 1 2
    SADD set:small a
    SADD set:large LONG
    ZADD zset:small 1 a
    ZADD zset:large 1.5 LONG";

const COLLECTIONS_WHERE_KNOWN: &str = "
    HPEXPIREAT hash:small 9999999999999 FIELDS 1 f
    HPEXPIREAT hash:large 9999999999999 FIELDS 1 f
    ARSET array 5 a 7 1.5 LONG
    ARINSERT array:cursor a";

const FUNCTION: &str = "#!lua name=tools\nredis.register_function('one', function() return 1 end)";

fn main() {
    let options = Options::parse();
    let flags = ["--maxmemory-policy", "allkeys-lfu"];
    let launch = Launch::redis(&options.writer);
    // With such a policy, a server stores one more record for each key.
    let flags = if options.supported_only {
        &[]
    } else {
        &flags[..]
    };
    let mut server = launch.flags(flags).start();
    let mut client = server.client();
    run(&mut client, KEYS, &[]);
    run(&mut client, WHERE_KNOWN, TOO_NEW);
    if !options.supported_only {
        write_encodings(&mut client);
        run(&mut client, COLLECTIONS, &[]);
        run(&mut client, COLLECTIONS_WHERE_KNOWN, TOO_NEW);
        client.call(Command::from("FUNCTION LOAD").arg(FUNCTION));
    }
    // It is in the file, and has expired by the time that the file is loaded.
    client.check("SET fleeting v PX 2000", "+OK");
    client.check("SAVE", "+OK");
    wait_until("it expires", || client.call("GET fleeting").is_null());
    fs::copy(server.dir().join("dump.rdb"), &options.file).expect("the file can be written");

    server.restart_as(Launch::redis(&options.reader));
    let text = inventory(&mut server.client()).join("\n") + "\n";
    fs::write(options.file.with_extension("txt"), text).expect("the file can be written");
}

/// How a server refuses a command or an option that came after its time.
const TOO_NEW: &[&str] = &["-ERR unknown command...", "-ERR Invalid stream ID..."];

fn run(client: &mut Client, lines: &str, excuses: &[&str]) {
    for line in lines.trim().lines() {
        let reply = client.call(line.replace("LONG", &"long".repeat(30)));
        let is_excused = excuses.iter().any(|excuse| reply.matches(excuse));
        assert!(!reply.is_error() || is_excused, "{line}: {reply}");
    }
}

fn write_encodings(client: &mut Client) {
    let numbers = NUMBERS.split(' ').map(|number| number.as_bytes().to_vec());
    let texts = LENGTHS.map(|len| b"tide".iter().copied().cycle().take(len).collect());
    let values: Vec<Vec<u8>> = numbers.chain(texts).chain([(0..=255).collect()]).collect();
    client.check("CONFIG SET list-compress-depth 1", "+OK");
    client.check("CONFIG SET stream-node-max-entries 10", "+OK");
    for (index, value) in values.iter().enumerate() {
        client.check(Command::from("RPUSH values").arg(value), ":?");
        let add = Command::from(format!("XADD log {}-{} v", index + 1, 50 - index));
        client.check(add.arg(value), r#""?-?""#);
        if index % 3 == 1 || value.len() > 200 {
            client.check(Command::from(format!("SET v{index}")).arg(value), "+OK");
        }
    }
    run(client, "XTRIM log MAXLEN 40\nXDEL log 11-40", &[]);
}
