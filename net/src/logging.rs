//! Logs as text, JSON or logfmt, on standard error or in a file, at a level that can change.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Context;
use ringtide_engine::{Config, LogFormat, LogLevel};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, fmt, reload};

struct Log {
    filter: reload::Handle<Targets, Registry>,
    format: LogFormat,
    is_in_file: bool,
}

static LOG: OnceLock<Log> = OnceLock::new();

pub fn start(config: &Config) -> anyhow::Result<()> {
    let path = &config.logfile;
    let is_in_file = !path.as_os_str().is_empty();
    let writer = match is_in_file {
        true => file_writer(path).with_context(|| format!("cannot use {path:?} as --logfile"))?,
        false => BoxMakeWriter::new(io::stderr),
    };
    let is_watched = io::stderr().is_terminal();
    if is_in_file && is_watched {
        eprintln!("ringtide: running in the foreground, and logging to {path:?}");
    }
    let layer = |writer| fmt::layer().with_writer(writer).with_target(false);
    let lines = match config.log_format {
        LogFormat::Text => layer(writer).with_ansi(is_watched && !is_in_file).boxed(),
        LogFormat::Json => layer(writer).json().flatten_event(true).boxed(),
        LogFormat::Logfmt => {
            let pairs = tracing_logfmt::builder().with_target(false).layer();
            pairs.with_writer(writer).boxed()
        }
    };
    let (filter, handle) = reload::Layer::new(filter(config.loglevel));
    tracing_subscriber::registry()
        .with(filter)
        .with(lines)
        .init();
    LOG.get_or_init(|| Log {
        filter: handle,
        format: config.log_format,
        is_in_file,
    });
    Ok(())
}

/// Opens the file anew for each message, as Redis does, so that rotating it needs no signal.
fn file_writer(path: &Path) -> io::Result<BoxMakeWriter> {
    let path = path.to_owned();
    let open = move || File::options().create(true).append(true).open(&path);
    let latest = Mutex::new(Arc::new(open()?));
    Ok(BoxMakeWriter::new(move || {
        let mut latest = latest.lock().expect("a panic stops the process");
        // A server that is out of descriptors must still be able to say so.
        if let Ok(file) = open() {
            *latest = Arc::new(file);
        }
        latest.clone()
    }))
}

pub fn set_level(level: LogLevel) {
    let log = LOG.get().expect("logging starts before the cores");
    log.filter
        .reload(filter(level))
        .expect("the subscriber is never dropped");
}

/// Says why the process ends: in the log, and to whoever started it.
pub fn report_failure(error: &anyhow::Error) {
    let is_structured = LOG.get().is_some_and(|log| log.format != LogFormat::Text);
    let is_in_file = LOG.get().is_some_and(|log| log.is_in_file);
    if is_structured || is_in_file {
        set_level(LogLevel::Warning);
        tracing::error!("{error:#}");
    }
    if is_in_file || !is_structured {
        eprintln!("ringtide: {error:#}");
    }
}

fn filter(level: LogLevel) -> Targets {
    let level = match level {
        LogLevel::Debug => LevelFilter::TRACE,
        LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    };
    Targets::new().with_target("ringtide", level)
}
