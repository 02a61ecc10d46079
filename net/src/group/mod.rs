//! The thread that runs consensus for a server in a replicated group.

mod platform;

use std::net::IpAddr;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::{process, thread};

use anyhow::{Context, anyhow};
use ringtide_engine::{Address, BindAddress, Config, Core, Ending, Server, ToGroup};
use ringtide_group::{Handle, Settings};
use socket2::Socket;

use self::platform::Glommio;
use crate::disk::{DataFolder, replacing};
use crate::host::Machine;
use crate::pump::Mailboxes;
use crate::tls::Credentials;
use crate::{cores, listen, logging};

/// The sockets on which the other hosts reach this one. A lone server has none.
pub fn listen(config: &Config) -> anyhow::Result<Vec<Socket>> {
    let Some(own) = &config.peer_address else {
        return Ok(Vec::new());
    };
    let mut config = config.clone();
    config.bind = listening_addresses(own);
    listen::open_tcp(&config, "peer-address", own.port)
}

/// A machine often knows its own name as a loopback address, or not at all. So a name stands for all
/// addresses, which is safe because peers that use names have to authenticate.
fn listening_addresses(own: &Address) -> Vec<BindAddress> {
    let bind = |host: &str, is_optional| BindAddress {
        host: host.to_owned(),
        is_optional,
    };
    match own.is_loopback() || own.host.parse::<IpAddr>().is_ok() {
        true => vec![bind(&own.host, false)],
        false => vec![bind("*", false), bind("::*", true)],
    }
}

#[derive(Clone)]
pub struct Group {
    handle: Handle,
    server: Server,
    mailboxes: Mailboxes,
}

impl Group {
    /// `None` for a lone server. When consensus ends, the server is shut down.
    pub fn start(
        config: &Config,
        listeners: Vec<Socket>,
        tls: Option<Arc<Credentials>>,
        server: &Server,
        mailboxes: &Mailboxes,
    ) -> anyhow::Result<Option<Self>> {
        let Some(view) = server.group() else {
            return Ok(None);
        };
        let (handle, inbox) = ringtide_group::channel();
        let requests = handle.clone();
        view.take_requests(move |request| requests.request(request));
        let sleepers = mailboxes.clone();
        view.watch(move || sleepers.wake_all());
        let (settings, dir) = (Settings::of(config), config.dir.clone());
        let tls = tls.filter(|_| config.tls_replication);
        let (data, cores) = (server.clone(), mailboxes.clone());
        let consensus = move || async move {
            let platform = Rc::new(Glommio::new(dir, listeners, tls));
            let server = data.clone();
            let to_data = Box::new(move |message| server.handle_group(message));
            let outcome = ringtide_group::run(platform, settings, inbox, view, to_data).await;
            if let Err(error) = outcome {
                logging::report_failure(&anyhow!("{error}"));
                process::exit(1);
            }
            data.request_shutdown();
            cores.wake_all();
        };
        spawn(consensus)?;
        Ok(Some(Self {
            handle,
            server: server.clone(),
            mailboxes: mailboxes.clone(),
        }))
    }

    /// Offers the data that has just been opened. It comes before the first turn of any core.
    pub fn join(&self) {
        let (handle, mailboxes) = (self.handle.clone(), self.mailboxes.clone());
        (self.server).join(move |it| handle.send(it), move |core| mailboxes.wake(core));
    }

    /// Hands leadership over, if this host has it, and then shuts the server down.
    pub fn leave(&self) {
        self.handle.stop();
    }

    /// The cores that follow those which have exited. `None` if the process is to end.
    pub fn next_cores(
        &self,
        setup: (&Config, &Machine),
        folder: &mut DataFolder,
    ) -> anyhow::Result<Option<Vec<Core>>> {
        let server = &self.server;
        self.mailboxes.clear();
        let cores = match server.ending() {
            Ending::Stop => return Ok(None),
            Ending::Reopen => replacing::reopen(setup, server, folder)?,
            Ending::Install => match replacing::install(setup, server, folder)? {
                Some(cores) => cores,
                None => {
                    self.handle.send(ToGroup::InstallFailed);
                    replacing::reopen(setup, server, folder)?
                }
            },
        };
        self.join();
        Ok(Some(cores))
    }
}

/// Returns once the thread has its executor. The process does not wait for it: all that a host has
/// promised its group is synced before it is promised.
fn spawn<F: Future>(work: impl FnOnce() -> F + Send + 'static) -> anyhow::Result<()> {
    let (report, outcome) = mpsc::sync_channel(1);
    let report = move |result| report.send(result).expect("the main thread is waiting");
    let run = move || match cores::executor() {
        Ok(executor) => {
            report(Ok(()));
            executor.run(work());
        }
        Err(error) => report(Err(error)),
    };
    let builder = thread::Builder::new().name("group".to_owned());
    builder.spawn(run).context("cannot start a thread")?;
    outcome.recv()?
}
