//! `ringtide top`: a client that asks a running server for `TOP`, and shows the answers.

mod live;
mod plain;
mod report;
mod screen;
mod tables;
mod trends;

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command};

use self::report::Report;
use self::trends::Trends;
use crate::remote::{Connection, Target, print};

/// The server stops measuring rates some seconds after the last `TOP`.
const INTERVAL_SECONDS: std::ops::RangeInclusive<f64> = 0.25..=10.0;

pub fn command() -> Command {
    let interval = Arg::new("interval")
        .long("interval")
        .value_name("SECONDS")
        .value_parser(parse_interval)
        .default_value("1")
        .help("The time between updates, from 0.25 to 10");
    let once = Arg::new("once").long("once").action(ArgAction::SetTrue);
    Command::new("top")
        .about("Shows what a running server is doing, and who falls behind")
        .args(Target::flags())
        .arg(interval)
        .arg(once.help("Print one report, as when the output is not a terminal"))
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|it| INTERVAL_SECONDS.contains(it));
    let interval = seconds.map(Duration::from_secs_f64);
    interval.ok_or("it must be a number from 0.25 to 10")
}

pub fn run(flags: &ArgMatches) -> anyhow::Result<()> {
    let interval = *flags.get_one("interval").expect("it has a default");
    let target = Target::from_flags(flags)?;
    let mut connection = Connection::open(&target)?;
    let mut trends = Trends::new(Report::fetch(&mut connection)?);
    if io::stdout().is_terminal() && !flags.get_flag("once") {
        return live::run(target, connection, trends, interval);
    }
    // Rates take two reports.
    thread::sleep(interval);
    trends.add(Report::fetch(&mut connection)?);
    print(&plain::text(&target.to_string(), &trends))
}
