//! The answers that are particular to the top k and to quantiles.

use fastrand::Rng;
use warpfold::erased::{self, DType, Offsets};
use warpfold::*;

use super::random::short_rows_give_their_top;
use crate::reduce::errors::assert_refused;
use crate::support::back_ends::{Fixture, Placement};

crate::tests! {
    any: [
        ties_go_to_the_lowest_index,
        interpolation_neither_overflows_nor_spreads_infinities,
        bad_selections_are_refused,
        short_rows_give_their_top,
        items_that_mislead_any_sample_are_selected,
        bad_offsets_touch_no_other_memory_in_a_selection,
    ],
}

fn ties_go_to_the_lowest_index(fixture: &Fixture) -> Result<()> {
    let context = &fixture.context;
    assert_eq!(TopK::new(&context.upload(&[4, 9, 4, 9, 1, 9])?, 4).run(context)?.1.to_vec()?, [1, 3, 5, 0]);
    let floats = context.upload(&[f32::NAN, -0.0, 0.0, f32::NEG_INFINITY, -1.0, -2.0])?;
    let (values, indices) = TopK::new(&floats, 6).run(context)?;
    assert_eq!(indices.to_vec()?, [1, 2, 4, 5, 3, 0]);
    assert!(values.to_vec()?[0].is_sign_negative());
    assert_eq!(TopK::new(&floats, 0).run(context)?.0.shape(), [0]);
    Ok(())
}

fn interpolation_neither_overflows_nor_spreads_infinities(fixture: &Fixture) -> Result<()> {
    let (context, infinity) = (&fixture.context, f64::INFINITY);
    let rows =
        [[1.0, infinity, 7.0], [infinity, infinity, 0.0], [f64::MAX, -f64::MAX, f64::MAX], [-infinity, 2.0, 2.0]];
    let x = context.upload(rows.as_flattened())?;
    let found = Quantiles::new(&x.shaped(&[4, 3])?, &[0.25, 0.5, 0.75]).axes(&[1]).run(context)?.to_vec()?;
    assert_eq!(found[..4], [4.0, infinity, 0.0, -infinity]);
    assert_eq!(found[4..], [7.0, infinity, f64::MAX, 2.0, infinity, infinity, f64::MAX, 2.0]);
    assert_eq!(Quantiles::median(&context.upload(&[-20_000i16, 30_000])?).run(context)?.item()?, 5_000.0);
    let tiny = f64::from_bits;
    assert_eq!(Quantiles::median(&context.upload(&[tiny(1), tiny(5)])?).run(context)?.item()?, tiny(3));
    assert!(Quantiles::median(&context.zeros::<u8>(0)?).run(context)?.item()?.is_nan());
    Ok(())
}

fn bad_selections_are_refused(fixture: &Fixture) -> Result<()> {
    let context = &fixture.context;
    let (x, complex) = (context.upload(&[4, 9, 2])?, context.zeros::<Complex<f32>>(3)?);
    assert_refused(TopK::new(&x, 4).run(context).map(drop), ErrorKind::Value, "k is 4, but there are only 3");
    assert_refused(TopK::new(&complex, 1).run(context).map(drop), ErrorKind::Type, "real items");
    assert_refused(Quantiles::median(&complex).run(context), ErrorKind::Type, "real items");
    for q in [-0.1, 1.5, f64::NAN] {
        assert_refused(Quantiles::new(&x, &[0.5, q]).run(context), ErrorKind::Value, "from 0 to 1");
    }
    let segments = Segments::from_lengths(context, &[2, 0, 1])?;
    assert_refused(
        Quantiles::median(&x).lower().segments(&segments).run(context),
        ErrorKind::Value,
        "segment 1 is empty",
    );
    assert_refused(
        Quantiles::median(&x.slice(..0)?).nearest().run(context),
        ErrorKind::Value,
        "no answer for no items",
    );
    assert_refused(TopK::new(&x, 1 << 60).segments(&segments).run(context).map(drop), ErrorKind::Memory, "more memory");
    Ok(())
}

/// Runs of 8 equal items fool a sample of runs, and two values that each fill half put the median between them.
fn items_that_mislead_any_sample_are_selected(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(1));
    for (rows, len) in
        if fixture.back_end.real() { [(100, 20_000), (12, 300_000)] } else { [(40, 9_000), (12, 24_000)] }
    {
        let mut items = Vec::from_iter((0..rows * len / 8).flat_map(|_| [rng.i32(..); 8]));
        items[..len].iter_mut().enumerate().for_each(|(at, item)| *item = if at % 2 == 0 { -5 } else { 1 << 30 });
        let x = context.upload(&items)?;
        let medians = Quantiles::median(&x.shaped(&[rows, len])?).axes(&[1]).run(context)?.to_vec()?;
        let top = TopK::new(&x.shaped(&[rows, len])?, 900).axis(1).smallest().run(context)?.0.to_vec()?;
        for ((row, median), top) in items.chunks_mut(len).zip(medians).zip(top.chunks(900)) {
            row.sort();
            assert!(median == (f64::from(row[len / 2 - 1]) + f64::from(row[len / 2])) / 2.0 && top == &row[..900]);
        }
    }
    Ok(())
}

fn bad_offsets_touch_no_other_memory_in_a_selection(fixture: &Fixture) -> Result<()> {
    let (rng, count) = (&mut Rng::with_seed(2), if fixture.back_end.real() { 900_000 } else { 45_000 });
    let x = fixture.list(DType::I32, &Vec::from_iter((0..count).map(|_| rng.usize(..99))), Placement::Aligned)?;
    let offsets = [0, count, 0, count + 9, 5, usize::MAX, 70, 3, 3, count / 2, 40, 2_000];
    let offsets = fixture.list(DType::I32, &offsets, Placement::Aligned)?;
    let (segments, x) = (Some(Offsets::new(offsets.array.clone())?.into()), x.array.clone());
    let mut top =
        erased::TopK { x, is_time: false, k: 3, largest: true, axis: None, segments, absolute: true, empty: None };
    let indices = fixture.perform(&mut top, Placement::Shifted(1))?[1].read()?;
    assert!(indices.iter().all(|index| (-1.0..count as f64).contains(&index.parts().0)));
    Ok(())
}
