//! The command line: a configuration file, and one flag for each row of the settings table.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};
use ringtide_engine::{Config, CoreId, Setting};

use crate::config::{self, Directive, Origins, Place};
use crate::disk::{backup, check, export};
use crate::{generate, host, members, placement, top};

pub enum Task {
    Serve(Box<Config>, Origins),
    Check(check::Request),
    Backup(ArgMatches),
    Export(ArgMatches),
    Generate(generate::Request),
    Top(ArgMatches),
    Members(ArgMatches),
}

/// What the command line asks for. Exits after `--help`, `--version` or bad usage.
pub fn parse() -> anyhow::Result<Task> {
    let command = command();
    let mut words: Vec<OsString> = env::args_os().collect();
    let is_subcommand = |word| command.find_subcommand(word).is_some();
    if !words.get(1).is_some_and(is_subcommand) {
        words = attach_values(words);
    }
    let matches = command.args(foreign_flags(&words)).get_matches_from(words);
    if let Some(check) = matches.subcommand_matches("check") {
        let dir = check.get_one("folder").or(check.get_one::<PathBuf>("dir"));
        return Ok(Task::Check(check::Request {
            dir: dir.cloned().unwrap_or(Config::default().dir),
            repairs: check.get_flag("repair"),
        }));
    }
    if let Some(flags) = matches.subcommand_matches("backup") {
        return Ok(Task::Backup(flags.clone()));
    }
    if let Some(flags) = matches.subcommand_matches("export") {
        return Ok(Task::Export(flags.clone()));
    }
    if let Some(flags) = matches.subcommand_matches("top") {
        return Ok(Task::Top(flags.clone()));
    }
    if let Some(flags) = matches.subcommand_matches("members") {
        return Ok(Task::Members(flags.clone()));
    }
    if let Some(matches) = matches.subcommand_matches("generate") {
        return Ok(Task::Generate(generate::Request::from(matches)));
    }

    let mut defaults = Config::default();
    defaults.threads = host::available_cpus().min(CoreId::LIMIT);
    let file = matches.get_one::<PathBuf>("file").map(PathBuf::as_path);
    defaults.machine_memory_bytes = host::available_memory_bytes();
    let (mut config, origins) = config::load(defaults, file, directives(&matches))?;
    if !config.server_cpulist.cpus().is_empty() {
        placement::confine_to(&config.server_cpulist).map_err(|error| origins.locate(error))?;
        if !origins.has("threads") {
            config.threads = host::available_cpus().min(CoreId::LIMIT);
        }
    }
    Ok(Task::Serve(Box::new(config), origins))
}

pub fn command() -> Command {
    let file = Arg::new("file")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("A configuration file in the syntax of redis.conf; flags override it");
    let include = Arg::new("include")
        .long("include")
        .value_name("PATH")
        .value_hint(ValueHint::FilePath)
        .action(ArgAction::Append)
        .help("Read another configuration file at this point, or all that match a pattern");
    let settings = Setting::BY_SUBJECT
        .iter()
        .flat_map(|(subject, settings)| settings.iter().map(|it| flag(it).help_heading(*subject)));
    Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage("ringtide [FILE] [--SETTING VALUE]...\n       ringtide <COMMAND>")
        .next_line_help(true)
        .args([file, include])
        .args(settings)
        .subcommand(check_command())
        .subcommand(backup::command())
        .subcommand(export::command())
        .subcommand(top::command())
        .subcommand(members::command())
        .subcommand(generate::command())
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true)
}

fn check_command() -> Command {
    let path = |name| {
        Arg::new(name)
            .value_name("PATH")
            .value_parser(value_parser!(PathBuf))
    };
    let repair = Arg::new("repair").long("repair").action(ArgAction::SetTrue);
    Command::new("check")
        .about("Verifies the data of a server that is not running")
        .arg(path("folder").help("The server's --dir, or its data folder [default: .]"))
        .arg(
            path("dir")
                .long("dir")
                .conflicts_with("folder")
                .help("The same, as a flag"),
        )
        .arg(repair.help("Salvage a damaged folder, and keep the original files beside it"))
}

fn flag(setting: &Setting) -> Arg {
    let help = match config::default_of(setting) {
        default if default.is_empty() => setting.help.to_owned(),
        default => format!("{} [default: {default}]", setting.help),
    };
    Arg::new(setting.name)
        .long(setting.name)
        .visible_aliases(setting.aliases)
        .value_name(setting.syntax)
        .value_hint(match setting.syntax {
            "PATH" => ValueHint::AnyPath,
            _ => ValueHint::Other,
        })
        .help(help)
        .action(ArgAction::Append)
}

/// Turns `--bind a -b` into `--bind=a -b`. As in Redis, only two dashes start a flag, whose name
/// may be in any letter case.
fn attach_values(words: Vec<OsString>) -> Vec<OsString> {
    let (mut words, mut attached) = (words.into_iter().peekable(), Vec::new());
    while let Some(word) = words.next() {
        let name = flag_name(&word).unwrap_or_default().to_ascii_lowercase();
        let most = match Setting::find(name.as_bytes()) {
            Some(setting) if !setting.takes_words() => 1,
            None if !config::is_foreign(&name) => {
                attached.push(word);
                continue;
            }
            _ => usize::MAX,
        };
        let mut flag = OsString::from(format!("--{name}"));
        let is_value = |word: &OsString| !word.as_encoded_bytes().starts_with(b"--");
        for (index, value) in (0..most).map_while(|at| Some((at, words.next_if(is_value)?))) {
            flag.push(if index == 0 { "=" } else { " " });
            flag.push(value);
        }
        attached.push(flag);
    }
    attached
}

fn flag_name(word: &OsStr) -> Option<&str> {
    word.to_str()?.strip_prefix("--")
}

/// Flags for those directives among `words` that only Redis has. They are judged as in a file.
fn foreign_flags(words: &[OsString]) -> Vec<Arg> {
    let names = (words.iter()).filter_map(|word| flag_name(word)?.split('=').next());
    let mut names: Vec<&str> = names.filter(|name| config::is_foreign(name)).collect();
    names.sort_unstable();
    names.dedup();
    let hidden = |name: &str| {
        Arg::new(name.to_owned())
            .long(name.to_owned())
            .hide(true)
            .action(ArgAction::Append)
            .num_args(0..=1)
            .default_missing_value("")
    };
    names.into_iter().map(hidden).collect()
}

/// The flags, in the order in which they were given.
fn directives(matches: &ArgMatches) -> Vec<Directive> {
    let mut flags = Vec::new();
    for name in matches.ids().filter(|id| *id != "file") {
        let values = matches.get_many::<String>(name.as_str());
        let indices = matches.indices_of(name.as_str()).into_iter().flatten();
        flags.extend(
            indices.zip(values.into_iter().flatten().map(|value| Directive {
                name: name.to_string(),
                words: vec![value.clone()],
                place: Place::Flag,
            })),
        );
    }
    flags.sort_by_key(|(index, _)| *index);
    flags.into_iter().map(|(_, flag)| flag).collect()
}
