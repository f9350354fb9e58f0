//! A small call is one launch, and has the bits that the launches of a large one would give.

use warpfold::erased::Tuning;
use warpfold::*;
use warpfold_emulator::{Calls, take_calls};

use crate::reduce::cases::noise;
use crate::support::back_ends::{BackEnd, Fixture};

crate::tests! {
    emulated: [
        a_small_call_is_one_launch,
        a_check_of_offsets_is_one_launch_and_one_wait,
        one_launch_gives_the_bits_of_several,
    ],
    gpu: [
        a_histogram_needs_none_of_a_callers_scratch,
    ],
}

const ITEMS: usize = 48_000;
const ONE_LAUNCH: Calls = Calls { launches: 1, allocations: 0, frees: 0, waits: 0, orderings: 0 };

/// A card of its own has not yet given all its persistent scratch to other streams.
fn own_card(fixture: &Fixture, tuning: Tuning) -> Result<Context> {
    let BackEnd::Emulator(width) = fixture.back_end else { unreachable!() };
    Context::on_card(Box::leak(Box::new(warpfold_emulator::card(width, tuning))))
}

/// Segments of `count` items: short ones, thousands that are empty, and one that spans most tiles.
fn uneven(count: usize) -> Vec<u32> {
    let (short, end) = (count as u32 / 8, count as u32);
    (0..short).step_by(7).chain([short; 9_000]).chain([end - 5, end]).collect()
}

fn rows_of_16(items: &[f32]) -> &[[f32; 16]] {
    items.as_chunks().0
}

/// What the second of two calls asks of the driver. The first makes the stream's scratch.
fn calls_of(mut call: impl FnMut() -> Result<()>) -> Result<Calls> {
    call()?;
    take_calls();
    call().map(|()| take_calls())
}

fn a_small_call_is_one_launch(fixture: &Fixture) -> Result<()> {
    let context = &own_card(fixture, Tuning::DEFAULT)?;
    let (x, rows) = (context.upload(&[1.0f32; ITEMS])?, context.upload(rows_of_16(&[1.0; ITEMS]))?);
    let (halves, half_rows) = ([0, ITEMS as u32 / 2, ITEMS as u32], [0, ITEMS as u32 / 32, ITEMS as u32 / 16]);
    let (segments, of_rows) = (Segments::from_offsets(context, &halves)?, Segments::from_offsets(context, &half_rows)?);
    let (bins, mut counts) = (Bins::even(context, 3, 0.0..=3.0)?, context.zeros(3)?);
    let (mut sums, mut row_sums, mut running) = (context.zeros(2)?, context.zeros(2)?, context.zeros(ITEMS)?);

    assert_eq!(calls_of(|| context.segment_reduce_into(&x, &segments, Sum, &mut sums).map(drop))?, ONE_LAUNCH);
    assert_eq!(sums.to_vec()?, [24_000.0; 2]);
    assert_eq!(calls_of(|| context.segment_reduce_into(&rows, &of_rows, Sum, &mut row_sums).map(drop))?, ONE_LAUNCH);
    assert_eq!(row_sums.to_vec()?, [[1_500.0; 16]; 2]);
    assert_eq!(calls_of(|| context.segment_scan_into(&x, &segments, Sum, &mut running).map(drop))?, ONE_LAUNCH);
    assert!(running.to_vec()?.iter().enumerate().all(|(at, &sum)| sum == (at % 24_000 + 1) as f32));
    assert_eq!(calls_of(|| context.histogram_into(&x, &bins, Tally::count(), &mut counts).map(drop))?, ONE_LAUNCH);
    assert_eq!(counts.to_vec()?, [0, ITEMS as i64, 0]);
    Ok(())
}

fn a_check_of_offsets_is_one_launch_and_one_wait(fixture: &Fixture) -> Result<()> {
    let context = &own_card(fixture, Tuning::DEFAULT)?;
    let mut offsets = Vec::from_iter(0..20_000u32);
    let good = context.upload(&offsets)?;
    offsets[15_000] = 3;
    // A fault must leave nothing behind in the scratch for the next check.
    let refusal = Segments::from_offsets(context, &context.upload(&offsets)?).map(drop).unwrap_err();
    assert!(refusal.to_string().contains("offsets[15000] is 3"), "{refusal}");
    assert_eq!(calls_of(|| Segments::from_offsets(context, &good).map(drop))?, Calls { waits: 1, ..ONE_LAUNCH });
    Ok(())
}

fn one_launch_gives_the_bits_of_several(fixture: &Fixture) -> Result<()> {
    let bits = |single_launch_blocks| {
        let mut tuning = Tuning { single_launch_blocks, ..Tuning::DEFAULT };
        tuning.wide.group = 2;
        let (context, items) = (&own_card(fixture, tuning)?, noise(ITEMS * 2));
        let (x, rows) = (context.upload(&items)?, context.upload(rows_of_16(&items))?);
        let [offsets, of_rows] = [x.len(), rows.len()].map(uneven);
        let (segments, of_rows) =
            (Segments::from_offsets(context, &offsets)?, Segments::from_offsets(context, &of_rows)?);
        let results = [
            context.segment_reduce(&x, &segments, Sum)?.to_vec()?,
            context.segment_reduce(&rows, &of_rows, Sum)?.to_vec()?.concat(),
            context.segment_scan(&x, &segments, Sum)?.to_vec()?,
            context.segment_softmax(&x, &segments)?.to_vec()?,
        ];
        Ok::<_, Error>(Vec::from_iter(results.concat().into_iter().map(f32::to_bits)))
    };
    assert!(bits(256)? == bits(0)?);
    Ok(())
}

fn a_histogram_needs_none_of_a_callers_scratch(fixture: &Fixture) -> Result<()> {
    let context = &fixture.context;
    let (labels, mut counts) = (context.upload(&[2, 0, 2])?, context.zeros(3)?);
    context.with_scratch(context.zeros(0)?)?.bincount_into(&labels, 3, Tally::count(), &mut counts)?;
    assert_eq!(counts.to_vec()?, [1, 0, 2]);
    let (weights, mut sums) = (context.upload(&[0.5f32, 4.0, 1.0])?, context.zeros(3)?);
    context.with_scratch(context.zeros(0)?)?.bincount_into(&labels, 3, Tally::weights(&weights), &mut sums)?;
    assert_eq!(sums.to_vec()?, [4.0, 0.0, 1.5]);
    Ok(())
}
