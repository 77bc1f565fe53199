//! The one entry of the core. An export puts a code in `eax` and jumps here, with its arguments untouched.

use std::cell::Cell;
use std::sync::LazyLock;

use sim_core::runtime::cuda::Dialect;

use crate::api::*;
use crate::table::{self, RUNTIMES, Row};

struct Function(*const ());

// SAFETY: it is the address of code.
unsafe impl Sync for Function {}

/// By row.
static FUNCTIONS: &[Function] = include!(concat!(env!("OUT_DIR"), "/functions.rs"));
pub static ROWS: LazyLock<Vec<Row>> = LazyLock::new(table::rows);

/// The export through which a thread has most recently come in.
#[derive(Clone, Copy)]
pub struct Export {
    code: u32,
    /// The return address.
    pub caller: usize,
}

thread_local! {
    static CURRENT: Cell<Export> = const { Cell::new(Export { code: 0, caller: 0 }) };
}

impl Export {
    pub fn current() -> Export {
        CURRENT.get()
    }

    pub fn row(self) -> usize {
        self.code as usize >> 8
    }

    /// The version of the runtime, as in `CUDART_VERSION`. The driver has none.
    pub fn runtime(self) -> Option<u32> {
        RUNTIMES.get(self.code as usize >> 1 & 0x7f).map(|&(_, version)| version)
    }

    /// Whether this is a runtime older than `version`.
    pub fn before(self, version: u32) -> bool {
        self.runtime().is_some_and(|own| own < version)
    }

    pub fn dialect(self) -> Dialect {
        Dialect { driver: self.runtime().is_none(), per_thread: self.code & 1 == 1 }
    }
}

extern "C" fn select(code: u32, caller: usize) -> *const () {
    let export = Export { code, caller };
    CURRENT.set(export);
    FUNCTIONS[export.row()].0
}

/// Notes which export was called, and goes on to its function as if that had been called directly.
///
/// # Safety
/// `eax` must hold a [`table::code`], and the arguments must be those of its function.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpsim_enter() {
    // No function of CUDA takes more than two floating-point arguments.
    std::arch::naked_asm!(
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9",
        "sub rsp, 24",
        "movq [rsp], xmm0; movq [rsp + 8], xmm1",
        "mov edi, eax; mov rsi, [rsp + 72]",
        "call {select}",
        "movq xmm0, [rsp]; movq xmm1, [rsp + 8]",
        "add rsp, 24",
        "pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "jmp rax",
        select = sym select,
    )
}
