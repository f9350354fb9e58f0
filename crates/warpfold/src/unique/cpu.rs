//! Finds few distinct keys with one hash table that all threads share, by open addressing with linear probing.
//!
//! A key is the sort's codes of its members, packed into words, so keys that tie are equal. Which slot a key takes
//! depends on timing, but no result does: the entries are sorted afterwards, and each keeps its least position.
//!
//! The table starts small. If it fills up, the repeats that were met so far estimate how many keys are distinct, by
//! the birthday problem. The search then starts again in a larger table, or gives way to a sort.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::wanted::{Extra, Wanted};
use crate::backend::cpu::memory::zeroed_words;
use crate::backend::cpu::simd::{prefetch, vectorised};
use crate::backend::cpu::staging::{Staging, store};
use crate::backend::cpu::threads::for_each_task;
use crate::backend::primitive::{Composer, Host, Output};
use crate::base::array::{Array, ArrayMut};
use crate::base::dtype::{DType, Kind};
use crate::base::error::{Result, filled, reserved};
use crate::histogram::Histogram;
use crate::permute::move_rows;
use crate::permute::moves::Moves;
use crate::sort::coding::{Coding, KeyKind};
use crate::sort::{Sort, Sorted, Within};

const TASK: usize = 1 << 15;
const PIECE: usize = 256;
/// Fewer keys are sorted sooner than a table is made.
const FEWEST_KEYS: usize = 1 << 10;
const FIRST_SLOTS: usize = 1 << 16;
const MOST_SLOTS: usize = 1 << 25;
/// Tables of more slots leave the cache, so their entries are fetched ahead.
const CACHED_SLOTS: usize = FIRST_SLOTS;
/// A longer search counts as a full table, so keys that collide cost a sort's time at most.
const MOST_PROBES: usize = 128;
/// The `first` of an entry whose key is being written.
const CLAIMED: u64 = u64::MAX;

#[repr(C)]
struct Entry<const WORDS: usize> {
    /// One more than the key's least position, or 0 in a free slot.
    first: AtomicU64,
    key: [AtomicU64; WORDS],
}

/// A member of the keys, and the word whose low bits take its code. Earlier members move up.
struct Member<'a> {
    bits: Array<'a>,
    coding: Coding,
    word: usize,
}

/// The distinct keys, in their order.
pub struct Dictionary {
    firsts: Vec<usize>,
    slots: Vec<usize>,
    capacity: usize,
    /// The slot of each item, as a u32, if an extra needs that.
    items: Option<Array<'static>>,
    _memory: Host,
}

impl Dictionary {
    /// There is none if a sort is the better way.
    pub fn new(wanted: &Wanted) -> Result<Option<Self>> {
        if wanted.count() < FEWEST_KEYS || wanted.x.iter().any(|member| member.dtype.kind() == Kind::Complex) {
            return Ok(None);
        }
        let (mut word, mut used) = (0, 0);
        let members = Vec::from_iter(wanted.x.iter().enumerate().map(|(at, member)| {
            let size = member.dtype.size();
            (word, used) = if used + size > 8 { (word + 1, size) } else { (word, used + size) };
            let coding = Coding::new(member.dtype, wanted.times >> at & 1 == 1, false);
            Member { bits: member.as_bits().simplified(), coding, word }
        }));
        match word {
            0 => Self::of_words::<1>(wanted, &members),
            1..3 => Self::of_words::<3>(wanted, &members),
            _ => Ok(None),
        }
    }

    fn of_words<const WORDS: usize>(wanted: &Wanted, members: &[Member]) -> Result<Option<Self>> {
        let (count, mut memory) = (wanted.count(), Host::default());
        let needs_slots = wanted.has(Extra::Inverse) || wanted.has(Extra::Counts);
        let items = needs_slots.then(|| memory.temporary(&Output::list(DType::U32, count))).transpose()?;
        let most = (count / 4).next_power_of_two().min(MOST_SLOTS);
        let mut capacity = FIRST_SLOTS.min(most);
        loop {
            let mut words = zeroed_words(capacity * (WORDS + 1) + 8)?;
            let first = words.as_mut_ptr().map_addr(|address| address.next_multiple_of(64));
            // SAFETY: the words hold so many entries from the start of a line, and zeros are a free one.
            let entries = unsafe { std::slice::from_raw_parts(first.cast::<Entry<WORDS>>(), capacity) };
            let Some(estimate) = fill(entries, members, items.as_ref())? else {
                let (firsts, slots) = in_order(entries)?;
                return Ok(Some(Self { firsts, slots, capacity, items, _memory: memory }));
            };
            if capacity == most || estimate > most / 2 {
                return Ok(None);
            }
            capacity = (2 * estimate).next_power_of_two().max(4 * capacity).min(most);
        }
    }

    pub fn len(&self) -> usize {
        self.firsts.len()
    }

    pub fn write(&self, wanted: &Wanted, sinks: &[Array]) -> Result<()> {
        let write_listed = |moves: Moves, positions: &[usize]| {
            for_each_task(positions.len().div_ceil(TASK), |(), task| {
                let own = &positions[task * TASK..positions.len().min((task + 1) * TASK)];
                // SAFETY: the positions are those of items, or slots of the table, and each task has its own places.
                unsafe { moves.write(own, task * TASK) };
            })
        };
        let (host, keys) = (&mut Host::default(), &sinks[..wanted.x.len()]);
        move_rows(host, (&wanted.x, keys), None, |_, moves| write_listed(moves, &self.firsts))?;
        if let Some(index) = wanted.sink(sinks, Extra::Index) {
            write_listed(Moves::positions(&index.simplified()), &self.firsts)?;
        }
        if let (Some(counts), Some(items)) = (wanted.sink(sinks, Extra::Counts), &self.items) {
            let totals = [host.temporary(&Output::list(DType::I64, self.capacity))?];
            let histogram = Histogram { is_cleared: true, ..Histogram::of_integers(items.clone(), self.capacity) };
            host.run_part(&histogram, totals[0].clone().into())?;
            write_listed(Moves { from: Some(&totals), to: &[counts.simplified()] }, &self.slots)?;
        }
        if let (Some(inverse), Some(items)) = (wanted.sink(sinks, Extra::Inverse), &self.items) {
            self.write_inverse(host, items, &inverse.simplified())?;
        }
        // SAFETY: the last sink is one number.
        unsafe { store(&[self.len() as u64], &sinks[sinks.len() - 1], 0) };
        Ok(())
    }

    /// Looks the number of each item's key up by its slot. Numbers of 32 bits leave more of the table in the cache.
    fn write_inverse(&self, host: &mut Host, items: &Array, inverse: &Array) -> Result<()> {
        let numbers = host.temporary(&Output::list(DType::U32, self.capacity))?;
        // SAFETY: the temporary is a dense list of so many u32, which nothing else uses.
        let numbers = unsafe { std::slice::from_raw_parts_mut(numbers.address as *mut u32, self.capacity) };
        self.slots.iter().zip(0..).for_each(|(&slot, number)| numbers[slot] = number);
        for_each_task(items.count().div_ceil(TASK), |staging: &mut Staging, task| {
            let (slots, mut found) =
                (staging.read_as::<u32>(items, task * TASK..items.count().min((task + 1) * TASK)), [0; PIECE]);
            for (slots, first) in slots.chunks(PIECE).zip((task * TASK..).step_by(PIECE)) {
                found.iter_mut().zip(slots).for_each(|(number, &slot)| *number = i64::from(numbers[slot as usize]));
                // SAFETY: the sink has a place for each item, and these are the task's own.
                unsafe { store(&found[..slots.len()], inverse, first) };
            }
        })
    }
}

/// Whether any member of the keys is complex, or holds a -0 or a NaN.
pub fn ties_may_differ(members: &[Array]) -> Result<bool> {
    let is_found = AtomicBool::new(members.iter().any(|member| member.dtype.kind() == Kind::Complex));
    for floats in members.iter().filter(|member| member.dtype.kind() == Kind::Float).map(Array::simplified) {
        for_each_task(floats.count().div_ceil(TASK), |staging: &mut Staging, task| {
            let numbers = staging.read_as::<f64>(&floats, task * TASK..floats.count().min((task + 1) * TASK));
            let is_odd = |number: &f64| number.is_nan() | (number.to_bits() == (-0.0f64).to_bits());
            if vectorised(
                #[inline(always)]
                |_| numbers.iter().fold(false, |any, number| any | is_odd(number)),
            ) {
                is_found.store(true, Relaxed);
            }
        })?;
    }
    Ok(is_found.into_inner())
}

/// Enters every key, and writes its slot to any `items`. If the table fills up, it gives an estimate of how many keys
/// are distinct.
fn fill<const WORDS: usize>(
    entries: &[Entry<WORDS>],
    members: &[Member],
    items: Option<&Array>,
) -> Result<Option<usize>> {
    let (count, shift) = (members[0].bits.count(), 64 - entries.len().ilog2());
    let (entered, met, is_full) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    for_each_task(count.div_ceil(TASK), |staging: &mut Staging, task| {
        let (mut keys, mut slots, end) = ([[0; PIECE]; WORDS], [0; PIECE], count.min((task + 1) * TASK));
        let mut done = 0;
        for piece in (task * TASK..end).step_by(PIECE).map(|first| first..end.min(first + PIECE)) {
            if is_full.load(Relaxed) {
                break;
            }
            let slots = &mut slots[..piece.len()];
            read_keys(members, piece.clone(), staging, &mut keys);
            hash(&keys, shift, slots);
            if entries.len() > CACHED_SLOTS {
                slots.iter().for_each(|&slot| prefetch(&entries[slot as usize]));
            }
            let new = enter(entries, &keys, piece.start, slots);
            if new.is_none_or(|new| new > 0 && entered.fetch_add(new, Relaxed) + new > entries.len() / 8 * 5) {
                is_full.store(true, Relaxed);
            }
            // SAFETY: the list has a place for each item, and these are the task's own.
            items.inspect(|items| unsafe { store(slots, items, piece.start) });
            done += piece.len();
        }
        met.fetch_add(done, Relaxed);
    })?;
    // Among so many draws from `d` even keys, about `draws² / 2d` repeat an earlier one.
    let (entered, met) = (entered.into_inner(), met.into_inner());
    Ok(is_full.into_inner().then(|| entered.saturating_mul(entered) / (2 * (met - entered) + 1)))
}

fn read_keys(members: &[Member], piece: Range<usize>, staging: &mut Staging, keys: &mut [[u64; PIECE]]) {
    for (at, Member { bits, coding, word }) in members.iter().enumerate() {
        let (numbers, words) = (staging.read_as::<u64>(bits, piece.clone()), &mut keys[*word]);
        let is_first = at == 0 || members[at - 1].word != *word;
        let (kept, shift) = if is_first { (0, 0) } else { (!0, 8 * bits.dtype.size()) };
        vectorised(
            #[inline(always)]
            |_| {
                // With the kind known, each loop vectorises.
                let mut pack = |kind| {
                    let coding = Coding { kind, ..*coding };
                    words.iter_mut().zip(numbers).for_each(|(word, &bits)| {
                        *word = (*word & kept) << shift | coding.code(bits, true);
                    });
                };
                match coding.kind {
                    KeyKind::Integer => pack(KeyKind::Integer),
                    kind => pack(kind),
                }
            },
        );
    }
}

/// Fibonacci hashing (Knuth, "The Art of Computer Programming", 6.4), which spreads neighbouring integers evenly.
fn hash<const WORDS: usize>(keys: &[[u64; PIECE]; WORDS], shift: u32, slots: &mut [u32]) {
    let mix = |hash: u64, word: u64| {
        let sum = hash.rotate_left(26) ^ word;
        (sum ^ sum >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    for (at, slot) in slots.iter_mut().enumerate().take(PIECE) {
        *slot = (keys.iter().fold(0, |hash, words| mix(hash, words[at])) >> shift) as u32;
    }
}

/// Moves each of `slots` on to its key's entry, and gives how many of those are new. It gives None if a search is long.
fn enter<const WORDS: usize>(
    entries: &[Entry<WORDS>],
    keys: &[[u64; PIECE]; WORDS],
    position: usize,
    slots: &mut [u32],
) -> Option<usize> {
    let mut new = 0;
    for (at, slot) in slots.iter_mut().enumerate().take(PIECE) {
        let (own, mut probes) = ((position + at) as u64 + 1, 0);
        loop {
            let entry = &entries[*slot as usize];
            match entry.first.load(Acquire) {
                0 if entry.first.compare_exchange(0, CLAIMED, Acquire, Relaxed).is_ok() => {
                    (0..WORDS).for_each(|word| entry.key[word].store(keys[word][at], Relaxed));
                    entry.first.store(own, Release);
                    new += 1;
                    break;
                }
                0 | CLAIMED => std::thread::yield_now(),
                first if (0..WORDS).all(|word| entry.key[word].load(Relaxed) == keys[word][at]) => {
                    if own < first {
                        entry.first.fetch_min(own, Relaxed);
                    }
                    break;
                }
                _ if probes == MOST_PROBES => return None,
                _ => (*slot, probes) = ((*slot + 1) & (entries.len() as u32 - 1), probes + 1),
            }
        }
    }
    Some(new)
}

/// The first position and the slot of each key, in the keys' order.
fn in_order<const WORDS: usize>(entries: &[Entry<WORDS>]) -> Result<(Vec<usize>, Vec<usize>)> {
    let (mut slots, mut count) = (filled(entries.len() + 1, 0u32)?, 0);
    for (entry, slot) in entries.iter().zip(0..) {
        slots[count] = slot;
        count += usize::from(entry.first.load(Relaxed) != 0);
    }
    let column = |value: &dyn Fn(&Entry<WORDS>, u32) -> u64| {
        let mut column = reserved(count)?;
        column.extend(slots[..count].iter().map(|&slot| value(&entries[slot as usize], slot)));
        Ok(column)
    };
    let keys = (0..WORDS).map(|word| column(&|entry, _| entry.key[word].load(Relaxed))).collect::<Result<Vec<_>>>()?;
    let (keys, mut order) = (keys.iter().map(|words| Array::from_slice(words)).collect(), filled(count, 0i64)?);
    let gives = Sorted::Indices { absolute: true };
    let sort = Sort { keys, times: 0, within: Within::Flat, descending: false, gives, name: "x" };
    Host::default().run_part(&sort, Array::from(ArrayMut::from_slice(&mut order)).into())?;
    let (mut firsts, mut sorted) = (reserved(count)?, reserved(count)?);
    sorted.extend(order.iter().map(|&at| slots[at as usize] as usize));
    firsts.extend(sorted.iter().map(|&slot: &usize| entries[slot].first.load(Relaxed) as usize - 1));
    Ok((firsts, sorted))
}
