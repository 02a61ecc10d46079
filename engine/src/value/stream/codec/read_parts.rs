//! Puts a stream together from its parts. Sealed blocks are taken as they are, without decoding.

use super::fields::{Ids, read_format_1_retry, read_ids, read_retry};
use super::{order, part_tag as tag};
use crate::disk::bulk::{Place, Source};
use crate::disk::cold::Age;
use crate::disk::wire::{Input, Malformed};
use crate::value::codec::{Field, UNKNOWN_PART as UNKNOWN, load_blob, read_bounded, require};
use crate::value::stream::entries::{self, Body, Outline, SealedBlock};
use crate::value::stream::{ConsumerId, Delivery, Draft, Idempotency, Remembered, Retry, Stream};

impl From<entries::Malformed> for Malformed {
    fn from(error: entries::Malformed) -> Self {
        Self(match error {
            entries::Malformed::Outline => "a block's outline is malformed",
            entries::Malformed::Entries => "a block's entries do not match its outline",
            entries::Malformed::Order => "a block is out of order",
        })
    }
}

pub struct StreamReader {
    draft: Draft,
    /// The last one that was read.
    producer: Option<Box<[u8]>>,
    /// Those of the last group, in the order in which they came.
    consumers: Vec<ConsumerId>,
    ids: Ids,
}

impl StreamReader {
    pub fn start(input: &mut Input) -> Result<Self, Malformed> {
        let (counters, limits) = (Field::read(input)?, Field::read(input)?);
        let totals = (read_bounded(input)?, read_bounded(input)?);
        Ok(Self {
            draft: Draft::new(counters, Idempotency::restore(limits, totals)),
            producer: None,
            consumers: Vec::new(),
            ids: Ids::new(),
        })
    }

    pub fn read_part(
        &mut self,
        tag: u8,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<(), Malformed> {
        match tag {
            tag::FIRST_ADDED => self.read_first_added(input),
            tag::TRIMMED => self.read_last_trimmed(input),
            tag::RETENTION => self.read_retention(input),
            tag::SEALED_BLOCK => self.read_sealed_block(input, source),
            tag::OPEN_BLOCK => self.read_open_block(input),
            tag::DELAYS => self.read_delays(input),
            tag::DELAY_LEAF => self.draft.delays().ok_or(UNKNOWN)?.read_leaf(input, source),
            tag::PRODUCER => self.read_producer(input),
            tag::MESSAGE => self.read_message(input),
            tag::GROUP => self.read_group(input),
            tag::FORMAT_1_RETRY => self.restore_retry(read_format_1_retry(input)?),
            tag::RETRY => self.restore_retry(read_retry(input)?),
            tag::COUNTS => self.read_counts(input),
            tag::ORDER => order::read_head(input, self.draft.last_group().ok_or(UNKNOWN)?),
            tag::LINE => order::read_line(input, self.draft.last_group().ok_or(UNKNOWN)?),
            tag::CONSUMER => self.read_consumer(input),
            tag::PENDING => self.read_pending(input),
            _ => Err(UNKNOWN),
        }
    }

    pub fn finish(self) -> Result<Box<Stream>, Malformed> {
        let stream = self.draft.finish();
        let stream = stream.ok_or(Malformed("a stream's counters are behind its entries"))?;
        Ok(Box::new(stream))
    }

    fn read_first_added(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let is_new = self.draft.restore_first_added(Field::read(input)?);
        require(is_new, "the first added ID comes twice")
    }

    fn read_last_trimmed(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let fits = self.draft.restore_last_trimmed(Field::read(input)?);
        require(fits, "the last trimmed ID comes twice or is out of range")
    }

    fn read_retention(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let retention: Option<_> = Field::read(input)?;
        let fits = retention.is_some_and(|it| self.draft.restore_retention(it));
        require(fits, "a retention policy is empty or comes twice")
    }

    fn read_sealed_block(
        &mut self,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<(), Malformed> {
        let outline = Outline::decode(&mut input.0)?;
        let place = Place::read(input)?;
        if let Some(body) = source.defer(place).map(Body::Late) {
            let block = SealedBlock { outline, body };
            return Ok(self.draft.entries().restore_sealed(block)?);
        }
        let Some(mut bytes) = load_blob(place, source)? else {
            return Ok(());
        };
        let catalog = source.cools(place);
        if catalog.is_none() {
            bytes = source.share(place, bytes);
        }
        let (block, entries) = (SealedBlock::new(outline, bytes), self.draft.entries());
        require(
            !source.verifies() || block.verify().is_ok(),
            "a block cannot be decoded",
        )?;
        entries.restore_sealed(block)?;
        if let Some(catalog) = catalog {
            entries.cool(catalog, Age::ANY, &mut { u64::MAX });
        }
        Ok(())
    }

    fn read_open_block(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let outline = Outline::decode(&mut input.0)?;
        let bytes = input.bytes()?.to_vec();
        Ok(self.draft.entries().restore_tail(outline, bytes)?)
    }

    fn read_delays(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let is_new = self.draft.begin_delays(input.number()?);
        require(is_new, "delayed entries come twice")
    }

    fn read_producer(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let (name, check_ms) = (input.bytes()?, input.number()?);
        self.producer = Some(name.into());
        let is_new = self.draft.idempotency().restore_producer(name, check_ms);
        require(is_new, "a producer comes twice")
    }

    fn read_message(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let producer = self.producer.as_ref().ok_or(UNKNOWN)?;
        let remembered = Remembered {
            message: input.bytes()?,
            id: Field::read(input)?,
            expires_ms: input.number()?,
        };
        let fits = self
            .draft
            .idempotency()
            .restore_message(producer, remembered);
        require(fits, "a message comes twice or out of order")
    }

    fn read_group(&mut self, input: &mut Input) -> Result<(), Malformed> {
        self.consumers.clear();
        let is_last = self.draft.add_group(input.bytes()?, Field::read(input)?);
        require(is_last, "a group is out of order")
    }

    fn read_counts(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let group = self.draft.last_group().ok_or(UNKNOWN)?;
        group.count(Field::read(input)?);
        Ok(())
    }

    fn restore_retry(&mut self, retry: Option<Retry<&[u8]>>) -> Result<(), Malformed> {
        let group = self.draft.last_group().ok_or(UNKNOWN)?;
        let fits = retry.is_some() && group.retry().is_none();
        group.set_retry(retry);
        require(fits, "a retry policy is empty or comes twice")
    }

    fn read_consumer(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let group = self.draft.last_group().ok_or(UNKNOWN)?;
        let id = group.restore_consumer(input.bytes()?, read_bounded(input)?, Field::read(input)?);
        self.consumers
            .push(id.ok_or(Malformed("a consumer comes twice"))?);
        Ok(())
    }

    fn read_pending(&mut self, input: &mut Input) -> Result<(), Malformed> {
        let pending = &mut self.draft.last_group().ok_or(UNKNOWN)?.pending;
        let number: usize = input.narrow()?;
        require(
            number <= self.consumers.len(),
            "a pending entry's owner is unknown",
        )?;
        let delivery = Delivery {
            owner: number.checked_sub(1).map(|index| self.consumers[index]),
            time_ms: read_bounded(input)?,
            count: read_bounded(input)?,
        };
        self.ids.clear();
        let ids = read_ids(input, &mut self.ids)?;
        let len = pending.len() + ids.len() as u64;
        pending.assign(ids, |_| delivery);
        require(pending.len() == len, "an entry is pending twice")
    }
}
