//! Reductions along axes and of wide items, on seeded random shapes and strides, against the oracle.

use fastrand::Rng;
use warpfold::erased::{Axes, Builtin, DType, Job, Scalar, Widening};
use warpfold::{Context, Element, Result, Sum};

use crate::support::back_ends::SegmentRules;
use crate::support::back_ends::{BackEnd, Fixture, Over, Placement};
use crate::support::layouts::{Case, Loaded, Outcome};
use crate::support::oracle;

crate::tests! {
    any: [
        rows_of_every_length_work,
        columns_of_every_width_work,
        ragged_items_of_every_width_work,
        a_kept_axis_may_lie_between_reduced_ones,
        sliced_rows_may_start_at_any_byte,
        a_transposed_array_gives_the_first_index_in_c_order,
        a_short_axis_of_a_transposed_array_gives_results_in_c_order,
        every_kernel_casts_to_narrower_and_wider_types,
        alignment_changes_no_bit_along_an_axis,
    ],
}

impl Case {
    /// Reduces `axes`, or with none, segments of the first axis.
    fn run(&self, fixture: &Fixture, axes: Option<&[usize]>) -> Result<Outcome> {
        let (op, rng) = (self.op, &mut Rng::with_seed(self.seed));
        let loaded = self.load(fixture, rng)?;
        let (job, &Loaded { initial, result, .. }) = (loaded.job.clone(), &loaded);
        let (operator, array, shape) = (job.operator, job.source.arrays[0].clone(), job.source.shape().0);

        // The reduced axes go last, which makes each result's items neighbours.
        let (mut sorted, reduced) = (array.clone(), axes.unwrap_or(&[0]));
        let kept = Vec::from_iter((0..shape.len()).filter(|axis| !reduced.contains(axis)));
        sorted.permute(kept.iter().chain(reduced));
        let [len, results] = [reduced, &kept].map(|axes| axes.iter().map(|&axis| shape[axis]).product::<usize>());
        let expect = |index: usize, range: std::ops::Range<usize>| {
            let item = |at| loaded.item(&sorted, index * len + at);
            oracle::reduce(op, &Vec::from_iter(initial.into_iter().chain(range.map(item))), result)
        };
        let placement = if self.is_twisted && rng.bool() { Placement::Strided(-2) } else { Placement::Shifted(1) };

        if let Some(axes) = axes {
            let named = Vec::from_iter(axes.iter().map(|&axis| axis as isize - rng.isize(0..2) * shape.len() as isize));
            let mut axes = Axes::new(&named, shape.len())?;
            axes.keep = rng.bool();
            return Ok([
                fixture.run(job, Over::Axes(axes), placement)?.remove(0),
                (0..results).map(|index| expect(index, 0..len)).collect(),
            ]);
        }
        let mut bounds = super::random::offsets(rng, len);
        let stride = (bounds.len() * results).div_ceil(200_000).max(1);
        bounds = bounds.into_iter().step_by(stride).collect();
        let (offsets, _held) = fixture.offsets(DType::I32, &bounds, Placement::Aligned)?;
        let rules = SegmentRules { empty: None, absolute: rng.bool() };
        let expect_segment = |pair: &[usize], column| match expect(column, pair[0]..pair[1]) {
            Scalar::Int(index @ 0..) if operator.positional && rules.absolute => Scalar::Int(index + pair[0] as i128),
            value => value,
        };
        let expected = bounds.windows(2).flat_map(|pair| (0..results).map(|column| expect_segment(pair, column)));
        Ok([fixture.run(job, Over::Segments(&offsets, &rules), placement)?.remove(0), expected.collect()])
    }

    fn assert_right(&self, fixture: &Fixture, axes: Option<&[usize]>) -> Result<()> {
        let [found, expected] = self.run(fixture, axes)?;
        oracle::assert_same(&found, &expected, (self.op, self.dtype, &self.shape, axes, self.is_twisted, self.seed));
        Ok(())
    }
}

/// The rounds take each kernel in turn, then any layout.
fn random_case(dtype: DType, round: usize, most_bits: u32) -> (Case, Option<Vec<usize>>) {
    let seed = (dtype as usize * 1_001 + round) as u64;
    let rng = &mut Rng::with_seed(seed);
    let mut len = |least: usize, bits: u32| least + super::random::count(rng, bits);
    let (shape, axes) = match round % 6 {
        0 => (vec![len(2, most_bits - 7), len(1, 5), len(1, 2)], Some(vec![1])),
        1 => (vec![len(2, 2), len(4_000, most_bits - 2)], Some(vec![1])),
        2 => (vec![len(1, 1), len(900, most_bits - 7), len(2, 5)], Some(vec![1])),
        3 => (vec![len(1, most_bits - 6), len(2, 6)], None),
        _ => {
            let rank = rng.usize(1..5);
            let shape = Vec::from_iter((0..rank).map(|_| super::random::count(rng, (most_bits - 3) / rank as u32)));
            (shape, (rng.usize(..4) > 0).then(|| (0..rank).filter(|_| rng.bool()).collect()))
        }
    };
    let op = oracle::OPERATORS[(dtype as usize + round + round / 6) % oracle::OPERATORS.len()];
    // An index into no items is an error, which another test covers.
    let op = if shape.contains(&0) && matches!(op, Builtin::ArgMin | Builtin::ArgMax) { Builtin::Min } else { op };
    (Case { op, dtype, stored: dtype, shape, is_twisted: round % 6 > 3, seed }, axes)
}

pub fn match_the_oracle(fixture: &Fixture, dtype: DType) -> Result<()> {
    let (rounds, most_bits) = match fixture.back_end {
        BackEnd::Cpu => (0..144, 17),
        BackEnd::Emulator(width) => (width as usize / 64 * 18..width as usize / 64 * 18 + 6, 14),
        BackEnd::Card => (0..24, 16),
    };
    rounds
        .map(|round| random_case(dtype, round, most_bits))
        .try_for_each(|(case, axes)| case.assert_right(fixture, axes.as_deref()))
}

pub fn compile_only(fixture: &Fixture, dtype: DType) -> Result<()> {
    (0..6)
        .map(|round| random_case(dtype, round, 10))
        .try_for_each(|(case, axes)| case.run(fixture, axes.as_deref()).map(drop))
}

/// Lengths on both sides of every run, unit, band and tile.
fn sweep(
    fixture: &Fixture,
    longest_bits: u32,
    shape: impl Fn(usize) -> Vec<usize>,
    axes: Option<&[usize]>,
) -> Result<()> {
    let edges = (4..=longest_bits).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 2, 3 << (bits - 1)]);
    for (index, len) in (1..15).chain(edges).enumerate() {
        let kinds = [(Builtin::Sum, DType::U8), (Builtin::ArgMin, DType::F32), (Builtin::Max, DType::F16)];
        for (op, dtype) in kinds.into_iter().skip(index % 3).take(if fixture.back_end.emulated() { 1 } else { 3 }) {
            Case { op, dtype, stored: dtype, shape: shape(len), is_twisted: false, seed: 4 * len as u64 }
                .assert_right(fixture, axes)?;
        }
    }
    Ok(())
}

fn every_kernel_casts_to_narrower_and_wider_types(fixture: &Fixture) -> Result<()> {
    for (stored, dtype) in [(DType::I64, DType::U8), (DType::I8, DType::C128)] {
        let case =
            |shape: &[usize]| Case { op: Builtin::Sum, dtype, stored, shape: shape.into(), is_twisted: false, seed: 8 };
        [[900, 13, 1], [3, 9_001, 1], [2, 700, 37]]
            .iter()
            .try_for_each(|shape| case(shape).assert_right(fixture, Some(&[1])))?;
        [[9_000, 2], [700, 37]].iter().try_for_each(|shape| case(shape).assert_right(fixture, None))?;
    }
    Ok(())
}

fn rows_of_every_length_work(fixture: &Fixture) -> Result<()> {
    sweep(fixture, 17, |len| vec![2 + 40_000 / len, len], Some(&[1]))
}

fn columns_of_every_width_work(fixture: &Fixture) -> Result<()> {
    sweep(fixture, 13, |width| vec![1 + width % 2, 3 + 150_000 / width, width], Some(&[1]))
}

fn ragged_items_of_every_width_work(fixture: &Fixture) -> Result<()> {
    sweep(fixture, 12, |width| vec![20 + 100_000 / width, width], None)
}

fn a_kept_axis_may_lie_between_reduced_ones(fixture: &Fixture) -> Result<()> {
    let shapes: [(&[usize], &[usize]); 7] = [
        (&[2_100, 33, 2], &[0, 2]),
        (&[2_100, 2, 31], &[0, 2]),
        (&[3, 2_050, 5, 2, 3], &[1, 3, 4]),
        (&[40, 3, 60, 4, 3], &[0, 2, 4]),
        (&[9, 33, 2], &[0, 2]),
        // Several bands, which hold whole runs in the first, and cannot in the second.
        (&[9, 700, 12], &[0, 2]),
        (&[11, 70, 255], &[0, 2]),
    ];
    for (seed, (shape, axes)) in (0..).zip(shapes) {
        for (op, dtype) in [(Builtin::Sum, DType::U8), (Builtin::ArgMin, DType::F32), (Builtin::Max, DType::F16)] {
            Case { op, dtype, stored: dtype, shape: shape.into(), is_twisted: false, seed }
                .assert_right(fixture, Some(axes))?;
        }
    }
    Ok(())
}

fn sliced_rows_may_start_at_any_byte(fixture: &Fixture) -> Result<()> {
    fn check<T: Element + From<u8> + Into<u64>>(context: &Context) -> Result<()> {
        let mut rng = Rng::with_seed(1);
        // Odd pitches give the rows every alignment. A run crosses several of the shortest.
        for (rows, len, pitch) in [(3_001, 3, 5), (700, 21, 23), (41, 1_000, 1_003)] {
            let items = Vec::from_iter((0..rows * pitch).map(|_| T::from(rng.u8(..))));
            let held = context.upload(&items)?;
            let view = held.strided(pitch - len, &[rows, len], &[pitch as isize, 1])?;
            let item = |row: usize, column: usize| items[(row + 1) * pitch - len + column].into();
            let down = |end, column| (0..end).map(|row| item(row, column)).sum::<u64>();
            let along = Vec::from_iter((0..rows).map(|row| (0..len).map(|column| item(row, column)).sum::<u64>()));
            let sums = |axes: &[isize]| context.reduce_axes(&view, axes, Sum.dtype::<u64>())?.to_vec();
            assert_eq!(sums(&[0])?, Vec::from_iter((0..len).map(|column| down(rows, column))));
            assert_eq!(sums(&[1])?, along);
            assert_eq!(sums(&[0, 1])?, [along.iter().sum()]);
        }
        Ok(())
    }
    check::<u8>(&fixture.context)?;
    check::<u16>(&fixture.context)
}

fn a_transposed_array_gives_the_first_index_in_c_order(fixture: &Fixture) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    for (round, shape) in
        [[1, 700, 15], [1, 999, 16], [1, 301, 1_001], [7, 30, 67], [5, 2, 20_003]].repeat(4).into_iter().enumerate()
    {
        // A few items tie for the greatest.
        let (dtype, count) = ([DType::U8, DType::F32][round / 4 % 2], shape.iter().product());
        let items =
            Vec::from_iter((0..count).map(|_| Scalar::Int(if rng.usize(..count) < 9 { 9 } else { rng.i128(0..9) })));
        let held = fixture.hold(dtype, &items, Placement::Aligned)?;
        let mut array = held.shaped(&shape);
        array.permute(&[[2, 1, 0], [0, 2, 1], [2, 0, 1], [1, 0, 2]][round % 4]);
        if round % 3 == 2 {
            array.reverse(0);
        }
        let logical =
            Vec::from_iter((0..count).map(|at| items[(array.address_of(at) - held.array.address) / dtype.size()]));
        let found = fixture.run(
            Job::new(Builtin::ArgMax.operator(dtype, Widening::NumPy)?, array.into()),
            Over::ALL,
            Placement::Aligned,
        )?;
        oracle::assert_same(&found[0], &[oracle::reduce(Builtin::ArgMax, &logical, DType::I64)], round);
    }
    Ok(())
}

fn a_short_axis_of_a_transposed_array_gives_results_in_c_order(fixture: &Fixture) -> Result<()> {
    let (context, mut rng) = (&fixture.context, Rng::with_seed(1));
    for [batches, len, inner] in [[1_501, 2, 20], [333, 3, 64]] {
        let items = Vec::from_iter((0..batches * len * inner).map(|_| rng.i16(..)));
        let held = context.upload(&items)?;
        let view = held.strided(0, &[inner, len, batches], &[1, inner as isize, (len * inner) as isize])?;
        let sum =
            |at: usize| (0..len).map(|row| i64::from(items[(at % batches * len + row) * inner + at / batches])).sum();
        assert_eq!(
            context.reduce_axes(&view, &[1], Sum)?.to_vec()?,
            Vec::<i64>::from_iter((0..inner * batches).map(sum))
        );
    }
    Ok(())
}

fn alignment_changes_no_bit_along_an_axis(fixture: &Fixture) -> Result<()> {
    let (context, items) = (&fixture.context, super::cases::noise(90_000));
    let sums = |shift: usize, shape: [usize; 2]| {
        let padded = context.upload(&[&items[..shift], &items].concat())?;
        let view = padded.strided(shift, &shape, &[shape[1] as isize, 1])?;
        let offsets = [0, shape[0] / 3, shape[0]];
        let by_segment = context.segment_reduce(&view, &warpfold::Segments::from_offsets(context, &offsets)?, Sum)?;
        let along = |axis| context.reduce_axes(&view, &[axis], Sum)?.to_vec();
        Ok([along(0)?, along(1)?, by_segment.to_vec()?])
    };
    for shape in [[30_000, 3], [900, 100], [9, 10_000]] {
        assert_eq!(sums(0, shape)?, sums(1, shape)?);
        assert_eq!(sums(0, shape)?, sums(3, shape)?);
    }
    Ok(())
}
