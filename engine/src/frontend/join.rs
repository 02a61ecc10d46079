//! Making one reply of the answers to the parts of a split command.

use std::ops::Range;

use ringtide_resp::{Protocol, Token, Writer, token};

use crate::client::{Splice, Withheld};
use crate::command::spec::Split;
use crate::command::{Command, Error};
use crate::executor::{Answers, Runner};

#[inline(always)]
pub fn copy(answers: &mut Answers, numbers: Range<usize>, out: &mut Vec<u8>, splice: &mut Splice) {
    if answers.are_plain() {
        return out.extend_from_slice(answers.bytes_of(numbers));
    }
    for number in numbers {
        out.extend_from_slice(answers.bytes_of(number..number + 1));
        if let Some(streamed) = answers.take_streamed(number) {
            splice.add(out, streamed);
        }
    }
}

/// The answers to the parts of one command, so far.
pub struct Join {
    command: &'static Command,
    split: Split,
    /// Of the integers, or else of the answers that are not empty.
    sum: i64,
    /// Where in the output the reply starts.
    start: usize,
    splice: Splice,
    error: Option<Error>,
}

impl Join {
    #[inline]
    pub fn begin(command: &'static Command, out: &[u8]) -> Self {
        Self {
            command,
            split: command.spec.split.expect("it was split"),
            sum: 0,
            start: out.len(),
            splice: Splice::default(),
            error: None,
        }
    }

    pub fn add(&mut self, answers: &mut Answers, number: usize, out: &mut Vec<u8>) {
        match (self.split, answers.bytes_of(number..number + 1)) {
            (_, [b'-', text @ .., _, _]) => {
                self.error.get_or_insert_with(|| Error::join(&[text]));
            }
            (Split::Sum, answer) => match token(answer) {
                Ok(Some((Token::Integer(count), _))) => self.sum += count,
                _ => panic!("a part of a sum is a count"),
            },
            // They are alike, and one is kept.
            (Split::Pairs, _) if self.sum > 0 => {}
            (_, []) if answers.are_plain() => {}
            _ => {
                let before = (out.len(), self.splice.len());
                copy(answers, number..number + 1, out, &mut self.splice);
                self.sum += i64::from((out.len(), self.splice.len()) != before);
            }
        }
    }

    #[inline]
    pub fn finish(
        self,
        runner: &mut Runner,
        protocol: Protocol,
        out: &mut Vec<u8>,
        splice: &mut Splice,
    ) {
        if let Some(error) = &self.error {
            return runner.fail(self.command, error, out, self.start);
        }
        let count = self.sum as usize;
        match self.split {
            Split::Pairs => {}
            Split::Sum => Writer::new(out, protocol).integer(self.sum),
            Split::Streams if count == 0 => Writer::new(out, protocol).null_array(),
            Split::Streams | Split::Elements => {
                let streamed = self.splice.finish(out);
                let end = out.len();
                match (self.split, protocol) {
                    (Split::Streams, Protocol::Resp3) => Writer::new(out, protocol).map(count),
                    _ => Writer::new(out, protocol).array(count),
                }
                let header_len = out.len() - end;
                out[self.start..].rotate_right(header_len);
                if let Some(rest) = streamed {
                    let rest = Withheld::if_on_disk(rest, out, self.start);
                    splice.add(out, rest);
                }
            }
        }
    }
}
