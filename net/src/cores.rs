//! Gives each core a thread, a glommio executor and a ring.

use std::io::{self, ErrorKind};
use std::mem;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::Context;
use glommio::{LocalExecutor, LocalExecutorBuilder};
use ringtide_engine::{Core, CoreId};

use crate::disk::DataFolder;
use crate::host::Machine;
use crate::listen::Endpoint;
use crate::placement::{self, Placement};
use crate::pump::{Acceptor, DirectWriter, Mailboxes, Pump, Station};
use crate::uring::{self, Ring};
use crate::{limits, predecessor};

/// Starts the cores one by one, and returns once all are up.
pub fn start(
    cores: Vec<Core>,
    mut listeners: Vec<Endpoint>,
    folder: Option<(&DataFolder, &DirectWriter)>,
    mailboxes: &Mailboxes,
    machine: &Arc<Machine>,
    placement: &Placement,
) -> anyhow::Result<Vec<JoinHandle<()>>> {
    let count = cores.len();
    let mut threads = Vec::with_capacity(count);
    for (index, core) in cores.into_iter().enumerate() {
        // The last core accepts, so no client is served before every core is up.
        let acceptor =
            (index + 1 == count).then(|| Acceptor::new(mem::take(&mut listeners), count));
        let reopen = |(it, writer): (&DataFolder, &DirectWriter)| {
            io::Result::Ok((it.reopen()?, writer.clone()))
        };
        let folder = folder.map(reopen).transpose();
        let station = Station {
            id: CoreId(index as u16),
            has_own_cpu: placement.may_poll,
            acceptor,
            folder: folder.context("cannot open the data folder")?,
            mailboxes: mailboxes.clone(),
            machine: machine.clone(),
        };
        threads.push(spawn(core, station, placement.cpu_of(index))?);
    }
    Ok(threads)
}

pub fn wait_for(threads: Vec<JoinHandle<()>>) {
    for thread in threads {
        thread.join().expect("a panic aborts the process");
    }
}

fn spawn(core: Core, station: Station, cpu: Option<usize>) -> anyhow::Result<JoinHandle<()>> {
    let (report, outcome) = mpsc::sync_channel(1);
    let report = move |result| report.send(result).expect("the main thread is waiting");
    let thread = thread::Builder::new()
        .name(format!("core-{}", station.id.index()))
        .spawn(move || match equip(cpu) {
            Ok((ring, executor)) => {
                report(Ok(()));
                executor.run(async { Pump::new(core, ring, station).run() });
            }
            Err(error) => report(Err(error)),
        })
        .context("cannot start a thread; lower --threads")?;
    outcome.recv()??;
    Ok(thread)
}

/// Pins the thread first, so that what it then allocates is near its CPU.
fn equip(cpu: Option<usize>) -> anyhow::Result<(Ring, LocalExecutor)> {
    if let Some(cpu) = cpu {
        placement::run_on(&[cpu]).with_context(|| format!("cannot pin a thread to CPU {cpu}"))?;
    }
    let ring = predecessor::outwait(ErrorKind::OutOfMemory, Ring::new).map_err(uring::explain)?;
    Ok((ring, executor()?))
}

/// Runs what `serve` makes on a thread and an executor of its own, until the process ends.
pub fn spawn_service<Serving: Future<Output = ()>>(
    name: &str,
    serve: impl FnOnce() -> Serving + Send + 'static,
) -> anyhow::Result<()> {
    let (report, outcome) = mpsc::sync_channel(1);
    let report = move |result| report.send(result).expect("the main thread is waiting");
    let run = move || match executor() {
        Ok(executor) => {
            report(Ok(()));
            executor.run(serve());
        }
        Err(error) => report(Err(error)),
    };
    let builder = thread::Builder::new().name(name.to_owned());
    builder.spawn(run).context("cannot start a thread")?;
    outcome.recv()?
}

/// An executor for this thread.
pub fn executor() -> anyhow::Result<LocalExecutor> {
    predecessor::outwait(ErrorKind::OutOfMemory, smallest_executor).map_err(uring::explain)
}

/// The smallest executor that glommio makes. It keeps the thread's affinity.
fn smallest_executor() -> io::Result<LocalExecutor> {
    limits::with_least_memlock(|| {
        let builder = LocalExecutorBuilder::new(glommio::Placement::Unbound);
        Ok(builder.io_memory(0).ring_depth(16).make()?)
    })
}
