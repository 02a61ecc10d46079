//! JSON as Lua values.

use std::borrow::Cow;

use serde_bytes::ByteBuf;

use super::{ARRAY_MARK, Settings};
use crate::script::library::Raise;
use crate::script::stack::{Stack, Value};

enum Token<'a> {
    Mark(u8),
    Scalar(Value<'static>),
    String(Cow<'a, [u8]>),
    End,
    Invalid(&'static str),
}

struct Reader<'a> {
    text: &'a [u8],
    rest: &'a [u8],
    /// Where the last token began.
    offset: usize,
    settings: Settings,
}

pub fn push_document(text: &[u8], settings: Settings, stack: &mut Stack) -> Result<(), Raise> {
    let mut reader = Reader {
        text,
        rest: text,
        offset: 0,
        settings,
    };
    let first = reader.token();
    reader.push_value(first, stack, 0)?;
    match reader.token() {
        Token::End => Ok(()),
        other => Err(reader.unexpected("the end", &other)),
    }
}

impl<'a> Reader<'a> {
    fn push_value(&mut self, first: Token, stack: &mut Stack, depth: usize) -> Result<(), Raise> {
        match first {
            Token::Scalar(value) => stack.push(value),
            Token::String(bytes) => stack.push(Value::String(&bytes)),
            Token::Mark(b'[' | b'{') if depth >= self.settings.decode_depth => {
                let (depth, position) = (depth + 1, self.offset + 1);
                let lead = "Found too many nested data structures";
                return Err(format!("{lead} ({depth}) at character {position}").into());
            }
            Token::Mark(b'[') => self.push_array(stack, depth + 1)?,
            Token::Mark(b'{') => self.push_object(stack, depth + 1)?,
            other => return Err(self.unexpected("value", &other)),
        }
        Ok(())
    }

    fn push_array(&mut self, stack: &mut Stack, depth: usize) -> Result<(), Raise> {
        stack.reserve()?;
        let table = stack.push_table(0, 0);
        if self.settings.marks_arrays {
            let metatable = stack.push_table(0, 1);
            stack.set_field(metatable, ARRAY_MARK, Value::Boolean(true));
            stack.set_metatable(table);
        }
        for index in 1.. {
            match self.token() {
                Token::Mark(b']') if index == 1 => break,
                item => self.push_value(item, stack, depth)?,
            }
            stack.set_item(table, index);
            match self.token() {
                Token::Mark(b',') => {}
                Token::Mark(b']') => break,
                other => return Err(self.unexpected("comma or array end", &other)),
            }
        }
        Ok(())
    }

    fn push_object(&mut self, stack: &mut Stack, depth: usize) -> Result<(), Raise> {
        stack.reserve()?;
        let table = stack.push_table(0, 0);
        for count in 0_usize.. {
            match self.token() {
                Token::Mark(b'}') if count == 0 => break,
                Token::String(name) => stack.push(Value::String(&name)),
                other => return Err(self.unexpected("object key string", &other)),
            }
            let value = match self.token() {
                Token::Mark(b':') => self.token(),
                other => return Err(self.unexpected("colon", &other)),
            };
            self.push_value(value, stack, depth)?;
            stack.set_pair(table);
            match self.token() {
                Token::Mark(b',') => {}
                Token::Mark(b'}') => break,
                other => return Err(self.unexpected("comma or object end", &other)),
            }
        }
        Ok(())
    }

    fn token(&mut self) -> Token<'a> {
        self.rest = self.rest.trim_ascii_start();
        self.offset = self.text.len() - self.rest.len();
        let (token, len) = match self.rest {
            [] | [0, ..] => (Token::End, 0),
            [mark @ (b'[' | b']' | b'{' | b'}' | b',' | b':'), ..] => (Token::Mark(*mark), 1),
            [b'"', ..] => self.string(),
            rest if rest.starts_with(b"true") => (Token::Scalar(Value::Boolean(true)), 4),
            rest if rest.starts_with(b"false") => (Token::Scalar(Value::Boolean(false)), 5),
            rest if rest.starts_with(b"null") => (Token::Scalar(Value::Null), 4),
            _ => self.number(),
        };
        self.rest = &self.rest[len..];
        token
    }

    fn string(&mut self) -> (Token<'a>, usize) {
        let body = &self.rest[1..];
        let plain_len = memchr::memchr2(b'"', b'\\', body).unwrap_or(body.len());
        if body.get(plain_len) == Some(&b'"') {
            return (Token::String(body[..plain_len].into()), plain_len + 2);
        }
        let mut strings = serde_json::Deserializer::from_slice(self.rest).into_iter::<ByteBuf>();
        match strings.next() {
            Some(Ok(bytes)) => (
                Token::String(bytes.into_vec().into()),
                strings.byte_offset(),
            ),
            Some(Err(error)) if error.is_syntax() => {
                self.offset += 1 + plain_len;
                (Token::Invalid("invalid escape code"), 0)
            }
            _ => {
                self.offset = self.text.len();
                (Token::Invalid("unexpected end of string"), 0)
            }
        }
    }

    fn number(&self) -> (Token<'a>, usize) {
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let word = &self.rest[..self.rest.iter().take_while(is_part).count()];
        let word = str::from_utf8(word).expect("it is ASCII");
        let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
        let is_standard = !word.starts_with('+')
            && match unsigned.as_bytes() {
                [b'0', b'0'..=b'9' | b'x' | b'X', ..] => false,
                digits => digits.first().is_some_and(u8::is_ascii_digit),
            };
        let number = match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16)
                .ok()
                .map(|magnitude| magnitude as f64 * if word.starts_with('-') { -1.0 } else { 1.0 }),
            None => word.parse().ok().filter(|_| !word.starts_with('.')),
        };
        match number.filter(|_| is_standard || self.settings.decodes_invalid) {
            Some(number) => (Token::Scalar(Value::Number(number)), word.len()),
            None if word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => {
                (Token::Invalid("invalid number"), 0)
            }
            None => (Token::Invalid("invalid token"), 0),
        }
    }

    #[cold]
    fn unexpected(&self, wanted: &str, token: &Token) -> Raise {
        let found = match token {
            Token::Mark(b'{') => "T_OBJ_BEGIN",
            Token::Mark(b'}') => "T_OBJ_END",
            Token::Mark(b'[') => "T_ARR_BEGIN",
            Token::Mark(b']') => "T_ARR_END",
            Token::Mark(b':') => "T_COLON",
            Token::Mark(_) => "T_COMMA",
            Token::Scalar(Value::Number(_)) => "T_NUMBER",
            Token::Scalar(Value::Boolean(_)) => "T_BOOLEAN",
            Token::Scalar(_) => "T_NULL",
            Token::String(_) => "T_STRING",
            Token::End => "T_END",
            Token::Invalid(what) => what,
        };
        let position = self.offset + 1;
        format!("Expected {wanted} but found {found} at character {position}").into()
    }
}
