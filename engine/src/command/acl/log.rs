//! `ACL LOG`.

use ringtide_resp::Writer;

use crate::command::admin::describe_client;
use crate::command::parse::{integer, is};
use crate::command::{Error, Session};
use crate::stats::DenialEntry;

pub fn log(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let mut log = session.server.denials();
    let count = match args[2..] {
        [] => 10,
        [word] if is(word, "RESET") => {
            log.entries.clear();
            session.reply.ok();
            return Ok(());
        }
        [count] => usize::try_from(integer(count)?).unwrap_or(0),
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let entries = log.entries.iter().take(count);
    session.reply.array(entries.len());
    entries.for_each(|entry| write_entry(&mut session.reply, entry, session.now.unix_ms()));
    Ok(())
}

fn write_entry(reply: &mut Writer, entry: &DenialEntry, now_ms: u64) {
    let context = entry.context.as_bytes();
    reply.map(10);
    reply.bulk("count");
    reply.unsigned(entry.count);
    for (name, text) in [
        ("reason", entry.denial.reason.name().as_bytes()),
        ("context", context),
        ("object", &entry.denial.object),
        ("username", &entry.denial.user),
    ] {
        reply.bulk(name);
        reply.bulk(text);
    }
    reply.bulk("age-seconds");
    reply.double(now_ms.saturating_sub(entry.updated_ms) as f64 / 1000.0);
    let mut client = String::new();
    describe_client(&mut client, &entry.client).expect("a string takes any text");
    reply.bulk("client-info");
    reply.bulk(client.trim_end());
    for (name, number) in [
        ("entry-id", entry.id),
        ("timestamp-created", entry.created_ms),
        ("timestamp-last-updated", entry.updated_ms),
    ] {
        reply.bulk(name);
        reply.unsigned(number);
    }
}
