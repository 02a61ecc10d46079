//! Runs the `console` blocks of a page of the manual, and holds the server to what they show.
//!
//! | line | meaning |
//! | --- | --- |
//! | `$ redis-cli [-3] COMMAND` | a new connection, whose replies must be the lines that follow |
//! | `$ printf 'LINES' \| redis-cli -3 --no-raw --show-pushes yes` | the same, with a command on each line |
//! | `$ sleep SECONDS` | a pause. The next command may be sent several times, so it must only read |
//! | `$ redis-cli SHUTDOWN` | a stop |
//! | `$ ringtide FLAGS &` | a start on the same data, with these flags |
//!
//! An ID that was taken from the clock stands for any other such ID.

use std::time::Duration;
use std::{fs, thread};

use regex_lite::Regex;

use crate::wait::eventually;
use crate::{Client, Command, Launch, Reply, Server, THREAD_COUNTS, page_path};

/// Runs all blocks of `page`, such as `docs/retries.md`, on one server for each thread count.
pub fn run_examples(page: &str) {
    let steps = steps(&fs::read_to_string(page_path(page)).expect("the page exists"));
    assert!(!steps.is_empty(), "{page} has no example");
    thread::scope(|scope| {
        for threads in THREAD_COUNTS {
            let steps = &steps;
            scope.spawn(move || run(steps, threads));
        }
    });
}

struct Step {
    line: String,
    output: Vec<String>,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match (line.strip_prefix("$ "), steps.last_mut()) {
                (Some(line), _) => steps.push(Step {
                    line: line.to_owned(),
                    output: Vec::new(),
                }),
                (None, Some(step)) => step.output.push(without_clock(line)),
                (None, None) => panic!("{line:?} follows no command"),
            }
        }
    }
    steps
}

fn run(steps: &[Step], threads: usize) {
    let mut server = Server::start(threads);
    let mut has_slept = false;
    for step in steps {
        let words = shlex::split(&step.line).expect("the quotes pair up");
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["sleep", seconds] => {
                thread::sleep(Duration::from_secs_f64(seconds.parse().expect("seconds")));
            }
            ["ringtide", ref flags @ .., "&"] => {
                server.restart_as(Launch::ringtide(threads).flags(flags));
            }
            ["redis-cli", "SHUTDOWN"] => {
                let mut client = server.client();
                client.send("SHUTDOWN");
                assert!(server.wait_for_exit().success());
            }
            [
                "printf",
                lines,
                "|",
                "redis-cli",
                "-3",
                "--no-raw",
                "--show-pushes",
                "yes",
            ] => {
                let mut client = server.client();
                client.call("HELLO 3");
                client.send_all(lines.split_terminator(r"\n"));
                assert_eq!(listen(&mut client, &step.output), step.output);
            }
            ["redis-cli", ref words @ ..] => {
                let mut output = Vec::new();
                eventually(|| {
                    output = converse(&server, words, &step.output);
                    output == step.output || !has_slept
                });
                let (line, shown) = (&step.line, output.join("\n"));
                assert!(output == step.output, "{line} gave:\n{shown}");
            }
            _ => panic!("cannot run {:?}", step.line),
        }
        has_slept = words[0] == "sleep";
    }
}

fn converse(server: &Server, words: &[&str], wanted: &[String]) -> Vec<String> {
    let mut client = server.client();
    let command = words.strip_prefix(&["-3"]).inspect(|_| {
        client.call("HELLO 3");
    });
    let command = command.unwrap_or(words).iter();
    client.send(Command(command.map(|word| (*word).into()).collect()));
    listen(&mut client, wanted)
}

/// Reads replies for as long as they are the start of `wanted`.
fn listen(client: &mut Client, wanted: &[String]) -> Vec<String> {
    let mut output = Vec::new();
    while output.is_empty() || (output.len() < wanted.len() && wanted.starts_with(&output)) {
        output.extend(show(&client.read()).iter().map(|line| without_clock(line)));
    }
    output
}

fn without_clock(line: &str) -> String {
    let id = Regex::new(r"\b\d{13}-\d+\b").expect("the pattern is sound");
    id.replace_all(line, "<id>").into_owned()
}

/// The lines that `redis-cli` prints on a terminal.
fn show(reply: &Reply) -> Vec<String> {
    let line = match reply {
        _ if reply.is_null() => "(nil)".to_owned(),
        Reply::Line(line) if reply.is_error() => format!("(error) {}", &line[1..]),
        Reply::Line(line) if line.starts_with(',') => format!("(double) {}", &line[1..]),
        Reply::Line(line) => line[1..].to_owned(),
        Reply::Integer(value) => format!("(integer) {value}"),
        Reply::Bulk(bytes) => format!("\"{}\"", bytes.escape_ascii()).replace(r"\'", "'"),
        Reply::Verbatim(_) => return reply.text().lines().map(str::to_owned).collect(),
        _ if reply.items().is_empty() => "(empty array)".to_owned(),
        Reply::Map(items) => {
            let pair =
                |[key, value]: &[Reply; 2]| hang(&(show(key).concat() + " => "), show(value));
            return number(items.as_chunks().0.iter().map(pair).collect(), '#');
        }
        Reply::Set(items) => return number(items.iter().map(show).collect(), '~'),
        Reply::Array(items) | Reply::Push(items) => {
            return number(items.iter().map(show).collect(), ')');
        }
    };
    vec![line]
}

fn number(items: Vec<Vec<String>>, mark: char) -> Vec<String> {
    let width = items.len().to_string().len();
    let numbered = (1..).zip(items);
    numbered
        .flat_map(|(number, lines)| hang(&format!("{number:width$}{mark} "), lines))
        .collect()
}

/// Puts `lead` before the first line, and indents the others as far.
fn hang(lead: &str, lines: Vec<String>) -> Vec<String> {
    let indent = " ".repeat(lead.len());
    let leads = std::iter::once(lead).chain(std::iter::repeat(&*indent));
    leads
        .zip(lines)
        .map(|(lead, line)| format!("{lead}{line}"))
        .collect()
}
