//! `CONFIG`.

use std::fmt::Display;

use super::ADMINISTERING;
use crate::command::help::HELP;
use crate::command::lengths::check_pattern;
use crate::command::spec::Spec;
use crate::command::{Error, Order, Session};
use crate::config::Setting;
use crate::glob::Glob;

const NO_FILE: Error = Error::fixed("ERR The server is running without a config file");

pub const SUBCOMMANDS: &[Spec] = &[
    Spec::session("get", -3, get).flags(ADMINISTERING).doc(
        "pattern [pattern ...]",
        "Gives the settings whose names match.",
    ),
    Spec::session("set", -4, set).flags(ADMINISTERING).doc(
        "name value [name value ...]",
        "Changes all of these settings, or none.",
    ),
    Spec::session("rewrite", 2, rewrite)
        .flags(ADMINISTERING)
        .doc(
            "",
            "Writes the settings in force to the configuration file.",
        ),
    Spec::session("resetstat", 2, reset_stats)
        .flags(ADMINISTERING)
        .doc("", "Sets the counters of INFO back to zero."),
    HELP,
];

fn get(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let mut found: Vec<(&[u8], &Setting)> = Vec::new();
    let mut add = |name, setting: &'static Setting| {
        if setting.is_listed()
            && !found
                .iter()
                .any(|(seen, _)| seen.eq_ignore_ascii_case(name))
        {
            found.push((name, setting));
        }
    };
    for &pattern in &args[2..] {
        // A plain name comes back as it was spelt.
        if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
            if let Some(setting) = Setting::find(pattern) {
                add(pattern, setting);
            }
            continue;
        }
        check_pattern(session.config, pattern)?;
        let glob = Glob::ignoring_case(pattern);
        for setting in Setting::all() {
            let names = setting.names().map(str::as_bytes);
            names
                .filter(|name| glob.matches(name))
                .for_each(|name| add(name, setting));
        }
    }
    session.reply.map(found.len());
    for (name, setting) in found {
        session.reply.bulk(name);
        session.reply.bulk(setting.show(session.config));
    }
    Ok(())
}

fn set(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (pairs, []) = args[2..].as_chunks() else {
        return Err(Error::SYNTAX);
    };
    let mut changes: Vec<(&Setting, &[u8])> = Vec::new();
    for &[name, value] in pairs {
        let setting = Setting::find(name).ok_or_else(|| unknown(name))?;
        if !setting.is_mutable {
            return Err(refusal(name, "can't set immutable config"));
        }
        if changes.iter().any(|(seen, _)| seen.name == setting.name) {
            return Err(refusal(name, "duplicate parameter"));
        }
        changes.push((setting, value));
    }
    session.server.change_config(|config| {
        changes.iter().try_for_each(|(setting, value)| {
            let parsed = setting.parse(config, value);
            parsed.map_err(|reason| refusal(setting.name.as_bytes(), reason))
        })?;
        let of_tls = changes.iter().find(|(setting, _)| setting.reloads_tls());
        match (of_tls, &config.tls_loader) {
            (Some((setting, _)), Some(loader)) if !loader.load(config) => Err(refusal(
                setting.name.as_bytes(),
                "Unable to update TLS configuration. Check server logs.",
            )),
            _ => Ok(()),
        }
    })?;
    for (setting, _) in changes.iter().filter(|(setting, _)| setting.is_inert()) {
        tracing::warn!("CONFIG SET {}. {}", setting.name, setting.help);
    }
    session.reply.ok();
    Ok(())
}

fn unknown(name: &[u8]) -> Error {
    let lead = b"ERR Unknown option or number of arguments for CONFIG SET - '";
    Error::join(&[lead, name, b"'"])
}

fn refusal(name: &[u8], reason: impl Display) -> Error {
    let lead = b"ERR CONFIG SET failed (possibly related to argument '";
    Error::join(&[lead, name, format!("') - {reason}").as_bytes()])
}

fn rewrite(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let server = session.server;
    let _turn = server
        .settings_files
        .lock()
        .expect("a panic stops the process");
    // This core's copy may be older than what another has just written.
    let (config, users) = server.settings();
    let file = config.file.as_ref().ok_or(NO_FILE)?;
    let users = (!config.has_aclfile()).then(|| users.lines());
    file.rewrite(&config, users.as_deref()).map_err(|reason| {
        tracing::warn!("CONFIG REWRITE failed: {reason}");
        Error::new(format!("ERR Rewriting config file: {reason}"))
    })?;
    session.reply.ok();
    Ok(())
}

fn reset_stats(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    session.server.denials().counts = Default::default();
    session.orders.push(Order::ResetStats);
    session.reply.ok();
    Ok(())
}
