//! The shipped engine without sockets or a log: requests come from memory, and replies are counted.
//!
//! A machine with few CPUs cannot hold several cores and a load generator. Here the clients cost
//! next to nothing, and answer in no time.

mod hop;
mod host;
pub mod model;
mod station;
#[cfg(test)]
mod tests;
pub mod threads;
mod traffic;

use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use ringtide_engine::{Config, Server};

use self::host::Clock;
use self::station::Station;
use self::traffic::Conversation;
use crate::wire::command;
use crate::workload::entry::seeded;
use crate::workload::spread::Request;

/// Far more turns than the last replies take.
const SETTLING_TURNS: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Load {
    /// XADD, each connection to its own stream
    Own,
    /// XADD to random streams
    Random,
    /// MULTI of 4 XADDs to random streams
    Multi,
    /// XREAD of 8 streams with nothing to read
    Xread,
}

impl Load {
    fn request(self) -> Request {
        match self {
            Self::Own | Self::Random => Request::Append,
            Self::Multi => Request::Transaction,
            Self::Xread => Request::Poll,
        }
    }

    fn title(self) -> String {
        let name = match self {
            Self::Own => "XADD, own stream",
            Self::Random => "XADD, random streams",
            Self::Multi => "MULTI of 4 XADDs",
            Self::Xread => "XREAD of 8, empty",
        };
        let shape = self.request().shape();
        format!("{name}, {} × {}", shape.connections, shape.depth)
    }
}

/// A new server, whose streams exist and whose connections are about to send.
struct Rig {
    load: Load,
    keys: Vec<String>,
    clock: Arc<Clock>,
    stations: Vec<Station>,
}

impl Rig {
    /// `scale` multiplies the load's connections. There is one stream for each connection.
    fn new(load: Load, cores: usize, scale: usize) -> Result<Self> {
        let (clock, mut config) = (Arc::new(Clock::new()), Config::default());
        config.threads = cores;
        let (_, cores) = Server::new(config, clock.clone(), clock.now(), [1; 20]);
        let count = load.request().shape().connections * scale;
        let mut rig = Self {
            load,
            keys: (0..count).map(|index| format!("stream:{index}")).collect(),
            clock,
            stations: Station::all(cores),
        };
        rig.ask_of_each_key(|key, out| command(out, &Request::creation(key)), 2)?;
        let mut rng = seeded();
        for index in 0..count {
            let keys = match load {
                Load::Own => &rig.keys[index..=index],
                _ => &rig.keys,
            };
            // As an acceptor does, which knows nothing of the keys to come.
            let core = index % rig.stations.len();
            rig.stations[core].open(Conversation::endless(load.request(), keys, &mut rng));
        }
        Ok(rig)
    }

    /// Ends the load, and checks that the streams hold just what was acknowledged.
    fn verify(mut self) -> Result<()> {
        self.stations.iter_mut().for_each(Station::stop);
        self.settle()?;
        let request = self.load.request();
        let lines: u64 = self.stations.iter().map(|it| it.counts.lines).sum();
        let answered = lines / traffic::reply_lines(request);
        let wanted = self.keys.len() as u64 + answered * request.appends();
        let replies = self.ask_of_each_key(|key, out| command(out, &["XLEN", key]), 1)?;
        let length = |line: &str| line.trim_start_matches(':').parse::<u64>();
        let found = replies.lines().map(length).sum::<Result<u64, _>>()?;
        ensure!(
            found == wanted,
            "wrong count: the sum of XLEN is {found}, but should be {wanted}"
        );
        Ok(())
    }

    fn ask_of_each_key(
        &mut self,
        write: impl Fn(&str, &mut Vec<u8>),
        lines_each: u64,
    ) -> Result<String> {
        let mut requests = Vec::new();
        self.keys.iter().for_each(|key| write(key, &mut requests));
        let lines = lines_each * self.keys.len() as u64;
        self.stations[0].open(Conversation::once(requests, lines));
        self.settle()?;
        let replies = self.stations.iter_mut().flat_map(Station::take_transcripts);
        Ok(String::from_utf8(replies.collect())?)
    }

    /// Runs all cores on this thread, until every request has its reply.
    fn settle(&mut self) -> Result<()> {
        for _ in 0..SETTLING_TURNS / self.stations.len() {
            for station in &mut self.stations {
                station.begin_turn(self.clock.now());
                station.end_turn()?;
            }
            if self.stations.iter().all(Station::is_quiet) {
                return Ok(());
            }
        }
        anyhow::bail!("a reply is missing")
    }
}
