//! Sliding windows and the softmax, against plain loops, in each form that their kernels take.

use std::ops::Range;

use fastrand::Rng;
use warpfold::Result;
use warpfold::erased::{Absent, Along, Builtin, Compound, DType, Part, Rolling, Scalar, Softmax, Widening, Window};

use crate::support::back_ends::{BackEnd, Fixture, Held, Placement};
use crate::support::oracle;

crate::tests! {
    any: [windows_match_a_loop, a_softmax_matches_a_loop],
}

/// Batches of so many rows, or else ragged segments of about that length.
#[derive(Clone, Copy, Debug)]
enum Lines {
    Even(usize),
    Ragged(usize),
}
use Lines::{Even, Ragged};

/// The type, the rows and the columns, and how the rows are divided.
type Items = (DType, [usize; 2], Lines);

/// With the operator, the window and its least items.
const WINDOWS: [(Items, Builtin, [usize; 2]); 10] = [
    ((DType::F32, [9_000, 1], Even(4_500)), Builtin::Sum, [20, 20]),
    ((DType::F32, [14_000, 1], Ragged(3_000)), Builtin::ArgMax, [1_000, 7]),
    ((DType::I32, [2_700, 20], Even(2_700)), Builtin::Last, [2_400, 1]),
    ((DType::F64, [3_000, 3], Ragged(9)), Builtin::Var, [3, 2]),
    ((DType::U8, [30_000, 1], Ragged(9_000)), Builtin::Max, [8_001, 5_000]),
    ((DType::F32, [45, 150], Even(45)), Builtin::First, [31, 31]),
    ((DType::F32, [5_000, 1], Even(5_000)), Builtin::Var, [33, 30]),
    ((DType::F64, [600, 2], Even(6)), Builtin::ArgMin, [99, 0]),
    ((DType::F16, [4_000, 5], Ragged(500)), Builtin::Mean, [1, 1]),
    ((DType::I64, [20_000, 33], Ragged(7_000)), Builtin::Sum, [6_000, 6_000]),
];

/// With whether to give logarithms.
const SOFTMAXES: [(Items, bool); 15] = [
    ((DType::F32, [6_144, 1], Even(2_048)), false),
    ((DType::F32, [3_000, 8], Ragged(14)), false),
    ((DType::BF16, [5_005, 1], Even(1_001)), true),
    ((DType::F64, [49_155, 1], Even(16_385)), false),
    ((DType::F64, [9_000, 1], Ragged(4_000)), true),
    ((DType::F32, [700, 37], Even(350)), false),
    ((DType::F16, [21, 300], Even(7)), false),
    ((DType::F32, [51, 300], Even(17)), true),
    ((DType::F16, [140_000, 1], Even(70_000)), true),
    ((DType::F32, [2_000_001, 1], Even(2_000_001)), false),
    ((DType::F64, [3_002, 1], Even(2)), true),
    ((DType::F32, [700_000, 1], Ragged(200_000)), false),
    ((DType::F64, [40, 600], Even(10)), true),
    ((DType::F32, [6_400, 1], Even(32)), true),
    ((DType::F32, [3_000, 300], Ragged(900)), true),
];

/// Each emulator takes `each` of them.
fn share<'a, T>(fixture: &Fixture, cases: &'a [T], each: usize) -> &'a [T] {
    if let BackEnd::Emulator(width) = fixture.back_end { &cases[width as usize / 64 * each..][..each] } else { cases }
}

/// Small whole numbers on a back end.
struct Drawn {
    x: Held,
    values: Vec<f64>,
    shape: Vec<usize>,
    along: Along<'static>,
    segments: Vec<Range<usize>>,
    _offsets: Option<Held>,
}

fn draw(fixture: &Fixture, (dtype, [rows, width], lines): Items) -> Result<Drawn> {
    let mut rng = Rng::with_seed(rows as u64);
    let values = Vec::from_iter((0..rows * width).map(|_| f64::from(rng.u8(..12))));
    let placement = if rows % 2 == 0 { Placement::Aligned } else { Placement::Shifted(1) };
    let x = fixture.hold(dtype, &Vec::from_iter(values.iter().map(|&it| Scalar::Float(it))), placement)?;
    let (bounds, shape, along, held) = match lines {
        Even(len) => (Vec::from_iter((0..=rows).step_by(len)), vec![rows / len, len, width], Along::Axis(1), None),
        Ragged(len) => {
            let mut bounds = Vec::from_iter((0..rows / len + 1).map(|_| rng.usize(..rows)).chain([5, 5, rows - 3]));
            bounds.sort();
            let (offsets, held) = fixture.offsets(DType::I32, &bounds, Placement::Aligned)?;
            (bounds, vec![rows, width], Along::Segments(offsets), Some(held))
        }
    };
    let segments = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
    Ok(Drawn { x, values, shape, along, segments, _offsets: held })
}

fn assert_near(fixture: &Fixture, found: &Held, expected: &[f64], case: impl std::fmt::Debug) -> Result<()> {
    let tolerance = match found.array.dtype {
        DType::F16 | DType::BF16 => 1e-2,
        DType::F32 => 2e-6,
        _ => 1e-13,
    };
    for (at, (&found, &expected)) in found.read()?.iter().zip(expected).enumerate().filter(|_| fixture.computes()) {
        let found = oracle::parts(found).0;
        let is_near = (found - expected).abs() <= tolerance * (expected.abs() + 1e-2);
        assert!(is_near, "{case:?} gave {found} for {expected} at {at}");
    }
    Ok(())
}

fn check_windows(fixture: &Fixture, case @ (items, op, [len, least]): (Items, Builtin, [usize; 2])) -> Result<()> {
    let (drawn, (dtype, [_, width], lines), empty) = (draw(fixture, items)?, items, 99);
    let empties = Some([Scalar::Int(empty)][..].into());
    let part = Part { operator: op.operator(dtype, Widening::NumPy)?.clone(), initial: None, empty: empties };
    let compound = Compound::new(&[part], &[dtype], Absent::default())?;
    let (job, window) = (compound.job(drawn.x.shaped(&drawn.shape).into()), Window::new(len, Some(least))?);
    let found = fixture.perform(&mut Rolling { job, along: drawn.along.clone(), window }, Placement::Shifted(1))?;

    // Running totals of each value, of its square and of each of its counts give any window at once.
    let mut expected = vec![empty as f64; drawn.values.len()];
    for (segment, column) in drawn.segments.iter().flat_map(|it| (0..width).map(move |column| (it, column))) {
        let (value, mut places) = (|row: usize| drawn.values[row * width + column], vec![vec![]; 12]);
        let (mut sum, mut squares) = (0.0, 0.0);
        for row in segment.clone() {
            let first = (row + 1).saturating_sub(len).max(segment.start);
            let left = if first > segment.start { value(first - 1) } else { 0.0 };
            (sum, squares) = (sum + value(row) - left, squares + value(row).powi(2) - left.powi(2));
            places[value(row) as usize].push(row);
            let place = |own: &Vec<usize>| own.get(own.partition_point(|&at| at < first)).copied();
            let (count, origin) = ((row + 1 - first) as f64, if let Even(_) = lines { segment.start } else { 0 });
            let result = match op {
                Builtin::Sum => sum,
                Builtin::Mean => sum / count,
                Builtin::Var => (squares * count - sum * sum) / count.powi(2),
                Builtin::First => value(first),
                Builtin::Last => value(row),
                Builtin::Max => value(places.iter().rev().find_map(place).unwrap()),
                Builtin::ArgMax => (places.iter().rev().find_map(place).unwrap() - origin) as f64,
                _ => (places.iter().find_map(place).unwrap() - origin) as f64,
            };
            if row + 1 - first >= least {
                expected[row * width + column] = result;
            }
        }
    }
    assert_near(fixture, &found[0], &expected, case)
}

fn windows_match_a_loop(fixture: &Fixture) -> Result<()> {
    share(fixture, &WINDOWS, 3).iter().try_for_each(|&case| check_windows(fixture, case))
}

fn check_softmax(fixture: &Fixture, case @ (items, log): (Items, bool)) -> Result<()> {
    let (drawn, width) = (draw(fixture, items)?, items.1[1]);
    let mut call = Softmax::new(drawn.x.shaped(&drawn.shape), drawn.along.clone(), log, None)?;
    let found = fixture.perform(&mut call, if log { Placement::Shifted(1) } else { Placement::Aligned })?;
    let mut expected = vec![0.0; drawn.values.len()];
    for (segment, column) in drawn.segments.iter().flat_map(|it| (0..width).map(move |column| (it, column))) {
        let places = segment.clone().map(|row| row * width + column);
        let mut counts = [0.0; 12];
        places.clone().for_each(|at| counts[drawn.values[at] as usize] += 1.0);
        let total: f64 = counts.iter().zip(0..).map(|(count, value)| count * f64::from(value).exp()).sum();
        let share = |value: f64| if log { value - total.ln() } else { value.exp() / total };
        places.for_each(|at| expected[at] = share(drawn.values[at]));
    }
    assert_near(fixture, &found[0], &expected, case)
}

fn a_softmax_matches_a_loop(fixture: &Fixture) -> Result<()> {
    share(fixture, &SOFTMAXES, 4).iter().try_for_each(|&case| check_softmax(fixture, case))
}

/// Each of four cards takes other cases, with one for each of the softmax's kernels.
pub fn compile_only(fixture: &Fixture, index: usize) -> Result<()> {
    check_windows(fixture, WINDOWS[index])?;
    [[3, 1, 10], [2, 4, 12], [13, 1, 6], [3, 5, 6]][index]
        .iter()
        .try_for_each(|&case| check_softmax(fixture, SOFTMAXES[case]))
}
