//! The ringtide server: the engine's cores, each on a thread with an io_uring of its own.

mod allocator;
mod clock;
mod config;
mod cores;
mod disk;
mod flags;
mod follow;
mod generate;
mod group;
mod host;
mod import;
mod limits;
mod listen;
mod logging;
mod members;
mod metrics;
mod pidfile;
mod placement;
mod predecessor;
mod pump;
mod remote;
mod sentinel;
mod signals;
mod tls;
mod top;
mod uring;

use std::process::ExitCode;
use std::sync::Arc;
use std::{env, mem, panic, process};

use anyhow::Context;
use ringtide_engine::{Config, Server};
use sd_notify::NotifyState;
use tracing::{info, warn};

use crate::config::Origins;
use crate::disk::DataFolder;
use crate::flags::Task;
use crate::group::Group;
use crate::host::Machine;
use crate::listen::Endpoint;
use crate::pidfile::PidFile;
use crate::placement::Placement;
use crate::pump::{DirectWriter, Mailboxes};
use crate::tls::Credentials;

fn main() -> ExitCode {
    abort_on_panic();
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging::report_failure(&error);
            ExitCode::FAILURE
        }
    }
}

fn run() -> anyhow::Result<()> {
    match flags::parse()? {
        Task::Serve(config, origins) => serve(*config, &origins).map_err(|it| origins.locate(it)),
        Task::Check(request) => disk::check::run(&request),
        Task::Backup(flags) => disk::backup::run(&flags),
        Task::Export(flags) => disk::export::run(&flags),
        Task::Generate(request) => generate::run(&request, flags::command()),
        Task::Top(flags) => top::run(&flags),
        Task::Members(flags) => members::run(&flags),
    }
}

fn serve(mut config: Config, origins: &Origins) -> anyhow::Result<()> {
    config.dir = env::set_current_dir(&config.dir)
        .and_then(|()| env::current_dir())
        .with_context(|| format!("cannot use {:?} as --dir", config.dir))?;
    // With a second thread, the kernel would take some 15 ms over this.
    glommio::early_init();
    let mut signals = signals::Caught::start()?;
    logging::start(&config)?;
    origins.log();
    limits::raise()?;
    let machine = Arc::new(Machine::new());
    let users = ringtide_engine::load_users(&config, &*machine)?;

    allocator::start_purging()?;
    let tls = Credentials::open(&config)?;
    config.tls_loader = tls.clone().map(|tls| tls as _);
    let (mut listeners, _socket_file) = listen::open(&config, tls.clone())?;
    let addresses = listen::describe(&listeners)?;
    let peer_listeners = group::listen(&config)?;
    let metrics = metrics::start(&config)?;
    let bytes_without_data = allocator::allocated_bytes();
    let unsaved = import::run(&config, machine.now(), &mut signals.stops)?;
    let (server, mut cores, mut folder) = disk::open(&config, &machine)?;
    let data_bytes = allocator::allocated_bytes().saturating_sub(bytes_without_data);
    server.admit(users);
    config.threads = cores.len();
    sentinel::start(&config, &server, &machine, tls.clone())?;
    let mailboxes = Mailboxes::new(config.threads).map_err(uring::explain)?;
    if let Some(dump) = unsaved {
        Server::import(dump, &mut cores);
    }
    follow::start(&server, &mailboxes)?;
    let placement = Placement::of(&config)?;
    let group = Group::start(&config, peer_listeners, tls.clone(), &server, &mailboxes)?;
    group.iter().for_each(Group::join);
    let writer = folder.as_ref().map(|_| DirectWriter::start(&mailboxes));
    let writer = writer.transpose()?;
    let mut start = |cores, folder: Option<&DataFolder>| {
        // While a host of a group has no cores, clients wait to be accepted.
        let listeners = match group {
            Some(_) => (listeners.iter().map(Endpoint::try_clone)).collect::<Result<_, _>>()?,
            None => mem::take(&mut listeners),
        };
        let folder = folder.zip(writer.as_ref());
        cores::start(cores, listeners, folder, &mailboxes, &machine, &placement)
    };
    let threads = start(cores, folder.as_ref())?;
    allocator::end_startup(data_bytes);
    if let Some(pages) = metrics {
        pages.open(server.clone(), mailboxes.clone());
    }
    signals.act_on(server.clone(), mailboxes.clone(), group.clone(), tls)?;
    let _pid_file = PidFile::write(&config.pidfile);
    info!(
        version = %env!("CARGO_PKG_VERSION"),
        threads = config.threads,
        memory_limit = config.memory_limit(),
        appendonly = %if config.appendonly { "yes" } else { "no" },
        appendfsync = config.appendonly.then_some(display(config.appendfsync)),
        "ready to accept connections on {addresses}"
    );
    disk::late::start_reading(&server)?;
    limits::warn_if_below_maxclients(&config);
    if let Err(error) = sd_notify::notify(&[NotifyState::Ready]) {
        warn!("cannot tell systemd that the server is ready: {error}");
    }

    cores::wait_for(threads);
    if let (Some(group), Some(folder)) = (&group, &mut folder) {
        while let Some(cores) = group.next_cores((&config, &machine), folder)? {
            cores::wait_for(start(cores, Some(folder))?);
        }
    }
    if let Some(Err(error)) = folder.map(|folder| server.record_stop(&folder)) {
        warn!("the logs are synced, but the manifest does not say so: {error}");
    }
    info!("stopped");
    Ok(())
}

/// The other cores would wait for ever for one that has died.
fn abort_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
}
