//! Selections from seeded random items, against the library's own stable sort.

use fastrand::Rng;
use warpfold::Result;
use warpfold::erased::{
    self, Axes, DType, Kind, Offsets, QuantileMethod, QuantileRule, Quantiles, Ranges, Scalar, Segments, Sorted, TopK,
    Within,
};

use crate::support::back_ends::{BackEnd, Fixture, Held, Placement};
use crate::support::oracle;

const LAWS: usize = 9;

/// Item `at` of so many. Most of these laws are meant to defeat a sample.
fn draw(rng: &mut Rng, law: usize, dtype: DType, at: usize, count: usize) -> Scalar {
    let top = if dtype.size() == 1 { 100.0 } else { 30_000.0 };
    let any =
        if dtype.is_exact() { Scalar::Int(rng.i128(..) >> 64) } else { Scalar::Float((rng.f64() - 0.5).powi(3) * top) };
    match law % LAWS {
        0 => any,
        1 => Scalar::Float(at as f64 / count as f64 * top),
        2 => Scalar::Int(7),
        3 if rng.bool() => Scalar::Float(f64::NEG_INFINITY),
        4 => Scalar::Int(at as i128 % 2 * 90),
        5 => Scalar::Float(rng.choice([-0.0, 0.0, 1.0, f64::INFINITY]).unwrap()),
        6 if rng.usize(..10) < 8 => Scalar::Float(if rng.bool() { f64::NAN } else { -f64::NAN }),
        7 => Scalar::Float((count - at) as f64 / count as f64 * top),
        8 if rng.usize(..count) < 3 => Scalar::Float(f64::NAN),
        _ => any,
    }
}

/// Items on a back end, divided in some way.
struct Case {
    x: Held,
    items: Vec<Scalar>,
    /// The positions of each segment's items.
    members: Vec<Vec<usize>>,
    /// Without these, the members are rows.
    segments: Option<Segments<'static>>,
    _lists: Vec<Held>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Rows,
    Offsets,
    Ranges,
    Ids,
}

impl Case {
    fn new(
        fixture: &Fixture,
        dtype: DType,
        law: usize,
        format: Format,
        lengths: &[usize],
        rng: &mut Rng,
    ) -> Result<Self> {
        // Offsets leave a few items out at either end.
        let margin = if format == Format::Offsets { 3 } else { 0 };
        let mut offsets = vec![margin];
        lengths.iter().for_each(|len| offsets.push(offsets[offsets.len() - 1] + len));
        let count = offsets[lengths.len()] + margin;
        let x = Vec::from_iter((0..count).map(|at| draw(rng, law, dtype, at, count)));
        let x = fixture.hold(dtype, &x, [Placement::Shifted(1), Placement::Strided(-2)][usize::from(law % 4 == 3)])?;
        let mut members = Vec::from_iter(offsets.windows(2).map(|pair| Vec::from_iter(pair[0]..pair[1])));
        let list = |values: &[usize]| fixture.list(DType::I32, values, Placement::Aligned);
        let (segments, lists) = match format {
            Format::Rows => (None, Vec::new()),
            Format::Offsets => {
                let list = list(&offsets)?;
                (Some(Offsets::new(list.array.clone())?.into()), vec![list])
            }
            Format::Ranges => {
                // Twice as many as the items could hold apart.
                let lengths = lengths.repeat(2);
                let begins = Vec::from_iter(lengths.iter().map(|len| rng.usize(..=count - len)));
                let ends = Vec::from_iter(begins.iter().zip(lengths).map(|(begin, len)| begin + len));
                members = begins.iter().zip(&ends).map(|(&begin, &end)| (begin..end).collect()).collect();
                let lists = vec![list(&begins)?, list(&ends)?];
                (Some(Segments::Ranges(Ranges::new(lists[0].array.clone(), lists[1].array.clone())?)), lists)
            }
            Format::Ids => {
                let mut order = Vec::from_iter(0..count);
                rng.shuffle(&mut order);
                offsets.windows(2).for_each(|pair| order[pair[0]..pair[1]].sort());
                members.iter_mut().flatten().for_each(|member| *member = order[*member]);
                let lists = vec![list(&offsets)?, list(&order)?];
                let (offsets, order) = (Offsets::new(lists[0].array.clone())?, lists[1].array.clone());
                (Some(Segments::Shuffled { offsets, order }), lists)
            }
        };
        Ok(Self { items: x.read()?, x, members, segments, _lists: lists })
    }

    fn array(&self) -> erased::Array<'static> {
        if self.segments.is_some() {
            self.x.array.clone()
        } else {
            self.x.shaped(&[self.members.len(), self.members[0].len()])
        }
    }

    /// Each segment's members in the order of a stable sort, each after its place in the segment.
    fn sorted(&self, descending: bool) -> Result<Vec<Vec<(usize, usize)>>> {
        let cpu = Fixture::new(BackEnd::Cpu)?;
        let (keys, gives) =
            (cpu.hold(self.x.array.dtype, &self.items, Placement::Aligned)?, Sorted::Indices { absolute: true });
        let mut sort = erased::Sort {
            keys: keys.array.clone().into(),
            times: 0,
            within: Within::Flat,
            descending,
            gives,
            name: "x",
        };
        let mut ranks = vec![0; self.items.len()];
        for (rank, at) in cpu.perform(&mut sort, Placement::Aligned)?[0].read()?.into_iter().enumerate() {
            ranks[oracle::parts(at).0 as usize] = rank;
        }
        let mut sorted = Vec::from_iter(self.members.iter().map(|own| Vec::from_iter(own.iter().copied().enumerate())));
        sorted.iter_mut().for_each(|own| own.sort_by_key(|member| ranks[member.1]));
        Ok(sorted)
    }

    fn check_top(&self, fixture: &Fixture, k: usize, largest: bool, label: &str) -> Result<()> {
        let (segments, is_ragged) = (self.segments.clone(), self.segments.is_some());
        let (axis, absolute, empty) =
            ((!is_ragged).then_some(1), is_ragged && largest, is_ragged.then_some(Scalar::Int(1)));
        let mut top = TopK { x: self.array(), is_time: false, k, largest, axis, segments, absolute, empty };
        let found = fixture.perform(&mut top, Placement::Aligned)?;
        if !fixture.computes() {
            return Ok(());
        }
        let sorted = self.sorted(largest)?;
        let chosen = || sorted.iter().flat_map(|own| (0..k).map(|place| own.get(place)));
        let indices =
            chosen().map(|it| Scalar::Int(it.map_or(-1, |&(place, at)| if absolute { at } else { place } as i128)));
        oracle::assert_same(&found[1].read()?, &Vec::from_iter(indices), (label, k, largest));
        let values =
            chosen().map(|it| it.map_or(oracle::cast(Scalar::Int(1), self.x.array.dtype), |it| self.items[it.1]));
        oracle::assert_same(&found[0].read()?, &Vec::from_iter(values), (label, k, largest));
        Ok(())
    }

    fn check_quantiles(
        &self,
        fixture: &Fixture,
        q: &[f64],
        rule: QuantileRule,
        gives_neighbours: bool,
        label: &str,
    ) -> Result<()> {
        let (x, segments) = (self.array(), self.segments.clone());
        let axes = Axes::new(&[-1], x.layout.0.len())?;
        let mut call =
            Quantiles { x, q: q.to_vec(), is_list: true, rule, axes, segments, wants_check: false, gives_neighbours };
        let results = fixture.perform(&mut call, Placement::Aligned)?;
        if !fixture.computes() {
            return Ok(());
        }
        let (found, sorted) = (results.iter().map(Held::read).collect::<Result<Vec<_>>>()?, self.sorted(false)?);
        let number = |at: usize| oracle::parts(self.items[at]).0;
        for (at, (&q, own)) in q.iter().flat_map(|q| sorted.iter().map(move |own| (q, own))).enumerate() {
            let numbers = own.partition_point(|member| !number(member.1).is_nan());
            let (label, position) = ((label, q, rule, own.len()), q * (numbers as f64 - 1.0));
            let ranks = match rule.method {
                QuantileMethod::Lower => [position.floor(); 2],
                QuantileMethod::Higher => [position.ceil(); 2],
                QuantileMethod::Nearest => [position.round_ties_even(); 2],
                _ => [position.floor(), position.ceil()],
            };
            let exists = numbers > 0 && (rule.skips_nan || numbers == own.len());
            let places = exists.then(|| ranks.map(|rank| own[rank as usize].1));
            if gives_neighbours {
                let expected = places.map_or([-1; 2], |places| places.map(|place| place as i128)).map(Scalar::Int);
                oracle::assert_same(&found[1][2 * at..][..2], &expected, label);
                continue;
            }
            let (found, dtype) = (found[0][at], results[0].array.dtype);
            let Some([lower, upper]) = places else {
                assert!(oracle::parts(found).0.is_nan() || dtype.is_exact(), "{label:?}: {found:?}");
                continue;
            };
            if rule.method.keeps_type() {
                assert!(oracle::compare(found, self.items[lower]).is_some_and(|it| it.is_eq()), "{label:?}: {found:?}");
                continue;
            }
            let share = if rule.method == QuantileMethod::Midpoint { 0.5 } else { position.fract() };
            let (lower, upper, found) = (number(lower), number(upper), oracle::parts(found).0);
            let expected = if lower == upper { lower } else { lower * (1.0 - share) + upper * share };
            let tolerance =
                [4e-3, 1e-7, 1e-15][dtype.size().ilog2() as usize - 1] * lower.abs().max(upper.abs()) + 1e-7;
            let is_right = (found - expected).abs() <= tolerance && expected.is_finite();
            assert!(
                is_right || found == expected || (found.is_nan() && expected.is_nan()),
                "{label:?}: {found}, not {expected}"
            );
        }
        Ok(())
    }
}

/// Lengths on both sides of every tier's limit, and so many short ones.
fn lengths(rng: &mut Rng, longest: usize, short: usize) -> Vec<usize> {
    let limits = [1, 16, 64, 256, 512, 1_024, 2_048, 4_096, 8_192].into_iter().filter(|&limit| limit < longest);
    let mut lengths = Vec::from_iter(limits.flat_map(|limit| [limit, limit + 1]).chain([0, longest, longest / 2 + 1]));
    lengths.extend((0..short).map(|_| rng.usize(..40)));
    rng.shuffle(&mut lengths);
    lengths
}

/// `form` chooses all that decides which kernel is compiled. The laws then share it.
fn check_form(fixture: &Fixture, dtype: DType, form: usize, laws: &[usize]) -> Result<()> {
    // Past what one task, or one block, takes.
    let long = match fixture.back_end {
        BackEnd::Cpu => 140_001,
        BackEnd::Emulator(_) => 30_001,
        BackEnd::Card => 600_001,
    };
    let rng = &mut Rng::with_seed(form as u64);
    let format = [Format::Rows, Format::Offsets, Format::Rows, Format::Ranges, Format::Rows, Format::Ids][form / 2 % 6];
    let row = [long, 9, 365, 64, 16, long / 5, 3_000, 200, 1][form / 4 % 9];
    // The largest k is more than a block sorts, so its results take the longest.
    let k = [3, 50, 8, 1, 300, if fixture.back_end.real() { 5_000 } else { 1_030 }, 16][form / 2 % 7];
    let (short, laws) =
        if k > 300 && fixture.back_end.emulated() { (2, &laws[..laws.len().min(3)]) } else { (90, laws) };
    for &law in laws {
        let lengths =
            if format == Format::Rows { vec![row; (long / row / 8).clamp(2, 300)] } else { lengths(rng, long, short) };
        let (case, label) = (Case::new(fixture, dtype, law, format, &lengths, rng)?, format!("form {form}, law {law}"));
        if form.is_multiple_of(2) {
            let k = if format == Format::Rows { k.min(row) } else { k };
            case.check_top(fixture, k, law % 2 == 0, &label)?;
        } else {
            let rule = QuantileRule { method: QuantileMethod::ALL[form / 2 % 5], skips_nan: law % 4 != 0 };
            let q = [&[0.5][..], &[0.0, 0.999, 0.37], &[0.5, 1.0], &[0.1, 0.25, 0.5, 0.75, 1.0]][form / 2 % 7 % 4];
            case.check_quantiles(fixture, q, rule, form / 2 % 11 % 4 == 3, &label)?;
        }
    }
    Ok(())
}

pub fn match_a_sort(fixture: &Fixture, dtype: DType) -> Result<()> {
    // Compiling is slow, so a GPU's types each take a few forms, and together many.
    let (first, forms) = match fixture.back_end {
        BackEnd::Cpu => (8 * dtype as usize, 8),
        BackEnd::Emulator(width) => (3 * dtype as usize + 39 * (width as usize / 64), 3),
        BackEnd::Card => (6 * dtype as usize, 6),
    };
    let laws = Vec::from_iter((0..LAWS).filter(|law| dtype.kind() == Kind::Float || ![5, 8].contains(law)));
    (first..first + forms).try_for_each(|form| {
        // Real back ends take more forms, each with a few laws.
        let own = Vec::from_iter(laws.iter().copied().skip(form % 3).step_by(3));
        check_form(fixture, dtype, form, if fixture.back_end.emulated() { &laws } else { &own })
    })
}

/// A thread's rescan, whose last warp is not full, and a warp's bound, which ties defeat.
pub fn short_rows_give_their_top(fixture: &Fixture) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for (dtype, row, ks) in [(DType::F32, 7, [1, 2, 3]), (DType::F32, 200, [4, 9, 16]), (DType::I64, 256, [5, 8, 16])] {
        for law in 0..LAWS {
            let case = Case::new(fixture, dtype, law, Format::Rows, &[row; 37], rng)?;
            case.check_top(fixture, ks[law % 3], law % 2 == 0, &format!("rows of {row}, law {law}"))?;
        }
    }
    Ok(())
}

/// Each `index`, up to 3, takes other kernels.
pub fn compile_only(fixture: &Fixture, index: usize) -> Result<()> {
    let (dtype, form) = [(DType::F32, 2), (DType::F64, 3), (DType::BF16, 7), (DType::I64, 10)][index];
    let x = fixture.context.upload(&[4, 9, 2])?;
    warpfold::Quantiles::new(&x, &[0.0, 0.2, 0.5, 1.0]).run(&fixture.context)?;
    check_form(fixture, dtype, form, &[0])
}
