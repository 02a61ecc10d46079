//! Asking what a rule would cover, and what a user could do.

use crate::acl::{CATEGORIES, Category};
use crate::command::{Error, Session, TABLE};

pub fn categories(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let names: Vec<&str> = match args[2..] {
        [] => CATEGORIES.iter().map(|category| category.name).collect(),
        [name] => {
            let unknown = || Error::join(&[b"ERR Unknown category '", name, b"'"]);
            let category = Category::find(name).ok_or_else(unknown)?;
            let members = TABLE.all().iter().filter(|it| (category.includes)(it));
            let members = members.filter(|it| session.server.renames.reaches(it));
            members.map(|command| &*command.full_name).collect()
        }
        _ => return Err(Error::subcommand_syntax(args)),
    };
    session.reply.array(names.len());
    names.iter().for_each(|name| session.reply.bulk(name));
    Ok(())
}

pub fn dry_run(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (name, request) = (args[2], &args[3..]);
    let not_found = |lead: &str, name| Error::join(&[lead.as_bytes(), name, b"' not found"]);
    let user = session.users.find(name);
    let user = user.ok_or_else(|| not_found("ERR User '", name))?;
    let unknown = || not_found("ERR Command '", args[3]);
    let request = &session
        .server
        .renames
        .translate(request)
        .ok_or_else(unknown)?;
    let command = TABLE.resolve(request).map_err(|_| unknown())?;
    if !command.spec.accepts(request.len()) {
        return Err(Error::arity(&command.full_name));
    }
    match user.check(command, request) {
        Ok(()) => session.reply.ok(),
        Err(denial) => session.reply.bulk(denial.explain()),
    }
    Ok(())
}
