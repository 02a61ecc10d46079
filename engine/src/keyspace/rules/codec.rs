//! Rules as they are stored. A log's record has the patterns that changed, and a snapshot has all.
//!
//! | part | stored as |
//! | --- | --- |
//! | rules | the version; the number of stream patterns, and each; the number of channel patterns, and each |
//! | stream pattern | the pattern as bytes; a retention; a retry |
//! | channel pattern | the pattern as bytes; a byte with 1 for last values, plus 2 for conflation |

use super::{ChannelPolicy, Rules, StreamDefaults};
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::value::codec::{Field, read_bounded, require};
use crate::value::stream::{read_retry, write_retry};

const KEEPS_LAST: u8 = 1;
const CONFLATES: u8 = 2;

impl Rules {
    pub fn write(&self, out: &mut Vec<u8>) {
        put_number(out, self.version);
        put_number(out, self.streams.iter().len() as u64);
        for (pattern, defaults) in self.streams.iter() {
            let retry = defaults
                .retry
                .as_ref()
                .map(|it| it.with_names(|key| &**key));
            put_bytes(out, pattern);
            defaults.retention.put(out);
            write_retry(out, retry);
        }
        put_number(out, self.channels.iter().len() as u64);
        for (pattern, policy) in self.channels.iter() {
            put_bytes(out, pattern);
            out.push(
                u8::from(policy.keeps_last) * KEEPS_LAST + u8::from(policy.conflates) * CONFLATES,
            );
        }
    }

    pub fn read(input: &mut Input) -> Result<Self, Malformed> {
        let mut rules = Self {
            version: read_bounded(input)?,
            ..Self::default()
        };
        for _ in 0..input.number()? {
            let (pattern, retention) = (input.bytes()?, Field::read(input)?);
            let retry = read_retry(input)?.map(|it| it.with_names(|key| (*key).into()));
            (rules.streams).insert(pattern, StreamDefaults { retention, retry });
        }
        for _ in 0..input.number()? {
            let (pattern, bits) = (input.bytes()?, input.byte()?);
            require(
                bits <= KEEPS_LAST | CONFLATES,
                "a policy has an unknown option",
            )?;
            let policy = ChannelPolicy {
                keeps_last: bits & KEEPS_LAST != 0,
                conflates: bits & CONFLATES != 0,
            };
            rules.channels.insert(pattern, policy);
        }
        Ok(rules)
    }
}
