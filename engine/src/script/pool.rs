//! One core's interpreter. There is none until the core first needs one.

use std::sync::Arc;

use super::{Interpreter, Script, ScriptCache, Sha};
use crate::driver::Host;
use crate::spec::Error;

pub const NO_SCRIPT: Error = Error::fixed("NOSCRIPT No matching script. Please use EVAL.");

/// A script that pauses keeps its interpreter, and the next gets a new one.
pub struct Interpreters {
    idle: Option<Box<Interpreter>>,
    /// Its share of the cache's count of all cores' interpreters.
    reported_bytes: usize,
    redis_version: &'static str,
    host: Arc<dyn Host>,
}

impl Interpreters {
    pub fn new(redis_version: &'static str, host: Arc<dyn Host>) -> Self {
        Self {
            idle: None,
            reported_bytes: 0,
            redis_version,
            host,
        }
    }

    #[inline]
    pub fn take(&mut self) -> Result<Box<Interpreter>, Error> {
        self.ready()?;
        Ok(self.idle.take().expect("it is ready"))
    }

    /// One whose script was cut short is dropped.
    #[inline]
    pub fn give_back(&mut self, interpreter: Box<Interpreter>) {
        if interpreter.is_idle() {
            self.idle = Some(interpreter);
        }
    }

    pub fn report_memory(&mut self, cache: &ScriptCache) {
        let bytes = self.idle.as_ref().map_or(0, |it| it.used_bytes());
        if bytes != self.reported_bytes {
            cache.count_interpreter(std::mem::replace(&mut self.reported_bytes, bytes), bytes);
        }
    }

    /// Frees what was compiled of scripts that are no longer cached.
    pub fn sweep(&mut self) {
        if let Some(interpreter) = &mut self.idle {
            interpreter.sweep();
        }
    }

    #[inline]
    fn ready(&mut self) -> Result<&mut Interpreter, Error> {
        if self.idle.is_none() {
            self.idle = Some(self.make()?);
        }
        Ok(self.idle.as_mut().expect("it was just made"))
    }

    #[cold]
    fn make(&self) -> Result<Box<Interpreter>, Error> {
        let made = Interpreter::new(self.redis_version, self.host.monotonic_ns() as u32);
        made.map(Box::new)
            .map_err(|error| Error::new(format!("ERR cannot start Lua: {error}")))
    }

    /// The cached script that these digits name.
    #[inline]
    pub fn find(&mut self, digits: &[u8], cache: &ScriptCache) -> Result<Arc<Script>, Error> {
        let sha = Sha::parse(digits).ok_or(NO_SCRIPT)?;
        self.cached(sha, cache)?.ok_or(NO_SCRIPT)
    }

    #[inline]
    fn cached(&mut self, sha: Sha, cache: &ScriptCache) -> Result<Option<Arc<Script>>, Error> {
        let known = self.idle.as_ref().and_then(|it| it.compiled(sha));
        if let Some(script) = known.filter(|script| script.renew()) {
            return Ok(Some(script.clone()));
        }
        let script = cache.get(sha).filter(|script| script.renew());
        if let Some(script) = &script {
            self.ready()?.compile(script)?;
        }
        Ok(script)
    }

    /// The script with this text, which is cached if it is new and valid.
    pub fn evaluate(&mut self, text: &[u8], cache: &ScriptCache) -> Result<Arc<Script>, Error> {
        let sha = Sha::of(text);
        match self.cached(sha, cache)? {
            Some(script) => Ok(script),
            None => Ok(cache.add_evaluated(self.compile(sha, text)?)),
        }
    }

    pub fn load(&mut self, text: &[u8], cache: &ScriptCache) -> Result<Sha, Error> {
        let sha = Sha::of(text);
        cache.add_loaded(self.compile(sha, text)?);
        Ok(sha)
    }

    fn compile(&mut self, sha: Sha, text: &[u8]) -> Result<Arc<Script>, Error> {
        let script = Arc::new(Script::new(sha, text).map_err(Error::new)?);
        self.ready()?.compile(&script)?;
        Ok(script)
    }
}
