//! `ringtide backup`: has a running server make a checkpoint, copies its files, and checks the copy.
//!
//! The files are all opened first, so the server may go on to later checkpoints and remove them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{Arg, ArgMatches, Command, value_parser};
use ringtide_engine::{Backup, FileName, Findings};

use super::check::{find_folder, hand_over};
use super::folder::sync_parent;
use super::{DataFolder, FOLDER_NAME};
use crate::limits;
use crate::remote::{Connection, Map, Target, print};
use crate::uring::FILE_MODE;

/// For the server and its folder to agree on which checkpoint is the last.
const ATTEMPTS: usize = 50;
const PAUSE: Duration = Duration::from_millis(100);

pub fn command() -> Command {
    let path = |name| {
        let flag = Arg::new(name).long(name).value_name("PATH");
        flag.value_parser(value_parser!(PathBuf))
    };
    Command::new("backup")
        .about("Makes a consistent, checked copy of the data of a server that runs on this machine")
        .args(Target::flags())
        .arg(
            (path("to").required(true))
                .help("The folder for the copy, which a server can then take as its --dir"),
        )
        .arg(path("dir").help("The server's --dir, if it has another path here, as in a container"))
}

pub fn run(flags: &ArgMatches) -> anyhow::Result<()> {
    let home: &PathBuf = flags.get_one("to").expect("it is required");
    let path = home.join(FOLDER_NAME);
    ensure!(
        path.symlink_metadata().is_err(),
        "{path:?} exists; remove it, or choose another folder"
    );
    let target = Target::from_flags(flags)?;
    let mut connection = Connection::open(&target)?;
    ensure!(
        checkpoint_id(&mut connection)?.is_some(),
        "{target} keeps no data on disk, because of --appendonly no; use redis-cli --rdb"
    );
    let dir = match flags.get_one::<PathBuf>("dir") {
        Some(dir) => dir.clone(),
        None => dir_of(&mut connection)?,
    };
    let source = find_folder(&dir).with_context(|| advice(&target))?;
    limits::raise()?;
    (connection.call_patiently(&["SAVE"])).context("the server cannot make a checkpoint")?;
    let replication = info(&mut connection, "replication")?;
    let Some(checkpoint) = open_last_checkpoint(&source, &mut connection)? else {
        bail!("{}: {source:?} holds other data", advice(&target));
    };

    let cannot_write = || format!("cannot make a backup in {home:?}");
    let (key_count, bytes) = save(checkpoint, &source, home).with_context(cannot_write)?;
    if field(&replication, "role") != Some("master") {
        print("this host is a replica, so the copy may lack the latest writes of its leader\n")?;
    }
    print(&format!(
        "{path:?} is sound, and holds {key_count} keys in {bytes} bytes\n"
    ))
}

fn advice(target: &Target) -> String {
    format!(
        "cannot reach the data of {target}; run this on its machine, as its user or root, and \
         name its folder with --dir if that has another path here"
    )
}

fn dir_of(connection: &mut Connection) -> anyhow::Result<PathBuf> {
    let reply = connection.call(&["CONFIG", "GET", "dir"]);
    let reply = reply.context("cannot ask the server for its folder; name it with --dir")?;
    Ok(Map(&reply).text("dir")?.into())
}

fn info(connection: &mut Connection, section: &str) -> anyhow::Result<String> {
    match connection.call(&["INFO", section])? {
        ringtide_resp::Value::Verbatim { text, .. } => Ok(String::from_utf8_lossy(&text).into()),
        _ => bail!("the reply to INFO is not text"),
    }
}

fn field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    (info.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}

/// `None` without a log.
fn checkpoint_id(connection: &mut Connection) -> anyhow::Result<Option<String>> {
    let info = info(connection, "default")?;
    ensure!(
        field(&info, "ringtide_version").is_some(),
        "this is not a ringtide server"
    );
    let id = field(&info, "checkpoint_id");
    ensure!(
        id.is_some() || field(&info, "aof_enabled") != Some("1"),
        "the server is of an earlier version, which cannot be backed up in this way"
    );
    Ok(id.map(str::to_owned))
}

struct OpenCheckpoint {
    backup: Backup,
    files: Vec<(FileName, io::Take<File>)>,
}

/// `None` if the folder is not that of this server.
fn open_last_checkpoint(
    source: &Path,
    connection: &mut Connection,
) -> anyhow::Result<Option<OpenCheckpoint>> {
    let mut outcome = Ok(None);
    for _ in 0..ATTEMPTS {
        // Files come and go meanwhile, so only an error that lasts counts.
        outcome = open_checkpoint(source).with_context(|| format!("cannot read {source:?}"));
        if let Ok(opened) = &mut outcome {
            let last_id = checkpoint_id(connection)?.unwrap_or_default();
            match opened.take() {
                Some(opened) if opened.backup.checkpoint_id() == last_id => {
                    return Ok(Some(opened));
                }
                Some(opened) if opened.backup.may_share_folder_with(&last_id) => {}
                _ => return Ok(None),
            }
        }
        thread::sleep(PAUSE);
    }
    outcome
}

fn open_checkpoint(source: &Path) -> anyhow::Result<Option<OpenCheckpoint>> {
    let Some(backup) = Backup::of(&DataFolder::open_unlocked(source)?)? else {
        return Ok(None);
    };
    let open = |(name, len): (FileName, Option<u64>)| {
        let file = File::open(source.join(name.to_string())).context(name)?;
        Ok((name, file.take(len.unwrap_or(u64::MAX))))
    };
    let files = backup.files().map(open).collect::<anyhow::Result<_>>()?;
    Ok(Some(OpenCheckpoint { backup, files }))
}

/// The copy gets its name only when it is whole and checked. Returns its keys and bytes.
fn save(checkpoint: OpenCheckpoint, source: &Path, home: &Path) -> anyhow::Result<(usize, u64)> {
    fs::create_dir_all(home)?;
    sync_parent(home)?;
    let prefix = format!("{FOLDER_NAME}.unfinished-");
    let mut unfinished = tempfile::TempDir::with_prefix_in(prefix, home)?;
    fs::set_permissions(&unfinished, fs::metadata(source)?.permissions())?;
    let mut bytes = 0;
    for (name, mut original) in checkpoint.files {
        let path = unfinished.path().join(name.to_string());
        bytes += copy(&mut original, &path).with_context(|| format!("cannot copy {name}"))?;
    }
    let folder = DataFolder::open(unfinished.path())?;
    checkpoint.backup.finish(&folder)?;
    let findings = Findings::of(&folder)?;
    if let Some(damage) = findings.damage.first() {
        bail!("the copy fails its check, so {source:?} is likely to be damaged too: {damage}");
    }
    ensure!(
        !findings.is_partly_loaded(),
        "the server holds only a part of the dump of the Redis that it follows"
    );
    match hand_over(unfinished.path(), source) {
        // Only root can give files away.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
        outcome => outcome.context("cannot keep the owner of the data")?,
    }
    let path = home.join(FOLDER_NAME);
    fs::rename(&unfinished, &path)?;
    unfinished.disable_cleanup(true);
    sync_parent(&path)?;
    Ok((findings.key_count(), bytes))
}

fn copy(original: &mut io::Take<File>, path: &Path) -> io::Result<u64> {
    let mut options = OpenOptions::new();
    let mut file = (options.write(true).create_new(true).mode(FILE_MODE)).open(path)?;
    let bytes = io::copy(original, &mut file)?;
    file.sync_all().map(|()| bytes)
}
