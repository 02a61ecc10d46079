//! Running a master's commands, and keeping other writers off the shards meanwhile.

use ringtide_resp::Args;

use super::{Mode, Origin, Runner};
use crate::command::spec::{Flags, Handler};
use crate::command::{Command, Error, READ_ONLY};
use crate::keyspace::Shard;
use crate::spec::is;

/// Why a shard that follows a master refuses a client's command, if it does.
#[cold]
pub fn refusal(shard: &Shard, command: &Command, args: &[&[u8]]) -> Option<Error> {
    if command.has(Flags::WRITE) && !command.is_query(args) {
        return Some(READ_ONLY);
    }
    shard.is_partly_loaded().then_some(Error::LOADING_DUMP)
}

impl Runner {
    /// Runs a command on keys that the master has run, and drops its reply.
    ///
    /// It may come late, and must still find what the master found. So nothing has expired for it,
    /// and no time of expiry that it sets has passed.
    pub fn run_followed(
        &mut self,
        shards: &mut [Box<Shard>],
        origin: Origin,
        (command, args): (&Command, &[&[u8]]),
        scratch: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let Handler::Keyed(handler) = command.spec.handler else {
            panic!("{} is not keyed", command.full_name)
        };
        scratch.clear();
        let mut context = self.context(shards, (origin, Mode::Admitted), scratch, 0);
        context.keys.is_followed = true;
        if !needs_clock(command, args) {
            context.keys.now_ms = 0;
        }
        match without_limit(command, args) {
            Some(args) => handler(&mut context, &args)?,
            None => handler(&mut context, args)?,
        }
        self.count(command, args);
        Ok(())
    }
}

/// Whether it notes when things happen, or gives a time to live, as masters before Redis 7 do.
fn needs_clock(command: &Command, args: &[&[u8]]) -> bool {
    let has = |first: usize, word| args.iter().skip(first).any(|it| is(it, word));
    match command.name {
        "set" => has(3, "EX") || has(3, "PX"),
        "restore" => !has(4, "ABSTTL"),
        "setex" | "psetex" | "expire" | "pexpire" => true,
        _ => command.family == "stream",
    }
}

/// A master makes an approximate trim exact, and leaves in the `LIMIT` that only the former may have.
fn without_limit<'a>(command: &Command, args: &[&'a [u8]]) -> Option<Args<'a>> {
    if !matches!(command.name, "xadd" | "xtrim") {
        return None;
    }
    let mut index = 2;
    loop {
        let is_any = |words: &[&str]| words.iter().any(|word| is(args[index], word));
        index += match *args.get(index + 1)? {
            _ if is_any(&["LIMIT"]) => {
                return Some(
                    args[..index]
                        .iter()
                        .chain(&args[index + 2..])
                        .copied()
                        .collect(),
                );
            }
            b"=" | b"~" if is_any(&["MAXLEN", "MINID"]) => 3,
            _ if is_any(&["IDMP"]) => 3,
            _ if is_any(&["MAXLEN", "MINID", "IDMPAUTO"]) => 2,
            _ if is_any(&["NOMKSTREAM", "KEEPREF", "DELREF", "ACKED"]) => 1,
            _ => return None,
        };
    }
}
