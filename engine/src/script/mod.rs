//! Lua scripts: their texts, and an interpreter that knows no command.
//!
//! The caller drives a script. [`Interpreter::resume`] runs it until it wants a command or has run
//! for a while, and then returns. So a script holds no borrow, and can wait across turns.

mod cache;
mod convert;
mod dialect;
mod interpreter;
mod library;
mod machine;
mod number;
mod pool;
mod source;
mod stack;
mod watchdog;

pub use cache::ScriptCache;
pub use interpreter::{Failure, Interpreter, Step};
pub use pool::{Interpreters, NO_SCRIPT};
pub use source::{Script, ScriptFlags, Sha};
pub use watchdog::{LongRun, Watchdog};
