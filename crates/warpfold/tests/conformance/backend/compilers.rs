//! The kernels compile with the real NVRTC and hipRTC, which need no card. The emulator runs the calls for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use libtest_mimic::Trial;
use warpfold::erased::{Compiler, DType, GpuDevice, HEADERS, Header, HiprtcCompiler, NvrtcCompiler, Tuning};
use warpfold::{Bins, Csr, Device, Result, Segments, Tally};
use warpfold_emulator::{Emulator, HostCompiler};

use crate::is_required;
use crate::support::back_ends::{BackEnd, Fixture};

const CAPABILITIES: [u32; 4] = [75, 80, 90, 100];
/// With their warp widths, and the type that most of their kernels take.
const TARGETS: [(&str, u32, DType); 3] =
    [("gfx90a:sramecc+:xnack-", 64, DType::F32), ("gfx942", 64, DType::U8), ("gfx1100", 32, DType::F16)];

/// The first lines of the sources that were compiled.
type Seen = Arc<Mutex<BTreeSet<String>>>;

/// Compiles with a vendor's compiler, and then hands the emulator kernels of the same names that do nothing.
struct CompileOnly<C>(C, Seen);

// SAFETY: its kernels touch nothing, or are the emulator's own.
unsafe impl<C: Compiler> Compiler for CompileOnly<C> {
    fn identity(&self) -> Result<String> {
        Ok(format!("validations, and only {}", self.0.identity()?))
    }

    fn compile(&self, source: &str, headers: &[Header]) -> Result<Vec<u8>> {
        assert!(self.0.compile(source, headers)?.starts_with(b"\x7fELF"), "the compiler gave no machine code");
        self.1.lock().unwrap().extend(source.lines().next().map(String::from));
        // The host goes by what a validation reports, so that runs.
        if source.starts_with("#include \"warpfold/segments/validate.cuh\"") {
            return HostCompiler { width: 32 }.compile(source, headers);
        }
        let names = source.lines().filter_map(|line| line.strip_prefix("WF_ENTRY(Kernel, ")?.split(',').next());
        let stubs: String = names.map(|name| format!("extern \"C\" void warpfold_{name}() {{}}\n")).collect();
        // Thousands of kernels share a few sets of names.
        static COMPILED: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::new(BTreeMap::new());
        let mut compiled = COMPILED.lock().unwrap();
        if !compiled.contains_key(&stubs) {
            compiled.insert(stubs.clone(), HostCompiler { width: 32 }.compile(&stubs, &[])?);
        }
        Ok(compiled[&stubs].clone())
    }
}

fn card(compiler: impl Compiler + 'static, warp: u32, tuning: Tuning, seen: Seen) -> GpuDevice {
    let (driver, compiler) = (Box::new(Emulator::new(32)), Box::new(CompileOnly(compiler, seen)));
    GpuDevice::new(Device::Emulated(32), "only a compiler".into(), warp as usize, driver, compiler, tuning)
}

/// The cases are small, so every other card is made to take the kernels of large calls.
fn tuned_for(index: usize, mut tuning: Tuning) -> Tuning {
    if index % 2 == 1 {
        (tuning.single_launch_blocks, tuning.histogram.single_launch_samples) = (0, 0);
        tuning.search.least_keys = 0;
    }
    tuning.bands.least_blocks = 3;
    crate::support::back_ends::split_early(&mut tuning);
    crate::support::back_ends::pack_early(&mut tuning);
    tuning.softmax.few_items = 1_000;
    tuning
}

fn fixture(card: GpuDevice) -> Result<Fixture> {
    Fixture::on_card(BackEnd::Emulator(32), Box::leak(Box::new(card)))
}

fn nvrtc(capability: u32) -> NvrtcCompiler {
    NvrtcCompiler { capability, newest_major: u32::MAX }
}

fn compile_along_axes(fixture: &Fixture, dtype: DType) -> Result<()> {
    crate::reduce::axes::compile_only(fixture, dtype)?;
    crate::scan::random::compile_only(fixture, dtype)?;
    crate::histogram::random::compile_only(fixture, dtype)
}

/// Each `index`, up to 3, takes other cases.
fn compile_the_rest(fixture: &Fixture, index: usize) -> Result<()> {
    Segments::from_offsets(&fixture.context, &fixture.context.upload(&[0, 1])?)?;
    // One block groups the entries of a few columns, and several launches those of many.
    let columns = if index < 2 { 2 } else { 20_000 };
    Csr::new(&fixture.context, (1, columns), &[0, 2], &[1, 0], &[1u8, 2])?.transposed(&fixture.context)?;
    crate::segment_reduce::formats::compile_only(fixture, index)?;
    crate::segment_reduce::gathers::compile_only(fixture, index)?;
    crate::sparse::random::compile_only(fixture, index)?;
    crate::sort::random::compile_only(fixture, index)?;
    crate::compact::filters::compile_only(fixture, index)?;
    crate::search::compile_only(fixture, index)?;
    crate::grouping::tables::compile_only(fixture, index)?;
    crate::grouping::unique::compile_only(fixture)?;
    crate::select::random::compile_only(fixture, index)?;
    crate::ops::statistics::compile_only(fixture, index)?;
    crate::ops::customs::compile_only(fixture, index)?;
    crate::ops::compounds::compile_only(fixture, index)?;
    crate::ops::expressions::compile_only(fixture, index)?;
    crate::ops::first_last::compile_only(fixture, index)?;
    crate::reduce::chunks::compile_only(fixture, index)?;
    crate::segment_reduce::gradients::compile_only(fixture, index)?;
    crate::segment_reduce::pairs::compile_only(fixture, index)?;
    crate::scan::recurrences::compile_only(fixture, index)?;
    crate::scan::windows::compile_only(fixture, index)?;
    super::collectives::compile_only(fixture, index)
}

/// Each card takes each type with half of the operators. Together they take each type, operator and kernel.
fn compile_for_nvidia(index: usize) -> Result<()> {
    let tuning = tuned_for(index, Tuning::for_cuda(CAPABILITIES[index]));
    let fixture = fixture(card(nvrtc(CAPABILITIES[index]), 32, tuning, Seen::default()))?;
    for dtype in DType::ALL {
        for variant in
            crate::reduce::random::variants(dtype, index % 2).skip((index / 2 + dtype as usize / 2) % 2).step_by(2)
        {
            crate::reduce::random::run(&fixture, variant, 2 * dtype as u64, 6)?;
        }
        if dtype as usize % CAPABILITIES.len() == index {
            compile_along_axes(&fixture, dtype)?;
        }
    }
    compile_the_rest(&fixture, index)?;
    crate::ops::ordered::compile_only(&fixture)
}

/// Each card takes every family of kernels.
fn compile_for_amd(index: usize) -> Result<()> {
    let ((target, warp, dtype), seen) = (TARGETS[index], Seen::default());
    let mut card = card(
        HiprtcCompiler { target: target.into(), warp, runtime: None },
        warp,
        tuned_for(index, Tuning::DEFAULT),
        seen.clone(),
    );
    card.cache_folder = None;
    let fixture = fixture(card)?;
    crate::reduce::random::variants(dtype, index % 2)
        .step_by(3)
        .try_for_each(|variant| crate::reduce::random::run(&fixture, variant, 2, 6).map(drop))?;
    compile_along_axes(&fixture, dtype)?;
    compile_the_rest(&fixture, index)?;
    let (context, two) = (&fixture.context, fixture.context.upload(&[1.0f32; 2])?);
    context.segment_softmax(&two, &Segments::from_offsets(context, &[0, 2])?)?;
    context.histogram(&two, &Bins::even(context, 2, 0.0..=2.0)?, Tally::weights(&two).density())?;

    let seen = seen.lock().unwrap();
    let families = HEADERS.iter().filter(|(_, text)| text.contains("struct Params")).map(|header| header.0);
    let missed = Vec::from_iter(families.filter(|name| !seen.contains(&format!("#include \"{name}\""))));
    assert!(missed.is_empty(), "no kernel of {missed:?} was compiled");
    Ok(())
}

pub fn trials() -> Vec<Trial> {
    let lacks = |part: &str, compiler: &dyn Compiler| compiler.identity().is_err() && !is_required(part);
    // Each card takes minutes, so those that are most like another wait to be asked for.
    let waits = |is_alike: bool| is_alike && !is_required("cards");
    let nvidia = CAPABILITIES.into_iter().enumerate().map(|(index, capability)| {
        Trial::test(format!("nvrtc::kernels_compile_for_sm_{capability}"), move || Ok(compile_for_nvidia(index)?))
            .with_ignored_flag(lacks("nvrtc", &nvrtc(90)) || waits(capability == 80))
    });
    let amd = TARGETS.into_iter().enumerate().map(|(index, (target, warp, _))| {
        let name = target.split(':').next().unwrap_or(target);
        Trial::test(format!("hiprtc::kernels_compile_for_{name}"), move || Ok(compile_for_amd(index)?))
            .with_ignored_flag(
                lacks("hiprtc", &HiprtcCompiler { target: target.into(), warp, runtime: None })
                    || waits(name == "gfx90a"),
            )
    });
    nvidia.chain(amd).collect()
}
