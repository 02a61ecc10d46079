//! Lists: a count of items, or of nodes that each pack some.

use super::fault::Fault;
use super::input::Input;
use super::packed::{Item, Packing};
use crate::lazy_free::LazyFree;
use crate::value::list::{End, List, ListEffect};

const ONE_ITEM: u64 = 1;
const LISTPACK: u64 = 2;

pub fn read_items(input: &mut Input) -> Result<List, Fault> {
    let mut list = List::default();
    for _ in 0..input.length()? {
        push(&mut list, &[Item::Bytes(&input.string()?)]);
    }
    Ok(list)
}

/// As Redis writes them before 7.0.
pub fn read_ziplists(input: &mut Input, count: u64) -> Result<List, Fault> {
    let mut list = List::default();
    for _ in 0..count {
        push(
            &mut list,
            &Packing::Ziplist.unpack(&input.string()?, input)?,
        );
    }
    Ok(list)
}

pub fn read_listpacks(input: &mut Input) -> Result<List, Fault> {
    let mut list = List::default();
    for _ in 0..input.length()? {
        match (input.length()?, input.string()?) {
            (ONE_ITEM, node) => push(&mut list, &[Item::Bytes(&node)]),
            (LISTPACK, node) => push(&mut list, &Packing::Listpack.unpack(&node, input)?),
            _ => return Err(Fault::Damage("a node of a list is of an unknown kind")),
        }
    }
    Ok(list)
}

fn push(list: &mut List, items: &[Item]) {
    let (mut digits, mut lazy_free) = (itoa::Buffer::new(), LazyFree::default());
    for item in items {
        let (end, items) = (End::Right, &[item.text(&mut digits)]);
        list.apply(&ListEffect::Push { end, items }, &mut lazy_free);
    }
}
