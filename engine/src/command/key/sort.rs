//! `SORT` and `SORT_RO`.

use std::cmp::Ordering;
use std::ops::Range;

use super::{delete, errors, notify_overwrite};
use crate::command::parse::{integer, is};
use crate::command::sorted_set::score;
use crate::command::string::Unsent;
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Content, Effect, Keyspace, Kind, Value};
use crate::value::list::{End, ListEffect};
use crate::value::string::Text;

/// How many items one effect stores.
const BATCH_LEN: usize = 1024;

#[derive(Default)]
struct Request<'a> {
    is_descending: bool,
    is_alphabetic: bool,
    /// `BY` has a pattern that is the same for every element.
    keeps_order: bool,
    by: Option<Pattern<'a>>,
    gets: Vec<Pattern<'a>>,
    limit: Option<(i64, i64)>,
    target: Option<&'a [u8]>,
}

impl<'a> Request<'a> {
    fn parse(mut words: &[&'a [u8]], may_store: bool) -> Result<Self, Error> {
        let mut request = Self::default();
        while let Some(word) = words.split_off_first() {
            let mut operands = |count: usize| words.split_off(..count).ok_or(Error::SYNTAX);
            if is(word, "ASC") || is(word, "DESC") {
                request.is_descending = is(word, "DESC");
            } else if is(word, "ALPHA") {
                request.is_alphabetic = true;
            } else if is(word, "LIMIT") {
                let numbers = operands(2)?;
                request.limit = Some((integer(numbers[0])?, integer(numbers[1])?));
            } else if is(word, "BY") {
                let by = request.by.insert(Pattern::parse(operands(1)?[0]));
                request.keeps_order |= !matches!(by, Pattern::Key { .. });
            } else if is(word, "GET") {
                request.gets.push(Pattern::parse(operands(1)?[0]));
            } else if is(word, "STORE") && may_store {
                request.target = Some(operands(1)?[0]);
            } else {
                return Err(Error::SYNTAX);
            }
        }
        Ok(request)
    }

    /// The ranks that `LIMIT` leaves of so many.
    fn window(&self, len: usize) -> Range<usize> {
        let (offset, count) = self.limit.unwrap_or((0, -1));
        let start = len.min(offset.max(0) as usize);
        start..usize::try_from(count).map_or(len, |count| len.min(start + count))
    }
}

enum Pattern<'a> {
    /// `#`.
    Element,
    /// It has no star.
    Nothing,
    /// The element takes the place of the star between `before` and `after`.
    Key {
        before: &'a [u8],
        after: &'a [u8],
        field: Option<&'a [u8]>,
    },
}

impl<'a> Pattern<'a> {
    fn parse(text: &'a [u8]) -> Self {
        let Some(star) = memchr::memchr(b'*', text) else {
            return if text == b"#" {
                Self::Element
            } else {
                Self::Nothing
            };
        };
        let (before, rest) = (&text[..star], &text[star + 1..]);
        let arrow = memchr::memmem::find(rest, b"->").filter(|at| at + 2 < rest.len());
        Self::Key {
            before,
            after: &rest[..arrow.unwrap_or(rest.len())],
            field: arrow.map(|at| &rest[at + 2..]),
        }
    }

    fn look_up(&self, keys: &mut Keyspace, element: &Text) -> Option<Text> {
        let (name, field) = match *self {
            Self::Element => return Some(element.clone()),
            Self::Nothing => return None,
            Self::Key {
                before,
                after,
                field,
            } => ([before, element, after].concat(), field),
        };
        let key = keys.find_to_read(&name)?;
        match (keys.value(key), field) {
            (Value::String(text), None) => Some(text.clone()),
            (Value::Hash(hash), Some(field)) => hash.get(field, keys.now_ms).map(Text::from),
            _ => None,
        }
    }
}

pub fn sort(context: &mut Context, args: &[&[u8]], may_store: bool) -> Result<(), Error> {
    let mut request = Request::parse(&args[2..], may_store)?;
    let keys = &mut context.keys;
    let source = keys.find_to_read(args[1]).map(|key| keys.value(key));
    // A set has no order to keep, and what is stored must not depend on chance.
    if let Some(Value::Set(_)) = source
        && request.keeps_order
        && request.target.is_some()
    {
        (request.keeps_order, request.is_alphabetic, request.by) = (false, true, None);
    }
    let mut elements = source.map_or(Ok(Vec::new()), |value| elements_of(value, &request))?;
    if !request.keeps_order {
        elements = order(keys, elements, &request)?;
    }
    let results = gather(
        keys,
        elements,
        &request.gets,
        context.config.transaction_reply_limit,
    )?;
    if let Some(target) = request.target {
        store(keys, target, &results);
        context.reply.unsigned(results.len() as u64);
    } else {
        context.reply.array(results.len());
        Unsent::reply_with(context, results);
    }
    Ok(())
}

/// All of them, or those within the limit if they keep their order.
fn elements_of(value: &Value, request: &Request) -> Result<Vec<Text>, Error> {
    let window = |len| {
        if request.keeps_order {
            request.window(len)
        } else {
            0..len
        }
    };
    let is_reversed = request.keeps_order && request.is_descending;
    let run = match value {
        Value::List(list) => {
            let ranks = window(list.len());
            let start = if is_reversed {
                list.len() - ranks.end
            } else {
                ranks.start
            };
            let mut items =
                Vec::from_iter(list.items_from(start).take(ranks.len()).map(Text::from));
            if is_reversed {
                items.reverse();
            }
            return Ok(items);
        }
        Value::Set(set) => set.run(),
        Value::SortedSet(set) => set.run().reversed_if(is_reversed),
        _ => return Err(Error::WRONG_TYPE),
    };
    Ok(run
        .slice(window(run.len()))
        .iter()
        .map(|member| member.name.into())
        .collect())
}

fn order(keys: &mut Keyspace, elements: Vec<Text>, request: &Request) -> Result<Vec<Text>, Error> {
    let by = request.by.as_ref().unwrap_or(&Pattern::Element);
    let weighed = elements.into_iter().map(|it| (by.look_up(keys, &it), it));
    if request.is_alphabetic {
        let rows = weighed.collect();
        return Ok(select(rows, request, |a, b| {
            a.0.as_deref().cmp(&b.0.as_deref())
        }));
    }
    // Every weight is looked up even after a bad one, which shows in the counts of hits.
    let mut are_numbers = true;
    let mut number = |text: Text| {
        score(&text).unwrap_or_else(|| {
            are_numbers = false;
            0.0
        })
    };
    let rows = weighed
        .map(|(weight, it)| (weight.map_or(0.0, &mut number), it))
        .collect();
    if !are_numbers {
        return Err(errors::NOT_A_WEIGHT);
    }
    Ok(select(rows, request, |a: &(f64, Text), b| {
        let by_weight = a.0.partial_cmp(&b.0).expect("a weight is a number");
        by_weight.then_with(|| a.1.cmp(&b.1))
    }))
}

/// The elements within the limit. Equal ones keep their order.
fn select<W>(
    mut rows: Vec<(W, Text)>,
    request: &Request,
    compare: impl Fn(&(W, Text), &(W, Text)) -> Ordering,
) -> Vec<Text> {
    rows.sort_by(|a, b| {
        if request.is_descending {
            compare(b, a)
        } else {
            compare(a, b)
        }
    });
    let window = request.window(rows.len());
    rows.drain(window).map(|(_, element)| element).collect()
}

fn gather(
    keys: &mut Keyspace,
    elements: Vec<Text>,
    gets: &[Pattern],
    limit_bytes: u64,
) -> Result<Vec<Option<Text>>, Error> {
    if gets.is_empty() {
        return Ok(elements.into_iter().map(Some).collect());
    }
    let (mut results, mut room_bytes) = (Vec::new(), limit_bytes as usize);
    for element in &elements {
        for pattern in gets {
            let found = pattern.look_up(keys, element);
            let bytes = size_of_val(&found) + found.as_ref().map_or(0, |it| it.len());
            room_bytes = room_bytes.checked_sub(bytes).ok_or(errors::LONG_SORT)?;
            results.push(found);
        }
    }
    Ok(results)
}

fn store(keys: &mut Keyspace, name: &[u8], results: &[Option<Text>]) {
    let old = keys.find(name);
    if results.is_empty() {
        return old.into_iter().for_each(|key| delete(keys, key, name));
    }
    match old.map(|key| keys.value(key).type_name()) {
        Some(old_type) => notify_overwrite(keys, name, old_type, Kind::List.name()),
        None => keys.notify(EventClasses::NEW, "new", name),
    }
    let key = keys.put(name, Content::Empty(Kind::List), None);
    for batch in results.chunks(BATCH_LEN) {
        let items: Vec<_> = batch
            .iter()
            .map(|it| it.as_deref().unwrap_or_default())
            .collect();
        let (end, items) = (End::Right, &items[..]);
        keys.apply(key, &Effect::List(ListEffect::Push { end, items }));
    }
    keys.notify(EventClasses::LIST, "sortstore", name);
}
