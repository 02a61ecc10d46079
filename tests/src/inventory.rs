//! All that a server shows of its keys, but for arrays and the types of modules, one fact a line.

use crate::{Client, Command, Reply};

/// A longer reply is given as its length and checksum.
const LONGEST_SHOWN: usize = 240;

/// Lines such as `0 "jobs" groups.0.name "workers"`. None depends on when it is asked for.
pub fn inventory(client: &mut Client) -> Vec<String> {
    let mut lines = Vec::new();
    for db in 0..16 {
        client.check(format!("SELECT {db}"), "+OK");
        let mut keys = client.call("KEYS *").items().to_vec();
        keys.sort();
        keys.retain(|key| describe_key(client, key, &format!("{db} {key}"), &mut lines));
        lines.push(format!("{db} has {} keys", keys.len()));
    }
    client.check("SELECT 0", "+OK");
    lines
}

/// Returns false for a key of another type.
fn describe_key(client: &mut Client, key: &Reply, name: &str, lines: &mut Vec<String>) -> bool {
    let mut ask = |before: &str, after: &str| {
        let mut command = Command::from(before).arg(key.bytes());
        command.0.extend(Command::from(after).0);
        client.call(command)
    };
    match ask("TYPE", "").to_string().as_str() {
        "+string" => lines.push(fact(name, "text", &ask("GET", ""))),
        "+list" => lines.push(fact(name, "items", &ask("LRANGE", "0 -1"))),
        "+stream" => describe_fields(name, "", &ask("XINFO STREAM", "FULL COUNT 0"), lines),
        "+set" => lines.push(fact(name, "members", &ask("SORT_RO", "ALPHA"))),
        "+zset" => lines.push(fact(name, "scores", &ask("ZRANGE", "0 -1 WITHSCORES"))),
        "+hash" => {
            let mut pairs = ask("HGETALL", "").items().as_chunks::<2>().0.to_vec();
            pairs.sort();
            for [field, value] in pairs {
                lines.push(fact(name, &field.to_string(), &value));
                let expiry = Command::from("HPEXPIRETIME").arg(key.bytes());
                // An older server does not know the command.
                if let Reply::Array(times) =
                    client.call(expiry.arg("FIELDS").arg("1").arg(field.bytes()))
                {
                    lines.push(fact(name, &format!("{field} expires"), &times[0]));
                }
            }
        }
        _ => return false,
    }
    let expiry = client.call(Command::from("PEXPIRETIME").arg(key.bytes()));
    lines.push(fact(name, "expires", &expiry));
    true
}

fn describe_fields(name: &str, prefix: &str, fields: &Reply, lines: &mut Vec<String>) {
    for [field, value] in fields.items().as_chunks().0 {
        let path = format!("{prefix}{}", field.text());
        match field.text() {
            "radix-tree-keys" | "radix-tree-nodes" => {}
            "groups" | "consumers" => {
                lines.push(format!("{name} has {} {path}", value.items().len()));
                for (index, item) in value.items().iter().enumerate() {
                    describe_fields(name, &format!("{path}.{index}."), item, lines);
                }
            }
            _ => lines.push(fact(name, &path, value)),
        }
    }
}

fn fact(name: &str, path: &str, value: &Reply) -> String {
    let text = value.to_string();
    if text.len() <= LONGEST_SHOWN && !text.contains(char::is_control) {
        return format!("{name} {path} {text}");
    }
    let checksum = crc32fast::hash(text.as_bytes());
    format!("{name} {path} <{} bytes, CRC {checksum:08x}>", text.len())
}
