//! Any command of the table, after the syntax that `COMMAND DOCS` gives, and then perhaps garbled.

use std::sync::LazyLock;

use ringtide_engine::Config;
use ringtide_fuzz::choices::Choices;
use ringtide_fuzz::contents::{bytes, items};
use ringtide_fuzz::rig::{Rig, START};
use ringtide_resp::Value;

use crate::model::{Args, KEYS};

const ODD_WORDS: &str = "* $ > + - ~ = ( (- 0-* *-1 -0 +1 1e400 1e4000 nan inf -inf 0.001 1.5 \
    9223372036854775.807 9223372036854775 1e15 0x10 [a-  \r\n yes no KEA stream 1gb on off \
    nopass ~* &* +@all -@write +get|x >secret (~a +get) %R~a reset normal";

struct Table {
    /// The words that name each command, and its documentation.
    commands: Vec<(Args, Value)>,
    settings: Args,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut rig = Rig::start(Config::default(), None, START).unwrap();
    let (link, mut commands) = (rig.connect(), Vec::new());
    list_commands(&rig.ask(link, &[b"COMMAND", b"DOCS"]), &mut commands);
    let settings = rig.ask(link, &[b"CONFIG", b"GET", b"*"]);
    let settings = items(&settings).iter().step_by(2);
    let settings = settings.map(|name| bytes(name).to_vec()).collect();
    Table { commands, settings }
});

fn list_commands(map: &Value, commands: &mut Vec<(Args, Value)>) {
    for pair in items(map).chunks(2) {
        let words = bytes(&pair[0]).split(|&byte| byte == b'|');
        commands.push((words.map(Vec::from).collect(), pair[1].clone()));
        field(&pair[1], "subcommands").inspect(|map| list_commands(map, commands));
    }
}

fn field<'a>(map: &'a Value, name: &str) -> Option<&'a Value> {
    let mut pairs = items(map).chunks(2);
    Some(&pairs.find(|pair| bytes(&pair[0]) == name.as_bytes())?[1])
}

fn parts(map: &Value) -> &[Value] {
    field(map, "arguments").map_or(&[], items)
}

pub fn meddles(args: &Args) -> bool {
    let names = ["acl", "client", "config", "shutdown"];
    (names.iter()).any(|name| args[0].eq_ignore_ascii_case(name.as_bytes()))
}

pub fn command(choices: &mut Choices) -> Args {
    // The table starts with the stream commands, which have the most options.
    let index = match choices.below(3) {
        0 => choices.below(31),
        _ => choices.below(256) + 256 * choices.below(2),
    };
    let (name, docs) = &TABLE.commands[index % TABLE.commands.len()];
    let mut args = name.clone();
    for part in parts(docs) {
        add(choices, part, &mut args);
    }
    // Counts stand before what they count, which is not known until now.
    for index in 0..args.len() {
        if args[index] == b"#" {
            let is_counted = |arg: &&Vec<u8>| !arg.first().is_some_and(u8::is_ascii_uppercase);
            let count = args[index + 1..].iter().take_while(is_counted).count();
            args[index] = count.to_string().into();
        }
    }
    while choices.one_in(5) {
        let at = 1 + choices.below(args.len());
        match choices.below(4) {
            0 => args.truncate(at),
            1 => args.insert(at, args[choices.below(args.len())].clone()),
            2 => args.insert(at, anything(choices)),
            _ => drop(args.splice(at..args.len().min(at + 1), [anything(choices)])),
        }
    }
    args
}

fn add(choices: &mut Choices, argument: &Value, args: &mut Args) {
    let flags = field(argument, "flags").map_or(&[][..], items);
    let has = |flag: &str| flags.iter().any(|it| bytes(it) == flag.as_bytes());
    if has("optional") && !choices.one_in(3) {
        return;
    }
    let text = |name| bytes(field(argument, name).unwrap());
    let (parts, repeats) = (parts(argument), has("multiple") && choices.one_in(4));
    for _ in 0..=usize::from(repeats) {
        match text("type") {
            b"pure-token" => args.push(text("token").to_vec()),
            b"block" => parts.iter().for_each(|part| add(choices, part, args)),
            b"oneof" => {
                let part = &parts[choices.below(parts.len())];
                add(choices, part, args);
            }
            _ => args.push(fill(choices, str::from_utf8(text("name")).unwrap())),
        }
    }
}

fn fill(choices: &mut Choices, placeholder: &str) -> Vec<u8> {
    match placeholder {
        "numids" | "numkeys" => "#".into(),
        "key" | "newkey" | "source" | "destination" => choices.pick(&KEYS).into(),
        "group" => choices.pick(&["g", "g", "h"]).into(),
        "consumer" | "producer" | "message" | "channel" | "shardchannel" | "username" => {
            choices.pick(&["c", "d", "default"]).into()
        }
        "pattern" => choices.pick(&["*", "c", "[a-m]*", "__key*"]).into(),
        "element" | "field" | "pivot" => choices.item(),
        "name" => TABLE.settings[choices.below(TABLE.settings.len())].clone(),
        "id" | "last-id" | "start" | "end" | "threshold" if !choices.one_in(3) => id(choices),
        "id" => choices.pick(&[">", "$", "0", "+"]).into(),
        "value" | "rule" | "float" | "timeout" => anything(choices),
        _ if choices.one_in(8) => anything(choices),
        _ => number(choices).into(),
    }
}

fn number(choices: &mut Choices) -> String {
    match choices.below(8) {
        5 => (START.unix_ms() + u64::from(choices.byte() % 12)).to_string(),
        6 => format!("-{}", choices.number()),
        7 => (choices.number() / 1000).to_string(),
        _ => choices.number().to_string(),
    }
}

fn id(choices: &mut Choices) -> Vec<u8> {
    let lead = choices.pick(&["", "", "", "", "", "("]);
    let ms = [START.unix_ms(), choices.number()][choices.below(2)];
    match choices.below(8) {
        5 => format!("{lead}{ms}").into(),
        6 => format!("{ms}-*").into(),
        7 => choices.pick(&["-", "+"]).into(),
        _ => format!("{lead}{ms}-{}", choices.number()).into(),
    }
}

fn anything(choices: &mut Choices) -> Vec<u8> {
    match choices.below(5) {
        0 => number(choices).into(),
        1 => id(choices),
        2 => choices.item(),
        _ => choices.pick(&Vec::from_iter(ODD_WORDS.split(' '))).into(),
    }
}
