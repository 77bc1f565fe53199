//! Keeps the program's floating-point settings away from kernels, which run on its threads.
//!
//! A program built with `-ffast-math` flushes subnormal numbers, and one may round otherwise or trap on exceptions.

use std::arch::asm;

/// MXCSR as a process starts with it: round to nearest, keep subnormal numbers, mask all exceptions.
const DEFAULT: u32 = 0x1f80;
/// The bits that only record exceptions.
const FLAGS: u32 = 0x3f;

/// Puts the program's settings and its exception flags back when dropped.
pub struct DefaultFloats(u32);

fn get() -> u32 {
    let mut value = 0;
    // SAFETY: it only writes the variable.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack, preserves_flags)) };
    value
}

fn set(value: u32) {
    // SAFETY: the value is the default, which Rust assumes, or the program's own just before control returns to it.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
}

impl DefaultFloats {
    pub fn enter() -> DefaultFloats {
        let own = get();
        if own & !FLAGS != DEFAULT {
            set(DEFAULT);
        }
        DefaultFloats(own)
    }
}

impl Drop for DefaultFloats {
    fn drop(&mut self) {
        if get() != self.0 {
            set(self.0);
        }
    }
}
