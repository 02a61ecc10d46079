//! The same appends on NATS JetStream: 16 streams in files, each with three replicas.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use serde_json::{Value, json};

use super::{Args, hosts, retry};
use crate::server::{Protocol, Server};
use crate::session::Session;
use crate::wire::{Pipeline, Pool, Replies, Requests, wrong};
use crate::workload::append::BULK;
use crate::workload::entry::{Trade, seeded};

const STREAM_COUNT: usize = 16;
const POOL_ENTRIES: usize = 8192;

fn greeting(inbox: &str) -> String {
    format!("CONNECT {{\"verbose\":false}}\r\nSUB {inbox} 1\r\n")
}

fn publication(subject: &str, inbox: &str, body: &str) -> String {
    format!("PUB {subject} {inbox} {}\r\n{body}\r\n", body.len())
}

fn call(host: &Server, method: &str, body: &str) -> Result<Value> {
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, host.port()))?;
    socket.set_read_timeout(Some(Duration::from_secs(1)))?;
    let inbox = format!("inbox.{:x}", fastrand::u64(..));
    let request = greeting(&inbox) + &publication(&format!("$JS.API.{method}"), &inbox, body);
    socket.write_all(request.as_bytes())?;
    let mut lines = BufReader::new(socket).lines();
    let answer = lines.find(|line| line.as_ref().map_or(true, |it| it.starts_with('{')));
    let answer: Value = serde_json::from_str(&answer.context("the connection closed")??)?;
    ensure!(answer.get("error").is_none(), "{method}: {answer}");
    Ok(answer)
}

pub fn cluster(args: &Args) -> Result<Vec<Server>> {
    let routes = hosts::peer_addresses()?.into_iter();
    let routes = Vec::from_iter(routes.map(|address| format!("nats://{address}")));
    let host = |(index, own)| {
        let flags = format!(
            "--addr 127.0.0.1 --jetstream --server_name host{index} --cluster_name bench \
             --cluster {own} --routes {}",
            routes.join(",")
        );
        let flags = Vec::from_iter(flags.split(' '));
        hosts::start(args, args.programs.nats()?, Protocol::Nats, &flags)
    };
    let hosts = routes
        .iter()
        .enumerate()
        .map(host)
        .collect::<Result<Vec<_>>>()?;
    for index in 0..STREAM_COUNT {
        let name = format!("stream{index}");
        let stream = json!({"name": name, "storage": "file", "num_replicas": hosts.len()});
        let create = || {
            call(
                &hosts[0],
                &format!("STREAM.CREATE.{name}"),
                &stream.to_string(),
            )
        };
        retry("JetStream makes a stream", create)?;
    }
    ensure_length(&hosts[0], 0)?;
    Ok(hosts)
}

pub fn ensure_length(host: &Server, acknowledged: u64) -> Result<()> {
    let length = |index| {
        let info = call(host, &format!("STREAM.INFO.stream{index}"), "")?;
        ensure!(info["cluster"]["leader"].is_string(), "it has no leader");
        info["state"]["messages"]
            .as_u64()
            .context("it has no length")
    };
    let lengths = (0..STREAM_COUNT).map(|it| retry("a stream is described", || length(it)));
    let total = lengths.sum::<Result<u64>>()?;
    ensure!(
        total == acknowledged,
        "JetStream holds {total} of {acknowledged} messages"
    );
    Ok(())
}

/// Publishes until the time is up; returns the number acknowledged.
pub fn publish(session: &Session) -> Result<u64> {
    let mut rng = seeded();
    let inboxes = (0..BULK.connections).map(|index| format!("inbox{index}"));
    let pools = Vec::from_iter(inboxes.map(|inbox| {
        let pool = Pool::render(POOL_ENTRIES, |_, out| {
            let subject = format!("stream{}", rng.usize(..STREAM_COUNT));
            let body = Trade::random(&mut rng).words().join(" ");
            out.extend(publication(&subject, &inbox, &body).bytes());
        });
        (greeting(&inbox), pool)
    }));
    let mut clients = Vec::from_iter(pools.iter().map(|(greeting, pool)| {
        Pipeline::new(
            BULK.depth,
            Greeted(greeting, pool.requests(0)),
            Acknowledgements,
        )
    }));
    session.run(&mut clients)?;
    Ok(clients.iter().map(Pipeline::answered).sum())
}

/// Requests behind what a connection has to say first.
struct Greeted<'a, Q>(&'a str, Q);

impl<Q: Requests> Requests for Greeted<'_, Q> {
    fn write(&mut self, count: u64, out: &mut Vec<u8>) {
        out.extend(std::mem::take(&mut self.0).bytes());
        self.1.write(count, out);
    }
}

struct Acknowledgements;

impl Replies for Acknowledgements {
    fn check(&mut self, input: &[u8]) -> Result<(usize, u64)> {
        let (mut used, mut count) = (0, 0);
        for end in memchr::memchr_iter(b'\n', input) {
            let line = &input[std::mem::replace(&mut used, end + 1)..end];
            if line.starts_with(br#"{"stream":"#) && memmem::find(line, br#""error""#).is_none() {
                count += 1;
            } else if !["MSG ", "INFO ", "PING"]
                .iter()
                .any(|it| line.starts_with(it.as_bytes()))
            {
                return Err(wrong("an acknowledgement", line));
            }
        }
        Ok((used, count))
    }
}
