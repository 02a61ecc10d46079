//! Starts the servers of each setup. All of them sync their logs, and may use every CPU.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Args, retry};
use crate::catalog::Product;
use crate::cpus::Cpus;
use crate::server::{Launch, Protocol, Server};

pub const HOST_COUNT: usize = 3;
const SYNCED: &str = "--bind 127.0.0.1 --appendonly yes --appendfsync always";

pub fn start(args: &Args, program: PathBuf, protocol: Protocol, flags: &[&str]) -> Result<Server> {
    let launch = Launch {
        program,
        protocol,
        args: flags.iter().map(|&flag| flag.to_owned()).collect(),
        cpus: Cpus::allowed()?.for_server(None)?,
    };
    Server::start(launch, &args.out)
}

fn start_synced(args: &Args, product: Product, flags: &[&str]) -> Result<Server> {
    let flags = Vec::from_iter(SYNCED.split(' ').chain(flags.iter().copied()));
    let protocol = match flags.contains(&"--peers") {
        true => Protocol::RespInGroup,
        false => Protocol::Resp,
    };
    start(args, args.programs.find(product)?, protocol, &flags)
}

/// An address for each host, at which the others reach it.
pub fn peer_addresses() -> Result<Vec<String>> {
    let listeners = (0..HOST_COUNT).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let listeners = listeners.collect::<Result<Vec<_>, _>>()?;
    listeners
        .iter()
        .map(|it| Ok(it.local_addr()?.to_string()))
        .collect()
}

pub fn lone(args: &Args) -> Result<Server> {
    start_synced(args, Product::Ringtide, &["--threads", "1"])
}

/// The leader comes first.
pub fn group(args: &Args) -> Result<Vec<Server>> {
    let peers = peer_addresses()?;
    let host = |own: &String| {
        let flags = [
            "--threads",
            "1",
            "--peers",
            &peers.join(","),
            "--peer-address",
            own,
        ];
        start_synced(args, Product::Ringtide, &flags)
    };
    let mut hosts = peers.iter().map(host).collect::<Result<Vec<_>>>()?;
    settle(&mut hosts)?;
    Ok(hosts)
}

/// The primary comes first.
pub fn primary_and_replicas(args: &Args, product: Product) -> Result<Vec<Server>> {
    let flags = ["--save", "", "--repl-diskless-sync-delay", "0"];
    let mut hosts = vec![start_synced(args, product, &flags)?];
    let port = hosts[0].port().to_string();
    for _ in 1..HOST_COUNT {
        let flags = ["--save", "", "--replicaof", "127.0.0.1", &port];
        hosts.push(start_synced(args, product, &flags)?);
    }
    settle(&mut hosts)?;
    Ok(hosts)
}

/// Waits until one host takes a write and both others sync it, and puts that host first.
pub fn settle(hosts: &mut [Server]) -> Result<()> {
    let leads = |host: &Server| {
        let connection = host.endpoint().connect()?;
        connection.call(&["SET", "probe", "1"])?;
        let copies = connection.call(&["WAITAOF", "1", "2", "100"])?;
        let all = [1, 2].map(ringtide_resp::Value::Integer);
        ensure!(
            copies == ringtide_resp::Value::Array(all.into()),
            "a replica lags"
        );
        anyhow::Ok(())
    };
    let find = || {
        hosts
            .iter()
            .position(|host| leads(host).is_ok())
            .context("none does")
    };
    let leader = retry("a host leads two replicas", find)?;
    hosts.swap(0, leader);
    Ok(())
}
