//! Names and fills a `wf::Binned`, the source of `histogram/binned.cuh`.

use super::locator::Locator;
use crate::backend::gpu::kernel::{Entry, Kernel, Template};
use crate::backend::gpu::plan::Plan;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::record::Record;
use crate::histogram::counting::Counting;
use crate::source::axes::Batches;
use crate::source::items::Source;

static BINNED: Template = Template { header: "histogram/binned", name: "Binned" };
static LOOKUP: Template = Template { header: "histogram/binned", name: "Lookup" };
const PREPARE: Entry = Entry::new("prepare", 128, 1);

pub struct Binned<'a> {
    axes: Vec<(Source<'a>, Locator<'a>)>,
    batches: Batches,
    /// The type that numbers the bins of all the histograms.
    pub number: DType,
}

impl<'a> Binned<'a> {
    /// It adds the launches that build any lookup tables.
    pub fn new(plan: &mut Plan, counting: &'a Counting) -> Result<Self> {
        let (samples, mut axes) = (&counting.samples, Vec::new());
        let points = samples.arrays.iter().map(|array| Source::from(array.clone())).zip(counting.grid);
        for (samples, bins) in points.chain(counting.grid.is_empty().then(|| (samples.clone(), counting.bins))) {
            let locator = Locator::new(plan, counting, (bins, samples.dtypes()[0]), 0);
            if locator.preparers() > 0 {
                let launch = (PREPARE, PREPARE.cover(locator.preparers())?);
                plan.launch_each(&LOOKUP, &[launch], &|kernel| locator.describe(kernel))?;
            }
            axes.push((samples, locator));
        }
        let number = if counting.results.count() < u32::MAX as usize { DType::U32 } else { DType::U64 };
        Ok(Self { axes, batches: counting.batches, number })
    }

    /// Adds it to `kernel`, as the next type argument and as `member`.
    pub fn describe(&self, kernel: &mut Kernel, member: &str) {
        self.describe_axes(kernel, member, &self.axes);
    }

    fn describe_axes(&self, kernel: &mut Kernel, member: &str, axes: &[(Source, Locator)]) {
        let Some(((samples, locator), earlier)) = axes.split_last() else {
            let (Batches { outer, len, inner }, number) = (self.batches, self.number);
            kernel.type_argument([number as u64, (outer > 1).into(), (inner > 1).into()], |_| {
                format!("wf::Histograms<{}, {}, {}>", number.cpp(), outer > 1, inner > 1)
            });
            kernel.divisor("earlier.batch", len * inner).divisor("earlier.inner", inner);
            return;
        };
        kernel.nested(member, &BINNED, |kernel| {
            self.describe_axes(kernel, "earlier", earlier);
            let sample = samples.dtypes()[0];
            samples.describe(kernel, "samples", (Record::of(sample), sample.cpp()), false);
            locator.describe(kernel);
        });
    }
}
