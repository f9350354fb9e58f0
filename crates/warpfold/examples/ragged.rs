//! Sums ragged segments of several shapes on the best device present, checks the sums and prints their speed.

use std::time::Instant;

use fastrand::Rng;
use warpfold::{Context, Device, Result, Segments, Sum};

const REPEATS: u32 = 10;

/// Draws the length of a segment.
type Law = fn(&mut Rng) -> usize;

const LAWS: [(&str, Law); 6] = [
    ("0..8", |rng| rng.usize(..=8)),
    ("0..64", |rng| rng.usize(..=64)),
    ("0..8192", |rng| rng.usize(..=8192)),
    ("0..2^21", |rng| rng.usize(..=1 << 21)),
    ("power law", |rng| (rng.f64().powf(-1.0 / 1.1) as usize).min(1 << 22)),
    ("90% empty", |rng| if rng.usize(..10) == 0 { 64 } else { 0 }),
];

fn main() -> Result<()> {
    print!("{}", warpfold::describe_devices());
    let context = Context::new(Device::best())?;
    let count = if context.device() == Device::Cpu { 1 << 25 } else { 1 << 28 };
    println!("\nSumming {count} floats by segment on {}\n", context.device());
    println!("{:>10} {:>10} {:>10} {:>8}", "lengths", "segments", "µs", "GB/s");

    // Small whole numbers add up exactly in any order, so the check can be exact.
    let mut rng = Rng::with_seed(1);
    let values: Vec<f32> = (0..count).map(|_| rng.u8(..4).into()).collect();
    let items = context.upload(&values)?;

    for (name, law) in LAWS {
        let mut offsets = vec![0u32];
        while let Some(&end) = offsets.last().filter(|&&end| (end as usize) < count) {
            offsets.push(count.min(end as usize + law(&mut rng)) as u32);
        }
        let segments = Segments::from_offsets(&context, &offsets)?;
        let mut sums = context.segment_reduce(&items, &segments, Sum)?;
        context.synchronize()?;

        let start = Instant::now();
        for _ in 0..REPEATS {
            context.segment_reduce_into(&items, &segments, Sum, &mut sums)?;
        }
        context.synchronize()?;
        let seconds = (start.elapsed() / REPEATS).as_secs_f64();

        let expected = offsets.windows(2).map(|ends| values[ends[0] as usize..ends[1] as usize].iter().sum::<f32>());
        assert!(expected.eq(sums.to_vec()?), "wrong sums for lengths {name}");
        let bytes = 4 * (count + offsets.len() + segments.len());
        println!("{name:>10} {:>10} {:>10.0} {:>8.1}", segments.len(), seconds * 1e6, bytes as f64 / seconds / 1e9);
    }
    println!("\nEvery sum matches a plain loop.");
    Ok(())
}
