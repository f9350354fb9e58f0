//! Maps of two gathers, against plain loops.

use fastrand::Rng;
use warpfold::*;

use crate::support::back_ends::Fixture;

crate::tests! {
    any: [a_map_reads_both_ends_of_each_edge],
}

/// Reduces the products of pairs of rows: along each row, and within segments.
fn check_pairs<const WIDTH: usize>(fixture: &Fixture) -> Result<()> {
    let (context, mut rng, edges) = (&fixture.context, Rng::with_seed(WIDTH as u64), 3_000);
    let tables = [11, 40].map(|rows| Vec::from_iter((0..rows * WIDTH).map(|_| rng.i32(-9..10))));
    // An unchecked index out of range stands for the last row.
    let lists = [13, 40].map(|rows| Vec::from_iter((0..edges).map(|_| rng.u32(..rows))));
    let (left, right) = (context.upload(&tables[0])?, context.upload(&tables[1])?);
    let (left, right) = (left.shaped(&[11, WIDTH])?, right.shaped(&[40, WIDTH])?);
    let ends =
        (Picked::gather_unchecked(context, &left, &lists[0])?, Picked::gather_unchecked(context, &right, &lists[1])?);
    let (products, segments) = (Mapped::new(ends, |(a, b)| a * b)?, Segments::from_offsets(context, &[0, 7, 3_000])?);
    let dots = Reduce::new(&products, Sum).axes(&[1]).run(context)?.to_vec()?;
    let sums = Reduce::new(&products, Sum).segments(&segments).run(context)?.to_vec()?;

    let product = |edge: usize, column| {
        let [a, b] = [0, 1].map(|side| tables[side][lists[side][edge].min([10, 39][side]) as usize * WIDTH + column]);
        i64::from(a * b)
    };
    if fixture.computes() {
        assert_eq!(dots, Vec::from_iter((0..edges).map(|edge| (0..WIDTH).map(|at| product(edge, at)).sum::<i64>())));
        let of =
            |own: std::ops::Range<usize>| (0..WIDTH).map(move |at| own.clone().map(|edge| product(edge, at)).sum());
        assert_eq!(sums, Vec::<i64>::from_iter(of(0..7).chain(of(7..edges))));
    }
    Ok(())
}

fn a_map_reads_both_ends_of_each_edge(fixture: &Fixture) -> Result<()> {
    check_pairs::<3>(fixture).and(check_pairs::<64>(fixture))
}

pub fn compile_only(fixture: &Fixture, index: usize) -> Result<()> {
    if index.is_multiple_of(2) { check_pairs::<3>(fixture) } else { check_pairs::<64>(fixture) }
}
