//! Giving each shard its part of a command whose keys are on several.

use std::num::NonZero;

use super::Frontend;
use super::dispatch::Request;
use super::forward::{follow_trail_to_all, head, weight};
use super::recent_keys::RecentKeys;
use super::runs::Flight;
use crate::base::{ClientId, ShardId, ShardSet};
use crate::command::spec::{Flags, Split, streams_keyword};
use crate::command::{Command, check_repeats};
use crate::config::Config;
use crate::executor::{Batch, Form, Head, Mode, Place, Round};
use crate::routing::Router;

/// Each shard gets a copy of a command's options, so there may be only so many.
const MOST_OPTIONS: usize = 8;
/// Commands share their lists up to this many keys in all, since they also share the time that those take.
const SHARED_KEYS: usize = 128;
const KEYS_AT_ONCE: usize = 8;

/// Whether a command on several shards can run in parts. One that fails as a whole does not.
#[inline(never)]
pub fn is_divisible(config: &Config, command: &Command, args: &[&[u8]]) -> bool {
    match command.spec.split {
        None => false,
        Some(Split::Sum | Split::Elements) => true,
        Some(Split::Pairs) => args.len() % 2 == 1,
        Some(Split::Streams) => streams_keyword(args).is_some_and(|keyword| {
            let (options, streams) = args.split_at(keyword + 1);
            options.len() <= MOST_OPTIONS
                && check_repeats(config, &streams[..streams.len() / 2]).is_ok()
        }),
    }
}

/// Whether each of its keys gets an answer. Such a command only reads.
#[inline]
pub fn is_answered_by_key(command: &Command) -> bool {
    matches!(command.spec.split, Some(Split::Elements | Split::Streams))
}

/// Finds the shards of keys.
#[derive(Default)]
pub struct Locator {
    recent_keys: RecentKeys,
    /// The shard of each key of the last command that could be split.
    noted: Vec<ShardId>,
    /// Those as a set.
    shards: ShardSet,
}

impl Locator {
    #[inline(always)]
    pub fn shard_of(&mut self, router: &Router, key: &[u8]) -> ShardId {
        self.recent_keys.shard_of(router, key)
    }

    /// The shards that a command needs. For one that can be split, it notes the shard of each key.
    #[inline(never)]
    pub fn locate(&mut self, router: &Router, command: &Command, args: &[&[u8]]) -> ShardSet {
        self.noted.clear();
        if let Some(index) = command.sole_key {
            return ShardSet::of(self.shard_of(router, args[index]));
        }
        match command.keys {
            [keys] if command.spec.split.is_some() => {
                let shard_at = |at: usize| self.recent_keys.shard_of(router, args[at]);
                self.noted.extend(keys.0.indices(args).map(shard_at));
                self.shards = self.noted.iter().copied().collect();
                self.shards
            }
            _ => command.shards(args, router),
        }
    }

    /// Of the command that it has just noted.
    #[inline]
    pub fn shards(&self) -> ShardSet {
        self.shards
    }
}

/// Commands in a row that are answered by key, and differ only in their keys. Each shard gets one
/// request with their options, and one list of its keys.
///
/// Nothing else may be added to the round while it is in use.
pub struct Listing<'r> {
    head: Head,
    /// The RESP from the command's name to its last option.
    options: &'r [u8],
    key_count: usize,
    /// Those that have their list.
    shards: ShardSet,
}

impl<'r> Listing<'r> {
    /// Adds a command that the locator has just noted. Its frame starts `input`.
    #[inline(never)]
    pub fn add(
        this: &mut Option<Self>,
        (round, flight): (&mut Round, &mut Flight),
        (head, request): (Head, &Request),
        locator: &Locator,
        input: &'r [u8],
    ) {
        let (Request { command, args, .. }, shards) = (*request, &locator.noted[..]);
        let has_ids = command.spec.split == Some(Split::Streams);
        let (options, keys) = args.split_at(args.len() - (1 + usize::from(has_ids)) * shards.len());
        let text = text_of(options, input);
        let fits = |it: &Self| {
            it.key_count + shards.len() <= SHARED_KEYS
                && it.head.command.id == command.id
                && it.options == text
        };
        this.take_if(|it| !fits(it));
        let this = this.get_or_insert_with(|| Self {
            head: Head {
                mode: Mode::Admitted,
                form: Form::EachKey,
                ..head
            },
            options: text,
            key_count: 0,
            shards: ShardSet::default(),
        });
        let (tag, (names, ids)) = (this.key_count as u8, keys.split_at(shards.len()));
        this.key_count += shards.len();
        if !this.shards.covers(locator.shards) {
            for shard in locator
                .shards
                .into_iter()
                .filter(|&it| !this.shards.contains(it))
            {
                begin_list(round.batch(shard), this.head, options, text);
            }
            this.shards = this.shards.union(locator.shards);
        }
        let places = flight.add_join(request, shards.len());
        match has_ids {
            true => add_keys(
                round,
                (shards, places),
                |at| [names[at], ids[at]],
                tag,
                input,
            ),
            false => add_keys(round, (shards, places), |at| [names[at]], tag, input),
        }
    }
}

/// Adds keys to the lists of their shards, and notes the place of each one's answer.
///
/// Of a few keys at a time, it takes those of one shard together. One by one, each would wait
/// until the CPU had found the end of its list.
#[inline(always)]
fn add_keys<'a, const N: usize>(
    round: &mut Round,
    (shards, places): (&[ShardId], &mut [Place]),
    key_at: impl Fn(usize) -> [&'a [u8]; N],
    tag: u8,
    input: &[u8],
) {
    for (chunk, shards) in shards.chunks(KEYS_AT_ONCE).enumerate() {
        let mut padded = [shards[0]; KEYS_AT_ONCE];
        match shards.first_chunk() {
            Some(&whole) => padded = whole,
            None => padded
                .iter_mut()
                .zip(shards)
                .for_each(|(to, from)| *to = *from),
        }
        // A bit for each key.
        let mut left = (1_u32 << shards.len()) - 1;
        while left != 0 {
            let shard = shards[left.trailing_zeros() as usize];
            let is_on_it = |at: usize| u32::from(padded[at] == shard) << at;
            let mut found = left & (0..KEYS_AT_ONCE).map(is_on_it).sum::<u32>();
            left &= !found;
            let batch = round.batch(shard);
            let mut place = batch.expect_answers(found.count_ones());
            let keys = std::iter::from_fn(|| {
                let at = chunk * KEYS_AT_ONCE + NonZero::new(found)?.trailing_zeros() as usize;
                found &= found - 1;
                (places[at], place) = (place, place.next());
                Some(key_at(at))
            });
            batch.keys.extend(tag, keys, input);
        }
    }
}

/// The part of `input` from the first of `args` to the last.
#[inline]
fn text_of<'r>(args: &[&[u8]], input: &'r [u8]) -> &'r [u8] {
    let offset = |pointer: *const u8| pointer.addr() - input.as_ptr().addr();
    &input[offset(args[0].as_ptr())..offset(args[args.len() - 1].as_ptr_range().end)]
}

/// `options` begin with the command's name, and lie in `text`.
#[inline(never)]
fn begin_list(batch: &mut Batch, head: Head, options: &[&[u8]], text: &[u8]) {
    batch.requests.push(head, options, text);
    batch.keys.begin();
}

impl Frontend {
    pub(super) fn forward_split(
        &mut self,
        round: &mut Round,
        id: ClientId,
        shards: ShardSet,
        request: &Request,
    ) {
        let (client, command) = (&mut self.clients[id], request.command);
        follow_trail_to_all(round, client, shards, command.has(Flags::WRITE));
        let head = head(client, command, Mode::Admitted, Form::Part);
        let weight = weight(command, request.frame.len());
        let flight = self.runs.continue_run(round.number(), id, client, weight);
        split((round, flight), (head, request), shards, &self.locator);
        flight.extend_run(shards);
    }
}

/// Gives each of the shards its keys of a command that the locator has just noted.
pub fn split(
    to: (&mut Round, &mut Flight),
    call: (Head, &Request),
    shards: ShardSet,
    locator: &Locator,
) {
    match is_answered_by_key(call.0.command) {
        true => Listing::add(&mut None, to, call, locator, call.1.frame),
        false => add_parts(to, call, shards, &locator.noted),
    }
}

/// For a command of which each shard gives one answer.
fn add_parts(
    (round, flight): (&mut Round, &mut Flight),
    (head, request): (Head, &Request),
    shards: ShardSet,
    noted: &[ShardId],
) {
    let (Request { args, frame, .. }, form) = (*request, Form::Part);
    for (shard, place) in shards
        .into_iter()
        .zip(flight.add_join(request, shards.len()))
    {
        let batch = round.batch(shard);
        begin_list(batch, Head { form, ..head }, &args[..1], args[0]);
        batch.write_bytes += request.write_bytes();
        *place = batch.expect_answers(1);
    }
    let has_values = head.command.spec.split == Some(Split::Pairs);
    for (index, &shard) in noted.iter().enumerate() {
        let keys = &mut round.batch(shard).keys;
        match has_values {
            true => keys.extend(0, [[args[1 + 2 * index], args[2 + 2 * index]]], frame),
            false => keys.extend(0, [[args[1 + index]]], frame),
        }
    }
}
