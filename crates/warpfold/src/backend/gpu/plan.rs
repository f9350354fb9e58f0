//! What a call does on a card, as data: its launches and its scratch.
//!
//! A plan is made before its scratch is found, so that the same code answers how much a caller must supply. Until the
//! plan runs, an address in its scratch is an offset with the top bit set, which no real address has.

use smallvec::SmallVec;

use super::device::GpuDevice;
use super::driver::{EventHandle, Function, Grid};
use super::kernel::{Entry, Kernel, Params, Template};
use super::queue::GpuQueue;
use super::scratch::Contents;
use super::tuning::Tuning;
use crate::base::error::Result;
use crate::base::record::Word;

/// The address that stands for the start of a plan's scratch.
const SCRATCH: usize = 1 << 63;
/// Every part of the scratch starts on a multiple of this.
const ALIGN: usize = 16;
const LINE: usize = 128;

enum Step {
    /// `params` is an index, because several launches share them.
    Launch {
        function: Function,
        grid: Grid,
        params: usize,
    },
    Fill {
        address: usize,
        byte: u8,
        bytes: usize,
    },
    /// Makes the scratch of the next launch hold `contents`.
    Prepare {
        address: usize,
        bytes: usize,
        contents: Contents,
    },
}

/// The entries of one instance of a template, with their parameters.
#[derive(Clone, Copy)]
pub struct Kernels {
    functions: &'static [Function],
    params: usize,
}

pub struct Plan {
    pub card: &'static GpuDevice,
    /// False if only the size of the scratch is wanted. Nothing is then compiled.
    is_to_run: bool,
    /// Whether the scratch is warpfold's own. A caller who supplies it was promised that some calls need little.
    pub is_managed: bool,
    /// Whether this is such a call, but needs more. It takes warpfold's own if the caller's is too small.
    pub may_manage: bool,
    /// Unless it is 0, a step that reads ids clears the word at this address if one is out of range, and is marked.
    pub report: usize,
    steps: SmallVec<[Step; 4]>,
    /// The step after which an event is recorded, so that the host can wait for it alone.
    marked: Option<usize>,
    params: SmallVec<[Params; 1]>,
    /// The bytes of scratch in use now, the most that ever were, and the alignment that they need.
    used: usize,
    bytes: usize,
    align: usize,
}

impl Plan {
    pub fn new(card: &'static GpuDevice, is_to_run: bool) -> Self {
        let (steps, marked, params, is_managed, may_manage, report) = Default::default();
        Self { card, is_to_run, is_managed, may_manage, report, steps, marked, params, used: 0, bytes: 0, align: ALIGN }
    }

    pub fn tuning(&self) -> &'static Tuning {
        &self.card.tuning
    }

    /// Adds scratch for `count` values of `size` bytes, and returns its address.
    pub fn reserve(&mut self, count: usize, size: usize) -> usize {
        let address = SCRATCH | self.used;
        self.used = self.used.saturating_add(count.saturating_mul(size).saturating_add(ALIGN - 1) & !(ALIGN - 1));
        self.bytes = self.bytes.max(self.used);
        address
    }

    /// The same for a long list, which starts on a line of the cache if the scratch does.
    pub fn reserve_lines(&mut self, count: usize, size: usize) -> usize {
        self.reserve(self.used.wrapping_neg() % LINE, 1);
        self.reserve(count, size)
    }

    /// Adds scratch that the next launch will find holding `contents`, on a boundary of `align` bytes.
    pub fn reserve_prepared(&mut self, contents: Contents, bytes: usize, align: usize) -> usize {
        self.reserve(self.used.wrapping_neg() % align, 1);
        self.align = self.align.max(align);
        let address = self.reserve(bytes, 1);
        // With its padding, so that `run` can tell whether it is all the scratch.
        self.steps.push(Step::Prepare { address, bytes: self.used - (address - SCRATCH), contents });
        address
    }

    /// Adds the steps of `part`, whose scratch later steps may use again.
    pub fn scoped(&mut self, part: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let used = self.used;
        part(self).map(|()| self.used = used)
    }

    /// The `entries` of the instance of `template` that `describe` describes.
    pub fn kernels(
        &mut self,
        template: &'static Template,
        entries: &[Entry],
        describe: &dyn Fn(&mut Kernel),
    ) -> Result<Kernels> {
        if !self.is_to_run {
            return Ok(Kernels { functions: &[], params: 0 });
        }
        let (functions, params) = self.card.kernels(template, entries, describe)?;
        self.params.push(params);
        Ok(Kernels { functions, params: self.params.len() - 1 })
    }

    /// Adds a launch of entry `index`, unless its grid is empty.
    pub fn launch(&mut self, kernels: Kernels, index: usize, grid: Grid) {
        if self.is_to_run && grid.blocks > 0 {
            self.steps.push(Step::Launch { function: kernels.functions[index], grid, params: kernels.params });
        }
    }

    /// Adds a launch of each entry, in order, with its grid.
    pub fn launch_each(
        &mut self,
        template: &'static Template,
        launches: &[(Entry, Grid)],
        describe: &dyn Fn(&mut Kernel),
    ) -> Result<()> {
        let entries = SmallVec::<[Entry; 4]>::from_iter(launches.iter().map(|launch| launch.0));
        let kernels = self.kernels(template, &entries, describe)?;
        launches.iter().enumerate().for_each(|(index, launch)| self.launch(kernels, index, launch.1));
        Ok(())
    }

    /// Gives the `report` for the next step that is added. If there is one, that step is marked in place of any other.
    pub fn report_next(&mut self) -> usize {
        self.marked = (self.report != 0).then_some(self.steps.len());
        self.report
    }

    /// Adds a step that sets `bytes` bytes.
    pub fn fill(&mut self, address: usize, byte: u8, bytes: usize) {
        self.steps.push(Step::Fill { address, byte, bytes });
    }

    /// How much scratch a caller must supply, at any alignment.
    pub fn supplied_bytes(&self) -> usize {
        if self.bytes == 0 { 0 } else { self.bytes.saturating_add(self.align - 1) }
    }

    /// Makes a plan of `steps`, and queues it.
    ///
    /// # Safety
    ///
    /// Every address that they add, outside the scratch, must be valid for its step until the queue has run that step.
    pub unsafe fn run_steps(queue: &GpuQueue, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        // SAFETY: the addresses are valid for that long.
        unsafe { Self::run_marked(queue, steps, &mut None) }
    }

    /// As [`run_steps`](Self::run_steps). It sets `event` to one that follows any marked step.
    ///
    /// # Safety
    ///
    /// Every address that the steps add, outside the scratch, must be valid until the queue has run that step.
    pub unsafe fn run_marked(
        queue: &GpuQueue,
        steps: impl FnOnce(&mut Self) -> Result<()>,
        event: &mut Option<EventHandle>,
    ) -> Result<()> {
        let mut plan = Self { is_managed: queue.is_managed(), ..Self::new(queue.card(), true) };
        steps(&mut plan)?;
        let is_short = plan.may_manage && queue.supplied_bytes() < plan.supplied_bytes();
        // SAFETY: the addresses are valid for that long.
        unsafe { plan.run(&if is_short { queue.managed() } else { *queue }, event) }
    }

    /// Finds the scratch and queues the steps.
    ///
    /// # Safety
    ///
    /// Every address in the plan, outside its scratch, must be valid for what its step does with it until the queue has
    /// run that step.
    unsafe fn run(&mut self, queue: &GpuQueue, event: &mut Option<EventHandle>) -> Result<()> {
        let persistent = match self.steps[..] {
            // Other data would pass for tile states in a later launch.
            [Step::Prepare { address: SCRATCH, bytes, contents }, Step::Launch { .. }]
                if contents == Contents::Counter || bytes == self.bytes =>
            {
                queue.persistent_scratch(contents, self.bytes)?
            }
            _ => None,
        };
        let scratch = (persistent.is_none() && self.bytes > 0).then(|| queue.scratch(self.bytes, self.align));
        let scratch = scratch.transpose()?;
        let base = persistent.or(scratch.as_ref().map(|scratch| scratch.address)).unwrap_or(0);
        let found = |address: usize| if address < SCRATCH { address } else { (address - SCRATCH).wrapping_add(base) };
        let (driver, stream) = (queue.driver(), queue.stream());
        // SAFETY: words that hold addresses are initialised. The stream is live, the scratch lasts until all is queued,
        // the kernels' texts assert the layout of their parameters, and every other address is valid.
        unsafe {
            for Params { words, addresses } in &mut self.params {
                for &index in &*addresses {
                    let word = &mut words[usize::from(index)];
                    *word = Word::new(found(word.assume_init() as usize) as u64);
                }
            }
            for (index, step) in self.steps.iter().enumerate().skip(usize::from(persistent.is_some())) {
                match *step {
                    Step::Launch { function, grid, params } => {
                        driver.launch(function, grid, &self.params[params].words, stream)
                    }
                    Step::Fill { address, byte, bytes } => driver.fill(found(address), byte, bytes, stream),
                    Step::Prepare { address, bytes, contents } => {
                        driver.fill(found(address), 0, contents.cleared(bytes), stream)
                    }
                }?;
                if self.marked == Some(index) {
                    *event = Some(driver.record_event(stream)?);
                }
            }
        }
        Ok(())
    }
}
