//! Histograms of points, and of several arrays of weights.

use fastrand::Rng;
use warpfold::erased::{self, Axes, DType, Scalar};
use warpfold::*;

use crate::reduce::errors::assert_refused;
use crate::support::back_ends::{Fixture, Placement};

crate::tests! {
    any: [points_match_a_search_of_each_axis, a_grid_holds_its_last_edges, each_array_of_weights_has_its_own_totals, one_bin_takes_any_weights],
    gpu: [float_weights_cancel_in_any_order],
}

fn bin_of(edges: &[f64], value: f64) -> Option<usize> {
    let is_inside = (edges[0]..=edges[edges.len() - 1]).contains(&value);
    is_inside.then(|| edges.partition_point(|&edge| edge <= value).min(edges.len() - 1) - 1)
}

fn points_match_a_search_of_each_axis(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(1));
    let (even, given) = (Bins::even(context, 7, -1.0..=2.5)?, Bins::from_edges(context, &[3, 10, 10, 200])?);
    let wide = Bins::from_edges(context, &[f64::NEG_INFINITY, 0.1, 0.5])?;
    let edges = [even.edges()?, given.edges()?, wide.edges()?];
    for count in [0, 1, if fixture.back_end.real() { 600_000 } else { 9_000 }] {
        let x =
            Vec::from_iter((0..count).map(|_| if rng.u8(..) == 0 { f32::NAN } else { rng.i8(-6..14) as f32 / 4.0 }));
        let (y, z) = (Vec::from_iter((0..count).map(|_| rng.u8(..))), Vec::from_iter((0..count).map(|_| rng.f64())));
        let (weights, mut expected) = (Vec::from_iter((0..count).map(|_| rng.i32(-9..99))), vec![0; 7 * 3 * 2]);
        for at in 0..count {
            let mut axes = edges.iter().zip([x[at].into(), y[at].into(), z[at]]);
            let bin = axes.try_fold(0, |bin, (edges, value)| Some(bin * (edges.len() - 1) + bin_of(edges, value)?));
            bin.inspect(|&bin| expected[bin] += i64::from(weights[at]));
        }
        let (x, y, z, weights) =
            (context.upload(&x)?, context.upload(&y)?, context.upload(&z)?, context.upload(&weights)?);
        let found =
            GridHistogram::new(&x, &even, Tally::weights(&weights)).axis(&y, &given).axis(&z, &wide).run(context)?;
        assert!(found.shape() == [7, 3, 2] && found.to_vec()? == expected, "{count}");
    }
    Ok(())
}

fn a_grid_holds_its_last_edges(fixture: &Fixture) -> Result<()> {
    let (context, bins) = (&fixture.context, Bins::from_edges(&fixture.context, &[0, 1, 2])?);
    let (x, y) = (context.upload(&[2.0, 2.0 + 1e-9, 0.0])?, context.upload(&[2.0, 1.0, 0.0])?);
    assert_eq!(GridHistogram::new(&x, &bins, Tally::count()).axis(&y, &bins).run(context)?.to_vec()?, [1, 0, 0, 1]);
    let (uneven, one) = (Bins::from_edges(context, &[0.0, 0.5, 4.5])?, Bins::from_edges(context, &[0, 4])?);
    let density = GridHistogram::new(&x, &one, Tally::count().density());
    assert_eq!(density.run(context)?.to_vec()?, [0.25]);
    assert_eq!(density.axis(&y, &uneven).run(context)?.to_vec()?, [0.25 / 0.5 / 3.0, 0.5 / 4.0 / 3.0]);

    let (short, many) = (x.slice(1..)?, Bins::even(context, 50_000, 0.0..=1.0)?);
    let from_x = |bins| GridHistogram::new(&x, bins, Tally::count());
    assert_refused(from_x(&bins).axis(&short, &bins).run(context), ErrorKind::Value, "has shape (2,)");
    assert_refused(from_x(&many).axis(&y, &many).run(context), ErrorKind::Value, "at most 2^31 - 1 bins");
    assert_refused(
        (0..16).fold(from_x(&one), |grid, _| grid.axis(&y, &one)).run(context),
        ErrorKind::Value,
        "at most 16",
    );
    Ok(())
}

fn each_array_of_weights_has_its_own_totals(fixture: &Fixture) -> Result<()> {
    let count = if fixture.back_end.real() { 300_000 } else { 3_000 };
    let list = |dtype, value: fn(i128) -> i128| {
        fixture.hold(dtype, &Vec::from_iter((0..count).map(|at| Scalar::Int(value(at)))), Placement::Aligned)
    };
    let (x, weights) = (
        list(DType::I32, |at| at % 3)?,
        [list(DType::F32, |_| 2)?, list(DType::I8, |_| -1)?, list(DType::F64, |at| at % 3)?],
    );
    let (samples, weights) =
        (erased::Source::from(x.array.clone()), Vec::from_iter(weights.iter().map(|it| it.array.clone())));
    let range = [0, 3].map(|end| erased::Bound { value: Scalar::Int(end), dtype: None });
    let line = erased::even_edges(&fixture.queue, 3, Some(range), &samples)?;
    let tally = erased::Tally { samples, weights, axes: Axes::ALL, density: false, is_bincount: false };
    let found = fixture.perform(&mut erased::EvenHistogram { tally, line, gives_edges: true }, Placement::Aligned)?;
    let floats = |each: &[i128], scale: i128| Vec::from_iter(each.iter().map(|it| Scalar::Float((it * scale) as f64)));
    assert_eq!((found[0].read()?, found[2].read()?), (floats(&[2; 3], count / 3), floats(&[0, 1, 2], count / 3)));
    assert_eq!((found[1].read()?, found[3].read()?), (vec![Scalar::Int(-count / 3); 3], floats(&[0, 1, 2, 3], 1)));
    Ok(())
}

/// Each bin of each batch has pairs of opposite weights of any size, and one more, which is then its total. Five arrays
/// of them take one pass or several, as the tables allow.
fn float_weights_cancel_in_any_order(fixture: &Fixture) -> Result<()> {
    let rng = &mut Rng::with_seed(2);
    for (batches, bins, pairs) in
        [(1, 3, 9_000), (1, 2_500, 9_000), (3, 900, 2_000), (if fixture.back_end.real() { 1_501 } else { 91 }, 20, 301)]
    {
        let (mut samples, mut weights) = (Vec::new(), Vec::new());
        for _ in 0..batches {
            let mut own = Vec::from_iter((0..bins).map(|bin| (bin, bin as f32 * 1e-20)));
            for (bin, size) in (0..pairs).map(|_| (rng.usize(..=bins), f32::from_bits(rng.u32(..0x7c00_0000)))) {
                own.extend([(bin, size), (bin, -size)]);
            }
            own.rotate_left(bins / 2 + pairs / 2 * 2);
            samples.extend(own.iter().map(|it| Scalar::Int(it.0 as i128)));
            weights.extend(own.iter().map(|it| f64::from(it.1)));
        }
        let (x, shape) = (fixture.hold(DType::I32, &samples, Placement::Aligned)?, [batches, bins + 2 * pairs]);
        let scaled = |scale: f64| Vec::from_iter(weights.iter().map(|it| Scalar::Float(it * scale)));
        let scales = [1.0, 2.0, -1.0, 4.0, 8.0];
        let held = scales.iter().map(|&scale| fixture.hold(DType::F32, &scaled(scale), Placement::Aligned));
        let held = held.collect::<Result<Vec<_>>>()?;
        let (samples, weights) = (x.shaped(&shape).into(), held.iter().map(|it| it.shaped(&shape)).collect());
        let tally = erased::Tally { samples, weights, axes: Axes::new(&[1], 2)?, density: false, is_bincount: true };
        let found =
            fixture.perform(&mut erased::Histogram::new(tally, erased::Bins::Integers(bins)), Placement::Aligned)?;
        for (totals, scale) in found.iter().zip(scales) {
            let expected = (0..batches * bins).map(|at| Scalar::Float(f64::from((at % bins) as f32 * 1e-20) * scale));
            assert!(totals.read()?.into_iter().eq(expected), "{batches} of {bins}, times {scale}");
        }
    }
    Ok(())
}

fn one_bin_takes_any_weights(fixture: &Fixture) -> Result<()> {
    let (context, bins) = (&fixture.context, Bins::even(&fixture.context, 1, 0.0..=4.0)?);
    let (x, floats, large) =
        (context.upload(&[0, 0])?, context.upload(&[1.0f32, 2.0])?, context.upload(&[1u64 << 63; 2])?);
    assert_eq!(context.histogram(&x, &bins, Tally::weights(&floats).density())?.to_vec()?, [0.25]);
    assert_eq!(context.bincount(&x, 1, Tally::weights(&large))?.to_vec()?, [2f64.powi(64)]);
    Ok(())
}
