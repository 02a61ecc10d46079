-- Builds all that a script can reach, and makes it the global table of what is compiled afterwards.
-- Scripts share it, so each of its tables is read-only: an empty proxy for one that stays hidden.
local native, null, redis_version, seed = ...

local error, getinfo, getmetatable, load, next, pairs, pcall, rawget, rawset =
  error, debug.getinfo, getmetatable, load, next, pairs, pcall, rawget, rawset
local select, setmetatable, tonumber, tostring, type, unpack =
  select, setmetatable, tonumber, tostring, type, unpack
local string, table, math, coroutine, bit, collectgarbage =
  string, table, math, coroutine, bit, collectgarbage

local READ_ONLY = "Attempt to modify a readonly table"
local hidden = {}

local function refuse_write() error(READ_ONLY, 2) end

local no_metatable = setmetatable({}, { __newindex = refuse_write, __metatable = false })
hidden[no_metatable] = {}

local function freeze(contents)
  local proxy = {}
  hidden[proxy] = contents
  return setmetatable(proxy, { __index = contents, __newindex = refuse_write, __metatable = no_metatable })
end

local function pick(library, names)
  local picked = {}
  for name in string.gmatch(names, "%S+") do picked[name] = library[name] end
  return picked
end

-- Errors

local own_source = getinfo(1, "S").source

-- The innermost frame of the script's own code.
local function locate()
  for level = 2, 20 do
    local frame = getinfo(level, "Sl")
    if not frame then break end
    if frame.currentline > 0 and frame.source ~= own_source then return frame end
  end
end

-- As in Lua, the message names the place of the call, unless a function such as `pcall` made it.
local function fail(message)
  for level = 2, 20 do
    local frame = getinfo(level, "Sl")
    if not frame or frame.currentline <= 0 then break end
    if frame.source ~= own_source then
      error(frame.short_src .. ":" .. frame.currentline .. ": " .. message, 0)
    end
  end
  error(message, 0)
end

local function reject(message) error({ err = "ERR " .. message }) end

-- Returns the text of the reply, where the error arose, and whether a command has counted it.
local function describe(problem)
  local frame, text, is_counted = locate(), nil, false
  if type(problem) == "table" then
    text, is_counted = rawget(problem, "err"), rawget(problem, "ignore_error_stats_update") == true
    if type(text) ~= "string" then text = "ERR unknown error" end
  else
    text = "ERR " .. tostring(problem)
  end
  return { text, frame and frame.source .. ":" .. frame.currentline or "@user_script", is_counted }
end

-- A native function cannot raise an error. It returns whether it succeeded before its results.
local function check(ok, ...)
  if not ok then fail((...)) end
  return ...
end

local function checked(call)
  return function(...) return check(call(...)) end
end

-- The table `redis`

local run_command, check_rights = native.call, native.acl_check_cmd

local redis = {
  LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3,
  REPL_NONE = 0, REPL_AOF = 1, REPL_SLAVE = 2, REPL_REPLICA = 2, REPL_ALL = 3,
  REDIS_VERSION = redis_version, REDIS_VERSION_NUM = 0,
}
for part in string.gmatch(redis_version, "%d+") do
  redis.REDIS_VERSION_NUM = redis.REDIS_VERSION_NUM * 256 + tonumber(part)
end

function redis.call(...)
  local reply, failed = run_command(...)
  if failed then error(reply) end
  return reply
end

function redis.pcall(...) return (run_command(...)) end

function redis.acl_check_cmd(...)
  local reply, failed = check_rights(...)
  if failed then error(reply) end
  return reply == 1
end

local function is_one_string(...) return select("#", ...) == 1 and type((...)) == "string" end

function redis.status_reply(...)
  return is_one_string(...) and { ok = ... } or { err = "ERR wrong number or type of arguments" }
end

function redis.error_reply(...)
  local text = is_one_string(...) and ... or "ERR wrong number or type of arguments"
  text = string.gsub(string.gsub(text, "^%-", ""), "[\r\n]+$", "")
  return { err = string.find(text, " ", 1, true) and text or "ERR " .. text }
end

local function as_text(value)
  return (type(value) == "string" or type(value) == "number") and value .. "" or nil
end

function redis.sha1hex(...)
  if select("#", ...) ~= 1 then reject("wrong number of arguments") end
  return check(native.sha1hex(as_text(...) or ""))
end

function redis.log(level, ...)
  if select("#", ...) == 0 then reject("redis.log() requires two arguments or more.") end
  level = tonumber(level) or reject("First argument must be a number (log level).")
  if not (level >= 0 and level < 4) then reject("Invalid log level.") end
  local words = {}
  for index = 1, select("#", ...) do words[#words + 1] = as_text((select(index, ...))) end
  check(native.log(level, table.concat(words, " ")))
end

function redis.setresp(...)
  if select("#", ...) ~= 1 then reject("redis.setresp() requires one argument.") end
  local version = tonumber((...))
  if version ~= 2 and version ~= 3 then reject("RESP version must be 2 or 3.") end
  native.setresp(version == 3)
end

-- The log always has every effect, so these two can only agree.
function redis.replicate_commands() return true end

function redis.set_repl(...)
  if select("#", ...) ~= 1 then reject("redis.set_repl() requires one argument.") end
  local targets = tonumber((...)) or 0
  if not (targets >= 0 and targets < 4) then
    reject("Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
  end
end

-- As in Redis, these do nothing unless a debugger is attached.
function redis.breakpoint() return false end
function redis.debug() end

-- cjson

-- Each option is a list of settings: a number with its range, or a switch with a third choice.
local MAX_INT = 2147483647
local JSON_OPTIONS = {
  encode_max_depth = { { 1, 1, MAX_INT } },
  decode_max_depth = { { 2, 1, MAX_INT } },
  encode_number_precision = { { 3, 1, 14 } },
  encode_sparse_array = { { 4 }, { 5, 0, MAX_INT }, { 6, 0, MAX_INT } },
  encode_invalid_numbers = { { 7, third = "null" } },
  decode_invalid_numbers = { { 8 } },
  decode_array_with_array_mt = { { 9 } },
  encode_keep_buffer = { { 10 } },
}

local function parse_setting(name, index, setting, value)
  local low, high, complaint = setting[2], setting[3], nil
  if low then
    value = tonumber(value)
    if value and value >= low and value <= high then return math.floor(value) end
    complaint = "expected integer between " .. low .. " and " .. high
  elseif value == true or value == "on" then
    return true
  elseif value == false or value == "off" then
    return false
  elseif value == setting.third then
    return value
  else
    complaint = "invalid option '" .. tostring(value) .. "'"
  end
  fail("bad argument #" .. index .. " to '" .. name .. "' (" .. complaint .. ")")
end

-- The settings live in `home[key]`, and are the defaults while that is nil.
local function new_cjson(home, key)
  local encode, decode = native.json_encode, native.json_decode
  local cjson = { _NAME = "cjson", _VERSION = "2.1.0", null = null }
  function cjson.new() return new_cjson({}, 1) end
  function cjson.encode(...) return check(encode(home[key], ...)) end
  function cjson.decode(...) return check(decode(home[key], ...)) end
  for name, option in pairs(JSON_OPTIONS) do
    cjson[name] = function(...)
      local settings, values = home[key] or { check(native.json_defaults()) }, {}
      home[key] = settings
      for index = 1, #option do
        local setting, value = option[index], (select(index, ...))
        if value ~= nil then settings[setting[1]] = parse_setting(name, index, setting, value) end
        values[index] = settings[setting[1]]
      end
      return unpack(values)
    end
  end
  return cjson
end

-- What one run may change. It is reset before the next.
local run = {}

-- The standard libraries

local strings = pick(string, "byte char dump find format gmatch gsub len lower match rep reverse sub upper")
strings.gfind = string.gmatch

local tables = pick(table, "concat getn maxn remove sort foreachi")
local insert = table.insert

function tables.insert(list, ...)
  if hidden[list] then error(READ_ONLY, 0) end
  return insert(list, ...)
end

function tables.foreach(list, visit) return table.foreach(hidden[list] or list, visit) end
function tables.setn() fail("'setn' is obsolete") end

local maths = pick(math, [[abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp
  log log10 max min modf pi pow rad random randomseed sin sinh sqrt tan tanh]])
maths.mod = math.fmod
math.randomseed(seed)

-- Only Lua code is counted and can be stopped, so no coroutine may consist of library calls alone.
local coroutines = pick(coroutine, "resume running status yield")
for _, name in pairs({ "create", "wrap" }) do
  coroutines[name] = function(body)
    return coroutine[name](type(body) == "function" and function(...) return body(...) end or body)
  end
end

local globals = pick(_G, "_VERSION assert error gcinfo getmetatable ipairs rawequal select tonumber type unpack xpcall")
globals._G = freeze(globals)
globals.redis = freeze(redis)
globals.string = freeze(strings)
globals.table = freeze(tables)
globals.math = freeze(maths)
globals.coroutine = freeze(coroutines)
globals.os = freeze({ clock = checked(native.clock) })
globals.bit = freeze(pick(bit, "arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex"))
globals.cjson = freeze(new_cjson(run, 1))
globals.cmsgpack = freeze({
  _NAME = "cmsgpack",
  _VERSION = "lua-cmsgpack 0.4.0",
  pack = checked(native.msgpack_pack),
  unpack = checked(native.msgpack_unpack),
  unpack_one = checked(native.msgpack_unpack_one),
  unpack_limit = checked(native.msgpack_unpack_limit),
})
globals.struct = freeze({
  pack = checked(native.struct_pack),
  unpack = checked(native.struct_unpack),
  size = checked(native.struct_size),
})

-- Through Lua code, so that a `__tostring` which is `tostring` itself can be stopped.
function globals.tostring(...)
  if ... == null then return "userdata: (nil)" end
  return tostring(...)
end

function globals.pairs(subject) return pairs(hidden[subject] or subject) end
function globals.next(subject, key) return next(hidden[subject] or subject, key) end
function globals.rawget(subject, key) return rawget(hidden[subject] or subject, key) end

function globals.rawset(subject, ...)
  if hidden[subject] then error(READ_ONLY, 0) end
  return rawset(subject, ...)
end

function globals.setmetatable(subject, ...)
  if hidden[subject] then error(READ_ONLY, 0) end
  return setmetatable(subject, ...)
end

-- The error of a command is caught as its text.
local function settle(ok, ...)
  if ok or type((...)) ~= "table" or type(rawget(..., "err")) ~= "string" then return ok, ... end
  return false, rawget(..., "err")
end

function globals.pcall(body, ...) return settle(pcall(body, ...)) end

-- A script may collect and count. Stopping or tuning the collector would outlast it.
function globals.collectgarbage(action, ...)
  if action == "stop" or action == "setpause" or action == "setstepmul" then
    fail("collectgarbage('" .. action .. "') is not allowed in scripts")
  end
  return collectgarbage(action, ...)
end

function globals.loadstring(text, name)
  return load(check(native.adapt(text)), name or text, "t", globals._G)
end

function globals.load(read, name)
  local pieces = {}
  for piece in read do
    if piece == "" then break end
    pieces[#pieces + 1] = piece
  end
  return globals.loadstring(table.concat(pieces), name or "=(load)")
end

setmetatable(globals, {
  __index = function(_, name)
    error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
  end,
})

local string_metatable = getmetatable("")
string_metatable.__index = strings
string_metatable.__metatable = freeze({ __index = globals.string })

setfenv(0, globals._G)
return globals, run, describe
