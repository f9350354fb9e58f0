//! The statistics and the reproducible sum in every primitive, against naive sums.

use fastrand::Rng;
use warpfold::erased::{Along, Axes, Builtin, DType, Job, Kind, Scalar, ScanRules, Segments, Widening};
use warpfold::{Complex, Count, ErrorKind, LogSumExp, Mean, ReproducibleSum, Result, Std, Var};

use crate::reduce::cases::{ragged, whole};
use crate::reduce::errors::assert_refused;
use crate::reduce::random;
use crate::scan::cases::scanned;
use crate::support::back_ends::SegmentRules;
use crate::support::back_ends::{BackEnd, Fixture, Over, Placement};
use crate::support::oracle;

crate::tests! {
    any: [
        statistics_match_naive_sums,
        statistics_of_no_items_and_of_special_values,
        a_variance_survives_a_large_mean,
        a_variance_that_overflows_is_infinite,
        any_share_of_the_segments_may_be_empty,
        the_moments_of_integers_never_overflow,
        a_reproducible_sum_is_the_rounded_exact_sum_in_any_order,
        a_reproducible_sum_drops_the_same_bits_on_every_device,
        a_reproducible_sum_spans_the_whole_range,
        short_reproducible_sums_break_ties_as_the_cpu_does,
    ],
}

#[derive(Clone, Copy, Debug)]
enum Primitive {
    Whole,
    Columns(usize),
    Segments(usize),
    Ranges,
    Keys,
    Scan,
}

const CASES: [(Builtin, DType, Primitive); 21] = {
    use Builtin::*;
    use DType::*;
    use Primitive::*;
    [
        (Count, F32, Segments(1)),
        (Count, U8, Scan),
        (Mean, I16, Whole),
        (Mean, C64, Segments(2)),
        (Mean, BF16, Keys),
        (Var, F32, Segments(1)),
        (Var, C128, Columns(5)),
        (Std, F16, Segments(12)),
        (Std, C32, Whole),
        (Var, F64, Scan),
        (LogSumExp, F32, Scan),
        (LogSumExp, C64, Ranges),
        (LogSumExp, Bool, Columns(40)),
        (ReproducibleSum, F32, Scan),
        (ReproducibleSum, F64, Segments(9)),
        (ReproducibleSum, F32, Ranges),
        (Var, I8, Segments(1)),
        (Std, U16, Columns(40)),
        (Mean, Bool, Segments(3)),
        (Var, I32, Scan),
        (Var, C64, Segments(1)),
    ]
};

fn naive(statistic: Builtin, items: &[Complex<f64>]) -> Complex<f64> {
    let (count, sum) = (items.len() as f64, items.iter().sum::<Complex<f64>>());
    let variance = || items.iter().map(|item| (item - sum / count).norm_sqr()).sum::<f64>() / count;
    match statistic {
        Builtin::Count => count.into(),
        Builtin::Mean => sum / count,
        Builtin::Var => variance().into(),
        Builtin::Std => variance().sqrt().into(),
        Builtin::LogSumExp => items.iter().map(|item| item.exp()).sum::<Complex<f64>>().ln(),
        _ => sum,
    }
}

/// Gives what the back end found for each of some results, and the items of each.
fn run(
    fixture: &Fixture,
    (statistic, dtype, primitive): (Builtin, DType, Primitive),
    rng: &mut Rng,
) -> Result<Vec<(Scalar, Vec<Scalar>)>> {
    let width = if let Primitive::Columns(width) | Primitive::Segments(width) = primitive { width } else { 1 };
    let count = 1 + random::count(rng, (if fixture.back_end.real() { 17 } else { 14 }) - width.ilog2());
    let items = Vec::from_iter((0..count * width).map(|_| Scalar::Complex(9.0 * rng.f64() - 2.0, rng.f64())));
    let held = fixture.hold(dtype, &items, Placement::Aligned)?;
    let job = Job::new(statistic.operator(dtype, Widening::NumPy)?, held.shaped(&[count, width]).into());
    let (rules, mut bounds) = (SegmentRules::default(), random::offsets(rng, count));
    let between = |bounds: &[usize]| Vec::from_iter(bounds.windows(2).map(|pair| pair[0]..pair[1]));
    let results = |over| Ok::<_, warpfold::Error>(fixture.run(job.clone(), over, Placement::Aligned)?.remove(0));
    let (found, ranges) = match primitive {
        Primitive::Whole | Primitive::Columns(_) => (results(Over::Axes(Axes::new(&[0], 2)?))?, between(&[0, count])),
        Primitive::Scan => {
            (results(Over::Scan(&Along::Axis(0), ScanRules::default()))?, (1..=count).map(|end| 0..end).collect())
        }
        Primitive::Segments(_) => {
            let (offsets, _held) = fixture.offsets(DType::I32, &bounds, Placement::Aligned)?;
            (fixture.run(job, Over::Segments(&offsets, &rules), Placement::Aligned)?.remove(0), between(&bounds))
        }
        Primitive::Ranges => {
            let (ranges, _held) = crate::segment_reduce::formats::hold_ranges(fixture, DType::I32, &between(&bounds))?;
            (
                fixture.run(job, Over::Named(&Segments::Ranges(ranges), &rules), Placement::Aligned)?.remove(0),
                between(&bounds),
            )
        }
        Primitive::Keys => {
            bounds = crate::segment_reduce::formats::covering(rng, count);
            bounds.dedup();
            let keys =
                fixture.list(DType::I32, &crate::segment_reduce::formats::ids_of(&bounds), Placement::Aligned)?;
            (crate::segment_reduce::formats::reduce_by_key(fixture, job, &keys)?.remove(1), between(&bounds))
        }
    };
    let values = held.read()?;
    let items_of = |at: usize| Vec::from_iter(ranges[at / width].clone().map(|row| values[row * width + at % width]));
    Ok((0..found.len()).rev().step_by(1 + found.len() / 60).map(|at| (found[at], items_of(at))).collect())
}

fn statistics_match_naive_sums(fixture: &Fixture) -> Result<()> {
    let (first, step) = if let BackEnd::Emulator(width) = fixture.back_end { (width as usize / 64, 2) } else { (0, 1) };
    let complex = |value| Complex::new(oracle::parts(value).0, oracle::parts(value).1);
    for (index, &case) in CASES.iter().enumerate().skip(first).step_by(step) {
        let tolerance = match case.1 {
            DType::BF16 => 5e-3,
            DType::F16 | DType::C32 => 1e-3,
            DType::F32 | DType::C64 => 3e-6,
            _ => 1e-12,
        };
        for seed in (0..6).map(|round| 100 * index as u64 + round) {
            for (found, items) in run(fixture, case, &mut Rng::with_seed(seed))? {
                let (found, mut expected) =
                    (complex(found), naive(case.0, &Vec::from_iter(items.into_iter().map(complex))));
                if case.1.kind() != Kind::Complex {
                    expected.im = 0.0;
                }
                let is_close = (found - expected).norm() <= tolerance * (1.0 + expected.norm());
                assert!(
                    is_close || found == expected || found.is_nan() && expected.is_nan(),
                    "{found} is not {expected}: {case:?}, {seed}"
                );
            }
        }
    }
    Ok(())
}

/// Each of four cards takes two cases.
pub fn compile_only(fixture: &Fixture, index: usize) -> Result<()> {
    [[2, 11], [8, 13], [5, 15], [0, 10]][index]
        .into_iter()
        .try_for_each(|case| run(fixture, CASES[case], &mut Rng::with_seed(1)).map(drop))
}

#[track_caller]
fn assert_printed(found: Result<Vec<f32>>, expected: &str) {
    assert_eq!(format!("{:?}", found.unwrap()), expected);
}

fn statistics_of_no_items_and_of_special_values(fixture: &Fixture) -> Result<()> {
    let (inf, offsets) = (f32::INFINITY, [0, 0, 1, 3, 5, 7, 9]);
    let items = [inf, inf, -inf, -inf, -inf, f32::NAN, 1.0, 3e38, -3e38];
    assert_eq!(ragged(fixture, &items, &offsets, Count.initial(1))?, [1, 2, 3, 3, 3, 3]);
    assert_printed(ragged(fixture, &items, &offsets, Var), "[NaN, NaN, NaN, NaN, NaN, inf]");
    assert_printed(ragged(fixture, &[1.0, inf, 3e30, -3e30], &[0, 2, 4], Var), "[NaN, inf]");
    assert_printed(ragged(fixture, &items, &offsets, LogSumExp), "[-inf, inf, inf, -inf, NaN, 3e38]");
    assert_printed(ragged(fixture, &items, &offsets, ReproducibleSum), "[0.0, inf, NaN, -inf, NaN, 0.0]");
    assert_printed(
        ragged(fixture, &[0.0f32, -40.0], &[0, 2], LogSumExp).map(|it| vec![(it[0] * 1e20).round()]),
        "[425.0]",
    );
    assert!(whole::<i16, _>(fixture, &[], Mean)?.is_nan());
    assert_refused(whole(fixture, &[1i32], ReproducibleSum), ErrorKind::Type, "takes float32 or float64, not int32");
    assert_refused(
        whole(fixture, &[1.5f32], Std.dtype::<i32>()),
        ErrorKind::Type,
        "must be floating or complex, not int32",
    );
    Ok(())
}

fn a_variance_that_overflows_is_infinite(fixture: &Fixture) -> Result<()> {
    fn check<T: warpfold::Element + Into<f64> + std::ops::Neg<Output = T>>(
        fixture: &Fixture,
        [huge, inf]: [T; 2],
    ) -> Result<()>
    where
        Var: warpfold::Operator<T, Output = T>,
    {
        // The distances overflow within a run, between runs, and only between tiles.
        for (period, count) in [(1, 2), (1, 37), (16, 1_000), (20_000, 90_001)] {
            let mut items = Vec::from_iter((0..count).map(|at| if at / period % 2 == 0 { huge } else { -huge }));
            for last in [None, Some(inf)] {
                items.extend(last);
                let all = [0, items.len() as i32];
                let running = scanned(fixture, &items, Var)?[items.len() - 1];
                for found in
                    [whole(fixture, &items, Var)?, ragged(fixture, &items, &all, Var)?[0], running].map(T::into)
                {
                    assert!(if last.is_some() { found.is_nan() } else { found == f64::INFINITY }, "{count}: {found}");
                }
            }
        }
        assert_eq!(whole(fixture, &[huge; 100], Var)?.into(), 0.0);
        Ok(())
    }
    check(fixture, [f32::MAX, f32::INFINITY])?;
    check(fixture, [1e308, f64::INFINITY])?;
    assert_eq!(whole(fixture, &[1e308f64, -1e308].map(|im| Complex::new(1.0, im)), Std)?, f64::INFINITY);
    Ok(())
}

fn a_variance_survives_a_large_mean(fixture: &Fixture) -> Result<()> {
    // The first item lies far out, so it would be a poor origin for squares.
    let mut items = Vec::from_iter((0..100_000).map(|item| 30_000.0 + (item % 7) as f32));
    items[0] = 29_000.0;
    let expected = naive(Builtin::Var, &Vec::from_iter(items.iter().map(|&item| f64::from(item).into()))).re;
    for found in [whole(fixture, &items, Var)?, ragged(fixture, &items, &[0, 100_000], Var)?[0]] {
        assert!((f64::from(found) / expected - 1.0).abs() < 1e-4, "{found} is not {expected}");
    }
    assert_eq!(whole(fixture, &[0.1f32; 9_999], Var)?, 0.0);

    // In short segments no errors average out.
    let mut rng = Rng::with_seed(1);
    let items = Vec::from_iter((0..20_000).map(|_| 1e7 + f32::from(rng.u8(..4))));
    let offsets = Vec::from_iter((0..200).map(|segment| segment * segment / 2 + segment));
    for (pair, found) in offsets.windows(2).zip(ragged(fixture, &items, &offsets, Var)?) {
        let own = Vec::from_iter(items[pair[0] as usize..pair[1] as usize].iter().map(|&item| f64::from(item).into()));
        let expected = naive(Builtin::Var, &own).re;
        assert!((f64::from(found) - expected).abs() <= 2e-6 * expected, "{found} is not {expected} in {pair:?}");
    }
    Ok(())
}

fn any_share_of_the_segments_may_be_empty(fixture: &Fixture) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let items = Vec::from_iter((0..30_000).map(|_| f32::from(rng.i8(..))));
    // A tile then has fewer segments with items than threads, about as many, or more.
    for (one_in, longest) in [(10, 200), (3, 64), (2, 32), (10, 8), (300, 9_000)] {
        let mut offsets = vec![0];
        while let Some(&end @ ..30_000) = offsets.last() {
            offsets.push(if rng.u32(..one_in) == 0 { (end + rng.i32(1..longest)).min(30_000) } else { end });
        }
        let (sums, spreads) =
            (ragged(fixture, &items, &offsets, ReproducibleSum)?, ragged(fixture, &items, &offsets, Var)?);
        for (at, pair) in offsets.windows(2).enumerate() {
            let own = &items[pair[0] as usize..pair[1] as usize];
            let spread = naive(Builtin::Var, &Vec::from_iter(own.iter().map(|&item| f64::from(item).into()))).re;
            assert_eq!((sums[at], spreads[at].is_nan()), (own.iter().sum(), own.is_empty()), "{pair:?}");
            assert!(own.is_empty() || (f64::from(spreads[at]) - spread).abs() <= 3e-6 * spread, "{pair:?}");
        }
    }
    Ok(())
}

fn the_moments_of_integers_never_overflow(fixture: &Fixture) -> Result<()> {
    const COUNT: usize = 100_002;
    assert_eq!(whole(fixture, &vec![i16::MIN; COUNT], Mean)?, -32_768.0);
    assert_eq!(whole(fixture, &vec![u16::MAX; COUNT], Var)?, 0.0);
    assert_eq!(whole(fixture, &vec![u8::MAX; COUNT], Var)?, 0.0);
    assert_eq!(whole(fixture, &vec![u32::MAX; COUNT], Var)?, 0.0);
    let (mut rng, far) = (Rng::with_seed(1), i32::MIN..i32::MIN + 4);
    for range in [far, i32::MIN..i32::MAX] {
        let items = Vec::from_iter((0..COUNT).map(|_| rng.i32(range.clone())));
        let sum_of = |power| items.iter().map(|&item| i128::from(item).pow(power)).sum::<i128>();
        let exact = (COUNT as i128 * sum_of(2) - sum_of(1).pow(2)) as f64 / COUNT.pow(2) as f64;
        let (found, tolerance) = (whole(fixture, &items, Var)?, 1e-13 + 1e-15 * 2f64.powi(31) / exact.sqrt());
        assert!((found / exact - 1.0).abs() < tolerance, "{found} is not {exact}");
    }
    assert_eq!(whole(fixture, &[0, u16::MAX].repeat(COUNT / 2), Var)?.sqrt() as f32, 32_767.5);
    assert_eq!(whole(fixture, &[0, u8::MAX].repeat(COUNT / 2), Var)?.sqrt() as f32, 127.5);
    Ok(())
}

fn a_reproducible_sum_is_the_rounded_exact_sum_in_any_order(fixture: &Fixture) -> Result<()> {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let (count, unit) =
            (random::count(rng, if fixture.back_end.real() { 19 } else { 14 }), 2f64.powi(rng.i32(-100..30)));
        // Whole multiples of the unit, of up to 24 bits among 72. Some cancel.
        let mut units = Vec::from_iter((0..count).map(|_| rng.i128(-1 << 24..1 << 24) << rng.u32(..48)));
        units.extend(Vec::from_iter(
            units.iter().filter(|units| seed % 2 == 0 && units.abs() > 1 << 30).map(|units| -units),
        ));
        let exact: i128 = units.iter().sum();
        for _ in 0..2 {
            rng.shuffle(&mut units);
            let doubles = Vec::from_iter(units.iter().map(|&units| units as f64 * unit));
            let floats = Vec::from_iter(doubles.iter().map(|&item| item as f32));
            let expected = (f64::from(exact as f32) * unit) as f32;
            assert_eq!(whole(fixture, &doubles, ReproducibleSum)?, exact as f64 * unit, "seed {seed}");
            assert_eq!(whole(fixture, &floats, ReproducibleSum)?, expected, "seed {seed}");
            assert_eq!(
                ragged(fixture, &floats, &[0, floats.len() as i32], ReproducibleSum)?,
                [expected],
                "seed {seed}"
            );
        }
    }
    Ok(())
}

fn a_reproducible_sum_drops_the_same_bits_on_every_device(fixture: &Fixture) -> Result<()> {
    let (cpu, mut inexact) = (Fixture::new(BackEnd::Cpu)?, 0);
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        // The large items cancel, so the result is what the bins kept of the others.
        let large = 2f64.powi(rng.i32(60..125));
        let mut doubles = Vec::from_iter((0..5_000).map(|_| (rng.f64() - 0.5) * 2f64.powi(rng.i32(-40..40))));
        let plain = whole(&cpu, &doubles, ReproducibleSum)?;
        doubles.extend([large, -large]);
        let mut floats = Vec::from_iter(doubles.iter().map(|&item| item as f32));
        let expected = (whole(&cpu, &doubles, ReproducibleSum)?, whole(&cpu, &floats, ReproducibleSum)?);
        rng.shuffle(&mut doubles);
        rng.shuffle(&mut floats);
        assert_eq!(
            (whole(fixture, &doubles, ReproducibleSum)?, whole(fixture, &floats, ReproducibleSum)?),
            expected,
            "seed {seed}"
        );
        assert!((expected.0 - plain).abs() <= 5_000.0 * large * 2f64.powi(-114) + plain.abs() * f64::EPSILON);
        inexact += usize::from(expected.0 != plain);
    }
    assert!(inexact > 0, "no case dropped any bits");
    Ok(())
}

fn a_reproducible_sum_spans_the_whole_range(fixture: &Fixture) -> Result<()> {
    let (tiny, small) = (f64::from_bits(1), f32::from_bits(1));
    assert_eq!(whole(fixture, &[tiny, tiny, -3.0 * tiny], ReproducibleSum)?, -tiny);
    assert_eq!(whole(fixture, &[small; 5], ReproducibleSum)?, 5.0 * small);
    assert_eq!(whole(fixture, &[f64::MAX, f64::MAX, -f64::MAX], ReproducibleSum)?, f64::MAX);
    assert_eq!(whole(fixture, &[f64::MIN; 2], ReproducibleSum)?, f64::NEG_INFINITY);
    assert_eq!(whole(fixture, &[f32::MAX; 2], ReproducibleSum.initial(f32::MIN))?, f32::MAX);
    assert_eq!(whole(fixture, &[-0.0f32; 3], ReproducibleSum)?.to_bits(), 0);
    // Just past a tie, by a bit that only the last bin holds.
    assert_eq!(whole(fixture, &[1.0, 2f32.powi(-24), 2f32.powi(-74)], ReproducibleSum)?, 1.0 + f32::EPSILON);
    Ok(())
}

/// A GPU rounds the segments that lie within a tile in a way of their own.
fn short_reproducible_sums_break_ties_as_the_cpu_does(fixture: &Fixture) -> Result<()> {
    let (cpu, rng) = (Fixture::new(BackEnd::Cpu)?, &mut Rng::with_seed(0));
    let offsets = Vec::from_iter((0..=20_000).step_by(5));
    // Each segment has a large item, half of its last place, and three items that may cancel either or break the tie.
    let mut draw = |digits: i32, exponents: std::ops::Range<i32>| {
        Vec::from_iter(offsets[1..].iter().flat_map(|_| {
            let (top, odd) = (rng.i32(exponents.clone()), f64::from(rng.u8(..2)) * 2f64.powi(1 - digits));
            let mut below = || [0, digits, digits + 1, rng.i32(0..140), 999][rng.usize(..5)];
            let sizes = [0, digits, below(), below(), below()].map(|below| f64::from(top - below).exp2());
            let mut items = sizes.map(|size| if rng.bool() { size } else { -size });
            items[0] *= 1.0 + odd;
            items
        }))
    };
    let (doubles, floats) = (draw(53, -1074..1024), Vec::from_iter(draw(24, -149..128).iter().map(|&it| it as f32)));
    let sums = |fixture: &Fixture| -> Result<_> {
        let doubles = ragged(fixture, &doubles, &offsets, ReproducibleSum)?.into_iter().map(f64::to_bits);
        let floats = ragged(fixture, &floats, &offsets, ReproducibleSum)?.into_iter().map(|it| it.to_bits().into());
        Ok(Vec::from_iter(doubles.chain(floats)))
    };
    assert_eq!(sums(fixture)?.iter().zip(sums(&cpu)?).position(|(&ours, theirs)| ours != theirs), None);
    Ok(())
}
