//! The latest commands that took long.

use std::collections::VecDeque;

/// As in Redis, only this much of a command is kept.
const KEPT_ARGS: usize = 32;
const KEPT_ARG_BYTES: usize = 128;

pub struct SlowCommand {
    pub unix_seconds: u64,
    pub duration_us: u64,
    pub args: Vec<Vec<u8>>,
}

impl SlowCommand {
    pub fn new(unix_seconds: u64, duration_us: u64, args: &[&[u8]]) -> Self {
        let args = crate::acl::redacted(args);
        let shown = if args.len() > KEPT_ARGS {
            KEPT_ARGS - 1
        } else {
            args.len()
        };
        let mut kept: Vec<Vec<u8>> = args[..shown].iter().map(|arg| shorten(arg)).collect();
        if shown < args.len() {
            kept.push(format!("... ({} more arguments)", args.len() - shown).into_bytes());
        }
        Self {
            unix_seconds,
            duration_us,
            args: kept,
        }
    }
}

fn shorten(arg: &[u8]) -> Vec<u8> {
    match arg.split_at_checked(KEPT_ARG_BYTES) {
        Some((kept, rest)) if !rest.is_empty() => {
            [kept, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
        }
        _ => arg.to_vec(),
    }
}

pub struct SlowEntry {
    pub id: u64,
    pub command: SlowCommand,
    pub address: String,
    pub client_name: Vec<u8>,
}

#[derive(Default)]
pub struct SlowLog {
    /// The newest first.
    pub entries: VecDeque<SlowEntry>,
    next_id: u64,
}

impl SlowLog {
    pub fn add(
        &mut self,
        command: SlowCommand,
        address: String,
        client_name: Vec<u8>,
        max_len: u64,
    ) {
        self.entries.push_front(SlowEntry {
            id: self.next_id,
            command,
            address,
            client_name,
        });
        self.next_id += 1;
        self.entries.truncate(max_len as usize);
    }
}
