//! Reads and replays conversations in the format of `tests/cases/*.txt`.

use std::collections::BTreeMap;
use std::io;
use std::thread::sleep;
use std::time::Duration;

use crate::wait::eventually;
use crate::{Client, Command};

/// Time for what no reply confirms: a silenced command, or a reply that should never come.
const GRACE: Duration = Duration::from_millis(30);

pub struct Conversation {
    pub title: String,
    pub steps: Vec<Step>,
}

pub enum Step {
    Send(char, Vec<Command>),
    Expect(char, String),
    Sleep(Duration),
}

/// Panics on a line that is not in the format.
pub fn parse(text: &str) -> Vec<Conversation> {
    let mut conversations: Vec<Conversation> = Vec::new();
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#');
    for line in text.lines().filter(is_content) {
        if let Some(title) = line.strip_prefix("== ") {
            let (title, steps) = (title.to_owned(), Vec::new());
            conversations.push(Conversation { title, steps });
        } else if let (Some(current), Some(step)) = (conversations.last_mut(), parse_step(line)) {
            current.steps.push(step);
        } else {
            panic!("not a step of a conversation: {line}");
        }
    }
    conversations
}

fn parse_step(line: &str) -> Option<Step> {
    if let Some(ms) = line.strip_prefix("sleep ") {
        return Some(Step::Sleep(Duration::from_millis(ms.parse().ok()?)));
    }
    let name = line.chars().next()?;
    match line.get(1..)?.split_at_checked(2)? {
        ("> ", text) => Some(Step::Send(
            name,
            text.split(" ; ").map(Command::from).collect(),
        )),
        ("< ", text) => Some(Step::Expect(name, text.to_owned())),
        _ => None,
    }
}

struct Speaker {
    client: Client,
    /// For each command that has no reply yet, whether it may block.
    unanswered: Vec<bool>,
}

impl Conversation {
    /// Plays the conversation to an empty server. The error is the first difference.
    pub fn replay(&self, port: u16) -> io::Result<()> {
        let mut speakers = BTreeMap::new();
        for step in &self.steps {
            match step {
                Step::Send(name, commands) => {
                    settle(&mut speakers, port)?;
                    if !speakers.contains_key(name) {
                        let (client, unanswered) = (Client::try_connect(port)?, Vec::new());
                        speakers.insert(*name, Speaker { client, unanswered });
                    }
                    let speaker = speakers.get_mut(name).expect("just connected");
                    let may_block = commands.iter().map(Command::may_block);
                    speaker.unanswered.extend(may_block);
                    speaker.client.try_send_all(commands.iter().cloned())?;
                }
                Step::Expect(name, pattern) => {
                    let speaker = speakers.get_mut(name).expect("it has sent a command");
                    speaker.expect(*name, pattern)?;
                }
                Step::Sleep(time) => sleep(*time),
            }
        }
        sleep(GRACE);
        settle(&mut speakers, port)
    }
}

impl Speaker {
    fn expect(&mut self, name: char, pattern: &str) -> io::Result<()> {
        let got = match self.client.try_read() {
            Ok(reply) if reply.matches(pattern) => {
                self.unanswered.drain(..self.unanswered.len().min(1));
                return Ok(());
            }
            Ok(reply) => reply.to_string(),
            Err(error) => format!("({error})"),
        };
        let difference = format!("wanted {name}< {pattern}\ngot    {name}< {got}");
        Err(io::Error::other(difference))
    }
}

/// Waits until the server has taken in all that was sent, then checks that it said nothing more.
fn settle(speakers: &mut BTreeMap<char, Speaker>, port: u16) -> io::Result<()> {
    let waiting = || speakers.values().filter_map(|one| one.unanswered.first());
    if waiting().any(|may_block| !may_block) {
        sleep(GRACE);
    }
    let blocked = waiting().filter(|may_block| **may_block).count() as u64;
    if blocked > 0 {
        let mut observer = Client::try_connect(port)?;
        let mut count = Ok(0);
        let settled = eventually(|| {
            count = observer.try_info("clients", "blocked_clients");
            !count.as_ref().is_ok_and(|&count| count < blocked)
                || speakers.values_mut().any(|one| one.client.is_readable())
        });
        count?;
        if !settled {
            return Err(io::Error::other("a client neither blocks nor hears"));
        }
        // The conversation may count connections, so this one must be gone first.
        observer.try_call("QUIT")?;
        observer.expect_close();
    }
    for (name, speaker) in speakers {
        if speaker.client.is_readable() {
            let reply = speaker.client.try_read()?;
            return Err(io::Error::other(format!("unexpected {name}< {reply}")));
        }
    }
    Ok(())
}
