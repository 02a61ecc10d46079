//! Output that waits for clients who are behind, in pages that any number of them can share.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

/// A page is added to until it has this size.
const PAGE_BYTES: usize = 128 * 1024;

/// It only ever grows. One core uses it at a time, so nobody waits for its lock.
#[derive(Default)]
struct Page(Mutex<Vec<u8>>);

impl Page {
    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().expect("a panic stops the process")
    }
}

/// A part of a page. A clone copies no bytes.
#[derive(Clone)]
pub struct Excerpt {
    page: Arc<Page>,
    range: Range<usize>,
}

impl Excerpt {
    pub(super) fn len(&self) -> usize {
        self.range.len()
    }
}

impl From<Vec<u8>> for Excerpt {
    fn from(mut bytes: Vec<u8>) -> Self {
        bytes.shrink_to(2 * bytes.len());
        Self {
            range: 0..bytes.len(),
            page: Arc::new(Page(Mutex::new(bytes))),
        }
    }
}

/// The newest page of one source of messages. It is freed as soon as no client waits for it.
#[derive(Default)]
pub struct OpenPage(Cell<Weak<Page>>);

impl OpenPage {
    pub fn append(&self, more: &[u8]) -> Excerpt {
        let has_room = |page: &Arc<Page>| page.bytes().len() + more.len() <= PAGE_BYTES;
        let page = self.0.take().upgrade().filter(has_room).unwrap_or_default();
        self.0.set(Arc::downgrade(&page));
        let start = page.bytes().len();
        page.bytes().extend_from_slice(more);
        let range = start..start + more.len();
        Excerpt { page, range }
    }

    /// All of the page, if some client still waits for it.
    pub fn whole(&self) -> Option<Excerpt> {
        let page = self.0.take().upgrade()?;
        self.0.set(Arc::downgrade(&page));
        let range = 0..page.bytes().len();
        Some(Excerpt { page, range })
    }
}

/// One client's excerpts, in the order in which they are sent.
#[derive(Default)]
pub struct PageQueue {
    excerpts: VecDeque<Excerpt>,
    len: usize,
}

impl PageQueue {
    /// In bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, excerpt: &Excerpt) {
        self.len += excerpt.range.len();
        match self.excerpts.back_mut() {
            Some(last)
                if Arc::ptr_eq(&last.page, &excerpt.page)
                    && last.range.end == excerpt.range.start =>
            {
                last.range.end = excerpt.range.end
            }
            _ => self.excerpts.push_back(excerpt.clone()),
        }
    }

    /// Moves the first `len` bytes to `out`.
    pub fn pop(&mut self, mut len: usize, out: &mut Vec<u8>) {
        self.len -= len;
        out.reserve_exact(len);
        while len > 0 {
            let Excerpt { page, range } = self.excerpts.front_mut().expect("they were counted");
            let end = range.end.min(range.start + len);
            out.extend_from_slice(&page.bytes()[range.start..end]);
            len -= end - std::mem::replace(&mut range.start, end);
            self.excerpts.pop_front_if(|it| it.range.is_empty());
        }
    }

    /// Each page is divided among those who share it, so the sum over all clients is what they take.
    pub fn memory_bytes(&self) -> usize {
        let share = |it: &Excerpt| it.page.bytes().len() / Arc::strong_count(&it.page);
        self.excerpts.len() * size_of::<Excerpt>() + self.excerpts.iter().map(share).sum::<usize>()
    }
}
