//! The SIMD layer: run-time dispatch over the levels of `fearless_simd`.
//!
//! | level | processors | used by |
//! |---|---|---|
//! | baseline | the target's own: SSE2 on x86-64, NEON on AArch64 | every loop |
//! | AVX2, with F16C | x86-64-v3 | [`vectorised`] loops |
//! | AVX-512 | Ice Lake, Zen 4 and later | [`vectorised_widest`] loops |
//!
//! Most loops are plain Rust over fixed arrays, which the compiler vectorises anew for each level. Their lanes and
//! their order of operations are the same at all, so the bits are too, but for the signs and payloads of NaNs. Code
//! that needs shuffles or `compress` is generic over `fearless_simd::Simd`, and takes its token from the closure's
//! [`Level`], or from `fearless_simd::dispatch!(level(), simd => ...)`.
//!
//! Each level compiles a loop once more, so AVX-512 is used only where it was measured to pay: reductions, `exp`, the
//! filters, the selections, the sorting network and a few casts. Histograms gain nothing from it.
//!
//! `WARPFOLD_SIMD=baseline` or `=avx2` caps the level, and is read once. Any other value leaves the processor's best.

use std::mem::MaybeUninit;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::LazyLock;

use fearless_simd::{Level, Select, Simd, SimdBase, SimdMask, f32x8, mask32x8, u8x32};
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::base::dtype::DType;
use crate::base::number::Number;

/// The processor's best level, or a lower one that `WARPFOLD_SIMD` names.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match &*std::env::var("WARPFOLD_SIMD").unwrap_or_default() {
        "baseline" => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        "avx2" => Level::new().as_avx2().map_or(Level::new(), Level::Avx2),
        _ => Level::new(),
    });
    *LEVEL
}

/// Runs an `#[inline(always)]` closure, compiled for AVX2 if [`level`] allows, and else for the baseline. The closure
/// is handed the token of the level that it was compiled for. What it calls gets that level only if inlined, so
/// prefer `for` loops: the compiler may leave an iterator's `for_each` or `fold` out of line.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce(Level) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = level().as_avx2() {
        return avx2.vectorize(
            #[inline(always)]
            move || work(Level::Avx2(avx2)),
        );
    }
    work(Level::baseline())
}

/// As [`vectorised`], but the closure is also compiled for AVX-512.
#[inline(always)]
pub fn vectorised_widest<R>(work: impl FnOnce(Level) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = level().as_avx512() {
        return avx512.vectorize(
            #[inline(always)]
            move || work(Level::Avx512(avx512)),
        );
    }
    vectorised(work)
}

/// Whether a core draws more from memory in one stream than in two. Zen 5 does, and Zen 3, with no AVX-512, does not.
#[inline(always)]
pub fn prefers_one_stream(level: Level) -> bool {
    #[cfg(target_arch = "x86_64")]
    if level.as_avx512().is_some() {
        return true;
    }
    _ = level;
    false
}

/// `lanes` as they are, but made to pass through whole vector registers. Else the compiler may cut a loop's accumulators
/// into odd pieces, or vectorise the loop across them with gathers.
#[inline(always)]
pub fn in_vectors<T: Number, const N: usize>(level: Level, lanes: [T; N]) -> [T; N] {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128, __m256, __m512};
        macro_rules! pass {
            ($token:expr, $level:ident, $vector:ty, $class:ident) => {
                if let Some(token) = $token.filter(|_| size_of_val(&lanes).is_multiple_of(size_of::<$vector>())) {
                    fearless_simd::kernel!(
                        #[inline(always)]
                        fn pass(_token: $level, vector: $vector) -> $vector {
                            let mut vector = vector;
                            // SAFETY: there is no instruction.
                            unsafe {
                                std::arch::asm!("/* {0} */", inout($class) vector, options(pure, nomem, nostack, preserves_flags));
                            }
                            vector
                        }
                    );
                    let mut lanes = lanes;
                    for index in 0..size_of_val(&lanes) / size_of::<$vector>() {
                        // SAFETY: the vector lies within the lanes, and every bit pattern is a `Number`.
                        unsafe {
                            let at = lanes.as_mut_ptr().cast::<$vector>().add(index);
                            at.write_unaligned(pass(token, at.read_unaligned()));
                        }
                    }
                    return lanes;
                }
            };
        }
        pass!(level.as_avx512(), Avx512, __m512, zmm_reg);
        pass!(level.as_avx2(), Avx2, __m256, ymm_reg);
        pass!(level.as_avx2(), Avx2, __m128, xmm_reg);
    }
    _ = level;
    lanes
}

/// As [`in_vectors`], where a loop ends. At the baseline an opaque store has the same effect, but is slower.
#[inline(always)]
pub fn from_vectors<T: Number, const N: usize>(level: Level, lanes: [T; N]) -> [T; N] {
    #[cfg(target_arch = "x86_64")]
    if level.as_avx2().is_some() {
        return in_vectors(level, lanes);
    }
    _ = level;
    std::hint::black_box(lanes)
}

/// A bit for each of sixteen flags, which are 0 or 255.
#[inline(always)]
pub fn bits_of(flags: [u8; 16]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE2 is in the baseline, and any sixteen bytes are a vector.
    return unsafe {
        std::arch::x86_64::_mm_movemask_epi8(std::mem::transmute::<[u8; 16], std::arch::x86_64::__m128i>(flags)) as u32
    };
    #[cfg(not(target_arch = "x86_64"))]
    flags.iter().enumerate().fold(0, |bits, (j, flag)| bits | u32::from(flag & 1) << j)
}

/// `items` as floats, if they are eight halves and the level has F16C.
#[inline(always)]
pub fn widen_halves<T: Number>(level: Level, items: &[T]) -> Option<[f32; 8]> {
    #[cfg(target_arch = "x86_64")]
    if const { matches!(T::DTYPE, DType::F16) } {
        use fearless_simd::{SimdInto, u16x8};
        fearless_simd::kernel!(
            #[inline(always)]
            fn widen(avx2: Avx2, halves: [u16; 8]) -> [f32; 8] {
                let floats = std::arch::x86_64::_mm256_cvtph_ps(u16x8::load_array(avx2, halves).into());
                SimdInto::<f32x8<_>, _>::simd_into(floats, avx2).to_array()
            }
        );
        // SAFETY: every bit pattern is a u16, and the slice's size is checked.
        let bits = (size_of_val(items) == 16).then(|| unsafe { items.as_ptr().cast::<[u16; 8]>().read_unaligned() });
        return Some(widen(level.as_avx2()?, bits?));
    }
    _ = (level, items);
    None
}

/// Casts `count` numbers, which may be misaligned. Aligned f32 become f16 in the processor's own instructions, which
/// round as a cast does.
///
/// # Safety
///
/// `from` must hold `count` numbers, and `to` have room for as many. They must not overlap.
#[inline(always)]
pub unsafe fn cast_run<T: Number, R: Number>(from: *const T, to: *mut R, count: usize) {
    if const { matches!((T::DTYPE, R::DTYPE), (DType::F32, DType::F16)) } && from.is_aligned() && to.is_aligned() {
        // SAFETY: both hold `count` aligned numbers of these types, and the halves are set before they are borrowed.
        return unsafe {
            to.write_bytes(0, count);
            from_raw_parts_mut(to.cast::<f16>(), count).convert_from_f32_slice(from_raw_parts(from.cast(), count));
        };
    }
    for j in 0..count {
        // SAFETY: both have a place `j`.
        unsafe { to.add(j).write_unaligned(from.add(j).read_unaligned().cast()) };
    }
}

/// As [`cast_run`], for slices.
#[inline(always)]
pub fn cast_each<T: Number, R: Number>(items: &[T], results: &mut [MaybeUninit<R>]) {
    // SAFETY: both slices hold so many, and one is borrowed mutably.
    unsafe { cast_run(items.as_ptr(), results.as_mut_ptr().cast::<R>(), items.len().min(results.len())) }
}

/// The running sums of eight floats (Sklansky's scan, grouped as in `prefixes.rs`), if the level has cheap shuffles.
#[inline(always)]
pub fn running_sums(level: Level, floats: [f32; 8]) -> Option<[f32; 8]> {
    #[inline(always)]
    fn step<S: Simd, const HALF: usize>(simd: S, x: f32x8<S>) -> f32x8<S> {
        // Each lane in the second half of a group of `2 * HALF` adds the last lane of the first half.
        let lasts = u8x32::from_fn(simd, |byte| (4 * ((byte / 4) & !HALF | (HALF - 1)) + byte % 4) as u8);
        mask32x8::from_bitmask(simd, [0xaa, 0xcc, 0xf0][HALF / 2]).select(x.swizzle_dyn(lasts) + x, x)
    }
    #[cfg(target_arch = "x86_64")]
    let simd = level.as_avx2()?;
    #[cfg(target_arch = "aarch64")]
    let simd = level.as_neon()?;
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let (simd, _) = (fearless_simd::Fallback::new(), level);
    Some(step::<_, 4>(simd, step::<_, 2>(simd, step::<_, 1>(simd, f32x8::load_array(simd, floats)))).to_array())
}

/// Prefetches the memory a little after `near`. The processor's own prefetcher falls behind when branches are
/// mispredicted.
#[inline(always)]
pub fn prefetch_after<T>(near: *const T) {
    prefetch(near.wrapping_byte_add(2048));
}

#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is in the baseline, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    _ = address;
}
