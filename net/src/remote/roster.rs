//! A group as one of its hosts describes it, in `MEMBERS LIST` and in `TOP`.

use super::{Map, units};

pub struct Roster {
    /// That of the host which was asked.
    pub role: String,
    /// Why no write can commit through that host.
    pub trouble: Option<String>,
    pub term: u64,
    pub elections: u64,
    pub hosts: Vec<Host>,
}

pub struct Host {
    pub peer: String,
    client: Option<String>,
    pub role: String,
    pub is_up: bool,
    lag: Option<u64>,
    /// The bytes of a checkpoint that it has been sent, and their number.
    catch_up: Option<(u64, u64)>,
}

impl Roster {
    pub fn parse(reply: Map) -> anyhow::Result<Self> {
        Ok(Self {
            role: reply.text("role")?,
            trouble: reply.optional("trouble", Map::text)?,
            term: reply.count("term")?,
            elections: reply.count("elections")?,
            hosts: reply.list("members", Host::parse)?,
        })
    }
}

impl Host {
    /// The heads of its cells: first those of names, then those of figures.
    pub const HEADS: (&[&str], &[&str]) = (&["peer", "clients", "role", "state"], &["lag"]);

    fn parse(row: Map) -> anyhow::Result<Self> {
        let done = row.optional("catch-up-done", Map::count)?;
        Ok(Self {
            peer: row.text("peer")?,
            client: row.optional("client", Map::text)?,
            role: row.text("role")?,
            is_up: row.count("up")? > 0,
            lag: row.optional("lag", Map::count)?,
            catch_up: done.zip(row.optional("catch-up-size", Map::count)?),
        })
    }

    pub fn cells(&self) -> Vec<String> {
        let unknown = || "-".to_owned();
        vec![
            self.peer.clone(),
            self.client.clone().unwrap_or_else(unknown),
            self.role.clone(),
            self.state(),
            self.lag.map_or_else(unknown, units::count),
        ]
    }

    pub fn progress(&self) -> String {
        match self.lag.filter(|_| self.is_up && self.catch_up.is_none()) {
            Some(lag) => format!("{lag} entries behind"),
            None => self.state(),
        }
    }

    fn state(&self) -> String {
        match self.catch_up {
            _ if !self.is_up => "down".to_owned(),
            Some((done, size)) => {
                format!("copied {} of {}", units::bytes(done), units::bytes(size))
            }
            None => "up".to_owned(),
        }
    }
}
