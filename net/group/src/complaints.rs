//! Warnings about things that are tried again and again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use tracing::warn;

use crate::runtime;

const REPEAT_AFTER: Duration = Duration::from_secs(30);
const MOST_AT_ONCE: usize = 64;

#[derive(Default)]
pub struct Complaints(RefCell<BTreeMap<String, Duration>>);

impl Complaints {
    /// Logs the text, unless it has been logged lately.
    pub fn warn(&self, text: String) {
        let (mut recent, now) = (self.0.borrow_mut(), runtime::now());
        recent.retain(|_, at| now - *at < REPEAT_AFTER);
        if recent.len() < MOST_AT_ONCE && !recent.contains_key(&text) {
            warn!("{}", text.replace(char::is_control, " "));
            recent.insert(text, now);
        }
    }
}
