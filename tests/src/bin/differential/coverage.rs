//! Checks that a run reached every command and option, by Redis's own list of them.

use std::collections::{BTreeSet, HashSet};

use ringtide_tests::{Client, Command, Reply};

use crate::record::Exchange;

/// Every command that Redis puts in one of these groups must be reached.
const GROUPS: [&str; 7] = [
    "stream",
    "list",
    "hash",
    "set",
    "sorted-set",
    "pubsub",
    "transactions",
];

/// And these.
const COMMANDS: &str = "SET GET GETDEL GETEX MGET MSET SETNX SETEX PSETEX APPEND STRLEN INCR DECR \
    INCRBY DECRBY INCRBYFLOAT INCREX DEL UNLINK EXISTS TYPE EXPIRE PEXPIRE EXPIREAT PEXPIREAT TTL \
    PTTL EXPIRETIME PEXPIRETIME PERSIST RENAME RENAMENX COPY SCAN KEYS DBSIZE FLUSHDB FLUSHALL \
    SELECT HELLO PING ECHO QUIT RESET TIME INFO CLIENT|ID CLIENT|SETNAME CLIENT|GETNAME \
    CLIENT|SETINFO CLIENT|INFO CLIENT|LIST CLIENT|KILL CLIENT|UNBLOCK CLIENT|REPLY CONFIG|GET \
    CONFIG|SET CONFIG|RESETSTAT COMMAND|COUNT COMMAND|INFO COMMAND|DOCS COMMAND|LIST \
    COMMAND|GETKEYS SLOWLOG|GET SLOWLOG|LEN SLOWLOG|RESET MEMORY|USAGE \
    EVAL EVAL_RO EVALSHA EVALSHA_RO SCRIPT|LOAD SCRIPT|EXISTS SCRIPT|FLUSH";

const CONTAINERS: [&str; 9] = [
    "XGROUP", "XINFO", "PUBSUB", "CLIENT", "CONFIG", "COMMAND", "SLOWLOG", "MEMORY", "SCRIPT",
];

/// `GET`, or `XINFO|STREAM`.
pub fn name_of(command: &Command) -> String {
    let name = command.keyword(0);
    if CONTAINERS.contains(&name.as_str()) {
        format!("{name}|{}", command.keyword(1))
    } else {
        name
    }
}

#[derive(Default)]
pub struct Coverage {
    /// Each name that Redis has accepted, alone and with each word that came with it.
    accepted: HashSet<String>,
    pub replies: u64,
    pub errors: u64,
}

impl Coverage {
    pub fn add(&mut self, exchanges: &[Exchange]) {
        for exchange in exchanges {
            for heard in exchange.heard.iter().flatten() {
                self.replies += 1;
                self.errors += u64::from(heard.reply.is_error());
                let was_run = !matches!(&heard.reply, Reply::Line(line) if line == "+QUEUED");
                if let Some(command) = &heard.command
                    && was_run
                    && !heard.reply.is_error()
                {
                    self.accept(command);
                }
            }
            // `CLIENT REPLY OFF` and `SKIP` succeed in silence.
            let commands = exchange.step.commands.iter();
            commands
                .filter(|one| one.keyword(1) == "REPLY")
                .for_each(|one| self.accept(one));
        }
    }

    fn accept(&mut self, command: &Command) {
        let name = name_of(command);
        let options = (1..command.0.len()).map(|at| format!("{name} {}", command.keyword(at)));
        self.accepted.extend(options);
        self.accepted.insert(name);
    }

    /// The commands and options that have run without an error, and those that have not.
    pub fn tally(&self, redis: &mut Client) -> (Vec<String>, Vec<String>) {
        let mut required: BTreeSet<_> = COMMANDS.split(' ').map(String::from).collect();
        require(&redis.call("COMMAND DOCS"), &mut required);
        required
            .into_iter()
            .partition(|item| self.accepted.contains(item))
    }
}

fn require(commands: &Reply, required: &mut BTreeSet<String>) {
    for [name, docs] in commands.items().as_chunks().0 {
        let name = name.text().to_uppercase();
        let in_group = docs
            .field("group")
            .is_some_and(|group| GROUPS.contains(&group.text()));
        if let Some(subcommands) = docs.field("subcommands") {
            require(subcommands, required);
        } else if in_group || required.contains(&name) {
            require_options(&name, docs, required);
            required.insert(name);
        }
    }
}

fn require_options(name: &str, docs: &Reply, required: &mut BTreeSet<String>) {
    if let Some(token) = docs.field("token") {
        required.insert(format!("{name} {}", token.text()));
    }
    for argument in docs.field("arguments").map_or(&[][..], Reply::items) {
        require_options(name, argument, required);
    }
}
