//! Linear recurrences and their gradients, against plain loops. Factors are -1, 0 or 1, so every state is exact.

use fastrand::Rng;
use warpfold::Result;
use warpfold::erased::{DType, LinearRecurrence, NumberOrArray, RecurrenceGradient, Scalar};

use crate::support::back_ends::{BackEnd, Fixture, Held, Placement};
use crate::support::oracle;

crate::tests! {
    any: [a_recurrence_matches_a_loop, the_gradient_of_a_recurrence_reads_its_neighbours, each_segment_has_its_own_initial_state],
}

/// The type, the shape as `[sequences, steps, width]`, and whether the steps run backwards.
type Case = (DType, [usize; 3], bool);

const CASES: [Case; 8] = [
    (DType::F32, [3, 9_001, 1], false),
    (DType::BF16, [3, 700, 120], true),
    (DType::F16, [5, 4_099, 1], true),
    (DType::F32, [3, 900, 60], false),
    (DType::F64, [1, 20_000, 1], true),
    (DType::F64, [3, 2_000, 3], false),
    (DType::F32, [7, 1, 8], true),
    (DType::F32, [2, 5, 1_000], true),
];

/// Each emulator takes two of them.
fn cases(fixture: &Fixture) -> &'static [Case] {
    if let BackEnd::Emulator(width) = fixture.back_end { &CASES[width as usize / 64 * 2..][..2] } else { &CASES }
}

/// Factors, terms and other numbers. A factor of 0 comes often enough to keep the states small.
fn draw(shape: [usize; 3]) -> [Vec<f64>; 3] {
    let (mut rng, count) = (Rng::with_seed(shape[1] as u64), shape.iter().product());
    let factors =
        Vec::from_iter((0..count).map(|_| if rng.u8(..100) == 0 { 0.0 } else { f64::from(rng.i8(0..2) * 2 - 1) }));
    let mut terms = || Vec::from_iter((0..count).map(|_| f64::from(rng.i8(-1..2))));
    [factors, terms(), terms()]
}

fn hold(fixture: &Fixture, dtype: DType, numbers: &[f64]) -> Result<Held> {
    fixture.hold(dtype, &Vec::from_iter(numbers.iter().map(|&it| Scalar::Float(it))), Placement::Aligned)
}

/// The places of each sequence, in the order of its steps.
fn sequences((_, [outer, steps, width], reverse): Case) -> impl Iterator<Item = Vec<usize>> {
    (0..outer * width).map(move |line| {
        let place =
            |step| (line / width * steps + if reverse { steps - 1 - step } else { step }) * width + line % width;
        Vec::from_iter((0..steps).map(place))
    })
}

fn assert_equal(fixture: &Fixture, found: &[Scalar], expected: &[f64], case: Case) {
    // Adding 0 gives both zeros one sign.
    let [found, expected] = [Vec::from_iter(found.iter().map(|&it| oracle::parts(it).0)), expected.to_vec()]
        .map(|numbers| Vec::from_iter(numbers.iter().map(|it| Scalar::Float(it + 0.0))));
    if fixture.computes() {
        oracle::assert_same(&found, &expected, case);
    }
}

fn check_states(fixture: &Fixture, case @ (dtype, shape, reverse): Case, has_initial: bool) -> Result<()> {
    let ([a, b, initial], lines) = (draw(shape), [shape[0], shape[2]]);
    let held =
        [hold(fixture, dtype, &a)?, hold(fixture, dtype, &b)?, hold(fixture, dtype, &initial[..lines[0] * lines[1]])?];
    let given =
        if has_initial { NumberOrArray::Array(held[2].shaped(&lines)) } else { NumberOrArray::Number(Scalar::Int(2)) };
    let (factors, terms) = (NumberOrArray::Array(held[0].shaped(&shape)), held[1].shaped(&shape));
    let mut call = LinearRecurrence { a: factors, b: terms, initial: Some(given), axis: 1, segments: None, reverse };
    let mut expected = b.clone();
    for (line, places) in sequences(case).enumerate() {
        let mut state = if has_initial { initial[line] } else { 2.0 };
        for at in places {
            state = a[at] * state + b[at];
            expected[at] = state;
        }
    }
    assert_equal(fixture, &fixture.perform(&mut call, Placement::Aligned)?[0].read()?, &expected, case);
    Ok(())
}

fn a_recurrence_matches_a_loop(fixture: &Fixture) -> Result<()> {
    for (index, &case) in cases(fixture).iter().enumerate() {
        check_states(fixture, case, index % 2 == 1)?;
        if fixture.back_end.real() {
            check_states(fixture, case, index % 2 == 0)?;
        }
    }
    Ok(())
}

fn check_gradient(fixture: &Fixture, case @ (dtype, shape, reverse): Case) -> Result<()> {
    let [mut a, upstream, states] = draw(shape);
    // No gradient depends on a first factor, though its neighbouring sequence reads it.
    sequences(case).for_each(|places| a[places[0]] = f64::NAN);
    let held = [hold(fixture, dtype, &a)?, hold(fixture, dtype, &upstream)?, hold(fixture, dtype, &states)?];
    let [own_a, own_upstream, own_states] = held.each_ref().map(|it| it.shaped(&shape));
    let mut call = RecurrenceGradient { a: own_a, upstream: own_upstream, states: own_states, axis: 1, reverse };
    let found = fixture.perform(&mut call, Placement::Aligned)?;
    let (mut of_a, mut for_b, mut for_a) = (found[1].read()?, upstream.clone(), vec![0.0; a.len()]);
    for places in sequences(case) {
        for pair in places.windows(2).rev() {
            for_b[pair[0]] += a[pair[1]] * for_b[pair[1]];
            for_a[pair[1]] = for_b[pair[1]] * states[pair[0]];
        }
        of_a[places[0]] = Scalar::Float(0.0);
    }
    assert_equal(fixture, &found[0].read()?, &for_b, case);
    assert_equal(fixture, &of_a, &for_a, case);
    Ok(())
}

fn the_gradient_of_a_recurrence_reads_its_neighbours(fixture: &Fixture) -> Result<()> {
    cases(fixture).iter().try_for_each(|&case| check_gradient(fixture, case))
}

fn each_segment_has_its_own_initial_state(fixture: &Fixture) -> Result<()> {
    let context = &fixture.context;
    let (a, b, initial) = (context.upload(&[-2i32])?, context.upload(&[9, 1, 1, 5, 9])?, context.upload(&[3, 7, -1])?);
    let segments = warpfold::Segments::from_offsets(context, &[1, 3, 3, 4])?;
    let call = warpfold::LinearRecurrence::new(&a, &b).segments(&segments).initial(&initial);
    assert_eq!(call.run(context)?.to_vec()?, [0, -5, 11, 7, 0]);
    Ok(())
}

pub fn compile_only(fixture: &Fixture, index: usize) -> Result<()> {
    check_states(fixture, CASES[3 - index % 2 * 2], index > 1).and(check_gradient(fixture, CASES[index]))
}
