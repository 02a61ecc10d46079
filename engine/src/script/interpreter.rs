//! Runs one script at a time, a step at a time.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ahash::AHashMap;
use mlua::{Function, RegistryKey, Table};
use ringtide_resp::{Args, Protocol, Writer};
use smallvec::SmallVec;

use super::convert::{self, ResultWriter};
use super::library::{self, Environment, NATIVES, Native};
use super::machine::{Machine, Stop};
use super::stack::{Slot, Value};
use super::{Script, Sha, dialect, number};
use crate::spec::Error;

/// After a script that leaves this much more than the last collection did, there is another.
const COLLECT_AFTER_BYTES: usize = 16 << 20;
/// Making a new interpreter costs more than so many steps.
const ABANDONED_STEPS: usize = 64;
const OUT_OF_MEMORY: &str = "ERR not enough memory: the script exceeds script-memory-limit";

/// What a script wants next.
pub enum Step {
    /// The reply to a command: see [`Interpreter::with_command`] and [`Interpreter::answer`].
    Call,
    /// Likewise, but the reply is 1 if the user may run the command and 0 if not.
    CheckRights,
    /// Only to be resumed. It has run for some microseconds.
    Tick,
    /// To have its result taken by [`Interpreter::finish`].
    Returned,
    Failed(Failure),
}

pub struct Failure {
    /// Of the error reply.
    pub text: Vec<u8>,
    /// Whether it is the error of a command, which has counted it.
    pub is_counted: bool,
}

struct Sandbox {
    globals: RegistryKey,
    run_state: RegistryKey,
    error_handler: RegistryKey,
}

pub struct Interpreter {
    compiled: AHashMap<Sha, (Arc<Script>, RegistryKey)>,
    /// How many of those outlived the last sweep.
    kept: usize,
    collected_bytes: usize,
    sandbox: Sandbox,
    machine: Machine,
    running: Sha,
    environment: Environment,
    /// How many values the script is given when it is resumed.
    results: Slot,
    /// Whether a reply had no room on the stack.
    has_overflowed: bool,
}

impl Interpreter {
    /// Fails if there is no memory for its stack.
    pub fn new(redis_version: &str, seed: u32) -> io::Result<Self> {
        let (machine, sandbox) = Machine::new(NATIVES.len(), |lua, natives| {
            let names = NATIVES.iter().map(|(name, _)| *name);
            let natives = lua.create_table_from(names.zip(natives))?;
            let chunk = lua.load(include_str!("sandbox.lua")).set_name("=sandbox");
            let (globals, run_state, error_handler): (Table, Table, Function) =
                chunk.call((natives, mlua::Value::NULL, redis_version, seed))?;
            Ok(Sandbox {
                globals: lua.create_registry_value(globals)?,
                run_state: lua.create_registry_value(run_state)?,
                error_handler: lua.create_registry_value(error_handler)?,
            })
        })?;
        Ok(Self {
            compiled: AHashMap::new(),
            kept: 0,
            collected_bytes: 0,
            sandbox,
            machine,
            running: Sha::of(b""),
            environment: Environment::default(),
            results: 0,
            has_overflowed: false,
        })
    }

    /// Whether it can start a script. One that was left in the middle of a script is only dropped.
    pub fn is_idle(&self) -> bool {
        !self.machine.is_calling()
    }

    pub fn used_bytes(&self) -> usize {
        self.machine.used_bytes()
    }

    #[inline]
    pub(super) fn compiled(&self, sha: Sha) -> Option<&Arc<Script>> {
        self.compiled.get(&sha).map(|(script, _)| script)
    }

    /// A text that it knows is not compiled again.
    pub(super) fn compile(&mut self, script: &Arc<Script>) -> Result<(), Error> {
        if let Some((known, _)) = self.compiled.get_mut(&script.sha) {
            *known = script.clone();
            return Ok(());
        }
        if self.compiled.len() > 2 * self.kept.max(32) {
            self.sweep();
        }
        let text = dialect::adapt(&script.text, dialect::Results::First);
        let function = self.machine.compile("@user_script", &text);
        let function = function.map_err(|error| {
            let cause = match error {
                mlua::Error::SyntaxError { message, .. } => message,
                other => other.to_string(),
            };
            Error::new(format!(
                "ERR Error compiling script (new function): {cause}"
            ))
        })?;
        self.compiled.insert(script.sha, (script.clone(), function));
        Ok(())
    }

    /// Forgets the scripts that the cache has dropped.
    pub fn sweep(&mut self) {
        self.compiled
            .retain(|_, (script, _)| script.is_cached.load(Ordering::Relaxed));
        self.kept = self.compiled.len();
        self.collect_garbage();
    }

    fn collect_garbage(&mut self) {
        self.machine.collect_garbage();
        self.collected_bytes = self.machine.used_bytes();
    }

    /// The script may take `memory_limit` bytes beyond what is in use now.
    pub fn start(
        &mut self,
        script: &Arc<Script>,
        keys: &[&[u8]],
        args: &[&[u8]],
        memory_limit: usize,
    ) -> Result<(), Error> {
        assert!(self.is_idle());
        let function = match self.compiled.get(&script.sha) {
            Some((_, function)) => function.id(),
            None => {
                self.compile(script)?;
                self.compiled[&script.sha].1.id()
            }
        };
        self.running = script.sha;
        self.environment.protocol = Protocol::Resp2;
        self.environment.memory_limit = self.machine.used_bytes().saturating_add(memory_limit);
        let mut stack = self.machine.stack();
        let globals = stack.push_registered(self.sandbox.globals.id());
        for (name, words) in [("KEYS", keys), ("ARGV", args)] {
            stack.push(Value::String(name.as_bytes()));
            let list = stack.push_table(words.len(), 0);
            for (index, word) in words.iter().enumerate() {
                stack.push(Value::String(word));
                stack.set_item(list, index + 1);
            }
            stack.set_pair(globals);
        }
        if std::mem::take(&mut self.environment.has_run_state) {
            let run_state = stack.push_registered(self.sandbox.run_state.id());
            stack.push(Value::Nil);
            stack.set_item(run_state, 1);
        }
        stack.pop(stack.top());
        stack.push_registered(self.sandbox.error_handler.id());
        stack.push_registered(function);
        Ok(())
    }

    /// `clock_ns` is what `os.clock` reads.
    pub fn resume(&mut self, clock_ns: impl Fn() -> u64) -> Step {
        if self.has_overflowed {
            return self.fail("ERR stack overflow");
        }
        let results = std::mem::take(&mut self.results);
        let number = match self.machine.resume(results, self.environment.memory_limit) {
            Stop::Native(number) => number,
            Stop::Returned => return Step::Returned,
            Stop::Tick => return Step::Tick,
            Stop::Raised => return self.take_error(),
            Stop::TooDeep => return self.fail("ERR C stack overflow"),
            Stop::OutOfMemory => return self.fail(OUT_OF_MEMORY),
        };
        // What Rust makes for a script is never refused, so it is checked afterwards.
        if self.machine.used_bytes() > self.environment.memory_limit {
            return self.fail(OUT_OF_MEMORY);
        }
        let function = match NATIVES[number].1 {
            Native::Call => return Step::Call,
            Native::CheckRights => return Step::CheckRights,
            Native::Function(function) => function,
        };
        self.environment.clock_ns = clock_ns();
        self.results = library::call(function, self.machine.stack(), &mut self.environment);
        // It may have taken as long as many instructions.
        Step::Tick
    }

    /// The protocol in which the script wants replies.
    pub fn protocol(&self) -> Protocol {
        self.environment.protocol
    }

    /// Shows the command that the script has called, or the text of the error that it is to get.
    #[inline]
    pub fn with_command<T>(&mut self, run: impl FnOnce(Result<&[&[u8]], &'static str>) -> T) -> T {
        let stack = self.machine.stack();
        let digits = &mut self.environment.scratch;
        digits.clear();
        let (mut args, mut numbers) = (Args::new(), SmallVec::<[_; 8]>::new());
        for slot in 1..=stack.argument_count() {
            match stack.argument(slot) {
                Value::String(bytes) => args.push(bytes),
                Value::Number(number) => {
                    let start = digits.len();
                    number::write_argument(number, digits);
                    numbers.push((args.len(), start..digits.len()));
                    args.push(&[]);
                }
                _ => {
                    return run(Err(
                        "ERR Lua redis lib command arguments must be strings or integers",
                    ));
                }
            }
        }
        for (index, range) in numbers {
            args[index] = &digits[range];
        }
        run(match args.is_empty() {
            true => Err("ERR Please specify at least one argument for this redis lib call"),
            false => Ok(&args),
        })
    }

    /// Takes one whole reply.
    #[inline]
    pub fn answer(&mut self, mut reply: &[u8]) {
        let mut stack = self.machine.stack();
        let is_error = reply[0] == b'-';
        if convert::push_reply(&mut stack, &mut reply).is_err() {
            self.has_overflowed = true;
            return;
        }
        stack.push(Value::Boolean(is_error));
        self.results = 2;
    }

    /// Appends what the script has returned. Returns whether that is an error not yet counted.
    pub fn finish(&mut self, reply: &mut Writer) -> bool {
        let start = reply.buffer().len();
        let mut writer = ResultWriter {
            end: start.saturating_add(self.environment.memory_limit),
            script_protocol: self.environment.protocol,
            reply,
        };
        let mut stack = self.machine.stack();
        let result = stack.top();
        if writer.write(&mut stack, result, 0).is_err() {
            reply.buffer().truncate(start);
            reply.error("ERR the script has run, but its reply exceeds script-memory-limit");
        }
        let is_new_error =
            reply.buffer()[start] == b'-' && !convert::is_counted_error(&mut stack, result);
        self.end_run();
        is_new_error
    }

    /// Fails the script's call, and any further ones. Most scripts then end at once, which leaves
    /// the interpreter fit for the next.
    pub fn abandon(&mut self) {
        let mut step = Step::Call;
        for _ in 0..ABANDONED_STEPS {
            match step {
                Step::Call | Step::CheckRights => self.answer(b"-ERR the script is abandoned\r\n"),
                Step::Tick => {}
                Step::Returned => return self.end_run(),
                Step::Failed(_) => return,
            }
            step = self.resume(|| 0);
        }
    }

    fn take_error(&mut self) -> Step {
        let mut stack = self.machine.stack();
        let description = stack.top();
        // There is no description if the error handler itself had no room to run.
        let Value::Table = stack.get(description) else {
            return self.fail("ERR stack overflow");
        };
        let parts = [1, 2, 3].map(|index| stack.push_item(description, index));
        let [
            Value::String(text),
            Value::String(place),
            Value::Boolean(is_counted),
        ] = parts.map(|slot| stack.get(slot))
        else {
            return self.fail("ERR unknown error");
        };
        let lead = format!(" script: {}, on ", self.running);
        let text = [text, lead.as_bytes(), place, b"."].concat();
        self.end_run();
        Step::Failed(Failure { text, is_counted })
    }

    fn fail(&mut self, text: &str) -> Step {
        if self.is_idle() {
            self.end_run();
        }
        Step::Failed(Failure {
            text: format!("{text} script: {}", self.running).into_bytes(),
            is_counted: false,
        })
    }

    #[inline]
    fn end_run(&mut self) {
        self.machine.clear();
        if self.machine.used_bytes() > 2 * self.collected_bytes + COLLECT_AFTER_BYTES {
            let mut stack = self.machine.stack();
            let globals = stack.push_registered(self.sandbox.globals.id());
            stack.set_field(globals, "KEYS", Value::Nil);
            stack.set_field(globals, "ARGV", Value::Nil);
            stack.pop(1);
            self.environment.scratch = Vec::new();
            self.collect_garbage();
        }
    }
}
