//! Lists: a count of nodes, each of which packs some items.

use super::error::Fault;
use super::input::Input;
use super::packed::{self, Item};
use crate::lazy_free::LazyFree;
use crate::value::list::{End, List, ListEffect};

const ONE_ITEM: u64 = 1;
const LISTPACK: u64 = 2;

/// As Redis writes them before 7.0.
pub fn read_ziplists(input: &mut Input) -> Result<List, Fault> {
    let mut list = List::default();
    for _ in 0..input.length()? {
        push(&mut list, &packed::ziplist(&input.string()?)?);
    }
    Ok(list)
}

pub fn read_listpacks(input: &mut Input) -> Result<List, Fault> {
    let mut list = List::default();
    for _ in 0..input.length()? {
        match (input.length()?, input.string()?) {
            (ONE_ITEM, node) => push(&mut list, &[Item::Bytes(&node)]),
            (LISTPACK, node) => push(&mut list, &packed::listpack(&node)?),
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
