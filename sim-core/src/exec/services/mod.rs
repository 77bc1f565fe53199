//! What the driver provides to kernels: `printf`, `assert`, the device heap and the device runtime.

mod device_runtime;
mod heap;
mod output;
mod printf;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use device_runtime::{DeviceCall, DeviceFunction, DeviceRuntime};
pub(crate) use heap::Heap;
pub(crate) use output::Output;

use super::{Context, External, FaultKind, Trap, demangle};

/// The state behind one device's services.
#[derive(Default)]
pub(crate) struct Services {
    /// What kernels have printed, bound for the program's standard output.
    pub printed: Output,
    /// The messages of failed assertions, bound for its standard error.
    pub assertions: Output,
    pub heap: Heap,
    pub runtime: Option<Box<dyn DeviceRuntime>>,
    /// Whether a kernel has queued work, which can begin once the engine gives way.
    pub has_queued: AtomicBool,
}

impl Services {
    /// Gives `true` once for each time that kernels have queued work.
    pub fn take_queued(&self) -> bool {
        self.has_queued.load(Relaxed) && self.has_queued.swap(false, Relaxed)
    }
}

/// The function that device code calls by this name without defining it.
pub(super) fn external(name: &str) -> Result<External, String> {
    Ok(match name {
        "vprintf" => Box::new(|cx, lane, arguments| {
            let [format, packed] = expect(lane, arguments)?;
            printf::vprintf(cx, lane, format, packed)
        }),
        "__assertfail" => Box::new(fail_assertion),
        "malloc" => Box::new(|cx, lane, arguments| {
            let [size] = expect(lane, arguments)?;
            Ok(cx.device().services.heap.allocate(size, 1).unwrap_or(0))
        }),
        // What nvcc makes of `__nv_aligned_device_malloc`.
        "__cuda_syscall_aligned_malloc" => Box::new(|cx, lane, arguments| {
            let [size, align] = expect(lane, arguments)?;
            Ok(align.is_power_of_two().then(|| cx.device().services.heap.allocate(size, align)).flatten().unwrap_or(0))
        }),
        "free" => Box::new(free),
        "__cxa_pure_virtual" => {
            Box::new(|_, lane, _| Err(Trap::new(FaultKind::Trap, lane, "call of a pure virtual function")))
        }
        _ => {
            let undefined = || format!("`{}` is not defined in the program's PTX", demangle(name));
            let call = DeviceCall::named(name).ok_or_else(|| DeviceCall::refusal(name).unwrap_or_else(undefined))?;
            Box::new(move |cx, lane, arguments| match &cx.device().services.runtime {
                Some(runtime) => runtime.serve(call, cx, lane, arguments),
                None => Err(Trap::new(FaultKind::Unsupported, lane, "this device has no device runtime")),
            })
        }
    })
}

fn expect<const N: usize>(lane: usize, arguments: &[u64]) -> Result<[u64; N], Trap> {
    let detail = || format!("the function takes {N} arguments, and is given {}", arguments.len());
    arguments.try_into().map_err(|_| Trap::new(FaultKind::IllegalInstruction, lane, detail()))
}

fn free(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<u64, Trap> {
    let [address] = expect(lane, arguments)?;
    if address == 0 || cx.device().services.heap.release(address) {
        return Ok(0);
    }
    let detail = format!("free of {address:#x}, which device malloc did not return or which was freed already");
    Err(Trap::new(FaultKind::IllegalAddress, lane, detail))
}

/// Writes the driver's message for each lane that makes the call, and ends the kernel.
fn fail_assertion(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<u64, Trap> {
    let [condition, file, line, function, _] = expect(lane, arguments)?;
    let mut text = |address| {
        printf::read_string(cx, lane, address, usize::MAX).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let (condition, function, place) = (text(condition)?, text(function)?, format!("{}:{}", text(file)?, line as u32));
    let triple = |[x, y, z]: [u32; 3]| format!("[{x},{y},{z}]");
    for lane in cx.lanes {
        let (block, thread) = (triple(cx.block_id()), triple(cx.thread_id(lane)));
        let message =
            format!("{place}: {function}: block: {block}, thread: {thread} Assertion `{condition}` failed.\n");
        cx.device().services.assertions.push(message.as_bytes());
    }
    Err(Trap::new(FaultKind::Assert, lane, format!("the assertion `{condition}` at {place} failed")))
}
