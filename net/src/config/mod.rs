//! From the directives of a file and of the command line to the server's settings.

mod file;
mod foreign;
mod group;
#[cfg(test)]
mod manual;
mod problems;
mod rewrite;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt};

use anyhow::{Context, anyhow, bail, ensure};
use ringtide_engine::{Config, Setting};
use tracing::{info, warn};

use self::foreign::Guard;
use self::problems::Problems;
use self::rewrite::MainFile;

const INCLUDE_DEPTH: usize = 16;

/// Where a directive was given.
#[derive(Clone)]
pub enum Place {
    Line(PathBuf, usize),
    Flag,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(path, number) => {
                write!(out, "{}:{number}", path.to_string_lossy().escape_debug())
            }
            Self::Flag => out.write_str("the command line"),
        }
    }
}

/// A line of a file, or a flag.
pub struct Directive {
    /// In lower case.
    pub name: String,
    pub words: Vec<String>,
    pub place: Place,
}

impl Directive {
    fn value(&self) -> String {
        self.words.join(" ")
    }

    /// Puts the place in front of an error. One about a flag names it already.
    fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        match self.place {
            Place::Line(..) => error.context(self.place.to_string()),
            Place::Flag => error,
        }
    }

    fn spelling(&self) -> String {
        match self.place {
            Place::Line(..) => self.name.clone(),
            Place::Flag => format!("--{}", self.name),
        }
    }

    fn check_arity(&self, takes_words: bool) -> anyhow::Result<()> {
        let name = &self.name;
        match &self.words[..] {
            [] => bail!("{name} needs a value; \"\" is an empty one"),
            [_] => Ok(()),
            // A new name may start with any sign.
            [_, _] if name == "rename-command" => Ok(()),
            // Only a user's rule can start with this sign.
            [_, rest @ ..] if name != "user" && rest.iter().any(|it| it.starts_with('#')) => {
                bail!("a comment needs a line of its own")
            }
            _ if name == "rename-command" => bail!("{name} takes a command and a new name"),
            _ if !takes_words => bail!("{name} takes one value; quote it if it has spaces"),
            words => {
                let splits = |it: &String| it.starts_with(['>', '<']) && it.contains([' ', '\t']);
                let advice = "give a password with spaces as #HASH, with its SHA-256 in hex";
                ensure!(!words.iter().any(splits), advice);
                Ok(())
            }
        }
    }
}

/// Whether Redis or Valkey has this directive, and ringtide has no setting for it.
pub fn is_foreign(name: &str) -> bool {
    Setting::find(name.as_bytes()).is_none()
        && (foreign::names().any(|known| known == name) || foreign::is_module_setting(name))
}

/// A setting's default, in words that hold on any machine.
pub fn default_of(setting: &Setting) -> String {
    match setting.name {
        "threads" => "one for each CPU".to_owned(),
        _ => setting.show(&Config::default()),
    }
}

/// How the settings came about.
#[derive(Default)]
pub struct Origins {
    /// Where each setting was last given.
    places: BTreeMap<&'static str, Place>,
    /// The directives that do not apply, in the order in which they came.
    inapplicable: Vec<String>,
    /// Why `appendonly no` was not followed.
    log_reason: Option<&'static str>,
    /// Redis would serve other machines on these settings, and ringtide does not.
    lacks_bind: bool,
    /// `databases` asks for more than there can be.
    lacks_databases: bool,
}

impl Origins {
    /// Whether a file or a flag gave this setting.
    pub fn has(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }

    pub fn log(&self) {
        if !self.inapplicable.is_empty() {
            let names = self.inapplicable.join(", ");
            warn!("these directives do not apply to ringtide, and are ignored: {names}");
        }
        if self.lacks_bind {
            warn!(
                "there is no bind, so only this machine can connect; \
                 to listen on every address, as Redis would, add bind * -::*"
            );
        }
        if self.lacks_databases {
            let most = Config::MOST_DATABASES;
            warn!("there are {most} databases, which is the most that databases can give");
        }
        if let Some(reason) = self.log_reason {
            info!(
                "data is kept on disk in spite of appendonly no, since {reason}; \
                 to keep nothing, add save \"\""
            );
        }
    }

    /// A failure to start names settings as flags. This adds the lines of those that a file gave.
    pub fn locate(&self, error: anyhow::Error) -> anyhow::Error {
        let text = format!("{error:#}");
        let words = || text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let lines: Vec<String> = (self.places.iter())
            .filter(|(_, place)| matches!(place, Place::Line(..)))
            .filter(|(name, _)| words().any(|word| word.strip_prefix("--") == Some(name)))
            .map(|(name, place)| format!("{name} is set in {place}"))
            .collect();
        match lines.is_empty() {
            true => error,
            false => anyhow!("{text} ({})", lines.join(", ")),
        }
    }
}

/// Applies the file, and then the flags, to `defaults`.
pub fn load(
    defaults: Config,
    file: Option<&Path>,
    flags: Vec<Directive>,
) -> anyhow::Result<(Config, Origins)> {
    let start_dir = env::current_dir().unwrap_or_default();
    let mut loader = Loader::new(defaults.clone(), PathBuf::new());
    if let Some(path) = file {
        loader.take_all(file::directives(path, &file::read(path)?), 0);
    }
    loader.take_all(flags.into_iter().map(Ok), 0);
    let (mut config, origins) = loader.finish()?;
    if let Some(path) = file {
        config.file = Some(Arc::new(MainFile::new(
            path,
            start_dir,
            defaults,
            config.clone(),
        )));
    }
    Ok((config, origins))
}

struct Loader {
    config: Config,
    /// Where a relative `dir` starts. Empty while that is still the working directory.
    start_dir: PathBuf,
    /// The last `appendonly`. What comes of it depends on `save`, which may follow.
    asks_for_log: bool,
    origins: Origins,
    /// These are judged at the end, since a later line may take one back. Each has its rank.
    guarded: Vec<(usize, &'static Guard, Directive)>,
    /// The users that flags have defined.
    flag_users: Vec<String>,
    taken: usize,
    problems: Problems,
}

impl Loader {
    fn new(defaults: Config, start_dir: PathBuf) -> Self {
        Self {
            asks_for_log: defaults.appendonly,
            config: defaults,
            start_dir,
            origins: Origins::default(),
            guarded: Vec::new(),
            flag_users: Vec::new(),
            taken: 0,
            problems: Problems::default(),
        }
    }

    /// A directive that is wrong is noted, and changes no setting.
    fn take_all(
        &mut self,
        directives: impl Iterator<Item = anyhow::Result<Directive>>,
        depth: usize,
    ) {
        for directive in directives {
            if self.problems.are_enough() {
                return;
            }
            self.taken += 1;
            if let Err(error) = directive.and_then(|it| self.take(it, depth)) {
                self.problems.add(self.taken, &error);
            }
        }
    }

    fn take(&mut self, directive: Directive, depth: usize) -> anyhow::Result<()> {
        let taken = match Setting::find(directive.name.as_bytes()) {
            Some(setting) => self.set(setting, &directive),
            None if directive.name == "include" => self.include(&directive, depth),
            None => self.pass_over(&directive),
        };
        taken.map_err(|error| directive.blame(error))?;
        if let Some(guard) = foreign::guard(&directive.name) {
            self.guarded
                .retain(|(_, earlier, _)| guard.accumulates || earlier.names != guard.names);
            self.guarded.push((self.taken, guard, directive));
        }
        Ok(())
    }

    fn include(&mut self, include: &Directive, depth: usize) -> anyhow::Result<()> {
        include.check_arity(false)?;
        if depth == INCLUDE_DEPTH {
            self.problems.give_up();
            bail!("includes are {INCLUDE_DEPTH} deep; does a file include itself?");
        }
        for path in file::included(&include.value(), &self.start_dir.join(&self.config.dir))? {
            self.take_all(file::directives(&path, &file::read(&path)?), depth + 1);
        }
        Ok(())
    }

    /// The settings that add up are checked against what has come before.
    fn parse(&mut self, setting: &Setting, value: &str, place: &Place) -> anyhow::Result<()> {
        let mut config = self.config.clone();
        let user = value.split(' ').next().unwrap_or_default().to_owned();
        // Like any flag it overrides the file, in which `CONFIG REWRITE` may have put this very user.
        if matches!((setting.name, place), ("user", Place::Flag))
            && !self.flag_users.contains(&user)
        {
            config.forget_user(&user);
            self.flag_users.push(user);
        }
        setting.parse(&mut config, value.as_bytes())?;
        match setting.name {
            "user" => ringtide_engine::check_users(&config)?,
            "rename-command" => ringtide_engine::check_renames(&config)?,
            _ => {}
        }
        self.config = config;
        Ok(())
    }

    fn set(&mut self, setting: &'static Setting, directive: &Directive) -> anyhow::Result<()> {
        directive.check_arity(setting.takes_words())?;
        let (name, given) = (setting.name, directive.value());
        // As in Redis, each `save` adds to the schedule, and an empty one clears it.
        let value = match name {
            "save" if !given.is_empty() => format!("{} {given}", self.config.save),
            "databases" => {
                let is_beyond = |count: i32| count > Config::MOST_DATABASES as i32;
                self.origins.lacks_databases = given.parse().is_ok_and(is_beyond);
                match self.origins.lacks_databases {
                    true => Config::MOST_DATABASES.to_string(),
                    false => given.clone(),
                }
            }
            _ => given.clone(),
        };
        let remark = format!("{name} ");
        (self.origins.inapplicable).retain(|earlier| !earlier.starts_with(&remark));
        match self.parse(setting, &value, &directive.place) {
            Err(_) if foreign::is_other_choice(name, &value.to_ascii_lowercase()) => {
                self.origins.inapplicable.push(remark + &value);
            }
            outcome => outcome.with_context(|| match setting.is_secret() {
                true => format!("cannot use the value of {}", directive.spelling()),
                false => format!("cannot use {given:?} as {}", directive.spelling()),
            })?,
        }
        if setting.is_inert() && !self.origins.places.contains_key(name) {
            self.origins.inapplicable.push(name.to_owned());
        }
        if name == "appendonly" {
            self.asks_for_log = std::mem::replace(&mut self.config.appendonly, true);
        }
        self.origins.places.insert(name, directive.place.clone());
        Ok(())
    }

    fn pass_over(&mut self, directive: &Directive) -> anyhow::Result<()> {
        let name = &directive.name;
        if !is_foreign(name) {
            let shown: String = name.chars().take(64).collect();
            match nearest_name(&shown) {
                Some(nearest) => bail!("there is no directive {shown:?}; did you mean {nearest}?"),
                None => bail!("there is no directive {shown:?}; `ringtide --help` lists them"),
            }
        }
        if !self.origins.inapplicable.contains(name) {
            self.origins.inapplicable.push(name.clone());
        }
        Ok(())
    }

    /// Decides what had to wait for the last directive.
    fn settle(&mut self) {
        for (rank, guard, directive) in &self.guarded {
            let setting = Setting::find(directive.name.as_bytes());
            let is_followed =
                self.config.is_in_group() && setting.is_some_and(Setting::needs_peers);
            if !is_followed && !(guard.is_harmless)(&directive.value().to_ascii_lowercase()) {
                let refusal = anyhow!("{} is refused: {}", directive.spelling(), guard.reason);
                self.problems.add(*rank, &directive.blame(refusal));
            }
        }
        if !self.asks_for_log {
            self.origins.log_reason = self.reason_for_log();
            self.config.appendonly = self.origins.log_reason.is_some();
        }
    }

    fn finish(mut self) -> anyhow::Result<(Config, Origins)> {
        self.settle();
        std::mem::take(&mut self.problems).report()?;
        group::check(&self.config, &mut self.origins).map_err(|it| self.origins.locate(it))?;
        self.config.group_view = self.config.is_in_group().then(Arc::default);
        self.origins.lacks_bind = self.lacks_bind();
        Ok((self.config, self.origins))
    }

    /// Without `bind`, Redis listens everywhere. That shows once a file ends protected mode.
    fn lacks_bind(&self) -> bool {
        let (config, places) = (&self.config, &self.origins.places);
        let is_in_file = |name| matches!(places.get(name), Some(Place::Line(..)));
        let admits_others = ["requirepass", "aclfile", "user"]
            .into_iter()
            .any(is_in_file)
            || (is_in_file("protected-mode") && !config.protected_mode);
        admits_others && (config.port != 0 || config.tls_port != 0) && !places.contains_key("bind")
    }

    /// To Redis, a file that says `appendonly no` and nothing of `save` asks for snapshots.
    fn reason_for_log(&self) -> Option<&'static str> {
        let places = &self.origins.places;
        match (places.get("save"), places.get("appendonly")) {
            (Some(_), _) if !self.config.save.is_empty() => Some("save asks for snapshots"),
            (None, Some(Place::Line(..))) => Some("Redis would still take snapshots"),
            _ => None,
        }
    }
}

fn nearest_name(name: &str) -> Option<&'static str> {
    let known = Setting::all().flat_map(Setting::names);
    let known = known.chain(["include"]).chain(foreign::names());
    known
        .map(|known| (strsim::damerau_levenshtein(name, known), known))
        .filter(|(distance, known)| 2 * distance <= known.len().max(name.len()))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}
