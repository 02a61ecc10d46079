//! `MEMORY STATS`: those of Redis's figures that this server measures.

use crate::command::spec::{Flags, Spec};
use crate::command::{Error, Session};

pub const STATS: Spec = Spec::session("stats", 2, stats)
    .flags(Flags::REPORTS_CORES)
    .doc(
        "",
        "Divides the server's memory among data, clients and scripts.",
    );

fn stats(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let server = session.server;
    session.interpreters.report_memory(&server.scripts);
    let (total, usage) = (server.host.allocated_bytes(), server.host.usage());
    let (peak, startup) = (
        usage.peak_allocated_bytes.max(total),
        usage.startup_allocated_bytes,
    );
    let (scripts, reports) = (server.scripts.counts(), session.reports.iter());
    let (sources, interpreters) = (scripts.bytes as u64, scripts.interpreter_bytes as u64);
    let clients: u64 = reports
        .clone()
        .map(|(core, _)| core.counts.memory_bytes)
        .sum();
    let databases = reports.flat_map(|(_, shard)| &shard.databases);
    let keys: u64 = databases.map(|(_, database)| database.keys).sum();
    let overhead = (startup + clients + sources + interpreters).min(total);
    let (grown, dataset) = (total.saturating_sub(startup), total - overhead);
    let counts = [
        ("peak.allocated", peak),
        ("total.allocated", total),
        ("startup.allocated", startup),
        ("clients.normal", clients),
        ("lua.caches", sources),
        ("script.VMs", interpreters),
        ("overhead.total", overhead),
        ("keys.count", keys),
        ("keys.bytes-per-key", dataset.checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", dataset),
    ];
    let ratio = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    let ratios = [
        ("dataset.percentage", 100.0 * ratio(dataset, grown)),
        ("peak.percentage", 100.0 * ratio(total, peak)),
        ("fragmentation", ratio(usage.resident_bytes, total)),
    ];
    let reply = &mut session.reply;
    reply.map(counts.len() + ratios.len() + 1);
    for (name, count) in counts {
        reply.bulk(name);
        reply.unsigned(count);
    }
    for (name, ratio) in ratios {
        reply.bulk(name);
        reply.double(ratio);
    }
    reply.bulk("fragmentation.bytes");
    reply.integer(usage.resident_bytes as i64 - total as i64);
    Ok(())
}
