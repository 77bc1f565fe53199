//! Kernels whose right results are known, run through the interpreter.

mod control;
mod deferral;
mod failures;
mod transfers;

/// Points `%d0` at the thread's 32-bit word of the buffer.
const OWN_WORD: &str = "mad.wide.u32 %d0, %t, 4, %buffer;";
