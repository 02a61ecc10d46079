//! `ringtide members`: a client that lists the hosts of a group, and changes them.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::{Arg, ArgMatches, Command, value_parser};
use ringtide_engine::Address;

use crate::remote::{Connection, Host, Map, Roster, Target, columns, print};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(30);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub fn command() -> Command {
    let host = |name, help| {
        let arg = Arg::new(name).required(true).help(help);
        arg.value_parser(value_parser!(Address))
    };
    let old = host("OLD", "The peer address of a member");
    let new = host("NEW", "The peer address of a running host without data");
    Command::new("members")
        .about("Lists the hosts of a replicated group, or changes them")
        .args(Target::flags())
        .disable_help_subcommand(true)
        .subcommand(Command::new("list").about("Lists the hosts, which is the default"))
        .subcommand(
            Command::new("add")
                .about("Takes a host in, and waits until it has caught up and votes")
                .arg(new.clone()),
        )
        .subcommand(
            Command::new("remove")
                .about("Takes a host out")
                .arg(old.clone()),
        )
        .subcommand(
            Command::new("replace")
                .about("Gives one host's vote to another, once that has caught up")
                .args([old, new]),
        )
}

pub fn run(flags: &ArgMatches) -> anyhow::Result<()> {
    let target = Target::from_flags(flags)?;
    let mut connection = Connection::open(&target)?;
    let roster = match flags.subcommand() {
        None | Some(("list", _)) => roster(&mut connection)?,
        Some((verb, hosts)) => {
            let host = |name| hosts.try_get_one::<Address>(name).ok().flatten();
            let [old, new] = ["OLD", "NEW"].map(|name| host(name).map(Address::to_string));
            let (old, new) = (old.as_deref(), new.as_deref());
            let words = Vec::from_iter(["MEMBERS", verb].into_iter().chain(old).chain(new));
            connection
                .call(&words)
                .with_context(|| format!("cannot {verb}"))?;
            follow_change(&target, old, new)
                .context("the change has begun; list the members to see how far it is")?
        }
    };
    print(&describe(&roster))
}

fn roster(connection: &mut Connection) -> anyhow::Result<Roster> {
    let reply = connection.call(&["MEMBERS", "LIST"])?;
    Roster::parse(Map(&reply)).context("cannot read the reply to MEMBERS LIST")
}

/// Waits until `new` votes and `old` is gone. A copy takes as long as it takes, so only a time in
/// which the new host or the majority is down counts against the limit.
fn follow_change(target: &Target, old: Option<&str>, new: Option<&str>) -> anyhow::Result<Roster> {
    let [mut reported, mut hopeful] = [Instant::now(); 2];
    let ask = || roster(&mut Connection::open(target)?);
    loop {
        // A leader that hands over closes its connections.
        let mut roster = ask().or_else(|_| ask())?;
        // A host that is taken out may never get the entry that says so.
        if roster.role == "joining" && old.is_some() {
            roster.hosts.clear();
            return Ok(roster);
        }
        let find = |peer| roster.hosts.iter().find(|it| Some(&*it.peer) == peer);
        let has_joined = new.is_none() || find(new).is_some_and(|it| it.role != "learner");
        if has_joined && find(old).is_none() {
            return Ok(roster);
        }
        match (&roster.trouble, find(new)) {
            (None, Some(host)) if host.is_up => hopeful = Instant::now(),
            _ if hopeful.elapsed() < PATIENCE => {}
            (Some(why), _) => bail!("{why}"),
            (None, _) => bail!("{} does not answer", new.unwrap_or("the group")),
        }
        if let Some(host) = find(new).filter(|_| reported.elapsed() > PROGRESS_INTERVAL) {
            eprintln!("{}: {}", host.peer, host.progress());
            reported = Instant::now();
        }
        thread::sleep(POLL_INTERVAL);
    }
}

fn describe(roster: &Roster) -> String {
    let (names, figures) = Host::HEADS;
    let heads = names.iter().chain(figures).map(ToString::to_string);
    let mut rows = vec![heads.collect()];
    rows.extend(roster.hosts.iter().map(Host::cells));
    let trouble = roster
        .trouble
        .iter()
        .map(|why| format!("Warning: {why}.\n"));
    columns(&rows, names.len(), "") + &String::from_iter(trouble)
}
