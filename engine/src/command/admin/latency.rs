//! `LATENCY`.

use super::ADMINISTERING;
use super::info::total_stats;
use crate::command::help::HELP;
use crate::command::parse::is;
use crate::command::spec::{Flags, Spec};
use crate::command::{Command, Error, Session, TABLE};

pub const SUBCOMMANDS: &[Spec] = &[
    Spec::session("latest", 2, latest).flags(ADMINISTERING).doc(
        "",
        "Gives each kind of event with the time and length of its latest, and its longest.",
    ),
    Spec::session("history", 3, history)
        .flags(ADMINISTERING)
        .doc(
            "event",
            "Gives the times and lengths of the latest events of one kind.",
        ),
    Spec::session("histogram", -2, histogram)
        .flags(ADMINISTERING.union(Flags::REPORTS_CORES))
        .doc(
            "[command ...]",
            "Counts the calls of commands by how long they took.",
        ),
    Spec::session("reset", -2, reset)
        .flags(ADMINISTERING)
        .doc("[event ...]", "Forgets these kinds of event, or all."),
    HELP,
];

fn latest(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let (log, reply) = (session.server.latency_events(), &mut session.reply);
    reply.array(log.events.len());
    for (event, history) in &log.events {
        let latest = history.samples.back().expect("a history has a sample");
        reply.array(4);
        reply.bulk(event);
        reply.unsigned(latest.unix_seconds);
        reply.unsigned(latest.took_ms);
        reply.unsigned(history.longest_ms);
    }
    Ok(())
}

fn history(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (log, reply) = (session.server.latency_events(), &mut session.reply);
    let history = str::from_utf8(args[2])
        .ok()
        .and_then(|it| log.events.get(it));
    reply.array(history.map_or(0, |it| it.samples.len()));
    for sample in history.iter().flat_map(|it| &it.samples) {
        reply.array(2);
        reply.unsigned(sample.unix_seconds);
        reply.unsigned(sample.took_ms);
    }
    Ok(())
}

fn reset(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (events, names) = (&mut session.server.latency_events().events, &args[2..]);
    let before = events.len();
    events.retain(|event, _| !names.is_empty() && !names.contains(&event.as_bytes()));
    session.reply.unsigned((before - events.len()) as u64);
    Ok(())
}

/// The name of a command stands for its subcommands too.
fn histogram(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let is_named = |command: &Command| {
        let parent = command.full_name.split('|').next().unwrap_or_default();
        let names = |name: &&[u8]| is(name, parent) || is(name, &command.full_name);
        args.len() == 2 || args[2..].iter().any(names)
    };
    let all = TABLE.all().iter().zip(total_stats(session).commands);
    let shown: Vec<_> = all
        .filter(|(_, stats)| session.config.latency_tracking && stats.times.count() > 0)
        .filter(|(command, _)| is_named(command))
        .collect();
    let reply = &mut session.reply;
    reply.map(shown.len());
    for (command, stats) in shown {
        // Redis's buckets end at the same powers of two, from a microsecond on.
        let buckets = stats.times.all_cumulative();
        let mut buckets: Vec<_> = buckets
            .filter(|&(end_ns, count)| end_ns >= 1000 && count > 0)
            .collect();
        buckets.dedup_by_key(|(_, count)| *count);
        reply.bulk(&command.full_name);
        reply.map(2);
        reply.bulk("calls");
        reply.unsigned(stats.times.count());
        reply.bulk("histogram_usec");
        reply.map(buckets.len());
        for (end_ns, count) in buckets {
            reply.unsigned(end_ns / 1000);
            reply.unsigned(count);
        }
    }
    Ok(())
}
