//! The entry of cuBLAS's and cuRAND's exports, which hands a call's registers and stack to `math_libs`.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, PoisonError};

use math_libs::{Arguments, Failure, exports};

use crate::process;

static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| exports::names().collect());

/// The argument registers on the way in, and the first of each kind as the result on the way out.
#[repr(C)]
struct Registers {
    integers: [u64; 6],
    floats: [u64; 8],
}

extern "C" fn dispatch(code: u32, registers: &mut Registers, stack: *const u64) {
    let (index, version) = exports::decode(code);
    let name = NAMES[index];
    // SAFETY: they are those of the call to this export, whose pointers the program vouches for by calling.
    let arguments = unsafe { Arguments::new(registers.integers, registers.floats, stack) };
    let reply = process::contain(|| math_libs::call(name, version, arguments))
        .unwrap_or_else(|| math_libs::Reply::internal_error(name));
    if let Some(failure) = reply.failure {
        report(name, &failure);
    }
    (registers.integers[0], registers.floats[0]) = (reply.integer, reply.float);
}

/// Explains a function's first failure. Programs often ignore statuses, so one that is warpsim's fails the run.
fn report(name: &'static str, failure: &Failure) {
    static TOLD: Mutex<BTreeSet<(&str, bool)>> = Mutex::new(BTreeSet::new());
    let is_ours = matches!(failure, Failure::Unimplemented(_));
    if TOLD.lock().unwrap_or_else(PoisonError::into_inner).insert((name, is_ours)) {
        process::say(&format!("{}: {name} failed: {failure}", if is_ours { "error" } else { "note" }));
        is_ours.then(process::fail);
    }
}

/// # Safety
/// `eax` must hold an [`exports::code`], and the arguments must be those of its function.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpsim_library_enter() {
    std::arch::naked_asm!(
        "sub rsp, 120",
        "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx; mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq [rsp + 48 + 8 * \\n], xmm\\n",
        ".endr",
        "mov edi, eax; mov rsi, rsp; lea rdx, [rsp + 128]",
        "call {dispatch}",
        "mov rax, [rsp]; movq xmm0, [rsp + 48]",
        "add rsp, 120",
        "ret",
        dispatch = sym dispatch,
    )
}
