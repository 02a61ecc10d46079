//! The manual lists the commands of the server, its first examples run, and its links lead somewhere.

use std::collections::BTreeMap;
use std::fs;

use regex_lite::Regex;
use ringtide_tests::{Reply, Server, check_generated, page_path, run_examples};

/// Each group of `COMMAND DOCS`, and its heading.
const GROUPS: [(&str, &str); 12] = [
    ("stream", "Streams"),
    ("pubsub", "Pub/sub"),
    ("list", "Lists"),
    ("hash", "Hashes"),
    ("set", "Sets"),
    ("sorted-set", "Sorted sets"),
    ("string", "Strings"),
    ("generic", "Keys"),
    ("transactions", "Transactions"),
    ("scripting", "Scripting"),
    ("connection", "Connection"),
    ("server", "Server"),
];

fn text<'a>(map: &'a Reply, name: &str) -> &'a str {
    map.field(name).expect(name).text()
}

fn arguments(parent: &Reply) -> Vec<String> {
    let arguments = parent.field("arguments").map_or(&[][..], Reply::items);
    arguments.iter().map(spell).collect()
}

fn spell(argument: &Reply) -> String {
    let flags = argument
        .field("flags")
        .map_or(String::new(), Reply::to_string);
    let kind = text(argument, "type");
    let once = match kind {
        "pure-token" => text(argument, "token").to_owned(),
        "block" => arguments(argument).join(" "),
        "oneof" => arguments(argument).join(" \\| "),
        _ => text(argument, "display_text").to_owned(),
    };
    match (flags.contains("optional"), flags.contains("multiple")) {
        (true, true) => format!("[{once} ...]"),
        (true, false) => format!("[{once}]"),
        (false, true) => format!("{once} [{once} ...]"),
        (false, false) if kind == "oneof" => format!("<{once}>"),
        (false, false) => once,
    }
}

/// Adds the rows of these commands to their groups, in which they sort by name.
fn collect_rows(commands: &Reply, groups: &mut BTreeMap<String, BTreeMap<String, String>>) {
    for [name, docs] in commands.items().as_chunks().0 {
        let name = name.text().replace('|', " ").to_uppercase();
        let subcommands = docs.field("subcommands");
        if subcommands.is_none() || name == "COMMAND" {
            let usage = [vec![name.clone()], arguments(docs)].concat().join(" ");
            let row = format!("| `{usage}` | {} |\n", text(docs, "summary"));
            let rows = groups.entry(text(docs, "group").to_owned()).or_default();
            rows.insert(name, row);
        }
        if let Some(subcommands) = subcommands {
            collect_rows(subcommands, groups);
        }
    }
}

fn command_tables() -> String {
    let (server, mut groups) = (Server::start(1), BTreeMap::new());
    collect_rows(&server.client().call("COMMAND DOCS"), &mut groups);
    let tables = GROUPS.map(|(group, heading)| {
        let rows: String = groups.remove(group).expect(group).into_values().collect();
        format!("\n### {heading}\n\n| command | what it does |\n| --- | --- |\n{rows}")
    });
    assert!(groups.is_empty(), "no heading for {:?}", groups.keys());
    tables.concat()
}

#[test]
fn the_compatibility_page_lists_the_commands_of_the_table() {
    check_generated("docs/compatibility.md", "manual", &command_tables());
}

#[test]
fn the_first_steps_run() {
    run_examples("README.md");
    run_examples("docs/getting-started.md");
}

/// The anchors of a page's headings, as GitHub spells them.
fn anchors(text: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        let is_dropped = |c: char| !c.is_alphanumeric() && !"-_ ".contains(c);
        words.replace(is_dropped, "").replace(' ', "-")
    };
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

#[test]
fn every_page_is_in_the_readme_and_every_link_leads_somewhere() {
    let readme = fs::read_to_string(page_path("README.md")).unwrap();
    let files = fs::read_dir(page_path("docs")).unwrap();
    let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    let pages: Vec<String> = names.filter(|name| name.ends_with(".md")).collect();
    for page in &pages {
        assert!(readme.contains(page), "README.md does not list {page}");
    }
    let link = Regex::new(r"\]\(([^:#)]*)#?([^:)]*)\)").unwrap();
    for page in pages.iter().map(String::as_str).chain(["README.md"]) {
        let path = page_path(page);
        for found in link.captures_iter(&fs::read_to_string(&path).unwrap()) {
            let (whole, [file, anchor]) = found.extract();
            let target = match file {
                "" => path.clone(),
                _ => path.parent().unwrap().join(file),
            };
            let has_anchor = |text: String| anchors(&text).iter().any(|it| it == anchor);
            let is_there = match anchor {
                "" => target.exists(),
                _ => fs::read_to_string(target).is_ok_and(has_anchor),
            };
            assert!(is_there, "{page}: {whole} leads nowhere");
        }
    }
}
