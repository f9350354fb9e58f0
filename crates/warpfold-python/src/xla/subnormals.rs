//! XLA's threads flush subnormal floats to zero. warpfold's do not, so a call that both work on would give other bits
//! from run to run, and any thread that it started would inherit the mode.

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    /// The bits FTZ and DAZ of MXCSR.
    pub const FLUSHES: u64 = 0x8040;

    pub fn read() -> u64 {
        let mut bits = 0u32;
        // SAFETY: the instruction writes the four bytes of `bits` alone.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut bits, options(nostack)) };
        bits.into()
    }

    /// # Safety
    ///
    /// `bits` must be from `read`, with or without its `FLUSHES`.
    pub unsafe fn write(bits: u64) {
        // SAFETY: no reserved bit is set, since the register held these.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(bits as u32), options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    /// The bit FZ of FPCR.
    pub const FLUSHES: u64 = 1 << 24;

    pub fn read() -> u64 {
        let bits;
        // SAFETY: the instruction writes `bits` alone.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack)) };
        bits
    }

    /// # Safety
    ///
    /// `bits` must be from `read`, with or without its `FLUSHES`.
    pub unsafe fn write(bits: u64) {
        // SAFETY: no reserved bit is set, since the register held these.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

/// Runs `work` with subnormal floats kept, and then restores the thread's mode.
pub fn kept<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        let own = control::read();
        // SAFETY: the bits are the register's own, less its `FLUSHES`.
        unsafe { control::write(own & !control::FLUSHES) };
        let outcome = work();
        // SAFETY: the bits are the register's own.
        unsafe { control::write(own) };
        outcome
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    work()
}
