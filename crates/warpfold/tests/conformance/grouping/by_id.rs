//! Reductions by id, against plain loops.

use fastrand::Rng;
use warpfold::*;

use super::{members, skewed_ids};
use crate::reduce::errors::assert_refused;
use crate::support::back_ends::{Fixture, Placement};

crate::tests! {
    any: [
        each_group_is_reduced_in_the_order_of_its_items,
        a_group_loses_nothing_to_another,
        wide_items_are_reduced_column_by_column,
        ids_of_any_type_are_checked_or_dropped,
        unchecked_ids_may_hold_anything,
        a_call_into_new_results_finds_bad_ids_as_it_runs,
    ],
    real: [a_long_chain_keeps_its_accuracy],
}

fn each_group_is_reduced_in_the_order_of_its_items(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(1));
    // Each side of a GPU's one block and one digit, and of the CPU's copies, parts and shares.
    let small = [(0, 0), (5, 0), (0, 3), (1, 1), (900, 255), (900, 256), (20_000, 256), (3_000, 70_000)];
    let large = [(131_071, 7), (131_072, 600), (1_100_000, 9_000), (300_000, 400_000), (1_700_000, 400_000)];
    for (count, groups) in small.into_iter().chain(large.into_iter().filter(|_| fixture.back_end.real())) {
        let (ids, items) = (skewed_ids(rng, count, groups), Vec::from_iter((0..count).map(|_| rng.i8(..) as f32)));
        let (own, held, x) = (members(&ids, groups), context.upload(&ids)?, context.upload(&items)?);
        let ops = (Sum, ArgMax, Last.empty(500.0));
        let expected = own.iter().map(|own| {
            let best = own.iter().rev().max_by(|&&a, &&b| items[a].total_cmp(&items[b]));
            (
                own.iter().map(|&at| items[at]).sum(),
                best.map_or(-1, |&at| at as i64),
                own.last().map_or(500.0, |&at| items[at]),
            )
        });
        let expected: Vec<(f32, i64, f32)> = expected.collect();
        assert!(ReduceById::new(&held, &x, groups, ops).dropping().run(context)?.to_vec()? == expected, "{count}");
        let sums = ReduceById::new(&held, &x, groups, Sum).dropping().run(context)?.to_vec()?;
        assert!(sums.into_iter().eq(expected.iter().map(|all| all.0)), "{count}");
    }
    Ok(())
}

fn a_group_loses_nothing_to_another(fixture: &Fixture) -> Result<()> {
    let (context, ids) = (&fixture.context, fixture.context.upload(&[0, 1, 1, 2, 3, 3, 2])?);
    let x = context.upload(&[1e30, 1e-30, 1e-30, f32::INFINITY, f32::NAN, 4.0, 1.0])?;
    let sums = ReduceById::new(&ids, &x, 4, Sum).run(context)?.to_vec()?;
    assert!(sums[..3] == [1e30, 2e-30, f32::INFINITY] && sums[3].is_nan());
    let x = context.upload(&[1e300, 1e-300, 1e-300, f64::NEG_INFINITY, f64::NAN, 4.0, 1.0])?;
    assert_eq!(
        ReduceById::new(&ids, &x, 4, Sum.skipna()).run(context)?.to_vec()?,
        [1e300, 2e-300, f64::NEG_INFINITY, 4.0]
    );
    Ok(())
}

fn a_long_chain_keeps_its_accuracy(fixture: &Fixture) -> Result<()> {
    // With so many groups the CPU has one table, in which all the items meet in one cell.
    let (context, count, groups) = (&fixture.context, 1 << 20, 1 << 20);
    let ids = context.upload(&vec![7; count])?;
    let narrow = ReduceById::new(&ids, &context.upload(&vec![0.1f32; count])?, groups, (Sum, Mean)).run(context)?;
    let wide = ReduceById::new(&ids, &context.upload(&vec![0.1f64; count])?, groups, (Sum, Mean)).run(context)?;
    let (narrow, wide) = (narrow.to_vec()?[7], wide.to_vec()?[7]);
    assert!([narrow.0 / count as f32, narrow.1].iter().all(|it| (it - 0.1).abs() <= f32::EPSILON), "{narrow:?}");
    assert!([wide.0 / count as f64, wide.1].iter().all(|it| (it - 0.1).abs() <= f64::EPSILON), "{wide:?}");
    Ok(())
}

fn wide_items_are_reduced_column_by_column(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(2));
    for width in [0, 3, 16, 17] {
        let (ids, items) = (skewed_ids(rng, 700, 9), Vec::from_iter((0..700 * width).map(|_| rng.i32(..))));
        let (held, x, mut expected) = (context.upload(&ids)?, context.upload(&items)?, Vec::new());
        for own in members(&ids, 9) {
            let least =
                |column| own.iter().min_by_key(|&&row| items[row * width + column]).map_or(-1, |&row| row as i64);
            expected.extend((0..width).map(least));
        }
        let found = ReduceById::new(&held, &x.shaped(&[700, width])?, 9, ArgMin).dropping().run(context)?;
        assert!(found.shape() == [9, width] && found.to_vec()? == expected, "{width}");
    }
    Ok(())
}

fn ids_of_any_type_are_checked_or_dropped(fixture: &Fixture) -> Result<()> {
    let context = &fixture.context;
    let (x, mut out) = (context.upload(&[4i64, 9, 2, 7])?, context.upload(&[5i64; 2])?);
    macro_rules! with_bad_id {
        ($($bad:expr),*) => {$(
            let ids = context.upload(&[0, $bad, 1, $bad])?;
            let call = ReduceById::new(&ids, &x, 2, Sum);
            assert_refused(call.run_into(context, &mut out), ErrorKind::Value, &format!("ids[1] is {}", $bad));
            assert_eq!(call.dropping().run(context)?.to_vec()?, [4, 2]);
        )*};
    }
    with_bad_id!(-1i8, 2u16, i32::MIN, u32::MAX, 1i64 << 32, u64::MAX);
    let flags = context.upload(&[true, false, true, true])?;
    assert_eq!(ReduceById::new(&flags, &x, 2, Sum).run(context)?.to_vec()?, [9, 13]);
    // As unsigned, this id would be in range.
    let (minus_one, one) = (context.upload(&[-1i8])?, context.upload(&[1i64])?);
    assert_refused(ReduceById::new(&minus_one, &one, 300, Sum).run(context), ErrorKind::Value, "ids[0] is -1");
    assert_refused(ReduceById::new(&flags, &x, 0, Sum).run(context), ErrorKind::Value, "there are no segments");
    assert_refused(
        ReduceById::new(&one, &x, 2, Sum).run_into(context, &mut out),
        ErrorKind::Value,
        "1 ids and 4 items",
    );
    assert_refused(ReduceById::new(&context.upload(&[0.0])?, &one, 2, Sum).run(context), ErrorKind::Type, "integers");
    assert_refused(ReduceById::new(&flags, &x, (1 << 60) - 2, Sum).run(context), ErrorKind::Memory, "segments need");
    assert_eq!(out.to_vec()?, [5; 2]);
    Ok(())
}

fn unchecked_ids_may_hold_anything(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(3));
    for count in [50, 20_000] {
        let ids = context.upload(&Vec::from_iter((0..count).map(|_| rng.i64(..) >> rng.u32(..64))))?;
        let (x, mut out) = (context.upload(&vec![1i64; count])?, context.upload(&[-5i64; 302])?);
        ReduceById::new(&ids, &x, 300, Sum).unchecked().run_into(context, &mut out.slice_mut(1..301)?)?;
        assert_eq!([0, 301].map(|guard| out.to_vec().map(|all| all[guard])), [Ok(-5), Ok(-5)]);
    }
    Ok(())
}

/// On a card these take one table, a counting sort and a split.
fn a_call_into_new_results_finds_bad_ids_as_it_runs(fixture: &Fixture) -> Result<()> {
    use erased::{Builtin, Checked, DType, Job, OutOfRange, Scalar, Widening};
    for (rows, width, groups) in [(3_000, 1, 50), (3_000, 12, 700), (50_000, 1, 60_000)] {
        let x = fixture.list(DType::I32, &vec![1; rows * width], Placement::Aligned)?;
        let job = Job::new(Builtin::Sum.operator(DType::I32, Widening::None)?, x.shaped(&[rows, width]).into());
        for last in [groups - 1, groups] {
            let held = fixture.list(DType::I64, &[vec![0; rows - 1], vec![last]].concat(), Placement::Aligned)?;
            let (job, ids, out_of_range) = (job.clone(), held.array.clone(), OutOfRange::Refuse);
            let mut call = erased::ReduceById { job, ids, groups, out_of_range, absolute: true };
            let sums = fixture.blank(DType::I32, groups * width, Placement::Aligned)?;
            // SAFETY: `sums` was just made for the call's one output, dense and in C order.
            let outcome =
                unsafe { Checked::new(&fixture.queue, &mut call)?.run_into_new(sums.out(&[groups, width]).into()) };
            let (sums, expected) = (sums.read()?, format!("ids[{}] is {groups}", rows - 1));
            match outcome {
                Ok(()) => assert_eq!(
                    (last, sums[0], sums[last * width]),
                    (groups - 1, Scalar::Int(rows as i128 - 1), Scalar::Int(1))
                ),
                Err(error) => assert!(last == groups && error.to_string().contains(&expected), "{error}"),
            }
        }
    }
    Ok(())
}
