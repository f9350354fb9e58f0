//! Chooses the shapes of the teams of `select/select.cuh`, and the lengths that each takes.

use crate::backend::gpu::tuning::{SelectTuning, items_in};
use crate::select::job::{Goal, Job, Parts};

/// The keys that one thread holds, if it takes a segment by itself and if it shares one.
pub const THREAD_KEYS: usize = 16;
pub const LANE_KEYS: usize = 8;
/// The lanes that share a listed segment.
pub const LISTED_LANES: usize = 8;
/// So many lanes fit every card's warps.
const MOST_LANES: usize = 32;
const MOST_WARPS: usize = 4;
/// `MOST_COUNTED` in `select/team.cuh`.
const MOST_COUNTED: usize = 128;
/// `MOST_RESCANNED` in `select/registers.cuh`.
const MOST_RESCANNED: usize = 3;

/// `ShortMethod` in `select/registers.cuh`.
#[derive(Clone, Copy, PartialEq)]
pub enum ShortMethod {
    Network,
    Rescan,
    Merge,
}

/// A warp or a block, as a `wf::SelectTeam`.
#[derive(Clone, Copy)]
pub struct Team {
    pub threads: usize,
    pub keys: usize,
    pub finalists: usize,
    pub bytes: usize,
}

impl Team {
    pub fn cells(threads: usize) -> usize {
        (8 * threads).min(2048)
    }
}

#[derive(Clone, Copy)]
pub struct Tiers {
    /// The bytes of a count, and of a key.
    pub count_bytes: usize,
    pub key_bytes: usize,
    /// The bits in which keys may differ.
    pub key_bits: usize,
    pub method: ShortMethod,
    /// The lanes that take a short segment, and the keys of each.
    pub short: [usize; 2],
    /// The longest segment of those lanes, of listed lanes, of a warp and of a block.
    pub longest: [usize; 4],
    pub warp: Team,
    /// The warps of a block in which each is a team.
    pub warps: usize,
    pub block: Team,
    /// The most finalists that a search ends with.
    pub room: usize,
    /// Whether k is too large for a block to sort.
    pub is_staged: bool,
}

impl Tiers {
    /// A block may use `capacity` bytes of shared memory, and a warp has so many lanes.
    pub fn new(tuning: &SelectTuning, capacity: usize, lanes: usize, job: &Job) -> Self {
        let k = if let Goal::Top { k, .. } = job.goal { Some(k) } else { None };
        let (item_bytes, is_placed) = (job.items.dtype.size(), job.indices.is_some());
        let count_bytes = if job.items.count().max(job.parts.count()) < tuning.most_narrow_items { 4 } else { 8 };
        let place_bytes = if is_placed { count_bytes } else { 0 };
        let key_bytes = (item_bytes.max(4) + place_bytes).next_power_of_two();
        let method = match k {
            Some(k) if k <= MOST_RESCANNED => ShortMethod::Rescan,
            Some(k) if k <= tuning.most_merged => ShortMethod::Merge,
            _ => ShortMethod::Network,
        };

        let row = if let Parts::Rows { count, len } = job.parts { Some((count, len)) } else { None };
        let in_registers =
            if k.is_none() || method != ShortMethod::Network { MOST_LANES } else { LISTED_LANES } * LANE_KEYS;
        let short = match row.map(|(_, len)| len.next_power_of_two()) {
            Some(places @ ..=THREAD_KEYS) => [1, places],
            Some(places) => [places.min(in_registers) / LANE_KEYS, LANE_KEYS],
            None => [1, tuning.thread_items],
        };
        // Small blocks take turns better, but one should hold a few times k, and a part of its row.
        let share = tuning.row_shares[usize::from(k.is_none())];
        let held = row.map_or(0, |(_, len)| len / share).max(3 * k.unwrap_or(0)) * key_bytes;
        let [least, ragged, most] = tuning.threads;
        let threads = match row {
            Some((count, len)) if len > tuning.row_items || (count <= tuning.few_rows && len > 4 * most) => most,
            _ => (held / tuning.thread_bytes).min(most).next_power_of_two().max(if row.is_some() {
                least
            } else {
                ragged
            }),
        };

        // Counting takes time for each finalist, but a network only for each power of two.
        let most = items_in((capacity / 4).min(tuning.finalist_bytes), key_bytes);
        let room = match k {
            Some(k) if k > most => k,
            Some(k) if k + 24 > MOST_COUNTED => k.next_power_of_two(),
            Some(k) => k + 24,
            None => 32,
        };
        let (is_staged, finalists) = (room > most, if room > most { 1 } else { room.next_power_of_two() });
        let team = |threads: usize, keys: usize, finalists: usize| {
            let rest = finalists * key_bytes + Team::cells(threads) * count_bytes + 40 * (threads / lanes) + 128;
            let keys = keys.min((capacity - rest) / key_bytes / 64 * 64);
            Team { threads, keys, finalists, bytes: (keys * key_bytes + rest).next_multiple_of(16) }
        };
        let warp_keys = (tuning.warp_bytes / key_bytes).min(row.map_or(usize::MAX, |(_, len)| len.next_power_of_two()));
        let warp = team(lanes, warp_keys, finalists.min(warp_keys));
        let block = team(threads, threads * tuning.thread_bytes / key_bytes, finalists);
        let listed = if row.is_some() { 0 } else { LISTED_LANES * LANE_KEYS };
        let longest = [
            short[0] * short[1],
            listed,
            warp.keys,
            if row.is_some() { tuning.row_items } else { tuning.segment_items }.max(block.keys),
        ];
        let key_bits = 8 * (item_bytes + place_bytes);
        Self {
            count_bytes,
            key_bytes,
            key_bits,
            method,
            short,
            longest,
            warp,
            warps: (capacity / warp.bytes).min(MOST_WARPS),
            block,
            room,
            is_staged,
        }
    }
}
