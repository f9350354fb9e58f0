//! Selection on the CPU. A task takes some whole segments, and shares a long one out among further tasks.

mod few;
mod keys;
mod ranks;
mod short_rows;
mod top;

use std::ops::Range;

use self::keys::{Items, Key, Placed, Reader};
use self::ranks::{Found, Quantile};
use self::short_rows::{LONGEST_ROW, ShortRows};
use self::top::Top;
use super::job::{Goal, Job, Parts, Rule};
use crate::backend::cpu::indices::HostOffsets;
use crate::backend::cpu::staging::store;
use crate::backend::cpu::threads::map_tasks;
use crate::base::dtype::DType;
use crate::base::error::{Result, reserved};
use crate::base::number::Scalar;
use crate::sort::cpu::column::Column;

/// About what a task reads or writes.
const TASK_ITEMS: usize = 1 << 14;
const MOST_TASK_SEGMENTS: usize = 1 << 10;

pub fn select(job: &Job) -> Result<()> {
    let is_narrow = job.items.dtype.size() <= 4;
    match job.indices {
        None if is_narrow => in_tasks::<u32>(job),
        None => in_tasks::<u64>(job),
        Some(_) if is_narrow && job.items.count() <= u32::MAX as usize => in_tasks::<Placed<u64>>(job),
        Some(_) => in_tasks::<Placed<u128>>(job),
    }
}

/// A thread's buffers.
#[derive(Default)]
struct Worker<K: Key> {
    reader: Reader<K>,
    keys: Vec<K>,
    bounds: [Vec<usize>; 2],
    /// The results of a task: items as their bits, or else floats, and any positions.
    bits: Vec<u64>,
    floats: Vec<f64>,
    positions: Vec<i64>,
}

fn in_tasks<K: Key>(job: &Job) -> Result<()> {
    let (segments, k) = (job.parts.count(), if let Goal::Top { k, .. } = job.goal { k } else { 1 });
    let each = (TASK_ITEMS / k.max(job.items.count() / segments)).clamp(1, MOST_TASK_SEGMENTS);
    let items = Items { column: Column::new(&job.items), coding: job.coding, last_number: job.last_number() };
    let outcomes = map_tasks(segments.div_ceil(each), |worker: &mut Worker<K>, task| {
        let own = task * each..segments.min((task + 1) * each);
        let reach = worker.read_bounds(job, &own);
        match (job.goal, &job.parts) {
            (
                Goal::Quantiles { q: &[q], first, rule, are_sorted: false },
                &Parts::Rows { len: len @ 1..=LONGEST_ROW, .. },
            ) if !K::IS_TAGGED => {
                let mut reader = std::mem::take(&mut worker.reader);
                let rows = ShortRows { items, rows: own.clone(), len };
                rows.find(q, rule, &mut reader, |found| worker.add_quantile(job, rule, 0, found));
                worker.reader = reader;
                worker.write(job, first * segments + own.start);
                Ok(())
            }
            (Goal::Top { k, empty }, _) => {
                worker.top(job, items, reach, (k, empty)).map(|()| worker.write(job, own.start * k))
            }
            (Goal::Quantiles { q, first, rule, are_sorted }, _) => q.iter().zip(first..).try_for_each(|(&q, row)| {
                for at in 0..own.len() {
                    let quantile = Quantile { items, segment: worker.segment(at), q, rule, reach };
                    let found = if are_sorted {
                        quantile.pick()
                    } else {
                        quantile.find(&mut worker.reader, &mut worker.keys)?
                    };
                    worker.add_quantile(job, rule, quantile.segment.start, found);
                }
                worker.write(job, (row * segments + own.start) << usize::from(K::IS_TAGGED));
                Ok(())
            }),
        }
    });
    outcomes?.into_iter().collect()
}

fn position(job: &Job, start: usize, key: impl Key) -> i64 {
    let Some(order) = &job.order else { return (key.tag() + if job.is_absolute { start } else { 0 }) as i64 };
    HostOffsets::new(order).get(start + key.tag()) as i64
}

impl<K: Key> Worker<K> {
    /// Gives the end of the items that follow one another from the first of these segments, or else 0.
    fn read_bounds(&mut self, job: &Job, segments: &Range<usize>) -> usize {
        let (lists, are_consecutive) = match &job.parts {
            &Parts::Rows { len, .. } => ([0, 1].map(|side| (HostOffsets::Even(len), side)), true),
            Parts::Ragged { begins, ends, are_consecutive, .. } => {
                ([begins, ends].map(|list| (HostOffsets::new(list), 0)), *are_consecutive)
            }
        };
        for (bounds, (list, skipped)) in self.bounds.iter_mut().zip(lists) {
            bounds.resize(segments.len(), 0);
            list.read(segments.start + skipped, bounds, |bound| bound.min(job.items.count() as u64) as usize);
        }
        if are_consecutive { self.bounds[1][segments.len() - 1] } else { 0 }
    }

    fn segment(&self, at: usize) -> Range<usize> {
        self.bounds[0][at].min(self.bounds[1][at])..self.bounds[1][at]
    }

    fn top(&mut self, job: &Job, items: Items, reach: usize, (k, empty): (usize, u64)) -> Result<()> {
        let count = self.bounds[0].len() * k;
        if self.bits.capacity() < count {
            (self.bits, self.positions) = (reserved(count)?, reserved(count)?);
        }
        for at in 0..self.bounds[0].len() {
            let segment = self.segment(at);
            if !segment.is_empty() {
                let top = Top { items, segment: segment.clone(), k: k.min(segment.len()), reach };
                top.find(&mut self.reader, &mut self.keys)?;
                for &key in &self.keys {
                    let mut bits = [0];
                    items.column.read(segment.start + key.tag(), &mut bits);
                    self.bits.push(bits[0]);
                    self.positions.push(position(job, segment.start, key));
                }
            }
            self.bits.resize((at + 1) * k, empty);
            self.positions.resize((at + 1) * k, -1);
        }
        Ok(())
    }

    #[inline(always)]
    fn add_quantile(&mut self, job: &Job, rule: Rule, start: usize, found: Found<K>) {
        let (coding, dtype) = (job.coding, job.items.dtype);
        // Any byte but 0 is true.
        let greatest = if dtype == DType::Bool { 1 } else { u64::MAX };
        let bits = |key: K| coding.key(key.code().into()).min(greatest);
        if K::IS_TAGGED {
            let share = found.map_or(0.0, |(ranks, _)| ranks.share);
            self.floats.extend([1.0 - share, share]);
            self.positions.extend(found.map_or([-1; 2], |(_, keys)| keys.map(|key| position(job, start, key))));
        } else if rule.method.keeps_type() {
            // The quiet bit follows a float's exponent.
            let nan = if dtype.is_exact() { 0 } else { coding.infinity | coding.infinity >> 1 };
            self.bits.push(found.map_or(nan, |(_, keys)| bits(keys[0])));
        } else {
            // SAFETY: a little-endian u64 starts with the bytes of any real item whose bits it holds, and is aligned.
            let number = |key| unsafe { Scalar::read(dtype, std::ptr::from_ref(&bits(key).to_le()).cast()) }.parts().0;
            self.floats.push(match found {
                Some((_, [lower, upper])) if lower == upper => number(lower),
                Some((ranks, [lower, upper])) => rule.between(number(lower), number(upper), ranks.share),
                None => f64::NAN,
            });
        }
    }

    /// Writes the task's results from `first` on, and clears them.
    fn write(&mut self, job: &Job, first: usize) {
        // SAFETY: the sinks have a place for each result of each segment, and these are the task's own.
        unsafe {
            if self.bits.is_empty() {
                store(&self.floats, &job.values, first)
            } else {
                store(&self.bits, &job.values.as_bits(), first)
            }
            job.indices.iter().for_each(|indices| store(&self.positions, indices, first));
        }
        self.bits.clear();
        self.floats.clear();
        self.positions.clear();
    }
}
