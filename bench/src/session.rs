//! One measurement's use of a server: its keys, its runs, and what they cost.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use crate::server::Server;
use crate::steal::Steal;
use crate::wire::{Client, Connection, Endpoint, Link, Pace, drive, links};

/// What a run cost.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub elapsed: Duration,
    /// The load's CPU time, without its idle polling.
    pub load_cpu: Duration,
    /// Known only for a server that this program started.
    pub server_cpu: Option<Duration>,
    /// The share of the machine's CPU time that its host took away.
    pub steal: f64,
}

impl Usage {
    /// `cpu` as a share of one core.
    pub fn share(&self, cpu: Duration) -> f64 {
        cpu.as_secs_f64() / self.elapsed.as_secs_f64()
    }
}

pub struct Session {
    pub control: Connection,
    /// The length of a timed run.
    pub duration: Duration,
    /// Whether the load has a core to itself.
    pub spin: bool,
    /// How long the server may say nothing before a run fails.
    pub patience: Duration,
    pub progress: ProgressBar,
    endpoint: Endpoint,
    pub prefix: String,
    keys: RefCell<Vec<String>>,
    server: Option<Server>,
    usage: Cell<Usage>,
}

impl Session {
    /// On somebody else's server. Every key and channel gets a prefix that nobody else has.
    pub fn visit(endpoint: Endpoint, duration: Duration) -> Result<Self> {
        Ok(Self {
            control: endpoint.connect()?,
            duration,
            spin: false,
            patience: Duration::from_secs(30),
            progress: ProgressBar::hidden(),
            endpoint,
            prefix: format!("bench:{:016x}:", fastrand::u64(..)),
            keys: RefCell::default(),
            server: None,
            usage: Cell::default(),
        })
    }

    /// On a server that ends with the session.
    pub fn own(server: Server, duration: Duration) -> Result<Self> {
        let visit = Self::visit(server.endpoint(), duration)?;
        Ok(Self {
            prefix: String::new(),
            server: Some(server),
            ..visit
        })
    }

    pub fn server(&self) -> Result<&Server> {
        self.server
            .as_ref()
            .context("this workload needs a server of its own: use `compare`")
    }

    /// Kills the server and starts it again; returns the time until it served.
    pub fn crash(&mut self) -> Result<Duration> {
        let server = self
            .server
            .as_mut()
            .context("only `compare` may kill a server")?;
        let down = server.crash()?;
        self.control = self.connect()?;
        Ok(down)
    }

    /// A channel or pattern within the session's prefix.
    pub fn channel(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// A key that `remove_keys` will remove.
    pub fn key(&self, name: &str) -> String {
        let key = self.channel(name);
        self.keys.borrow_mut().push(key.clone());
        key
    }

    pub fn remove_keys(&self) -> Result<()> {
        let remove = || {
            // A failed run may have left the control connection in any state.
            let connection = self.connect()?;
            self.keys
                .take()
                .iter()
                .try_for_each(|key| connection.call(&["DEL", key]).map(drop))
        };
        remove().with_context(|| format!("cannot remove the keys named {}*", self.prefix))
    }

    pub fn connect(&self) -> Result<Connection> {
        self.endpoint.connect()
    }

    pub fn connections(&self, count: usize) -> Result<Vec<Connection>> {
        (0..count).map(|_| self.connect()).collect()
    }

    /// Runs each client on a new connection.
    pub fn run(&self, clients: &mut [impl Client]) -> Result<Usage> {
        self.run_on(&mut links(&self.connections(clients.len())?, clients))
    }

    pub fn run_on(&self, links: &mut [Link]) -> Result<Usage> {
        self.run_at(
            links,
            Pace {
                duration: self.duration,
                spin: self.spin,
                patience: self.patience,
            },
        )
    }

    /// For clients with a schedule, for which no sleep is precise enough.
    pub fn run_spinning(&self, links: &mut [Link]) -> Result<Usage> {
        self.run_at(
            links,
            Pace {
                duration: self.duration,
                spin: true,
                patience: self.patience,
            },
        )
    }

    fn run_at(&self, links: &mut [Link], pace: Pace) -> Result<Usage> {
        let server_cpu = || self.server.as_ref().map(Server::cpu_time).transpose();
        let (server_before, steal_before) = (server_cpu()?, Steal::now()?);
        let driven = drive(links, &pace, &self.progress)?;
        self.usage.set(Usage {
            elapsed: driven.elapsed,
            load_cpu: driven.busy,
            server_cpu: server_cpu()?
                .zip(server_before)
                .map(|(after, before)| after - before),
            steal: Steal::now()?.share_since(steal_before),
        });
        Ok(self.usage.get())
    }

    /// The cost of the latest run. A workload prepares first and measures last.
    pub fn usage(&self) -> Usage {
        self.usage.get()
    }
}
