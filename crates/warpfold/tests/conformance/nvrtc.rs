//! The kernels compile with the real NVRTC, which needs no card. The emulator runs the calls that ask for them.

use std::sync::OnceLock;

use libtest_mimic::Trial;
use warpfold::erased::{Card, Compiler, DType, Header, NvrtcCompiler, Tuning};
use warpfold::{Device, Result, Segments};
use warpfold_emulator::{Emulator, HostCompiler};

use crate::back_ends::{BackEnd, Rig};
use crate::{
    axes, compounds, customs, expressions, histograms, is_required, namings, ordered, picks, products, random, scans,
    statistics,
};

const CAPABILITIES: [u32; 4] = [75, 80, 90, 100];

/// Compiles with NVRTC, and then hands the emulator kernels of the same names that do nothing.
struct CompileOnly(NvrtcCompiler);

// SAFETY: its kernels touch nothing.
unsafe impl Compiler for CompileOnly {
    fn identity(&self) -> Result<String> {
        Ok(format!("only {}", self.0.identity()?))
    }

    fn compile(&self, source: &str, headers: &[Header]) -> Result<Vec<u8>> {
        let cubin = self.0.compile(source, headers)?;
        assert!(cubin.starts_with(b"\x7fELF"), "NVRTC gave no cubin");
        let names = source.lines().filter_map(|line| line.strip_prefix("WF_ENTRY(Kernel, ")?.split(',').next());
        let stubs: String = names.map(|name| format!("extern \"C\" void warpfold_{name}() {{}}\n")).collect();
        HostCompiler { width: 32 }.compile(&stubs, &[])
    }
}

fn nvrtc(capability: u32) -> NvrtcCompiler {
    NvrtcCompiler { capability, newest_major: u32::MAX }
}

fn rig(index: usize) -> Result<Rig> {
    static CARDS: [OnceLock<Card>; 4] = [const { OnceLock::new() }; 4];
    let card = CARDS[index].get_or_init(|| {
        let (capability, driver) = (CAPABILITIES[index], Box::new(Emulator::new(32)));
        let compiler = Box::new(CompileOnly(nvrtc(capability)));
        Card::new(Device::Emulated(32), format!("sm_{capability}"), driver, compiler, Tuning::for_cuda(capability))
    });
    Rig::on_card(BackEnd::Emulator(32), card)
}

/// Each card takes each type with half of the operators. Together they take each type, operator and kernel.
fn compile_for(index: usize) -> Result<()> {
    let rig = rig(index)?;
    for dtype in DType::ALL {
        for variant in random::variants(dtype, index % 2).skip((index / 2 + dtype as usize / 2) % 2).step_by(2) {
            random::run(&rig, variant, 2 * dtype as u64, 6)?;
        }
        if dtype as usize % CAPABILITIES.len() == index {
            axes::compile_only(&rig, dtype)?;
            scans::compile_only(&rig, dtype)?;
            histograms::compile_only(&rig, dtype)?;
        }
    }
    Segments::from_offsets(&rig.context, &rig.context.upload(&[0, 1])?)?;
    namings::compile_only(&rig, index)?;
    picks::compile_only(&rig, index)?;
    products::compile_only(&rig, index)?;
    statistics::compile_only(&rig, index)?;
    customs::compile_only(&rig, index)?;
    compounds::compile_only(&rig, index)?;
    expressions::compile_only(&rig, index)?;
    ordered::compile_only(&rig)
}

pub fn trials() -> Vec<Trial> {
    let is_missing = nvrtc(90).identity().is_err() && !is_required("nvrtc");
    let trial = |(index, capability)| {
        Trial::test(format!("nvrtc::kernels_compile_for_sm_{capability}"), move || Ok(compile_for(index)?))
    };
    CAPABILITIES.into_iter().enumerate().map(trial).map(|trial| trial.with_ignored_flag(is_missing)).collect()
}
