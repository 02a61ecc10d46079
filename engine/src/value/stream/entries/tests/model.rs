//! `Entries` against a list of lists.

use fastrand::Rng;

use super::generate::{Shapes, id_after};
use super::stored::reload;
use super::{Fields, append, resp, write_all};
use crate::value::stream::entries::trim::Trim;
use crate::value::stream::entries::{BlockLimits, Direction, Entries, Precision, TrimRule};
use crate::value::stream::id::StreamId;

/// A deleted entry keeps its place, without its fields.
type Block = Vec<(StreamId, Option<Fields>)>;

#[derive(Clone, Default)]
struct Model {
    blocks: Vec<Block>,
    open: bool,
}

fn live(block: &Block) -> impl DoubleEndedIterator<Item = (StreamId, &Fields)> {
    block
        .iter()
        .filter_map(|(id, fields)| Some((*id, fields.as_ref()?)))
}

impl Model {
    fn live(&self) -> impl DoubleEndedIterator<Item = (StreamId, &Fields)> {
        self.blocks.iter().flat_map(live)
    }

    fn ids(&self) -> Vec<StreamId> {
        self.live().map(|(id, _)| id).collect()
    }

    fn append(&mut self, id: StreamId, fields: Fields, max_entries: u64) {
        match self.blocks.last_mut() {
            Some(block) if self.open && (block.len() as u64) < max_entries => {
                block.push((id, Some(fields)));
            }
            _ => self.blocks.push(vec![(id, Some(fields))]),
        }
        self.open = true;
    }

    fn delete(&mut self, doomed: impl Fn(StreamId) -> bool) -> u64 {
        let entries = self.blocks.iter_mut().flatten();
        let gone = entries.filter_map(|(id, fields)| fields.take_if(|_| doomed(*id)));
        let count = gone.count() as u64;
        let alive = |block: &Block| live(block).next().is_some();
        self.open &= self.blocks.last().is_some_and(alive);
        self.blocks.retain(alive);
        count
    }

    fn plan_trim(&self, rule: TrimRule, precision: Precision) -> Option<Trim> {
        let ids = self.ids();
        let spare = match rule {
            TrimRule::MaxLen(len) => ids.len().saturating_sub(len as usize),
            TrimRule::MinId(min) => ids.partition_point(|id| *id < min),
        };
        let mut count = spare;
        if let Precision::WholeBlocks { limit } = precision {
            count = 0;
            for block in &self.blocks {
                let next = count + live(block).count();
                let held = matches!(rule, TrimRule::MinId(min) if block[block.len() - 1].0 >= min);
                if next > spare || held || (limit != 0 && next as u64 > limit) {
                    break;
                }
                count = next;
            }
        }
        Some(Trim {
            through: ids[count.checked_sub(1)?],
            count: count as u64,
        })
    }
}

/// A live or deleted ID, or one beside it.
fn near(rng: &mut Rng, model: &Model) -> StreamId {
    if model.blocks.is_empty() || rng.u8(..20) == 0 {
        return [StreamId::MIN, StreamId::MAX][rng.usize(..2)];
    }
    let newest = model.blocks.len() - 1;
    let block = &model.blocks[rng.usize(..=newest + newest / 4).min(newest)];
    let id = block[rng.usize(..=block.len()).min(block.len() - 1)].0;
    [id, id, id.next().unwrap(), id.previous().unwrap()][rng.usize(..4)]
}

fn check_figures(entries: &Entries, model: &Model) {
    let ids = model.ids();
    assert_eq!(entries.len(), ids.len() as u64);
    assert_eq!(entries.is_empty(), ids.is_empty());
    assert_eq!(entries.first_id(), ids.first().copied());
    assert_eq!(entries.last_id(), ids.last().copied());
    assert_eq!(entries.block_count(), model.blocks.len());
    let sizes = model.blocks.iter().map(|block| live(block).count() as u64);
    assert!(entries.blocks().map(|block| block.live()).eq(sizes));
}

fn check_range(rng: &mut Rng, entries: &Entries, model: &Model) {
    let (first, last) = (near(rng, model), near(rng, model));
    let within = |(id, _): &(StreamId, &Fields)| (first..=last).contains(id);
    let mut expected: Vec<_> = model.live().filter(within).collect();
    let ids = expected.iter().map(|(id, _)| *id);
    assert!(entries.ids(first, last).eq(ids));
    let direction = [Direction::Forward, Direction::Backward][rng.usize(..2)];
    if direction == Direction::Backward {
        expected.reverse();
    }
    let limit = [0, 1, 2, 20, u64::MAX][rng.usize(..5)];
    expected.truncate(limit as usize);
    let (mut out, mut seen) = (Vec::new(), Vec::new());
    let count = entries.write_range(first, last, direction, limit, &mut out, |id| seen.push(id));
    assert_eq!(count, expected.len() as u64);
    assert_eq!(entries.count_range(first, last, limit), count);
    assert!(seen.iter().eq(expected.iter().map(|(id, _)| id)));
    let bytes: Vec<_> = expected.iter().map(|(id, f)| resp(*id, f)).collect();
    assert_eq!(out, bytes.concat());
}

fn check_reads_by_id(rng: &mut Rng, entries: &Entries, model: &Model) {
    let mut ids: Vec<_> = (0..16).map(|_| near(rng, model)).collect();
    ids[..14].sort();
    let mut reader = entries.reader();
    let names = model.live().flat_map(|(_, f)| f.iter().step_by(2));
    let name = rng
        .choice(Vec::from_iter(names))
        .cloned()
        .unwrap_or_default();
    let mut values = entries.values(&name);
    for id in ids {
        let fields = model.live().find(|entry| entry.0 == id).map(|(_, f)| f);
        let pair = fields.and_then(|f| f.chunks(2).find(|pair| pair[0] == name));
        assert_eq!(values.of(id), pair.map(|pair| &pair[1][..]));
        let mut out = Vec::new();
        assert_eq!(entries.contains(id), fields.is_some());
        assert_eq!(reader.contains(id), fields.is_some());
        assert_eq!(reader.write_entry(id, &mut out), fields.is_some());
        assert_eq!(out, fields.map(|f| resp(id, f)).unwrap_or_default());
        assert_eq!(entries.fields(id).as_ref(), fields);
    }
}

/// Returns how many entries went.
fn trim(entries: &mut Entries, through: StreamId) -> u64 {
    let before = entries.len();
    entries.trim_through(through);
    before - entries.len()
}

fn check_plan(rng: &mut Rng, entries: &Entries, model: &Model) -> Option<Trim> {
    let rule = match rng.u8(..3) {
        0 => TrimRule::MaxLen(rng.u64(..=entries.len() + 1)),
        1 => TrimRule::MaxLen(entries.len().saturating_sub(rng.u64(..3))),
        _ => TrimRule::MinId(near(rng, model)),
    };
    let overlap = |pair: &[Block]| pair[0][pair[0].len() - 1].0 >= pair[1][0].0;
    let overlapping = model.blocks.windows(2).any(overlap);
    let precision = match [0, rng.u64(1..40), u64::MAX][rng.usize(..3)] {
        u64::MAX => Precision::Exact,
        // A deleted ID that later blocks have gone back below may or may not keep its block.
        _ if overlapping && matches!(rule, TrimRule::MinId(_)) => Precision::Exact,
        limit => Precision::WholeBlocks { limit },
    };
    let plan = entries.plan_trim(rule, precision);
    let expected = model.plan_trim(rule, precision);
    assert_eq!(plan, expected, "{rule:?} {precision:?}");
    plan
}

fn run(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let limits = BlockLimits {
        max_entries: [1, 3, 10, 100][rng.usize(..4)],
        max_bytes: 0,
    };
    let shapes = Shapes::new(rng);
    let (mut entries, mut model) = (Entries::default(), Model::default());
    let mut snapshots = Vec::new();
    for _ in 0..400 {
        let id = near(rng, &model);
        match rng.u8(..100) {
            0 => snapshots.push((entries.clone(), model.clone())),
            1 => entries = reload(&entries),
            2 if rng.bool() => assert_eq!(trim(&mut entries, id), model.delete(|old| old <= id)),
            3 => {
                if let Some(Trim { through, count }) = check_plan(rng, &entries, &model) {
                    assert_eq!(trim(&mut entries, through), count);
                    model.delete(|old| old <= through);
                }
            }
            4..14 => assert_eq!(entries.delete(id), model.delete(|old| old == id) == 1),
            14..24 => drop(check_plan(rng, &entries, &model)),
            24..34 => check_range(rng, &entries, &model),
            34..38 => check_reads_by_id(rng, &entries, &model),
            38..48 => check_figures(&entries, &model),
            _ => {
                // Only live IDs bind the next one, as after XSETID.
                let last = entries.last_id().unwrap_or_default();
                // Only a block of IDs such as the server makes is packed.
                let id = match last.next().filter(|_| rng.u8(..4) > 0) {
                    Some(next) => next,
                    None => id_after(rng, last),
                };
                let fields = shapes.fields(rng);
                append(&mut entries, id, &fields, limits);
                model.append(id, fields, limits.max_entries);
            }
        }
    }
    snapshots.push((entries, model));
    for (entries, model) in snapshots {
        check_figures(&entries, &model);
        let all: Vec<_> = model.live().map(|(id, fields)| resp(id, fields)).collect();
        assert_eq!(write_all(&entries), all.concat());
    }
}

#[test]
fn entries_and_their_snapshots_behave_as_a_list_of_blocks() {
    (0..40).for_each(run);
}
