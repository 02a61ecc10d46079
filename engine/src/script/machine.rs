//! A Lua state that runs on a machine stack of its own, so that it can be stopped anywhere.
//!
//! No Rust code runs under Lua but the two functions here, which only switch back to the caller.
//! The caller does what Lua asked for, on its own stack, and switches in again. A script that must
//! end is simply never resumed, so no `pcall` can keep it alive.

use std::cell::Cell;
use std::ffi::c_int;
use std::io;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use mlua::{Function, Lua, LuaOptions, StdLib, ffi};

use super::stack::Stack;

const TICK_INSTRUCTIONS: c_int = 1000;
/// Only what is touched takes memory.
const STACK_BYTES: usize = 16 << 20;
/// LuaJIT does not count nested calls through C. The rest is more than one tick can add.
const USABLE_STACK_BYTES: usize = STACK_BYTES / 2;

/// Why the machine has stopped.
pub enum Stop {
    /// In the native function of this number.
    Native(usize),
    Tick,
    /// It must not be resumed.
    TooDeep,
    /// With the result of the call on top of the stack.
    Returned,
    /// With what the error handler returned on top of the stack.
    Raised,
    OutOfMemory,
}

struct Switch {
    stop: Stop,
    /// The Lua thread that was running.
    state: *mut ffi::lua_State,
}

/// Lives on the machine stack. It is resumed with the number of results of a native function.
struct Exit<'a> {
    yielder: &'a Yielder<c_int, Switch>,
}

thread_local! {
    /// Of the machine that is running.
    static EXIT: Cell<*const Exit<'static>> = const { Cell::new(std::ptr::null()) };
}

/// # Safety
///
/// It must be called on a machine stack.
unsafe fn switch_out(stop: Stop, state: *mut ffi::lua_State) -> c_int {
    let exit = EXIT.get();
    let depth = exit.addr().abs_diff((&raw const exit).addr());
    let stop = if depth > USABLE_STACK_BYTES {
        Stop::TooDeep
    } else {
        stop
    };
    // SAFETY: a machine sets the pointer whenever it is switched in, to a value that outlives its calls.
    let results = unsafe { (*exit).yielder }.suspend(Switch { stop, state });
    set_exit(exit);
    results
}

/// Not inlined, so that it looks the thread up anew after a switch.
#[inline(never)]
fn set_exit(exit: *const Exit<'static>) {
    EXIT.set(exit);
}

unsafe extern "C-unwind" fn on_native(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: only scripts call native functions, and each has its number as an upvalue.
    unsafe {
        let number = ffi::lua_tonumber(state, ffi::lua_upvalueindex(1));
        switch_out(Stop::Native(number as usize), state)
    }
}

unsafe extern "C-unwind" fn on_tick(state: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: from when the hook is set, Lua code runs only on the machine stack.
    unsafe { switch_out(Stop::Tick, state) };
}

pub struct Machine {
    coroutine: Coroutine<c_int, Switch, ()>,
    lua: Lua,
    main: *mut ffi::lua_State,
    /// The Lua thread whose frame may be looked at, if any.
    current: Option<*mut ffi::lua_State>,
    is_calling: bool,
}

// SAFETY: nothing outside refers to its Lua state or its stack, and neither keeps anything of a thread.
unsafe impl Send for Machine {}

impl Machine {
    /// `set_up` is given the native functions. It may run Lua code, but none that calls them.
    pub fn new<T>(
        native_count: usize,
        set_up: impl FnOnce(&Lua, Vec<Function>) -> mlua::Result<T>,
    ) -> io::Result<(Self, T)> {
        let stack = DefaultStack::new(STACK_BYTES)?;
        // Without the library `jit`, LuaJIT only interprets. Compiled loops would not call the hook.
        let libraries = StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::BIT | StdLib::DEBUG;
        // SAFETY: `debug` is what is unsafe, and the sandbox keeps it from scripts.
        let lua = unsafe { Lua::unsafe_new_with(libraries, LuaOptions::new()) };
        // SAFETY: the closure pushes one value, within the room that it is given.
        let native = |number| unsafe {
            lua.exec_raw((), |state| {
                ffi::lua_pushnumber(state, number as f64);
                ffi::lua_pushcclosure(state, on_native, 1);
            })
        };
        let natives: mlua::Result<_> = (0..native_count).map(native).collect();
        let made = natives.and_then(|natives| set_up(&lua, natives));
        let made = made.expect("the sandbox is valid Lua");
        let main = lua.state();
        // SAFETY: the state is alive.
        unsafe { ffi::lua_sethook(main, Some(on_tick), ffi::LUA_MASKCOUNT, TICK_INSTRUCTIONS) };
        let coroutine = Coroutine::with_stack(stack, move |yielder, _| {
            let exit = Exit { yielder };
            EXIT.set((&raw const exit).cast());
            loop {
                // SAFETY: `resume` has checked that a handler and a function are on the stack.
                let stop = match unsafe { ffi::lua_pcall(main, 0, 1, 1) } {
                    0 => Stop::Returned,
                    ffi::LUA_ERRMEM => Stop::OutOfMemory,
                    _ => Stop::Raised,
                };
                // SAFETY: this is the machine stack.
                unsafe { switch_out(stop, main) };
            }
        });
        let machine = Self {
            coroutine,
            lua,
            main,
            current: Some(main),
            is_calling: false,
        };
        Ok((machine, made))
    }

    /// Compiles a text, and runs none of it.
    pub fn compile(&self, name: &str, text: &[u8]) -> mlua::Result<mlua::RegistryKey> {
        assert!(!self.is_calling);
        let chunk = self.lua.load(text).set_name(name);
        let function = chunk
            .set_mode(mlua::chunk::ChunkMode::Text)
            .into_function()?;
        self.lua.create_registry_value(function)
    }

    /// The frame of the native function that was called, or else the outermost.
    #[inline]
    pub fn stack(&mut self) -> Stack<'_> {
        let state = self.current.expect("a tick has no frame");
        // SAFETY: the machine is stopped and borrowed, and has a limit only within `resume`.
        unsafe { Stack::new(state) }
    }

    /// Whether a call has begun and not ended.
    pub fn is_calling(&self) -> bool {
        self.is_calling
    }

    /// Goes on, with the top `results` values as those of a native function. Between calls it
    /// begins one: the stack must then hold an error handler and a function.
    #[inline]
    pub fn resume(&mut self, results: c_int, memory_limit: usize) -> Stop {
        if self.current.is_some() {
            let (top, is_calling) = (self.stack().top(), self.is_calling);
            assert!(if is_calling { results <= top } else { top == 2 });
        }
        self.limit_memory(memory_limit);
        let switch = self.coroutine.resume(results).as_yield();
        let Switch { stop, state } = switch.expect("the machine's loop has no end");
        self.limit_memory(0);
        self.is_calling = matches!(stop, Stop::Native(_) | Stop::Tick | Stop::TooDeep);
        self.current = (!matches!(stop, Stop::Tick | Stop::TooDeep)).then_some(state);
        stop
    }

    /// Empties the stack after a call.
    #[inline]
    pub fn clear(&mut self) {
        assert!(!self.is_calling);
        // SAFETY: the state is idle, and no view of it exists.
        unsafe { ffi::lua_settop(self.main, 0) };
    }

    #[inline]
    fn limit_memory(&self, bytes: usize) {
        let old = self.lua.set_memory_limit(bytes);
        old.expect("mlua supplies the allocator");
    }

    #[inline]
    pub fn used_bytes(&self) -> usize {
        self.lua.used_memory()
    }

    /// Frees the compiled functions whose keys were dropped, and all else that is unreachable.
    pub fn collect_garbage(&mut self) {
        assert!(!self.is_calling);
        self.lua.expire_registry_values();
        self.lua.gc_collect().expect("scripts set no finalizers");
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: the frames on the machine stack own nothing. Closing the state forgets them too.
        unsafe { self.coroutine.force_reset() };
    }
}
