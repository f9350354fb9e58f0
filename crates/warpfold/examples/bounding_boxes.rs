//! Finds the bounding box of each label's points, with a struct and an operator of its own.
//!
//! It reads lines of `label x y` from its input, and prints `label left bottom right top` for each label that has any.

use std::error::Error;
use std::process::ExitCode;

use warpfold::{Context, Custom, Device, Mapped, Record, Segments};

#[derive(Clone, Copy, Record)]
#[repr(C)]
struct Bounds {
    low: [f32; 2],
    high: [f32; 2],
}

const NOWHERE: Bounds = Bounds { low: [f32::INFINITY; 2], high: [f32::NEG_INFINITY; 2] };

fn boxes(labels: &[u32], points: &[(f32, f32)]) -> warpfold::Result<Vec<Bounds>> {
    let union = Custom::commutative(NOWHERE, |a, b| TracedBounds {
        low: [0, 1].map(|axis| a.low[axis].minimum(b.low[axis])),
        high: [0, 1].map(|axis| a.high[axis].maximum(b.high[axis])),
    })?;
    let context = Context::new(Device::best())?;
    let (points, count) = (context.upload(points)?, labels.iter().max().map_or(0, |&most| most as usize + 1));
    let around = Mapped::new(&points, |(x, y)| TracedBounds { low: [x, y], high: [x, y] })?;
    context.segment_reduce(&around, &Segments::from_ids(&context, labels, count)?, union.skipna())?.to_vec()
}

fn parse(line: &str) -> Result<(u32, (f32, f32)), Box<dyn Error>> {
    let [label, x, y] = Vec::from_iter(line.split_whitespace())[..] else {
        return Err("there must be three numbers".into());
    };
    Ok((label.parse()?, (x.parse()?, y.parse()?)))
}

fn run() -> Result<(), Box<dyn Error>> {
    let text = std::io::read_to_string(std::io::stdin())?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let parsed =
        lines.map(|(number, line)| parse(line).map_err(|cause| format!("line {number} is not `label x y`: {cause}")));
    let (labels, points): (Vec<_>, Vec<_>) = parsed.collect::<Result<_, _>>()?;
    for (label, Bounds { low, high }) in boxes(&labels, &points)?.into_iter().enumerate() {
        if low[0] <= high[0] {
            println!("{label} {} {} {} {}", low[0], low[1], high[0], high[1]);
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    run().inspect_err(|cause| eprintln!("{cause}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
