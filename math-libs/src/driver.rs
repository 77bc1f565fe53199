//! The few functions of the driver API that the libraries use, found in whatever `libcuda.so.1` the process has.
//!
//! Handles and device addresses are plain words here.

use std::ffi::c_void;
use std::sync::OnceLock;

use crate::{Failure, Result};

pub(crate) const OUT_OF_MEMORY: u32 = 2;
const NOT_FOUND: u32 = 500;

/// `name` ends in a NUL.
fn find(name: &'static str) -> usize {
    // SAFETY: both strings end in a NUL, and the library is never closed.
    unsafe {
        let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW);
        if library.is_null() { 0 } else { libc::dlsym(library, name.as_ptr().cast()) as usize }
    }
}

macro_rules! functions {
    ($($visibility:vis fn $name:ident = $symbol:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[allow(clippy::too_many_arguments, reason = "the driver fixes them")]
        $visibility fn $name($($argument: $ty),*) -> Result {
            static ADDRESS: OnceLock<usize> = OnceLock::new();
            let status = match *ADDRESS.get_or_init(|| find(concat!(stringify!($symbol), "\0"))) {
                0 => NOT_FOUND,
                // SAFETY: the signature is that of `cuda.h`, with references where it wants valid pointers.
                address => unsafe { std::mem::transmute::<usize, extern "C" fn($($ty),*) -> u32>(address)($($argument),*) },
            };
            if status == 0 { Ok(()) } else { Err(Failure::Driver(stringify!($symbol), status)) }
        }
    )*};
}

/// One side of a `CUDA_MEMCPY2D`, at a unified address.
#[repr(C)]
pub(crate) struct Rows {
    origin: [u64; 2],
    memory_type: u64,
    host: u64,
    address: u64,
    array: u64,
    pitch: u64,
}

impl Rows {
    pub fn new(address: u64, pitch: u64) -> Rows {
        const UNIFIED: u64 = 4;
        Rows { origin: [0; 2], memory_type: UNIFIED, host: 0, address, array: 0, pitch }
    }
}

#[repr(C)]
pub(crate) struct RowCopy {
    pub from: Rows,
    pub to: Rows,
    pub row_bytes: u64,
    pub rows: u64,
}

functions! {
    pub(crate) fn init = cuInit(flags: u32);
    pub(crate) fn current_context = cuCtxGetCurrent(context: &mut u64);
    pub(crate) fn set_context = cuCtxSetCurrent(context: u64);
    pub(crate) fn retain_context = cuDevicePrimaryCtxRetain(context: &mut u64, device: i32);
    pub(crate) fn synchronize_context = cuCtxSynchronize();
    pub(crate) fn synchronize = cuStreamSynchronize(stream: u64);
    pub(crate) fn load_module = cuModuleLoadData(module: &mut u64, text: *const u8);
    pub(crate) fn unload_module = cuModuleUnload(module: u64);
    pub(crate) fn find_kernel = cuModuleGetFunction(kernel: &mut u64, module: u64, name: *const u8);
    pub(crate) fn launch = cuLaunchKernel(
        kernel: u64, blocks: u32, grid_y: u32, grid_z: u32, threads: u32, block_y: u32, block_z: u32, shared: u32,
        stream: u64, parameters: &*const u64, extra: Option<&c_void>
    );
    pub(crate) fn allocate = cuMemAlloc_v2(address: &mut u64, bytes: u64);
    pub(crate) fn free = cuMemFree_v2(address: u64);
    pub(crate) fn allocate_in_stream = cuMemAllocAsync(address: &mut u64, bytes: u64, stream: u64);
    pub(crate) fn free_in_stream = cuMemFreeAsync(address: u64, stream: u64);
    pub(crate) fn copy = cuMemcpyAsync(to: u64, from: u64, bytes: u64, stream: u64);
    pub(crate) fn copy_rows = cuMemcpy2DAsync_v2(copy: &RowCopy, stream: u64);
    pub(crate) fn clear = cuMemsetD8Async(address: u64, value: u8, bytes: u64, stream: u64);
}
