//! Scans of seeded random shapes, types and strides, against the oracle.

use fastrand::Rng;
use warpfold::Result;
use warpfold::erased::{Along, Builtin, DType, ScanRules};

use crate::reduce::random;
use crate::support::back_ends::{BackEnd, Fixture, Over, Placement};
use crate::support::layouts::{Case, Outcome};
use crate::support::oracle;

crate::tests! {
    any: [
        scans_of_every_length_work,
        scans_along_rows_of_every_length_work,
        scans_down_columns_of_every_width_work,
        scans_of_few_rows_work,
        extremes_down_words_of_narrow_columns_work,
        scans_cast_to_narrower_and_wider_types,
    ],
}

const OPS: [Builtin; 6] = [Builtin::Sum, Builtin::Max, Builtin::Prod, Builtin::Any, Builtin::Min, Builtin::All];

/// Each of four ways in turn.
pub fn rules(way: usize) -> ScanRules {
    ScanRules { reverse: way % 2 == 1, exclusive: way / 2 % 2 == 1 }
}

#[derive(Clone, Copy, Debug)]
enum Path {
    Flat,
    Axis(usize),
    Segments,
}

fn run(fixture: &Fixture, case: &Case, path: Path, rules: ScanRules) -> Result<Outcome> {
    let rng = &mut Rng::with_seed(case.seed);
    let loaded = case.load(fixture, rng)?;
    let (array, shape) = (&loaded.job.source.arrays[0], loaded.job.source.shape().0);
    let axes = match path {
        Path::Flat => 0..shape.len(),
        Path::Axis(axis) => axis..axis + 1,
        Path::Segments => 0..1,
    };
    let [outer, len, width]: [usize; 3] =
        [0..axes.start, axes.clone(), axes.end..shape.len()].map(|axes| shape[axes].iter().product());
    let bounds = match path {
        Path::Segments => random::offsets(rng, len),
        _ => (0..=outer).map(|batch| batch * len).collect(),
    };

    let mut expected = vec![oracle::reduce(case.op, &[], loaded.result); array.count()];
    for pair in bounds.windows(2).filter(|pair| pair[0] < pair[1]) {
        for column in 0..width {
            let places = (pair[0]..pair[1]).map(|row| row * width + column);
            let items = Vec::from_iter(places.clone().map(|at| loaded.item(array, at)));
            let results = oracle::scan(case.op, loaded.initial, &items, rules, loaded.result);
            places.zip(results).for_each(|(at, result)| expected[at] = result);
        }
    }

    let (offsets, _held) = match case.seed % 3 {
        0 => fixture.offsets(DType::U64, &bounds, Placement::Strided(-2))?,
        _ => fixture.offsets(DType::I32, &bounds, Placement::Shifted(1))?,
    };
    let along = match path {
        Path::Flat => Along::Leading(shape.len()),
        Path::Axis(axis) => Along::Axis(axis as isize - rng.isize(0..2) * shape.len() as isize),
        Path::Segments => Along::Segments(offsets.clone()),
    };
    let placement = match rng.usize(..3) {
        0 if case.is_twisted => Placement::Strided(-2),
        1 => Placement::Shifted(1),
        _ => Placement::Aligned,
    };
    Ok([fixture.run(loaded.job.clone(), Over::Scan(&along, rules), placement)?.remove(0), expected])
}

fn assert_right(fixture: &Fixture, case: &Case, path: Path, rules: ScanRules) -> Result<()> {
    let [found, expected] = run(fixture, case, path, rules)?;
    oracle::assert_same(&found, &expected, (case.op, case.dtype, &case.shape, path, rules, case.is_twisted, case.seed));
    Ok(())
}

/// The rounds take each kind of kernel in turn, then any layout.
fn random_case(dtype: DType, round: usize, most_bits: u32) -> (Case, Path, ScanRules) {
    let seed = (dtype as usize * 1_001 + round) as u64;
    let rng = &mut Rng::with_seed(seed);
    let mut len = |least: usize, bits: u32| least + random::count(rng, bits);
    let (shape, path) = match (round + dtype as usize) % 7 {
        0 => (vec![len(1 << (most_bits - 1), most_bits)], Path::Flat),
        1 => (vec![len(1 << (most_bits - 1), most_bits)], Path::Segments),
        2 => (vec![len(100, most_bits - 8), len(1, 8)], Path::Axis(1)),
        3 => (vec![len(1, 1), len(600, most_bits - 7), len(2, 6)], Path::Axis(1)),
        4 => (vec![len(600, most_bits - 6), len(2, 6)], Path::Segments),
        _ => {
            let rank = rng.usize(1..5);
            let shape = Vec::from_iter((0..rank).map(|_| random::count(rng, (most_bits - 3) / rank as u32)));
            let axis = Path::Axis(rng.usize(..rank));
            (shape, rng.choice([Path::Flat, Path::Segments, axis, axis]).unwrap())
        }
    };
    let (op, is_twisted) = (OPS[round % OPS.len()], (round + dtype as usize) % 7 > 4);
    (Case { op, dtype, stored: dtype, shape, is_twisted, seed }, path, rules(rng.usize(..4)))
}

/// The seeds place some of the arrays on whole words, and others not.
fn extremes_down_words_of_narrow_columns_work(fixture: &Fixture) -> Result<()> {
    let kinds = [
        (Builtin::Min, DType::I8),
        (Builtin::Max, DType::U16),
        (Builtin::All, DType::Bool),
        (Builtin::Max, DType::F16),
    ];
    for (op, dtype) in kinds {
        for seed in [4, 8, 16, 20] {
            let case = Case { op, dtype, stored: dtype, shape: vec![700, 12], is_twisted: false, seed };
            assert_right(fixture, &case, Path::Segments, rules(2))?;
        }
    }
    Ok(())
}

pub fn match_the_oracle(fixture: &Fixture, dtype: DType) -> Result<()> {
    let (rounds, most_bits) = match fixture.back_end {
        BackEnd::Cpu => (0..42, 17),
        BackEnd::Emulator(width) => (width as usize / 64 * 3..width as usize / 64 * 3 + 3, 16),
        BackEnd::Card => (0..12, 17),
    };
    rounds
        .map(|round| random_case(dtype, round, most_bits))
        .try_for_each(|(case, path, rules)| assert_right(fixture, &case, path, rules))
}

pub fn compile_only(fixture: &Fixture, dtype: DType) -> Result<()> {
    (0..4)
        .map(|round| random_case(dtype, round, 10))
        .try_for_each(|(case, path, rules)| run(fixture, &case, path, rules).map(drop))
}

/// Lengths on both sides of every run, warp, band and tile. Few kinds keep the kernels few.
fn sweep(fixture: &Fixture, longest_bits: u32, axis: usize, shape: impl Fn(usize) -> Vec<usize>) -> Result<()> {
    let edges = (3..=longest_bits).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 2]);
    let kinds = [(Builtin::Sum, DType::F32, 0), (Builtin::Max, DType::U8, 1), (Builtin::Sum, DType::I16, 3)];
    for (index, len) in (1..7).chain(edges).enumerate() {
        let first = (index + index / 3) % 3;
        for (op, dtype, way) in kinds.into_iter().cycle().skip(first).take(if fixture.back_end.cpu() { 3 } else { 1 }) {
            let case = Case { op, dtype, stored: dtype, shape: shape(len), is_twisted: false, seed: 4 * len as u64 };
            assert_right(fixture, &case, Path::Axis(axis), rules(way))?;
        }
    }
    Ok(())
}

fn scans_of_every_length_work(fixture: &Fixture) -> Result<()> {
    sweep(fixture, 19, 0, |len| vec![len])
}

fn scans_along_rows_of_every_length_work(fixture: &Fixture) -> Result<()> {
    sweep(fixture, 16, 1, |len| vec![2 + 70_000 / len, len])
}

fn scans_down_columns_of_every_width_work(fixture: &Fixture) -> Result<()> {
    sweep(fixture, if fixture.back_end.cpu() { 12 } else { 8 }, 0, |width| vec![40 + 200_000 / width, width])
}

fn scans_of_few_rows_work(fixture: &Fixture) -> Result<()> {
    sweep(fixture, 5, 0, |rows| vec![rows, 40_000 / rows / 4 * 4])
}

fn scans_cast_to_narrower_and_wider_types(fixture: &Fixture) -> Result<()> {
    for (way, (stored, dtype)) in [(DType::I64, DType::U8), (DType::I8, DType::C128)].into_iter().enumerate() {
        for shape in [vec![40_001], vec![1_300, 36]] {
            let case = Case { op: Builtin::Sum, dtype, stored, shape, is_twisted: false, seed: 8 };
            assert_right(fixture, &case, Path::Axis(0), rules(way))?;
        }
    }
    Ok(())
}
