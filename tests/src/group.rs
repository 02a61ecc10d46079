//! Server processes that form a replicated group, and live as long as one test.

use std::io;
use std::time::Duration;

use socket2::Socket;

use crate::network::Namespace;
use crate::wait::eventually;
use crate::{
    Client, Launch, Network, PATIENCE, Reply, Server, inventory, reserve_port, wait_until,
};

/// How long a host that may be frozen gets at first to say whether it leads.
const PROBE_PATIENCE: Duration = Duration::from_millis(100);

/// Where a host's clients connect. They stand beside it, so no cut comes between them.
#[derive(Clone)]
pub struct Endpoint {
    port: u16,
    namespace: Option<Namespace>,
}

impl Endpoint {
    pub fn connect(&self) -> io::Result<Client> {
        within(&self.namespace, || Client::try_connect(self.port))
    }

    /// A connection on which the host has said in time that it leads. It closes if that ends.
    pub fn connect_if_leading(&self, patience: Duration) -> io::Result<Option<Client>> {
        let mut client = self.connect()?;
        client.socket().set_read_timeout(Some(patience))?;
        let role = client.try_call("ROLE")?;
        client.socket().set_read_timeout(Some(PATIENCE))?;
        Ok(role.matches(r#"["master" ...]"#).then_some(client))
    }

    /// The first of these hosts that leads, as soon as one does.
    #[track_caller]
    pub fn find_leader(hosts: &[Self]) -> (usize, Client) {
        let (mut found, mut patience) = (None, PROBE_PATIENCE);
        wait_until("a host leads", || {
            let probe =
                |(index, host): (_, &Self)| Some((index, host.connect_if_leading(patience).ok()??));
            found = hosts.iter().enumerate().find_map(probe);
            patience = (patience + PROBE_PATIENCE / 4).min(PATIENCE / 10);
            found.is_some()
        });
        found.expect("the wait is over")
    }
}

fn within<T>(namespace: &Option<Namespace>, work: impl FnOnce() -> T) -> T {
    match namespace {
        Some(namespace) => namespace.enter(work),
        None => work(),
    }
}

/// Where a host will run, which the others have to know first.
pub struct Site {
    pub peer: String,
    /// For `--sentinel-port` or `--metrics-port`.
    pub spare_port: u16,
    namespace: Option<Namespace>,
    _reservations: [Socket; 2],
}

impl Site {
    pub fn loopback() -> Self {
        Self::new("127.0.0.1", None)
    }

    pub fn new(host: &str, namespace: Option<Namespace>) -> Self {
        let [(first, peer_port), (second, spare_port)] =
            within(&namespace, || [reserve_port(), reserve_port()]);
        Self {
            peer: format!("{host}:{peer_port}"),
            spare_port,
            namespace,
            _reservations: [first, second],
        }
    }
}

pub struct Group {
    pub sites: Vec<Site>,
    /// One for each site, once all are started.
    pub servers: Vec<Server>,
    flags: Vec<String>,
}

impl Group {
    /// In flags, it stands for each host's [`Site::spare_port`].
    pub const SPARE_PORT: &str = "{spare port}";

    /// A group that has formed. Its hosts have one, two and three threads.
    pub fn start(host_count: usize, flags: &[&str]) -> Self {
        Self::plan(host_count, flags).form()
    }

    pub fn start_in(network: &Network, flags: &[&str]) -> Self {
        let site = |(index, it): (_, &Namespace)| Site::new(&Network::ip(index), Some(it.clone()));
        Self::at(network.hosts.iter().enumerate().map(site).collect(), flags).form()
    }

    /// No host runs yet.
    pub fn plan(host_count: usize, flags: &[&str]) -> Self {
        Self::at((0..host_count).map(|_| Site::loopback()).collect(), flags)
    }

    pub fn at(sites: Vec<Site>, flags: &[&str]) -> Self {
        Self {
            sites,
            servers: Vec::new(),
            flags: flags.iter().map(ToString::to_string).collect(),
        }
    }

    /// Starts the hosts that are missing, and waits until all follow one leader.
    pub fn form(mut self) -> Self {
        while self.servers.len() < self.sites.len() {
            self.start_next(&[]);
        }
        self.settle();
        self
    }

    /// Starts a host at the first site that has none.
    pub fn start_next(&mut self, flags: &[&str]) {
        let host = self.servers.len();
        let launch = self.launch(host).flags(flags);
        let server = within(&self.sites[host].namespace, || launch.start());
        self.servers.push(server);
    }

    pub fn launch(&self, host: usize) -> Launch {
        let peers = Vec::from_iter(self.sites.iter().map(|site| site.peer.as_str()));
        let spare_port = self.sites[host].spare_port.to_string();
        let flags = self.flags.iter().map(|flag| match flag.as_str() {
            Self::SPARE_PORT => spare_port.as_str(),
            flag => flag,
        });
        Launch::with_defaults(host % 3 + 1)
            .flags(&["--busy-poll-us", "0"])
            .flags(&["--peers", &peers.join(","), "--peer-address", peers[host]])
            .flags(&Vec::from_iter(flags))
    }

    /// Kills the host if it still runs, and starts it again.
    pub fn restart(&mut self, host: usize) {
        within(&self.sites[host].namespace, || self.servers[host].restart());
    }

    pub fn endpoints(&self) -> Vec<Endpoint> {
        let endpoint = |(server, site): (&Server, &Site)| Endpoint {
            port: server.port(),
            namespace: site.namespace.clone(),
        };
        self.servers.iter().zip(&self.sites).map(endpoint).collect()
    }

    #[track_caller]
    pub fn client(&self, host: usize) -> Client {
        self.endpoints()[host].connect().expect("cannot connect")
    }

    #[track_caller]
    pub fn leader(&self) -> (usize, Client) {
        Endpoint::find_leader(&self.endpoints())
    }

    pub fn others(&self, host: usize) -> Vec<usize> {
        Vec::from_iter((0..self.servers.len()).filter(|&it| it != host))
    }

    /// Waits until every host takes every other for a voter that is up, and gives the leader.
    #[track_caller]
    pub fn settle(&self) -> usize {
        let (endpoints, mut lists) = (self.endpoints(), Vec::new());
        let is_sound = |member: &Reply| {
            let text = member.to_string();
            text.contains(r#""up" :1"#)
                && !text.contains("learner")
                && !text.contains(r#""client" $-1"#)
        };
        let has_settled = |list: &io::Result<Reply>| {
            let members = list
                .as_ref()
                .ok()
                .filter(|it| it.to_string().contains(r#""leader""#));
            let members = members.and_then(|it| it.field("members"));
            members.is_some_and(|it| {
                it.items().iter().filter(|it| is_sound(it)).count() == endpoints.len()
            })
        };
        let is_settled = eventually(|| {
            let list = |host: &Endpoint| host.connect()?.try_call("MEMBERS LIST");
            lists = endpoints.iter().map(list).collect();
            lists.iter().all(has_settled)
        });
        assert!(is_settled, "the group did not settle: {lists:#?}");
        self.leader().0
    }

    /// Waits until all hosts have applied the same entries, and compares their data.
    #[track_caller]
    pub fn assert_equal_data(&self) {
        self.settle();
        let endpoints = self.endpoints();
        let applied = |host: &Endpoint| {
            let list = host.connect().ok()?.try_call("MEMBERS LIST").ok()?;
            Some(list.field("applied-index")?.integer())
        };
        wait_until("all hosts have applied the same entries", || {
            let indices = Vec::from_iter(endpoints.iter().map(applied));
            indices.iter().all(|it| it.is_some() && *it == indices[0])
        });
        let first = inventory(&mut self.client(0));
        for host in self.others(0) {
            assert_eq!(
                inventory(&mut self.client(host)),
                first,
                "hosts {host} and 0 differ"
            );
        }
    }
}
