//! `ringtide export`: writes the data of a stopped server as an RDB file.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgMatches, Command, value_parser};
use ringtide_engine::{Backup, Findings, RdbFormat};
use tempfile::NamedTempFile;

use super::DataFolder;
use super::check::{find_folder, is_of_group};
use crate::host::Machine;
use crate::remote::print;

pub fn command() -> Command {
    let path = |name| Arg::new(name).value_parser(value_parser!(PathBuf));
    let formats = PossibleValuesParser::new(RdbFormat::NAMED.map(|it| it.0));
    Command::new("export")
        .about("Writes the data of a server that is not running as a dump for Redis or Valkey")
        .arg(
            path("folder")
                .value_name("PATH")
                .default_value(".")
                .help("The server's --dir, its data folder, or a backup"),
        )
        .arg(
            path("to")
                .long("to")
                .value_name("FILE")
                .required(true)
                .help("The RDB file to make"),
        )
        .arg(
            Arg::new("format")
                .long("format")
                .value_name("RELEASE")
                .value_parser(formats.try_map(|name| name.parse::<RdbFormat>()))
                .default_value(RdbFormat::default().to_string())
                .help("The release that is to load it"),
        )
}

pub fn run(flags: &ArgMatches) -> anyhow::Result<()> {
    let path_of = |name| {
        flags
            .get_one::<PathBuf>(name)
            .expect("it always has a value")
    };
    let (path, target) = (find_folder(path_of("folder"))?, path_of("to"));
    let format: RdbFormat = *flags.get_one("format").expect("it has a default");
    ensure!(
        target.symlink_metadata().is_err(),
        "{target:?} exists; remove it, or choose another name"
    );
    let parent = target.parent().filter(|it| *it != Path::new(""));
    let parent = parent.unwrap_or(Path::new("."));
    let cannot_write = || format!("cannot write {target:?}");
    let mut file = NamedTempFile::new_in(parent).with_context(cannot_write)?;

    let folder = DataFolder::open_stopped(&path, "stop it, or take its dump with redis-cli --rdb")?;
    let findings = read(&path, &folder)?;
    let mut printed = Ok(());
    let mut lose = |loss: &str| {
        if printed.is_ok() {
            printed = print(&format!("left out of the dump: {loss}\n"));
        }
    };
    let settings = (format, Machine::new().now().unix_ms());
    let counts = ringtide_engine::export((findings, &folder), settings, &mut file, &mut lose)
        .with_context(|| format!("cannot export {path:?} to {target:?}"))?;
    printed?;
    (file.as_file().sync_all())
        .and_then(|()| Ok(file.persist_noclobber(target)?))
        .and_then(|_| File::open(parent)?.sync_all())
        .with_context(cannot_write)?;
    let (keys, bytes) = (counts.keys, counts.bytes);
    let rest = match counts.losses {
        0 => "nothing is left out",
        _ => "what is named above is left out",
    };
    print(&format!(
        "{target:?} holds {keys} keys in {bytes} bytes, for {format}; {rest}\n"
    ))
}

fn read(path: &Path, folder: &DataFolder) -> anyhow::Result<Findings> {
    ensure!(
        !is_of_group(path)?,
        "{path:?} belongs to a group's host, and its latest writes are in the group's log. \
         Start the group, and use redis-cli --rdb, or export what `ringtide backup` makes"
    );
    let findings = Findings::of(folder).map_err(|it| anyhow!("cannot read {path:?}: {it}"))?;
    if let Some(damage) = findings.damage.first() {
        bail!("cannot export {path:?}: {damage}. See what `ringtide check` can salvage");
    }
    ensure!(Backup::of(folder)?.is_some(), "{path:?} holds no data");
    Ok(findings)
}
