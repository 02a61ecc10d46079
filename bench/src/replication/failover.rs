//! How long a group takes no writes after its leader is gone.

use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::Signal;

use super::{Args, hosts, retry};
use crate::server::Server;
use crate::session::Session;
use crate::workload::Shape;
use crate::workload::append::{ensure_length, fill, trades};

/// Appends before each fault, all of which the next leader must have.
const APPENDS: u64 = 2000;

#[derive(Clone, Copy)]
pub enum Fault {
    Kill,
    Freeze,
    Handover,
}

impl Fault {
    pub const ALL: [Self; 3] = [Self::Kill, Self::Freeze, Self::Handover];

    pub fn label(self) -> &'static str {
        match self {
            Self::Kill => "after kill -9 of the leader",
            Self::Freeze => "after SIGSTOP",
            Self::Handover => "after SIGTERM, which hands over",
        }
    }

    pub fn target(self) -> Duration {
        match self {
            Self::Kill | Self::Freeze => Duration::from_secs(1),
            Self::Handover => Duration::from_millis(100),
        }
    }

    fn signal(self) -> Signal {
        match self {
            Self::Kill => Signal::SIGKILL,
            Self::Freeze => Signal::SIGSTOP,
            Self::Handover => Signal::SIGTERM,
        }
    }
}

/// Each time runs from the signal to the first append that another host acknowledges.
pub fn measure(args: &Args, fault: Fault) -> Result<Vec<Duration>> {
    let (mut hosts, mut times) = (hosts::group(args)?, Vec::new());
    let keys = ["trades".to_owned()];
    let pool = trades(&keys, &[]);
    let session = |host: &Server| Session::visit(host.endpoint(), args.seconds);
    for round in 1..=u64::from(args.failovers) {
        fill(&session(&hosts[0])?, &pool, Shape::new(4, 16), APPENDS)?;
        let others = [session(&hosts[1])?, session(&hosts[2])?];
        let append = |it: &Session| it.control.call(&["XADD", "probes", "*", "a", "b"]);
        let start = Instant::now();
        hosts[0].signal(fault.signal())?;
        retry("a write is taken", || {
            append(&others[0]).or_else(|_| append(&others[1]))
        })?;
        times.push(start.elapsed());
        eprintln!("{}: {:.0?}", fault.label(), start.elapsed());
        match fault {
            Fault::Freeze => hosts[0].signal(Signal::SIGCONT)?,
            Fault::Kill | Fault::Handover => drop(hosts[0].crash()?),
        }
        hosts::settle(&mut hosts)?;
        ensure_length(&session(&hosts[0])?, &keys, round * APPENDS)?;
    }
    Ok(times)
}
