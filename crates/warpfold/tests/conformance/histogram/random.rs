//! Histograms of seeded random bins, shapes and types, against a search in their edges.

use fastrand::Rng;
use warpfold::Result;
use warpfold::erased::{self, Array, Axes, Bins, Bound, DType, Histogram, Kind, Queue, Scalar, Spacing, Tally};

use crate::reduce::random;
use crate::support::back_ends::{BackEnd, Fixture, Held, Placement};
use crate::support::layouts::{Outcome, twist};
use crate::support::oracle;

crate::tests! {
    any: [
        every_number_of_bins_works_at_any_skew,
        weights_of_every_type_add_up,
        histograms_take_any_axes_of_any_layout,
    ],
}

pub fn real_types() -> impl Iterator<Item = DType> + Clone {
    DType::ALL.into_iter().filter(|dtype| dtype.kind() != Kind::Complex)
}

/// Bins on a back end, with their edges' values.
struct Ruler {
    bins: Bins<'static>,
    edges: Vec<Scalar>,
    _held: Option<Held>,
}

impl Ruler {
    fn integers(count: usize) -> Self {
        Self { bins: Bins::Integers(count), edges: Vec::new(), _held: None }
    }

    /// None if the type cannot hold so many edges.
    fn even(fixture: &Fixture, count: usize, range: [Bound; 2], samples: DType) -> Result<Option<Self>> {
        let samples = Array::empty(fixture.context.device(), samples, &[]).into();
        let mut line = erased::even_edges(&Queue::Cpu, count, Some(range), &samples)?;
        let held = match fixture.perform(&mut line, Placement::Aligned) {
            Err(error) if error.to_string().starts_with("too many bins") => return Ok(None),
            written => written?.remove(0),
        };
        // The Python suite holds these against NumPy's.
        let edges = Vec::from_iter((0..=count).map(|index| Scalar::Float(line.edge(index))));
        if fixture.computes() {
            oracle::assert_same(&held.read()?, &edges, line);
        }
        Ok(Some(Self { bins: Bins::Edges(held.array.clone(), Spacing::of_line(line)), edges, _held: Some(held) }))
    }

    fn of_edges(fixture: &Fixture, dtype: DType, edges: &[Scalar], placement: Placement) -> Result<Self> {
        let mut edges = Vec::from_iter(edges.iter().map(|&edge| oracle::cast(edge, dtype)));
        edges.sort_by(|&a, &b| oracle::compare(a, b).unwrap());
        let held = fixture.hold(dtype, &edges, placement)?;
        let spacing = erased::check_edges(&fixture.queue, &held.array)?;
        Ok(Self { bins: Bins::Edges(held.array.clone(), spacing), edges, _held: Some(held) })
    }

    fn bin(&self, sample: Scalar) -> Option<usize> {
        let count = self.bins.count();
        if let (Scalar::Int(value), true) = (sample, self.edges.is_empty()) {
            return usize::try_from(value).ok().filter(|&bin| bin < count);
        }
        let reached =
            self.edges.partition_point(|&edge| oracle::compare(edge, sample).is_some_and(|order| order.is_le()));
        let is_within = reached > 0 && oracle::compare(sample, self.edges[count])?.is_le();
        is_within.then(|| reached.min(count) - 1)
    }

    /// Runs `tally`, whose arrays are views of those given with their values.
    fn run(
        &self,
        fixture: &Fixture,
        tally: Tally,
        reduced: &[usize],
        items: [&(Held, Vec<Scalar>); 2],
        out: Placement,
    ) -> Result<Outcome> {
        let results = fixture.perform(&mut Histogram::new(tally.clone(), self.bins.clone()), out)?.remove(0);
        let (count, result) = (self.bins.count(), results.array.dtype);

        // The reduced axes go last, which makes each histogram's samples neighbours.
        let lens = tally.samples.shape().0;
        let order =
            Vec::from_iter((0..lens.len()).filter(|axis| !reduced.contains(axis)).chain(reduced.iter().copied()));
        let values = |view: &Array, (held, values): &(Held, Vec<Scalar>)| {
            let mut view = view.clone();
            view.permute(&order);
            Vec::from_iter(
                (0..view.count()).map(|at| values[(view.address_of(at) - held.array.address) / view.dtype.size()]),
            )
        };
        let weights = tally.weights.first().map(|weights| values(weights, items[1]));
        let (len, mut totals) =
            (reduced.iter().map(|&axis| lens[axis]).product::<usize>(), vec![(0.0, 0.0); results.array.count()]);
        for (at, sample) in values(&tally.samples.arrays[0], items[0]).into_iter().enumerate() {
            let (re, im) = weights.as_ref().map_or((1.0, 0.0), |weights| oracle::parts(weights[at]));
            if let Some(total) = self.bin(sample).map(|bin| &mut totals[at / len * count + bin]) {
                *total = (total.0 + re, total.1 + im);
            }
        }
        Ok([
            results.read()?,
            totals.into_iter().map(|(re, im)| oracle::cast(Scalar::Complex(re, im), result)).collect(),
        ])
    }

    /// One histogram of a list.
    fn run_flat(
        &self,
        fixture: &Fixture,
        samples: &(Held, Vec<Scalar>),
        weights: Option<&(Held, Vec<Scalar>)>,
    ) -> Result<Outcome> {
        let tally = self.tally(samples.0.array.clone(), weights.map(|weights| weights.0.array.clone()), Axes::ALL);
        self.run(fixture, tally, &[0], [samples, weights.unwrap_or(samples)], Placement::Aligned)
    }

    fn tally<'a>(&self, samples: Array<'a>, weights: Option<Array<'a>>, axes: Axes) -> Tally<'a> {
        Tally {
            samples: samples.into(),
            weights: Vec::from_iter(weights),
            axes,
            density: false,
            is_bincount: self.edges.is_empty(),
        }
    }
}

fn hold(
    fixture: &Fixture,
    dtype: DType,
    items: impl IntoIterator<Item = Scalar>,
    shift: usize,
) -> Result<(Held, Vec<Scalar>)> {
    let held = fixture.hold(dtype, &Vec::from_iter(items), Placement::Shifted(shift))?;
    held.read().map(|values| (held, values))
}

fn weak(value: f64) -> Bound {
    Bound { value: Scalar::Float(value), dtype: None }
}

/// Odd rounds have even bins, and the others edges of any type and spacing.
fn random_ruler(fixture: &Fixture, rng: &mut Rng, dtype: DType, round: usize) -> Result<Ruler> {
    let count = 1 + random::count(rng, if round % 4 == 3 { 14 } else { 8 });
    let top = oracle::parts(oracle::bound(dtype, true)).0.min(if dtype == DType::F16 { 6e4 } else { 1e30 });
    let size = top * 0.5f64.powi(rng.i32(0..top.log2() as i32 + 12));
    let middle = size * rng.choice([0.0, 0.5, 0.5, -0.3, 0.999]).unwrap();
    let (low, high) = if middle > 0.9 * size { (middle, size) } else { (middle - size / 2.0, middle + size / 2.0) };
    if round % 2 == 1 {
        let typed = [None, Some(DType::F32), None, Some(DType::F64), Some(dtype)][round / 2 % 5];
        let range = [low, high]
            .map(|end| Bound { value: oracle::cast(Scalar::Float(end), typed.unwrap_or(DType::F64)), dtype: typed });
        let is_rising = oracle::compare(range[0].value, range[1].value).is_some_and(|order| order.is_le());
        for count in [count, count / 30 + 1, 1].into_iter().filter(|_| is_rising) {
            if let Some(ruler) = Ruler::even(fixture, count, range, dtype)? {
                return Ok(ruler);
            }
        }
    }
    let (edges_type, law) = (real_types().cycle().nth(dtype as usize + round / 2 * 5).unwrap(), rng.usize(..4));
    let mut edge = || match law {
        0 if edges_type.is_integer() => Scalar::Int(rng.i128(..) >> rng.usize(63..127)),
        0 if rng.usize(..count) < 2 => {
            Scalar::Float(rng.choice([f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0]).unwrap())
        }
        1 => Scalar::Float(size * 0.5f64.powf(30.0 * rng.f64())),
        _ => Scalar::Float(low + (high - low) * rng.f64().powi(law as i32)),
    };
    let edges = Vec::from_iter((0..=count).map(|_| edge()));
    Ruler::of_edges(
        fixture,
        edges_type,
        &edges,
        if round % 6 == 4 { Placement::Strided(-2) } else { Placement::Shifted(1) },
    )
}

fn around_every_edge(fixture: &Fixture, dtype: DType, round: usize) -> Result<Outcome> {
    let rng = &mut Rng::with_seed((dtype as usize * 1_001 + round) as u64);
    let ruler = random_ruler(fixture, rng, dtype, round)?;
    let specials = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0].map(Scalar::Float);
    let marks = ruler.edges.iter().copied().chain(specials).chain([false, true].map(|top| oracle::bound(dtype, top)));
    let mut samples = Vec::from_iter(marks.flat_map(|mark| oracle::neighbours(mark, dtype)));
    // Enough that bytes are counted by value.
    samples = samples.repeat(if round.is_multiple_of(3) { 2_000usize.div_ceil(samples.len()) } else { 1 });
    rng.shuffle(&mut samples);
    ruler.run_flat(fixture, &hold(fixture, dtype, samples, round % 2)?, None)
}

pub fn match_a_search(fixture: &Fixture, dtype: DType) -> Result<()> {
    let rounds = match fixture.back_end {
        BackEnd::Cpu => 0..120,
        BackEnd::Emulator(width) => width as usize / 64 * 4..width as usize / 64 * 4 + 4,
        BackEnd::Card => 0..20,
    };
    for round in rounds {
        let [found, expected] = around_every_edge(fixture, dtype, round)?;
        oracle::assert_same(&found, &expected, (dtype, round));
    }
    Ok(())
}

/// Samples for so many bins and a few more: uniform, all equal, by a power law, or in four neighbouring bins.
fn skewed(rng: &mut Rng, law: usize, bins: usize, count: usize) -> Vec<Scalar> {
    let draw = |_| match law % 4 {
        0 => rng.usize(..bins + bins / 8 + 2) as i128 - 1,
        1 => bins as i128 - 1,
        2 => (bins as f64).powf(rng.f64().powi(2)) as i128 - 1,
        _ => (bins.saturating_sub(4) + rng.usize(..4)) as i128,
    };
    (0..count).map(draw).map(Scalar::Int).collect()
}

/// Small whole numbers, whose sums are exact in any order.
fn weights(rng: &mut Rng, count: usize) -> Vec<Scalar> {
    (0..count).map(|_| Scalar::Complex(rng.i8(0..4).into(), rng.i8(-3..4).into())).collect()
}

fn every_number_of_bins_works_at_any_skew(fixture: &Fixture) -> Result<()> {
    let (rng, most) = (&mut Rng::with_seed(1), if fixture.back_end.real() { 22 } else { 19 });
    for (index, bins) in (0..=most).map(|bits| (5 << bits) / 4 + bits % 3).enumerate() {
        for law in [index, index + 1] {
            let count = bins + 150_001;
            let samples = hold(fixture, DType::I32, skewed(rng, law, bins, count), 0)?;
            let weights = (law == index && index % 3 != 1)
                .then(|| hold(fixture, DType::F32, weights(rng, count), 0))
                .transpose()?;
            let ruler = match index % 4 {
                2 => Ruler::even(fixture, bins, [weak(0.0), weak(bins as f64)], DType::I32)?.unwrap(),
                _ => Ruler::integers(bins),
            };
            let [found, expected] = ruler.run_flat(fixture, &samples, weights.as_ref())?;
            oracle::assert_same(&found, &expected, (bins, law));
        }
    }
    Ok(())
}

fn weighted(fixture: &Fixture, dtype: DType, count: usize) -> Result<Outcome> {
    let (rng, index) = (&mut Rng::with_seed(dtype as u64), dtype as usize);
    let (samples_type, bins) = ([DType::U8, DType::I64, DType::I16][index % 3], [7, 100, 9_000, 200_000][index % 4]);
    let ruler = match index % 5 {
        0 if dtype.kind() != Kind::Complex => Ruler::integers(bins),
        1 => Ruler::of_edges(
            fixture,
            DType::F32,
            &Vec::from_iter((0..=bins).map(|edge| Scalar::Int(edge as i128))),
            Placement::Aligned,
        )?,
        _ => Ruler::even(fixture, bins, [weak(0.0), weak(bins as f64)], samples_type)?.unwrap(),
    };
    let samples = hold(fixture, samples_type, skewed(rng, index / 4, bins, count), 0)?;
    ruler.run_flat(fixture, &samples, Some(&hold(fixture, dtype, weights(rng, count), index % 2)?))
}

fn weights_of_every_type_add_up(fixture: &Fixture) -> Result<()> {
    let half = |dtype: &DType| {
        !fixture.back_end.emulated()
            || (*dtype as usize / 2).is_multiple_of(2) == (fixture.back_end == BackEnd::Emulator(32))
    };
    for dtype in DType::ALL.into_iter().filter(half) {
        let [found, expected] = weighted(fixture, dtype, 30_003)?;
        oracle::assert_same(&found, &expected, dtype);
    }
    Ok(())
}

/// Shapes, the axes to count along, and bins: channels, batches, and tables of each method.
const LAYOUTS: [(&[usize], &[usize], usize); 13] = [
    (&[150, 451, 3], &[0, 1], 256),
    (&[5, 40_003], &[1], 100),
    (&[3_001, 37], &[1], 5),
    (&[300, 9], &[1], 700),
    (&[7, 3, 2_051], &[0, 2], 30),
    (&[40, 501, 5], &[1], 11),
    (&[2, 200_001, 2], &[1], 9),
    (&[500, 300], &[0], 50),
    (&[450, 400], &[0], 400),
    (&[9, 2_000], &[0], 64),
    (&[6, 0, 4], &[1], 3),
    (&[5, 7], &[], 4),
    (&[1_030, 70], &[0], 3),
];

fn along_axes(fixture: &Fixture, round: usize) -> Result<Outcome> {
    let (rng, (shape, reduced, bins)) = (&mut Rng::with_seed(round as u64), LAYOUTS[round % LAYOUTS.len()]);
    let pass = round / LAYOUTS.len();
    let (dtype, is_twisted) = ([DType::U8, DType::I32][(pass + round) % 2], pass % 2 == 1);
    let lens = Vec::from_iter(shape.iter().map(|len| len << usize::from(is_twisted)));
    let count = lens.iter().product();
    let (samples, weights) = (
        hold(fixture, dtype, skewed(rng, round / 2 * 2, bins, count), 0)?,
        hold(fixture, DType::F64, weights(rng, count), 0)?,
    );
    let mut views = [samples.0.shaped(&lens), weights.0.shaped(&lens)];
    if is_twisted {
        views = views.map(|view| twist(view, shape, rng));
    }
    let ruler = if round % 5 < 2 {
        Ruler::integers(bins)
    } else if round % 5 == 2 {
        Ruler::of_edges(fixture, DType::I32, &Vec::from_iter((0..=bins as i128).map(Scalar::Int)), Placement::Aligned)?
    } else {
        Ruler::even(fixture, bins, [weak(0.0), weak(bins as f64)], dtype)?.unwrap()
    };
    let axes = Axes::new(&Vec::from_iter(reduced.iter().map(|&axis| axis as isize)), shape.len())?;
    let [view, weights_view] = views;
    let tally = ruler.tally(view, ((round + pass) % 3 == 2).then_some(weights_view), axes);
    ruler.run(
        fixture,
        tally,
        reduced,
        [&samples, &weights],
        if is_twisted { Placement::Strided(-2) } else { Placement::Aligned },
    )
}

fn histograms_take_any_axes_of_any_layout(fixture: &Fixture) -> Result<()> {
    let passes = match fixture.back_end {
        BackEnd::Emulator(width) => width as usize / 64..width as usize / 64 + 1,
        _ => 0..6,
    };
    for round in passes.start * LAYOUTS.len()..passes.end * LAYOUTS.len() {
        let [found, expected] = along_axes(fixture, round)?;
        oracle::assert_same(&found, &expected, round);
    }
    Ok(())
}

pub fn compile_only(fixture: &Fixture, dtype: DType) -> Result<()> {
    weighted(fixture, dtype, 2_000)?;
    // These weights go to many bins between edges, which takes a lookup table and a sort.
    weighted(fixture, DType::F32, 2_000)?;
    along_axes(fixture, dtype as usize)?;
    if dtype.kind() != Kind::Complex {
        (0..2).try_for_each(|round| around_every_edge(fixture, dtype, round).map(drop))?;
    }
    Ok(())
}
