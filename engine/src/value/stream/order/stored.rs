//! What saving and loading need of an order.

use super::{Listed, Order, Overflow, Tag};
use crate::value::stream::{Group, StreamId};

/// How many entries without the field are saved in one part.
const UNTAGGED_AT_ONCE: usize = 128;

/// All of an order but its lines.
pub struct OrderHead<'a> {
    pub field: Option<&'a [u8]>,
    pub is_lifted: bool,
    /// Not zero.
    pub line_len: u32,
    pub scanned: StreamId,
    pub overflow_len: u64,
    pub is_overcounted: bool,
}

impl Order {
    pub fn head(&self) -> OrderHead<'_> {
        OrderHead {
            field: self.field(),
            is_lifted: self.is_lifted,
            line_len: self.line_len as u32,
            scanned: self.scanned,
            overflow_len: self.overflow_len,
            is_overcounted: self.is_overcounted,
        }
    }

    /// The tags of one page of lines, descending, if there is such a page.
    pub fn tags_in_page(&self, index: usize) -> Option<Vec<Tag>> {
        let mut tags: Vec<_> = self.lines.page(index)?.map(|(tag, _)| *tag).collect();
        tags.sort_unstable_by(|a, b| b.cmp(a));
        Some(tags)
    }

    pub fn line(&self, tag: Tag) -> (Vec<StreamId>, Option<Overflow>) {
        let line = self.lines.get(tag).expect("the line exists");
        let overflow = line.overflow.as_deref().copied();
        (line.ids.iter().copied().collect(), overflow)
    }

    /// Those without the field among some ready entries from `first` on, and the next to look at.
    pub fn untagged_from(&self, first: StreamId) -> (Vec<StreamId>, Option<StreamId>) {
        let ready = self.ready.iter_from(first.to_u128());
        let mut ready = ready.map(|(key, ())| StreamId::from_u128(key));
        let is_untagged = |id: &_| self.listed.get(*id).is_some_and(|it| it.tag == Tag::NONE);
        let some = ready.by_ref().take(UNTAGGED_AT_ONCE);
        (some.filter(is_untagged).collect(), ready.next())
    }
}

impl Group {
    /// Returns whether it fits the group.
    pub fn restore_order(&mut self, head: OrderHead) -> bool {
        let mut order = Order::new(
            head.field.map(Into::into),
            head.line_len as usize,
            head.scanned,
        );
        order.is_lifted |= head.is_lifted;
        (order.overflow_len, order.is_overcounted) = (head.overflow_len, head.is_overcounted);
        self.order.replace(Box::new(order)).is_none()
            && head.scanned >= self.position.last_delivered
    }

    /// Comes after the pending entries. Returns whether the line fits the order.
    pub fn restore_line(&mut self, tag: Tag, ids: &[StreamId], overflow: Option<Overflow>) -> bool {
        let Some(order) = self.order.as_mut().filter(|it| it.lines.get(tag).is_none()) else {
            return false;
        };
        if let Some(overflow) = overflow {
            let is_sound = overflow.first <= overflow.last && overflow.last <= order.scanned;
            if !is_sound || tag == Tag::NONE || order.field.is_none() {
                return false;
            }
            order.change_line(tag, |line| line.overflow = Some(Box::new(overflow)));
        }
        let len = order.listed.len() + ids.len();
        for id in ids {
            let is_held = tag != Tag::NONE && !order.is_lifted && self.pending.get(*id).is_some();
            order.list(*id, Listed { tag, is_held });
        }
        order.listed.len() == len
    }
}
