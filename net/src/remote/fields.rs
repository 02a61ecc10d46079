//! The fields of a reply. Its text is made safe for a terminal here, whoever sent it.

use anyhow::{Context, bail};
use ringtide_resp::Value;

#[derive(Clone, Copy)]
pub struct Map<'a>(pub &'a Value);

impl<'a> Map<'a> {
    pub fn field(self, name: &str) -> anyhow::Result<&'a Value> {
        let Value::Map(pairs) = self.0 else {
            bail!("{name} is not in a map");
        };
        let is_named = |key: &Value| matches!(key, Value::Bulk(key) if key == name.as_bytes());
        let found = pairs.iter().find(|(key, _)| is_named(key));
        Ok(&found.with_context(|| format!("{name} is missing"))?.1)
    }

    pub fn count(self, name: &str) -> anyhow::Result<u64> {
        match self.field(name)? {
            Value::Integer(count @ 0..) => Ok(count.unsigned_abs()),
            _ => bail!("{name} is not a count"),
        }
    }

    pub fn rate(self) -> anyhow::Result<f64> {
        match self.field("per-second")? {
            Value::Double(rate) => Ok(*rate),
            _ => bail!("per-second is not a double"),
        }
    }

    pub fn text(self, name: &str) -> anyhow::Result<String> {
        match self.field(name)? {
            Value::Bulk(text) => Ok(printable(text)),
            _ => bail!("{name} is not a string"),
        }
    }

    /// `None` if the field is null.
    pub fn optional<T>(
        self,
        name: &str,
        read: fn(Self, &str) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        match self.field(name)? {
            Value::Null => Ok(None),
            _ => read(self, name).map(Some),
        }
    }

    pub fn list<T>(
        self,
        name: &str,
        parse: fn(Map) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<T>> {
        match self.field(name)? {
            Value::Array(rows) => rows.iter().map(Map).map(parse).collect(),
            _ => bail!("{name} is not a list"),
        }
    }
}

pub fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace(char::is_control, "\u{fffd}")
}
