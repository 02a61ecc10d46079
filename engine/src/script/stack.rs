//! A safe view of one frame of a stopped Lua state.
//!
//! LuaJIT raises an error by unwinding, which must never pass through Rust. So nothing here can
//! raise one: every access is raw, room is checked before a push, a key is checked before it is
//! stored, and the limit on memory is off while a view exists.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;

use mlua::ffi;

/// A place on the stack, from 1 on.
pub type Slot = c_int;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    /// `cjson.null`.
    Null,
    /// With the name of its type.
    Other(&'static str),
}

impl Value<'_> {
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Table => "table",
            Self::Null => "userdata",
            Self::Other(name) => name,
        }
    }
}

pub struct StackFull;

/// The slots that the frame had at first are its arguments. They stay for as long as `'a`.
pub struct Stack<'a> {
    state: *mut ffi::lua_State,
    arguments: Slot,
    top: Slot,
    /// The highest slot that is known to have room.
    room: Slot,
    frame: PhantomData<&'a mut ffi::lua_State>,
}

impl<'a> Stack<'a> {
    /// # Safety
    ///
    /// For as long as `'a`, the state must be alive, have no limit on memory, and be used by
    /// nothing else. It must be idle, or stopped in a C function.
    #[inline]
    pub unsafe fn new(state: *mut ffi::lua_State) -> Self {
        // SAFETY: the caller vouches for the state.
        let top = unsafe { ffi::lua_gettop(state) };
        Self {
            state,
            arguments: top,
            top,
            // Lua keeps `LUA_MINSTACK` slots free for every C function.
            room: top + 16,
            frame: PhantomData,
        }
    }

    pub fn argument_count(&self) -> Slot {
        self.arguments
    }

    pub fn top(&self) -> Slot {
        self.top
    }

    /// Makes room for what one level of a nested value needs. The first level has it already.
    #[inline]
    pub fn reserve(&mut self) -> Result<(), StackFull> {
        if self.top + 8 > self.room {
            // SAFETY: this reports a failure by its result.
            if unsafe { ffi::lua_checkstack(self.state, 16) } == 0 {
                return Err(StackFull);
            }
            self.room = self.top + 16;
        }
        Ok(())
    }

    /// An argument that was not given is nil.
    #[inline]
    pub fn argument(&self, slot: Slot) -> Value<'a> {
        if slot > self.arguments {
            return Value::Nil;
        }
        // SAFETY: no method removes or replaces an argument.
        unsafe { self.read(slot) }
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Value<'_> {
        // SAFETY: every method that removes a value takes `&mut self`.
        unsafe { self.read(slot) }
    }

    /// # Safety
    ///
    /// The value must stay in its slot for as long as `'v`.
    #[inline]
    unsafe fn read<'v>(&self, slot: Slot) -> Value<'v> {
        assert!(0 < slot && slot <= self.top);
        // SAFETY: the slot is in use, and is read as the type that it has.
        unsafe {
            match ffi::lua_type(self.state, slot) {
                ffi::LUA_TSTRING => {
                    let mut len = 0;
                    let start = ffi::lua_tolstring(self.state, slot, &mut len);
                    Value::String(std::slice::from_raw_parts(start.cast(), len))
                }
                ffi::LUA_TNUMBER => Value::Number(ffi::lua_tonumber(self.state, slot)),
                ffi::LUA_TNIL => Value::Nil,
                ffi::LUA_TBOOLEAN => Value::Boolean(ffi::lua_toboolean(self.state, slot) != 0),
                ffi::LUA_TTABLE => Value::Table,
                ffi::LUA_TLIGHTUSERDATA => Value::Null,
                other => {
                    let name = CStr::from_ptr(ffi::lua_typename(self.state, other));
                    Value::Other(name.to_str().expect("the names of types are ASCII"))
                }
            }
        }
    }

    /// Accounts for one more value, and returns the state to push it on.
    #[inline]
    fn grow(&mut self) -> *mut ffi::lua_State {
        self.top += 1;
        assert!(self.top <= self.room, "room is reserved before a push");
        self.state
    }

    /// Pushes anything but [`Value::Other`]. A table is a new, empty one.
    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        let state = self.grow();
        // SAFETY: there is room, and the bytes of a string are copied.
        unsafe {
            match value {
                Value::Nil => ffi::lua_pushnil(state),
                Value::Boolean(flag) => ffi::lua_pushboolean(state, flag.into()),
                Value::Number(number) => ffi::lua_pushnumber(state, number),
                Value::String(bytes) => {
                    ffi::lua_pushlstring(state, bytes.as_ptr().cast(), bytes.len());
                }
                Value::Table => ffi::lua_createtable(state, 0, 0),
                Value::Null => ffi::lua_pushlightuserdata(state, std::ptr::null_mut()),
                Value::Other(name) => panic!("a {name} cannot be made"),
            }
        }
    }

    /// Pushes a table with room for about so many items and fields.
    #[inline]
    pub fn push_table(&mut self, items: usize, fields: usize) -> Slot {
        let hint = |len: usize| len.min(1 << 16) as c_int;
        // SAFETY: there is room.
        unsafe { ffi::lua_createtable(self.grow(), hint(items), hint(fields)) };
        self.top
    }

    /// Pushes the value that the registry holds under a number.
    #[inline]
    pub fn push_registered(&mut self, number: c_int) -> Slot {
        // SAFETY: there is room, and the registry is a table.
        unsafe { ffi::lua_rawgeti(self.grow(), ffi::LUA_REGISTRYINDEX, number.into()) };
        self.top
    }

    #[inline]
    pub fn pop(&mut self, count: Slot) {
        self.shrink(count);
        // SAFETY: the slot is in use.
        unsafe { ffi::lua_settop(self.state, self.top) };
    }

    /// Pops a value into a lower slot.
    pub fn replace(&mut self, slot: Slot) {
        self.shrink(1);
        assert!(self.arguments < slot && slot <= self.top);
        // SAFETY: the slot is in use, and there is a value above it.
        unsafe { ffi::lua_replace(self.state, slot) };
    }

    #[inline]
    fn shrink(&mut self, count: Slot) {
        assert!(0 <= count && count <= self.top - self.arguments);
        self.top -= count;
    }

    #[inline]
    fn expect_table(&self, slot: Slot) {
        assert!(0 < slot && slot <= self.top);
        // SAFETY: the slot is in use.
        assert!(unsafe { ffi::lua_type(self.state, slot) } == ffi::LUA_TTABLE);
    }

    /// Pushes `table[index]`, and returns its slot.
    #[inline]
    pub fn push_item(&mut self, table: Slot, index: usize) -> Slot {
        self.expect_table(table);
        // SAFETY: there is room, and the slot holds a table.
        unsafe { ffi::lua_rawgeti(self.grow(), table, index as ffi::lua_Integer) };
        self.top
    }

    /// Pushes `table[name]`, and returns its slot.
    pub fn push_field(&mut self, table: Slot, name: &str) -> Slot {
        self.expect_table(table);
        self.push(Value::String(name.as_bytes()));
        // SAFETY: the slot holds a table, and the value takes the place of the key.
        unsafe { ffi::lua_rawget(self.state, table) };
        self.top
    }

    /// Pops a value into `table[index]`.
    #[inline]
    pub fn set_item(&mut self, table: Slot, index: usize) {
        self.shrink(1);
        self.expect_table(table);
        // SAFETY: the slot holds a table, and there is a value above it.
        unsafe { ffi::lua_rawseti(self.state, table, index as ffi::lua_Integer) };
    }

    /// Pops a value and the key below it into a table. Returns false if no table can have that key.
    #[inline]
    pub fn set_pair(&mut self, table: Slot) -> bool {
        let is_key = match self.get(self.top - 1) {
            Value::Nil => false,
            Value::Number(number) => !number.is_nan(),
            _ => true,
        };
        if !is_key {
            self.pop(2);
            return false;
        }
        self.shrink(2);
        self.expect_table(table);
        // SAFETY: the slot holds a table, and above it are a valid key and a value.
        unsafe { ffi::lua_rawset(self.state, table) };
        true
    }

    pub fn set_field(&mut self, table: Slot, name: &str, value: Value) {
        self.push(Value::String(name.as_bytes()));
        self.push(value);
        self.set_pair(table);
    }

    /// Calls `visit` with the slot of each key of a table. Its value is in the next slot.
    /// `visit` must not add to that table.
    pub fn each_pair<E>(
        &mut self,
        table: Slot,
        mut visit: impl FnMut(&mut Self, Slot) -> Result<(), E>,
    ) -> Result<(), E> {
        self.expect_table(table);
        self.push(Value::Nil);
        let key = self.top;
        // SAFETY: the slot holds a table, and on top is nil or one of its keys.
        while unsafe { ffi::lua_next(self.grow(), table) } != 0 {
            let result = visit(self, key);
            assert!(self.top > key);
            self.pop(self.top - key + Slot::from(result.is_err()));
            result?;
        }
        self.shrink(2);
        Ok(())
    }

    /// Pushes the metatable of a table, if it has one.
    pub fn push_metatable(&mut self, table: Slot) -> Option<Slot> {
        self.expect_table(table);
        // SAFETY: there is room, and the slot is in use.
        if unsafe { ffi::lua_getmetatable(self.grow(), table) } == 0 {
            self.shrink(1);
            return None;
        }
        Some(self.top)
    }

    /// Pops a table, and makes it the metatable of another.
    pub fn set_metatable(&mut self, table: Slot) {
        self.expect_table(self.top);
        self.shrink(1);
        self.expect_table(table);
        // SAFETY: both slots hold tables.
        unsafe { ffi::lua_setmetatable(self.state, table) };
    }
}
