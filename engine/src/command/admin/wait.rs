//! `WAIT` and `WAITAOF`: how many copies a client's writes have.

use ringtide_resp::Writer;

use crate::client::{Awaited, Copies};
use crate::command::parse::{canonical_integer, integer};
use crate::command::spec::{Categories, Spec, flags};
use crate::command::{Error, Session};
use crate::config::{Config, SyncPolicy};
use crate::group::GroupStatus;

const BAD_TIMEOUT: Error = Error::fixed("ERR timeout is not an integer or out of range");
const NO_LOG: Error =
    Error::fixed("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
const LAZY_LOG: Error =
    Error::fixed("ERR WAITAOF cannot be used when numlocal is set but appendfsync is not always.");

pub const WAIT: Spec = Spec::session("wait", 3, wait)
    .flags(flags!(Flags: BLOCKING))
    .categories(Categories::CONNECTION)
    .doc(
        "numreplicas timeout",
        "Waits until so many replicas have synced the connection's writes.",
    );

pub const WAITAOF: Spec = Spec::session("waitaof", 4, waitaof)
    .flags(flags!(Flags: BLOCKING))
    .categories(Categories::CONNECTION)
    .doc(
        "numlocal numreplicas timeout",
        "Waits until this server and so many replicas have synced the connection's writes.",
    );

/// Who has synced a client's writes.
#[derive(Default)]
pub struct CopyCounts {
    is_local: bool,
    replica_count: usize,
}

impl CopyCounts {
    /// For writes that have committed, in a group no later than the entry `index`.
    pub fn of(config: &Config, group: Option<&GroupStatus>, index: u64) -> Self {
        let Some(status) = group else {
            return Self {
                is_local: config.appendonly && config.appendfsync == SyncPolicy::Always,
                replica_count: 0,
            };
        };
        let holders = (status.members.iter()).filter(|it| it.matched_index >= index);
        let others = holders
            .clone()
            .filter(|it| it.id != status.id && it.is_healthy);
        // The commit itself proves so many, and the status may be a moment behind it.
        let proven = match status.is_leading() {
            true => status.voter_count().saturating_sub(1) / 2,
            false => 0,
        };
        Self {
            is_local: holders.clone().any(|it| it.id == status.id),
            replica_count: others.count().max(proven),
        }
    }

    pub fn satisfy(&self, wanted: &Copies) -> bool {
        self.replica_count >= wanted.replica_count
            && (self.is_local || wanted.needs_local != Some(true))
    }

    pub fn write(&self, wanted: &Copies, out: &mut Writer) {
        if wanted.needs_local.is_some() {
            out.array(2);
            out.unsigned(self.is_local.into());
        }
        out.unsigned(self.replica_count as u64);
    }
}

fn wait(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    refuse_on_replica(session, "WAIT")?;
    let replica_count = integer(args[1])?.max(0) as usize;
    await_copies(session, None, replica_count, args[2])
}

fn waitaof(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let needs_local = match integer(args[1])? {
        count @ (0 | 1) => count == 1,
        _ => Err(Error::fixed(
            "ERR value is out of range, value must between 0 and 1",
        ))?,
    };
    let replica_count = canonical_integer(args[2]).and_then(|it| usize::try_from(it).ok());
    let replica_count =
        replica_count.ok_or(Error::fixed("ERR value is out of range, must be positive"))?;
    refuse_on_replica(session, "WAITAOF")?;
    let config = session.config;
    if needs_local && !config.appendonly {
        return Err(NO_LOG);
    }
    if needs_local && !config.is_in_group() && config.appendfsync != SyncPolicy::Always {
        return Err(LAZY_LOG);
    }
    await_copies(session, Some(needs_local), replica_count, args[3])
}

fn refuse_on_replica(session: &Session, name: &str) -> Result<(), Error> {
    match &session.server.group {
        Some(view) if !view.status().is_leading() => Err(Error::new(format!(
            "ERR {name} cannot be used with replica instances."
        ))),
        _ => Ok(()),
    }
}

fn await_copies(
    session: &mut Session,
    needs_local: Option<bool>,
    replica_count: usize,
    timeout: &[u8],
) -> Result<(), Error> {
    let deadline_ns = match canonical_integer(timeout).ok_or(BAD_TIMEOUT)? {
        ..0 => return Err(Error::fixed("ERR timeout is negative")),
        0 => u64::MAX,
        ms if ms > i64::MAX - session.now.unix_ms() as i64 => {
            return Err(Error::fixed("ERR timeout is out of range"));
        }
        ms => (session.now.monotonic_ns).saturating_add((ms as u64).saturating_mul(1_000_000)),
    };
    let wanted = Copies {
        needs_local,
        replica_count,
        deadline_ns,
        index: None,
    };
    if session.client.executing_len.is_some() {
        // A transaction cannot wait, but its reply leaves only once it has committed.
        let counts = CopyCounts::of(session.config, session.group().as_ref(), u64::MAX);
        counts.write(&wanted, &mut session.reply);
    } else {
        session.client.awaited = Some(Box::new(Awaited::Copies(wanted)));
    }
    Ok(())
}
