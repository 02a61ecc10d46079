//! `load`: one workload against a server that is already running.

use std::io::{Write, stdout};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::value_parser;
use indicatif::{ProgressBar, ProgressStyle};

use crate::catalog::{self, Row};
use crate::server::Protocol;
use crate::session::Session;
use crate::wire::Endpoint;
use crate::workload::Workload;

#[derive(clap::Args)]
pub struct Args {
    /// A name from `ringtide-bench list`, such as xadd, xrange, xreadgroup, publish or queue
    workload: String,
    #[command(flatten)]
    endpoint: Endpoint,
    /// How long to measure
    #[arg(long, default_value = "5", value_parser = crate::seconds)]
    seconds: Duration,
    /// Connections (for publish: subscribers), instead of the workload's own number
    #[arg(long, value_parser = value_parser!(u16).range(1..=10_000))]
    connections: Option<u16>,
    /// Requests sent at once on a connection, instead of the workload's own number
    #[arg(long, value_parser = value_parser!(u64).range(1..=10_000))]
    pipeline: Option<u64>,
    /// Starts every key and channel, instead of a random text. The load overwrites and deletes its keys
    #[arg(long)]
    prefix: Option<String>,
}

/// The row's workload, unless the row depends on how the server is started.
pub fn workload(row: &Row) -> Option<Workload> {
    let first = row.contenders[0];
    let plain = row.appendfsync.is_none()
        && matches!(row.protocol, Protocol::Resp)
        && first.threads.is_none_or(|count| count == 1)
        && row.busy_threads == 0;
    (plain && !matches!(first.workload, Workload::Owned(_))).then_some(first.workload)
}

pub fn run(args: Args) -> Result<()> {
    let (workload, title) = choose(&args)?;
    let mut session = Session::visit(args.endpoint, args.seconds)?;
    if let Some(prefix) = args.prefix {
        session.prefix = prefix;
    }
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {elapsed}")?;
    let bar = ProgressBar::new(args.seconds.as_millis() as u64);
    session.progress = bar.with_style(style).with_message(title.clone());
    session
        .progress
        .enable_steady_tick(Duration::from_millis(200));
    let measured = workload.run(&mut session);
    session.progress.finish_and_clear();
    let figures = match (measured, session.remove_keys()) {
        (Err(failure), Err(leftover)) => bail!("{failure:#}; also {leftover:#}"),
        (measured, removed) => removed.and(measured)?,
    };
    let (mut out, usage) = (stdout(), session.usage());
    writeln!(out, "{title}")?;
    for figure in figures {
        writeln!(
            out,
            "  {:<12} {}",
            figure.name,
            figure.unit.show(figure.value)
        )?;
    }
    let busy = usage.share(usage.load_cpu) * 100.0;
    Ok(writeln!(
        out,
        "  {:<12} {busy:.0}% of a core, for {:.1?}",
        "load", usage.elapsed
    )?)
}

fn choose(args: &Args) -> Result<(Workload, String)> {
    let name = &args.workload;
    let row = catalog::rows().into_iter().find(|row| row.name == name);
    let row =
        row.with_context(|| format!("no workload is named {name:?}: see `ringtide-bench list`"))?;
    let workload = workload(&row).with_context(|| {
        format!("{name} needs a server of its own: use `compare --only {name}`")
    })?;
    if args.connections.is_none() && args.pipeline.is_none() {
        return Ok((workload, row.title.to_owned()));
    }
    let Workload::Shaped(run, mut shape) = workload else {
        bail!("{name} takes neither --connections nor --pipeline");
    };
    shape.connections = args.connections.map_or(shape.connections, usize::from);
    shape.depth = args.pipeline.unwrap_or(shape.depth);
    Ok((
        Workload::Shaped(run, shape),
        format!("{name}, {} × {}", shape.connections, shape.depth),
    ))
}
