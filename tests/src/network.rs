//! Hosts in network namespaces of their own, and cuts between them. It runs `ip` and `nft`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::process::{self, Command};
use std::sync::Arc;

/// It lasts as long as a copy of this, or a process in it.
#[derive(Clone)]
pub struct Namespace(Arc<File>);

impl Namespace {
    fn current() -> Self {
        Self(Arc::new(
            File::open("/proc/thread-self/ns/net").expect("/proc is mounted"),
        ))
    }

    fn new() -> Self {
        let _return = Return(Self::current());
        // SAFETY: unshare touches no memory, and affects only this thread.
        let result = unsafe { libc::unshare(libc::CLONE_NEWNET) };
        assert_eq!(
            result,
            0,
            "cannot make a namespace: {}",
            io::Error::last_os_error()
        );
        Self::current()
    }

    /// The sockets and processes that `work` makes belong to this namespace.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let _return = Return(Self::current());
        self.join();
        work()
    }

    fn join(&self) {
        // SAFETY: setns touches no memory, and the descriptor is open.
        let result = unsafe { libc::setns(self.0.as_raw_fd(), libc::CLONE_NEWNET) };
        assert_eq!(
            result,
            0,
            "cannot enter a namespace: {}",
            io::Error::last_os_error()
        );
    }

    fn run(&self, line: &str) {
        let words = shlex::split(line).expect("the quotes pair up");
        let status = self.enter(|| Command::new(&words[0]).args(&words[1..]).status());
        let status = status.unwrap_or_else(|error| panic!("cannot run {}: {error}", words[0]));
        assert!(status.success(), "{line} failed");
    }

    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", process::id(), self.0.as_raw_fd())
    }
}

/// Takes the thread back to this namespace when it goes.
struct Return(Namespace);

impl Drop for Return {
    fn drop(&mut self) {
        self.0.join();
    }
}

/// Hosts on one bridge. None of it is connected to the machine's own network.
pub struct Network {
    pub hosts: Vec<Namespace>,
    _bridge: Namespace,
}

impl Network {
    pub fn new(host_count: usize) -> Self {
        let bridge = Namespace::new();
        bridge.run("ip link add name hub up type bridge");
        let host = |index| {
            let host = Namespace::new();
            let end = format!("peer name eth netns {}", host.path());
            bridge.run(&format!(
                "ip link add name port{index} master hub up type veth {end}"
            ));
            host.run(&format!("ip address add {}/24 dev eth", Self::ip(index)));
            host.run("ip link set eth up");
            host.run("ip link set lo up");
            host.run("nft add table ip faults");
            host.run("nft add chain ip faults cuts '{ type filter hook input priority 0; }'");
            host
        };
        Self {
            hosts: (0..host_count).map(host).collect(),
            _bridge: bridge,
        }
    }

    pub fn ip(host: usize) -> String {
        format!("192.0.2.{}", host + 1)
    }

    /// Drops the packets of one direction.
    pub fn cut(&self, from: usize, to: usize) {
        let rule = format!(
            "nft add rule ip faults cuts ip saddr {} drop",
            Self::ip(from)
        );
        self.hosts[to].run(&rule);
    }

    pub fn heal(&self) {
        for host in &self.hosts {
            host.run("nft flush chain ip faults cuts");
        }
    }
}
