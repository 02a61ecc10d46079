//! The engine's modules import in one direction.
//!
//! Every path that starts with `crate` or `super` counts, in a `use` or anywhere else. Code under
//! `#[cfg(test)]` is left out, since a test may well start a whole server.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// From the bottom up. A module may name only those before it.
#[rustfmt::skip]
const MODULES: &[&str] = &[
    "base", "glob", "label", "lazy_free", "sync", "tree", "routing",
    "group", "config",
    "disk", "driver",
    "value", "rdb_value",
    "keyspace",
    "replication",
    "storage", "rdb", "following",
    "spec",
    "acl", "client", "pubsub", "stream_subscription", "stats", "script", "server",
    "command",
    "executor",
    "frontend",
    "core",
    "sentinel",
    "fuzzing",
];

/// What one file names at the root of the crate, and the modules that it keeps in other files.
#[derive(Default)]
struct Mentions {
    names: BTreeSet<String>,
    children: Vec<Vec<String>>,
}

impl Mentions {
    fn of(source: &str, module: &[String]) -> Self {
        let mut mentions = Self::default();
        mentions.scan(source.parse().expect("the file is Rust"), module);
        mentions
    }

    fn scan(&mut self, stream: TokenStream, module: &[String]) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let mut rest = &tokens[..];
        while let [first, tail @ ..] = rest {
            rest = match rest {
                [_, TokenTree::Group(attribute), item @ ..]
                    if is(first, "#") && is_for_tests(attribute) =>
                {
                    after_item(item)
                }
                [_, name, body, later @ ..] if is(first, "mod") => {
                    let child = [module, &[name.to_string()]].concat();
                    match body {
                        TokenTree::Group(body) => self.scan(body.stream(), &child),
                        _ => self.children.push(child),
                    }
                    later
                }
                [TokenTree::Group(group), ..] => {
                    self.scan(group.stream(), module);
                    tail
                }
                _ if is(first, "crate") || is(first, "super") => self.follow(rest, module),
                _ => tail,
            };
        }
    }

    /// Resolves the path at the head of `tokens` from `module`, and returns what comes after.
    fn follow<'a>(&mut self, tokens: &'a [TokenTree], module: &[String]) -> &'a [TokenTree] {
        match tokens {
            [first, colon, _, rest @ ..] if is(first, "crate") && is(colon, ":") => {
                self.follow(rest, &[])
            }
            [first, colon, _, rest @ ..] if is(first, "super") && is(colon, ":") => {
                self.follow(rest, &module[..module.len().saturating_sub(1)])
            }
            [TokenTree::Group(group), rest @ ..] => {
                let branches: Vec<TokenTree> = group.stream().into_iter().collect();
                for branch in branches.split(|token| is(token, ",")) {
                    self.follow(branch, module);
                }
                rest
            }
            [first, rest @ ..] => {
                if module.is_empty() {
                    self.names.insert(first.to_string());
                }
                rest
            }
            [] => tokens,
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn is_for_tests(attribute: &Group) -> bool {
    let text = attribute.stream().to_string().replace(' ', "");
    text == "cfg(test)" || text.starts_with("cfg(all(test,")
}

fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let is_last = |token: &TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => is(token, ";") || is(token, ","),
    };
    let end = tokens.iter().position(is_last);
    end.map_or(&[], |end| &tokens[end + 1..])
}

fn file_of(module: &[String]) -> PathBuf {
    let path = Path::new("src").join(module.join("/"));
    let candidates = [path.join("mod.rs"), path.with_extension("rs")];
    let file = candidates.into_iter().find(|file| file.exists());
    file.unwrap_or_else(|| panic!("{} has no file", module.join("::")))
}

#[test]
fn each_module_imports_only_from_those_below_it() {
    let rank = |name: &str| MODULES.iter().position(|known| *known == name);
    let root = fs::read_to_string("src/lib.rs").unwrap();
    let (mut modules, mut faults) = (Mentions::of(&root, &[]).children, Vec::new());
    assert!(!modules.is_empty());
    while let Some(module) = modules.pop() {
        let (file, own) = (file_of(&module), &module[0]);
        let own_rank = rank(own).unwrap_or_else(|| panic!("give `{own}` a place in MODULES"));
        let mentions = Mentions::of(&fs::read_to_string(&file).unwrap(), &module);
        for name in mentions.names {
            let fault = match rank(&name) {
                Some(rank) if rank <= own_rank => continue,
                Some(_) => "is above it",
                None => "comes through lib.rs; name its module",
            };
            faults.push(format!("{} uses `{name}`, which {fault}", file.display()));
        }
        modules.extend(mentions.children);
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let source = r#"
        use crate::a::Thing;
        use crate::{b, c::{self, Thing}, d as other};
        use super::super::e::Thing;
        use super::{sibling, super::f};
        mod inner { use super::super::sibling; use super::super::super::g; }
        pub(crate) fn call() { println!("crate::text {}", crate::h::VALUE); } // crate::comment
        pub(super) struct Wrapper(crate::Exported);
        macro_rules! wrap { () => { $crate::i::call() }; }
        #[cfg(test)]
        mod tests { use crate::tested; }
        use crate::*;
    "#;
    let mentions = Mentions::of(source, &["layer".into(), "file".into()]);
    let names = Vec::from_iter(mentions.names).join(" ");
    assert_eq!(names, "* Exported a b c d e f g h i");
}
