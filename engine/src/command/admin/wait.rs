//! `WAIT` and `WAITAOF`: how many copies a client's writes have.

use ringtide_resp::Writer;

use crate::client::{Awaited, Copies};
use crate::command::parse::{canonical_integer, integer};
use crate::command::spec::{Categories, Spec, flags};
use crate::command::{Error, Session};
use crate::config::SyncPolicy;
use crate::group::GroupStatus;

const BAD_TIMEOUT: Error = Error::fixed("ERR timeout is not an integer or out of range");
const NO_LOG: Error =
    Error::fixed("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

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
    pub fn alone(is_synced: bool) -> Self {
        Self {
            is_local: is_synced,
            replica_count: 0,
        }
    }

    /// For writes that have committed, no later than the entry `index`.
    pub fn in_group(status: &GroupStatus, index: u64) -> Self {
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
    if needs_local && !session.config.appendonly {
        return Err(NO_LOG);
    }
    await_copies(session, Some(needs_local), replica_count, args[3])
}

fn refuse_on_replica(session: &Session, name: &str) -> Result<(), Error> {
    let refusal = || Error::new(format!("ERR {name} cannot be used with replica instances."));
    let takes_writes = session.is_leading() && session.config.replicaof.is_none();
    takes_writes.then_some(()).ok_or_else(refusal)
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
        batches: Vec::new(),
    };
    if session.client.executing_len.is_some() {
        // A transaction cannot wait, but its reply leaves only once it has committed.
        let config = session.config;
        let counts = match session.group() {
            Some(status) => CopyCounts::in_group(&status, u64::MAX),
            None => {
                CopyCounts::alone(config.appendonly && config.appendfsync == SyncPolicy::Always)
            }
        };
        counts.write(&wanted, &mut session.reply);
    } else {
        session.client.awaited = Some(Box::new(Awaited::Copies(wanted)));
    }
    Ok(())
}
