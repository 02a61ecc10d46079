//! Whole cores on a folder in memory.

mod checkpoints;
mod damage;
mod delays;
mod following;
mod log;
pub mod memory;
pub mod rig;
mod room;

use memory::Memory;
use rig::Rig;

const ALWAYS: &[(&str, &str)] = &[("appendfsync", "always")];

/// Makes every kind of state, with sealed blocks and a key that is copied.
const FILL: &str = "CONFIG SET stream-node-max-entries 2;\
    SET text hello PX 900000;RPUSH list a b c;XADD stream 1-1 f 1;XADD stream 1-2 f 2;\
    XADD stream 1-3 f 3;XGROUP CREATE stream group 0;XREADGROUP GROUP group me COUNT 2 STREAMS stream >;\
    COPY stream copy;XADD stream IDMP producer message * f 4;LMOVE list other LEFT LEFT";
const CHANGE: &str =
    "APPEND text !;XACK stream group 1-1;RENAME copy renamed;XDEL renamed 1-2;RPOP list";
const READ: &str = "GET text;PEXPIRETIME text;LRANGE list 0 -1;LRANGE other 0 -1;XINFO STREAM stream FULL;\
    XRANGE copy - +;XRANGE renamed - +;DBSIZE";

fn reopen(disk: Memory, threads: usize) -> Rig {
    Rig::open(disk, threads, &[]).unwrap()
}
