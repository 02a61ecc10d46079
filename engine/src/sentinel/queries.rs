//! The subcommands of `SENTINEL`, and the other questions that the port answers about the group.

use ringtide_resp::Writer;

use super::Sentinel;
use crate::group::{Address, GroupChange, Member, Outcome};
use crate::server::REDIS_VERSION;
use crate::spec::{Error, is};

const NO_SUCH_MASTER: Error = Error::fixed("ERR No such master with that name");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Query {
    Masters,
    Master,
    Address,
    Replicas,
    Sentinels,
    Quorum,
    Failover,
    MyId,
    Help,
}

/// Each with its names, Valkey's included, and whether it takes the name of the group.
const QUERIES: [(Query, &[&str], bool); 9] = [
    (Query::Masters, &["MASTERS", "PRIMARIES"], false),
    (Query::Master, &["MASTER", "PRIMARY"], true),
    (
        Query::Address,
        &["GET-MASTER-ADDR-BY-NAME", "GET-PRIMARY-ADDR-BY-NAME"],
        true,
    ),
    (Query::Replicas, &["REPLICAS", "SLAVES"], true),
    (Query::Sentinels, &["SENTINELS"], true),
    (Query::Quorum, &["CKQUORUM"], true),
    (Query::Failover, &["FAILOVER"], true),
    (Query::MyId, &["MYID"], false),
    (Query::Help, &["HELP"], false),
];

impl Query {
    pub fn parse(args: &[&[u8]]) -> Result<Self, Error> {
        let word = args.get(1).ok_or_else(|| Error::arity("sentinel"))?;
        let mut all = QUERIES.iter();
        let found = all.find(|it| it.1.iter().any(|name| is(word, name)));
        let &(query, names, is_named) = found.ok_or_else(|| Error::unknown_subcommand(args))?;
        match args.len() == 2 + usize::from(is_named) {
            true => Ok(query),
            false => Err(Error::arity(&format!(
                "sentinel|{}",
                names[0].to_lowercase()
            ))),
        }
    }

    /// Whether an election that is under way will change the answer.
    pub fn awaits_leader(self) -> bool {
        !matches!(self, Self::Quorum | Self::MyId | Self::Help)
    }
}

type Fields = Vec<(&'static str, String)>;

fn write_fields(out: &mut Writer, fields: &Fields) {
    out.map(fields.len());
    for (name, value) in fields {
        out.bulk(name);
        out.bulk(value);
    }
}

fn write_rows(out: &mut Writer, rows: impl Iterator<Item = Fields>) {
    let rows = Vec::from_iter(rows);
    out.array(rows.len());
    rows.iter().for_each(|fields| write_fields(out, fields));
}

/// The fields that every kind of instance starts with.
fn instance(name: String, member: &Member, at: &Address, kind: &str, is_up: bool) -> Fields {
    let flags = match (is_up, kind) {
        (true, _) => kind.to_owned(),
        (false, "master") => "s_down,o_down,master,disconnected".to_owned(),
        (false, _) => format!("s_down,{kind},disconnected"),
    };
    vec![
        ("name", name),
        ("ip", at.host.clone()),
        ("port", at.port.to_string()),
        ("runid", member.id.to_string()),
        ("flags", flags),
    ]
}

impl Sentinel {
    /// Writes the reply, or else starts a handover whose outcome is the reply.
    pub(super) fn answer(
        &self,
        query: Query,
        name: Option<&[u8]>,
        out: &mut Writer,
    ) -> Result<Option<Outcome>, Error> {
        let topology = &*self.topology;
        let is_ours = name.is_none_or(|name| name == self.name.as_bytes());
        match query {
            Query::Address => match topology.status.serving_leader().filter(|_| is_ours) {
                Some((_, at)) => out.command(&[&at.host, &at.port.to_string()]),
                None => out.null_array(),
            },
            _ if !is_ours => return Err(NO_SUCH_MASTER),
            Query::Masters => write_rows(out, self.master().into_iter()),
            Query::Master => write_fields(out, &self.master().ok_or_else(|| self.no_leader())?),
            Query::Replicas => write_rows(out, topology.replicas().map(|it| self.replica(it))),
            Query::Sentinels => {
                let row = |(it, at): (&Member, _)| {
                    instance(it.id.to_string(), it, at, "sentinel", it.is_healthy)
                };
                write_rows(out, topology.sentinels().map(row));
            }
            Query::Quorum | Query::Failover if !topology.is_led() => return Err(self.no_leader()),
            Query::Quorum => {
                let members = topology.status.members.iter();
                let count = members.filter(|it| it.is_voter && it.is_healthy).count();
                out.simple(&format!(
                    "OK {count} usable Sentinels. Quorum and failover authorization can be reached"
                ));
            }
            Query::Failover => return Ok(Some(self.view.request(GroupChange::Failover(None)))),
            Query::MyId => out.bulk(topology.status.id.to_string()),
            Query::Help => {
                out.array(1 + QUERIES.len());
                out.simple("SENTINEL takes these subcommands:");
                for (_, names, is_named) in QUERIES {
                    out.simple(&[names[0], if is_named { " name" } else { "" }].concat());
                }
            }
        }
        Ok(None)
    }

    fn no_leader(&self) -> Error {
        let why = self.topology.status.trouble();
        Error::new(format!("NOQUORUM {}", why.unwrap_or("there is no leader")))
    }

    /// `None` until this host has known a leader.
    fn master(&self) -> Option<Fields> {
        let (topology, name) = (&*self.topology, self.name.clone());
        let (leader, at) = topology.leader.as_ref()?;
        let mut fields = instance(name, leader, at, "master", topology.is_led());
        let timeout_ms = self.config().election_timeout_ms;
        fields.extend([
            ("down-after-milliseconds", timeout_ms.to_string()),
            ("role-reported", "master".to_owned()),
            ("config-epoch", topology.status.term.to_string()),
            ("num-slaves", topology.replicas().count().to_string()),
            (
                "num-other-sentinels",
                topology.sentinels().count().to_string(),
            ),
            ("quorum", topology.quorum().to_string()),
        ]);
        Some(fields)
    }

    fn replica(&self, (replica, at): (&Member, &Address)) -> Fields {
        let mut fields = instance(at.to_string(), replica, at, "slave", replica.is_serving());
        let is_linked = replica.is_healthy && self.topology.is_led();
        let leader = self.topology.leader.as_ref().map(|(_, address)| address);
        let offset = (self.view.status().member(replica.id)).map_or(0, |it| it.matched_index);
        fields.extend([
            ("role-reported", "slave".to_owned()),
            (
                "master-link-status",
                if is_linked { "ok" } else { "err" }.to_owned(),
            ),
            ("master-host", leader.map_or("?", |it| &it.host).to_owned()),
            ("master-port", leader.map_or(0, |it| it.port).to_string()),
            ("slave-repl-offset", offset.to_string()),
        ]);
        fields
    }

    pub(super) fn write_role(&self, out: &mut Writer) {
        out.array(2);
        out.bulk("sentinel");
        out.command(&[&self.name]);
    }

    pub(super) fn write_info(&self, sections: &[&[u8]], out: &mut Writer) {
        let (topology, version) = (&*self.topology, env!("CARGO_PKG_VERSION"));
        let server = format!(
            "# Server\r\nredis_version:{REDIS_VERSION}\r\nringtide_version:{version}\r\n\
             redis_mode:sentinel\r\nrun_id:{}\r\ntcp_port:{}\r\n",
            topology.status.id,
            self.config().sentinel_port,
        );
        let count = topology.leader.iter().len();
        let mut sentinel = format!("# Sentinel\r\nsentinel_masters:{count}\r\nsentinel_tilt:0\r\n");
        if let Some((_, at)) = &topology.leader {
            sentinel += &format!(
                "master0:name={},status={},address={at},slaves={},sentinels={}\r\n",
                self.name,
                if topology.is_led() { "ok" } else { "odown" },
                topology.replicas().count(),
                topology.sentinels().count() + 1,
            );
        }
        let is_wanted = |title| {
            let names = [title, "all", "default", "everything"];
            sections.is_empty()
                || sections
                    .iter()
                    .any(|it| names.iter().any(|name| is(it, name)))
        };
        let all = [("server", server), ("sentinel", sentinel)].into_iter();
        let wanted = Vec::from_iter(all.filter(|it| is_wanted(it.0)).map(|it| it.1));
        out.verbatim("txt", wanted.join("\r\n"));
    }
}
