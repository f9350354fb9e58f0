//! Reductions by id whose operators a GPU takes in tables: with copies, with private slots, and after a split.

use fastrand::Rng;
use warpfold::erased::{self, Absent, Builtin, Compound, DType, OutOfRange, Part, Scalar, Widening};
use warpfold::*;

use super::{members, skewed_ids};
use crate::support::back_ends::{Fixture, Placement};
use crate::support::oracle;

crate::tests! {
    any: [variances_beside_a_large_mean_keep_their_digits, gathered_and_weighted_items_take_every_option],
    gpu: [floats_of_any_sizes_cancel_exactly, sums_round_once_at_either_end_of_the_range],
}

/// The oracle's operators, and then the moments, for which it has none.
const OPERATORS: [Builtin; 6] = [Builtin::Sum, Builtin::Min, Builtin::Max, Builtin::Count, Builtin::Mean, Builtin::Var];

/// Skewed, sorted, or in turn from three.
fn draw_ids(rng: &mut Rng, count: usize, groups: usize) -> Vec<i64> {
    let mut ids = skewed_ids(rng, count, groups);
    match rng.usize(..4) {
        0 => ids.sort(),
        1 => ids.iter_mut().enumerate().for_each(|(at, id)| *id = (at % 3 * groups / 3) as i64),
        _ => {}
    }
    ids
}

fn assert_moment(op: Builtin, found: Scalar, items: &[Scalar], result: DType) {
    let values = Vec::from_iter(items.iter().map(|&item| oracle::parts(item).0));
    let average = |of: &dyn Fn(f64) -> f64| values.iter().map(|&value| of(value)).sum::<f64>() / values.len() as f64;
    let mean = average(&|value| value);
    let expected = if op == Builtin::Mean { mean } else { average(&|value| (value - mean).powi(2)) };
    let scale = if op == Builtin::Mean { average(&f64::abs) } else { expected };
    let tolerance = scale * [1e-2, 1e-6, 1e-11][result.size().ilog2() as usize - 1];
    let is_close = (oracle::parts(found).0 - expected).abs() <= tolerance && expected.is_finite();
    assert!(is_close || oracle::same(found, Scalar::Float(expected)), "{op:?} is {found:?}, not {expected}");
}

/// `form` chooses all that decides which kernel is compiled, but for the shape of its table.
fn check(fixture: &Fixture, dtype: DType, form: usize, (rows, groups): (usize, usize), rng: &mut Rng) -> Result<()> {
    let (width, skips) = ([1, 2, 3, 1, 4, 1, 7][form % 7], form % 4 == 1);
    let placement = [Placement::Aligned, Placement::Shifted(1), Placement::Aligned, Placement::Strided(-2)];
    let ids = draw_ids(rng, rows, groups);
    let scalars = Vec::from_iter(ids.iter().map(|&id| Scalar::Int(id.into())));
    let held =
        fixture.hold([DType::I32, DType::I64, DType::I16, DType::U32][form % 4], &scalars, placement[form / 2 % 4])?;
    let items = crate::reduce::random::items(rng, Builtin::Sum, dtype, rows * width);
    let x = fixture.hold(dtype, &items, placement[form % 4])?;

    // Some moments of wider items would have the whole tuple grouped.
    let has_table = |op| match op {
        Builtin::Mean => dtype.size() <= 4 || dtype == DType::F64,
        Builtin::Var => dtype.size() <= 4 && dtype != DType::U32,
        _ => true,
    };
    let ops = Vec::from_iter(OPERATORS.into_iter().filter(|&op| has_table(op)));
    let part =
        |op: &Builtin| Ok(Part { operator: op.operator(dtype, Widening::NumPy)?.clone(), initial: None, empty: None });
    let parts = ops.iter().map(part).collect::<Result<Vec<_>>>()?;
    let compound = Compound::new(&parts, &[dtype], Absent { nan: skips, masked: false })?;
    let (job, out_of_range) = (compound.job(x.shaped(&[rows, width]).into()), OutOfRange::Drop);
    let mut call = erased::ReduceById { job, ids: held.array.clone(), groups, out_of_range, absolute: false };
    let results = fixture.perform(&mut call, Placement::Shifted(1))?;
    if !fixture.computes() {
        return Ok(());
    }

    let (items, members) = (x.read()?, members(&ids, groups));
    for (op, result) in ops.into_iter().zip(results) {
        for (cell, found) in result.read()?.into_iter().enumerate() {
            let own = members[cell / width].iter().map(|row| items[row * width + cell % width]);
            let own = Vec::from_iter(own.filter(|&item| !(skips && oracle::parts(item).0.is_nan())));
            let expected = match op {
                Builtin::Count => Scalar::Int(own.len() as i128),
                Builtin::Mean | Builtin::Var => {
                    assert_moment(op, found, &own, result.array.dtype);
                    continue;
                }
                _ => oracle::reduce(op, &own, result.array.dtype),
            };
            oracle::assert_same(&[found], &[expected], (op, cell, form, rows, groups));
        }
    }
    Ok(())
}

pub fn match_the_oracle(fixture: &Fixture, dtype: DType) -> Result<()> {
    let rng = &mut Rng::with_seed(dtype as u64);
    let shapes = [(30_001, 5), (40_000, 150), (50_003, 2_000), (50_000, 9_000)];
    // Compiling is slow, so the two emulators each take one shape for a type.
    let chosen = match fixture.back_end {
        crate::BackEnd::Emulator(width) => vec![(dtype as usize + width as usize / 64) % 3],
        _ => vec![0, 1, 2, 3],
    };
    for shape in chosen {
        let (rows, groups) = shapes[shape];
        for rows in [rows, rows / 3, 1] {
            check(fixture, dtype, dtype as usize / 3 + 5 * shape, (rows, groups), rng)?;
        }
    }
    Ok(())
}

/// Each group has pairs of opposite items of any size, and one more, which is then its sum.
fn floats_of_any_sizes_cancel_exactly(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(4));
    // The last is split even with a card's shared memory.
    let shapes = [(20_000, 3), (20_000, 400), (30_000, 5_000), (2_000_000, 50_000)];
    macro_rules! cancel {
        ($float:ty, $bits:ident) => {
            for &(pairs, groups) in &shapes[..3 + usize::from(fixture.back_end.real())] {
                let ids = draw_ids(rng, pairs, groups);
                let mut any = || {
                    let bits = if rng.bool() { rng.$bits(..) } else { (rng.f64() as $float).to_bits() };
                    Some(<$float>::from_bits(bits)).filter(|item| item.is_finite()).unwrap_or(<$float>::MAX)
                };
                let sums = Vec::from_iter((0..groups).map(|_| any()));
                let mut all = Vec::from_iter((0..).zip(sums.iter().copied()));
                all.extend(ids.into_iter().map(|id| (id, any())).flat_map(|(id, item)| [(id, item), (id, -item)]));
                rng.shuffle(&mut all);
                let (ids, x): (Vec<i64>, Vec<$float>) = all.into_iter().unzip();
                let (ids, x) = (context.upload(&ids)?, context.upload(&x)?);
                assert!(ReduceById::new(&ids, &x, groups, Sum).dropping().run(context)?.to_vec()? == sums, "{groups}");
            }
        };
    }
    cancel!(f32, u32);
    cancel!(f64, u64);
    Ok(())
}

fn sums_round_once_at_either_end_of_the_range(fixture: &Fixture) -> Result<()> {
    let (context, least) = (&fixture.context, f64::from_bits(1));
    let groups = [
        ([f64::MAX, f64::MAX, -f64::MAX], f64::MAX),
        ([-f64::MAX, -f64::MAX, 1.0], f64::NEG_INFINITY),
        ([least, least, -0.0], 2.0 * least),
        ([1.0, f64::EPSILON / 2.0, f64::EPSILON / 2.0], 1.0 + f64::EPSILON),
        ([f64::INFINITY, -f64::MAX, -f64::MAX], f64::INFINITY),
    ];
    let ids = context.upload(&Vec::from_iter((0..3 * groups.len() as i64).map(|at| at / 3)))?;
    let x = context.upload(groups.map(|group| group.0).as_flattened())?;
    assert_eq!(ReduceById::new(&ids, &x, groups.len(), Sum).run(context)?.to_vec()?, groups.map(|group| group.1));
    Ok(())
}

/// Group 0 is all equal. Group 1 has one item that is a step less than the others.
fn variances_beside_a_large_mean_keep_their_digits(fixture: &Fixture) -> Result<()> {
    let (context, each) = (&fixture.context, 10_000);
    let ids = context.upload(&Vec::from_iter((0..2 * each).map(|at| at % 2)))?;
    let expected = (each - 1) as f64 / (each * each) as f64;
    let floats = Vec::from_iter((0..2 * each).map(|at| 16_777_213.0 - f32::from(at == 777)));
    let found = ReduceById::new(&ids, &context.upload(&floats)?, 2, Var).run(context)?.to_vec()?;
    assert!(found[0] == 0.0 && (f64::from(found[1]) / expected - 1.0).abs() < 1e-4, "{found:?}");
    let integers = Vec::from_iter((0..2 * each).map(|at| i32::MAX - i32::from(at == 777)));
    let found = ReduceById::new(&ids, &context.upload(&integers)?, 2, Var).run(context)?.to_vec()?;
    assert!(found[0] == 0.0 && (found[1] / expected - 1.0).abs() < 1e-4, "{found:?}");
    Ok(())
}

fn gathered_and_weighted_items_take_every_option(fixture: &Fixture) -> Result<()> {
    let (context, rng, count) = (&fixture.context, &mut Rng::with_seed(5), 30_000);
    let items = Vec::from_iter((0..100).map(|_| f32::from(rng.i8(..))));
    let indices = Vec::from_iter((0..count).map(|_| rng.i32(0..100)));
    let weights = Vec::from_iter((0..count).map(|_| f32::from(rng.i8(-3..=3))));
    let (x, held_indices, held_weights) =
        (context.upload(&items)?, context.upload(&indices)?, context.upload(&weights)?);
    let picked = Picked::gather(context, &x, &held_indices)?.weighted(&held_weights);
    for groups in [40, 20_000] {
        let ids = skewed_ids(rng, count, groups);
        let (held, members) = (context.upload(&ids)?, members(&ids, groups));
        let expected = members.iter().map(|own| {
            let products = own.iter().map(|&at| items[indices[at] as usize] * weights[at]);
            (products.clone().sum::<f32>() + 7.0, products.reduce(f32::max).unwrap_or(-1.0))
        });
        let call = ReduceById::new(&held, &picked, groups, (Sum.initial(7.0), Max.empty(-1.0)));
        assert!(call.dropping().run(context)?.to_vec()?.into_iter().eq(expected), "{groups}");
        let counts = ReduceById::new(&held, &picked, groups, Count).dropping().run(context)?.to_vec()?;
        assert!(counts.into_iter().eq(members.iter().map(|own| own.len() as i64)), "{groups}");
    }
    Ok(())
}

/// Each `index`, up to 3, takes another type and table.
pub fn compile_only(fixture: &Fixture, index: usize) -> Result<()> {
    let (dtype, groups) = [(DType::F32, 2_000), (DType::F64, 150), (DType::I16, 5), (DType::BF16, 2_000)][index];
    check(fixture, dtype, index, (100, groups), &mut Rng::with_seed(0))
}
