//! Appends that count only once a majority has them.

use std::time::Duration;

use anyhow::Result;

use super::{Args, hosts, jetstream};
use crate::catalog::Product;
use crate::server::Server;
use crate::session::Session;
use crate::wire::{Pipeline, Pool, Requests, command, each};
use crate::workload::append::{BULK, append, ensure_length, streams, trades};

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Group,
    Redis,
    Valkey,
    JetStream,
    Lone,
}

/// The CPU times are for one append.
pub struct Cost {
    pub per_second: f64,
    pub leader_cpu_ns: f64,
    pub total_cpu_ns: f64,
}

impl Setup {
    pub const ALL: [Self; 5] = [
        Self::Group,
        Self::Redis,
        Self::Valkey,
        Self::JetStream,
        Self::Lone,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Group => "ringtide, three hosts",
            Self::Redis => "Redis, two replicas, WAITAOF",
            Self::Valkey => "Valkey, two replicas, WAITAOF",
            Self::JetStream => "NATS JetStream, three replicas",
            Self::Lone => "ringtide alone",
        }
    }

    pub fn measure(self, args: &Args) -> Result<Cost> {
        let hosts = match self {
            Self::Group => hosts::group(args)?,
            Self::Redis => hosts::primary_and_replicas(args, Product::Redis)?,
            Self::Valkey => hosts::primary_and_replicas(args, Product::Valkey)?,
            Self::JetStream => jetstream::cluster(args)?,
            Self::Lone => vec![hosts::lone(args)?],
        };
        let session = Session::visit(hosts[0].endpoint(), args.seconds)?;
        let cpu_times = || {
            hosts
                .iter()
                .map(Server::cpu_time)
                .collect::<Result<Vec<_>>>()
        };
        let keys = streams(&session);
        let (pool, before) = (trades(&keys, &[]), cpu_times()?);
        let appended = match self {
            Self::Group | Self::Lone => append(&session, &pool, BULK)?,
            Self::Redis | Self::Valkey => append_and_wait(&session, &pool)?,
            Self::JetStream => jetstream::publish(&session)?,
        };
        let used = cpu_times()?
            .into_iter()
            .zip(before)
            .map(|(now, then)| now - then);
        let used = Vec::from_iter(used);
        match self {
            Self::JetStream => jetstream::ensure_length(&hosts[0], appended)?,
            _ => ensure_length(&session, &keys, appended)?,
        }
        let for_each = |time: Duration| time.as_nanos() as f64 / appended as f64;
        Ok(Cost {
            per_second: appended as f64 / session.usage().elapsed.as_secs_f64(),
            leader_cpu_ns: for_each(used[0]),
            total_cpu_ns: for_each(used.iter().sum()),
        })
    }
}

/// One `WAITAOF` ends each pipeline. It asks for the primary and one replica, which are a majority.
fn append_and_wait(session: &Session, pool: &Pool) -> Result<u64> {
    let client = |index| {
        let mut position = 0;
        let replies = each(move |reply| {
            match position < BULK.depth {
                true => drop(reply.id()?),
                false => {
                    reply.literal(b"*2\r\n:1\r\n")?;
                    if reply.integer()? == 0 {
                        Err(anyhow::anyhow!("WAITAOF counted no replica"))?;
                    }
                }
            }
            position = (position + 1) % (BULK.depth + 1);
            Ok(())
        });
        let requests = ThenWait(pool.requests(index * pool.items() / BULK.connections));
        Pipeline::new(BULK.depth + 1, requests, replies)
    };
    let mut clients = Vec::from_iter((0..BULK.connections).map(client));
    session.run(&mut clients)?;
    let answered: u64 = clients.iter().map(Pipeline::answered).sum();
    Ok(answered / (BULK.depth + 1) * BULK.depth)
}

struct ThenWait<Q>(Q);

impl<Q: Requests> Requests for ThenWait<Q> {
    fn write(&mut self, count: u64, out: &mut Vec<u8>) {
        if let Some(appends) = count.checked_sub(1) {
            self.0.write(appends, out);
            command(out, &["WAITAOF", "1", "1", "0"]);
        }
    }
}
