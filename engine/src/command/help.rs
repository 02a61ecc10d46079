//! The `HELP` subcommands, written from the table.

use super::spec::{Spec, flags};
use super::{Error, Session, TABLE};

/// The same for every command that has subcommands.
pub const HELP: Spec = Spec::session("help", 2, help)
    .flags(flags!(Flags: LOADING | STALE))
    .doc("", "Lists the subcommands.");

pub fn help(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let parent = TABLE.find(args[0]).expect("it was dispatched").spec;
    let reply = &mut session.reply;
    reply.array(1 + 2 * parent.subcommands.len());
    reply.simple(&format!(
        "{} takes these subcommands:",
        parent.name.to_uppercase()
    ));
    for Spec {
        name,
        syntax,
        summary,
        ..
    } in parent.subcommands
    {
        reply.simple(format!("{} {syntax}", name.to_uppercase()).trim_end());
        reply.simple(&format!("    {summary}"));
    }
    Ok(())
}
