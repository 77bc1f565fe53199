//! Stands before NVRTC's compiler and asks for line information, which keeps the PTX inside the machine code.

use std::ffi::{CStr, c_char, c_void};

use crate::ffi::Ptr;
use crate::loader;

const NAME: &CStr = c"nvrtcCompileProgram";
const INTERNAL_ERROR: u32 = 11;
/// Options that leave nothing to add.
const KEEP_PTX: [&str; 4] = ["-lineinfo", "--generate-line-info", "-G", "--device-debug"];

type Compile = unsafe extern "C" fn(*mut c_void, i32, *const Ptr<u8>) -> u32;

/// # Safety
/// The arguments must be those of NVRTC's function.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvrtcCompileProgram(
    _program: *mut c_void,
    _count: i32,
    _options: *const *const c_char,
) -> u32 {
    // The return address becomes a fourth argument.
    std::arch::naked_asm!("mov rcx, [rsp]", "jmp {}", sym compile)
}

extern "C" fn compile(program: *mut c_void, count: i32, options: Ptr<Ptr<u8>>, caller: usize) -> u32 {
    let Some(real) = loader::hidden_function(NAME, caller) else { return INTERNAL_ERROR };
    // SAFETY: it is NVRTC's function of this name.
    let real = unsafe { std::mem::transmute::<*mut c_void, Compile>(real) };
    let mut list = options.read(count.max(0) as usize).unwrap_or_default();
    let words: Vec<&str> = list.iter().filter_map(|option| option.name().ok()).collect();
    let makes_machine_code = words.iter().any(|word| word.starts_with("sm_") || word.contains("=sm_"));
    let (count, options) = if makes_machine_code && !words.iter().any(|word| KEEP_PTX.contains(word)) {
        list.push(Ptr::lend(c"-lineinfo".as_ptr() as u64));
        (count + 1, list.as_ptr())
    } else {
        (count, options.address() as *const Ptr<u8>)
    };
    // SAFETY: the arguments are the program's own, or its list with one more C string.
    unsafe { real(program, count, options) }
}
