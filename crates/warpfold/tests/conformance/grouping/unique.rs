//! Distinct keys, against an ordered map.

use std::collections::BTreeMap;

use fastrand::Rng;
use warpfold::*;

use crate::reduce::errors::assert_refused;
use crate::support::back_ends::Fixture;

crate::tests! {
    any: [keys_of_any_spread_are_found, tuples_are_compared_member_by_member, ties_keep_their_first_bits, results_fit_a_size],
    gpu: [keys_that_outnumber_their_sample_are_found, floats_that_tie_share_a_slot],
}

/// The keys, and then their first positions, the inverse and the counts.
type Distinct<K> = (Vec<K>, [Vec<i64>; 3]);

fn expected<K: Ord + Copy>(items: &[K]) -> Distinct<K> {
    let mut found = BTreeMap::new();
    items.iter().zip(0..).for_each(|(&key, at)| found.entry(key).or_insert((at, 0)).1 += 1);
    let keys = Vec::from_iter(found.keys().copied());
    let inverse = items.iter().map(|key| keys.partition_point(|other| other < key) as i64).collect();
    let (index, counts) = found.into_values().unzip();
    (keys, [index, inverse, counts])
}

fn found<X: Source>(context: &Context, x: &X) -> Result<Distinct<X::Item>> {
    let (((keys, index), inverse), counts) = Unique::new(x).index().inverse().counts().run(context)?;
    Ok((keys.to_vec()?, [index.to_vec()?, inverse.to_vec()?, counts.to_vec()?]))
}

fn keys_of_any_spread_are_found(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(1));
    let small = [(0, 1), (1, 1), (1_023, 9), (1_024, 9), (9_000, 700), (9_000, 1 << 40)];
    // The CPU's first table holds the keys, is outgrown, and gives way to a sort.
    let large = [(300_000, 30_000), (1_100_000, 60_000), (300_000, 200_000)];
    for (count, spread) in small.into_iter().chain(large.into_iter().filter(|_| fixture.back_end.real())) {
        let items = Vec::from_iter((0..count).map(|_| rng.i64(0..spread).wrapping_mul(0x0123_4567_89ab_cdef)));
        let (x, expected) = (context.upload(&items)?, expected(&items));
        assert!(found(context, &x)? == expected, "{count} of {spread}");
        let ((keys, counts), inverse) =
            (Unique::new(&x).counts().run(context)?, Unique::new(&x).inverse().run(context)?.1);
        assert!(keys.to_vec()? == expected.0 && [inverse.to_vec()?, counts.to_vec()?] == expected.1[1..]);
    }
    Ok(())
}

fn tuples_are_compared_member_by_member(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(2));
    let items =
        Vec::from_iter((0..5_000).map(|_| (rng.i8(-2..2), rng.bool(), rng.i64(-2..2) << 62, rng.i16(-1..2) << 9)));
    assert!(found(context, &context.upload(&items)?)? == expected(&items));
    let packed = Vec::from_iter(items.iter().map(|item| (item.3, item.0)));
    assert!(found(context, &context.upload(&packed)?)? == expected(&packed));
    Ok(())
}

fn ties_keep_their_first_bits(fixture: &Fixture) -> Result<()> {
    let context = &fixture.context;
    for copies in [1, 400] {
        let items = [-f32::NAN, 3.0, 0.0, f32::NAN, -0.0, 3.0].repeat(copies);
        let (keys, counts) = Unique::new(&context.upload(&items)?).counts().run(context)?;
        assert!(keys.to_vec()?.into_iter().map(f32::to_bits).eq([0.0, 3.0, -f32::NAN].map(f32::to_bits)));
        assert_eq!(counts.to_vec()?, [2 * copies as i64; 3]);
    }
    let complex = [(1.0, f64::NAN), (2.0, -1.0), (f64::NAN, 0.0), (2.0, -1.0)].map(|(re, im)| Complex::new(re, im));
    assert_eq!(found(context, &context.upload(&complex)?)?.1, [vec![1, 0], vec![1, 0, 1, 0], vec![2, 2]]);
    Ok(())
}

/// Enough keys for a GPU's hash table.
fn hashed_count(fixture: &Fixture) -> usize {
    if fixture.back_end.real() { 1_300_001 } else { 13_001 }
}

/// The common key has the word of a free slot. The rare ones overflow no table, then one, and then all.
fn keys_that_outnumber_their_sample_are_found(fixture: &Fixture) -> Result<()> {
    let (context, rng, count) = (&fixture.context, &mut Rng::with_seed(3), hashed_count(fixture));
    for rarity in [5_000, 100, 10, 2] {
        let mut items = Vec::from_iter((0..count).map(|_| if rng.usize(..rarity) == 0 { rng.i64(..) } else { -1 }));
        if rarity == 10 {
            items.sort();
        }
        let (x, expected) = (context.upload(&items)?, expected(&items));
        assert!(found(context, &x)? == expected, "{rarity}");
        assert!(Unique::new(&x).run(context)?.to_vec()? == expected.0, "{rarity}");
    }
    // Multiples of a Fibonacci number crowd the slots of a multiplicative hash.
    let crowded = Vec::from_iter((0..count as i64).map(|at| at % 3_000 * 1_346_269));
    assert!(found(context, &context.upload(&crowded)?)? == expected(&crowded));
    Ok(())
}

fn floats_that_tie_share_a_slot(fixture: &Fixture) -> Result<()> {
    let (context, rng) = (&fixture.context, &mut Rng::with_seed(4));
    let floats = [f32::NEG_INFINITY, -0.0, 0.0, 1e-45, f32::INFINITY, -f32::NAN, f32::from_bits(0x7f80_0001)];
    let picks = Vec::from_iter((0..hashed_count(fixture)).map(|_| (rng.usize(..floats.len()), rng.i16(-2..2))));
    let items = Vec::from_iter(picks.iter().map(|&(at, other)| (floats[at], other)));
    let ranks = Vec::from_iter(picks.iter().map(|&(at, other)| ([0, 1, 1, 2, 3, 4, 4][at], other)));
    let (keys, extras) = found(context, &context.upload(&items)?)?;
    assert!(extras == expected(&ranks).1);
    let bits = |(float, other): (f32, i16)| (float.to_bits(), other);
    assert!(keys.into_iter().map(bits).eq(extras[0].iter().map(|&first| bits(items[first as usize]))));
    Ok(())
}

pub fn compile_only(fixture: &Fixture) -> Result<()> {
    let x = fixture.context.zeros::<(f32, i16)>(1 << 20)?;
    found(&fixture.context, &x).map(drop)
}

fn results_fit_a_size(fixture: &Fixture) -> Result<()> {
    let context = &fixture.context;
    for copies in [1, 400] {
        let x = context.upload(&[7i64, 3, 7, 5].repeat(copies))?;
        for (size, of_keys, of_index) in
            [(0, &[][..], &[][..]), (2, &[3, 5], &[1, 3]), (4, &[3, 5, 7, -1], &[1, 3, 0, 0])]
        {
            let call = Unique::new(&x).inverse().index().size(size).fill(-1);
            let own = context.with_scratch(context.zeros(call.scratch_size(context)?)?)?;
            let (((keys, inverse), index), true_size) = call.run(&own)?;
            assert!(keys.to_vec()? == of_keys && index.to_vec()? == of_index && true_size.item()? == 3, "{size}");
            assert!(inverse.to_vec()? == [2, 0, 2, 1].repeat(copies));
        }
        assert_refused(Unique::new(&x).index().index().run(context).map(drop), ErrorKind::Value, "twice");
    }
    Ok(())
}
