//! Launching kernels, in each of the ways that compilers have used.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use sim_core::runtime::cuda::KernelCall;

use crate::api::prelude::*;

/// The most bytes of arguments that any version allows.
pub const MAX_ARGUMENT_BYTES: usize = 32764;
pub(super) const COOPERATIVE_ATTRIBUTE: u32 = 2;

/// A launch's arguments: a pointer to each.
pub type Arguments = Ptr<*const u8>;

thread_local! {
    /// The shapes between `<<<` and `>>>`. They nest when an argument's expression launches a kernel too.
    static CONFIGURED: ManuallyDrop<RefCell<Vec<(KernelCall, Handle)>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// `cudaLaunchAttribute`: an identifier, and from the third word its value.
pub type Attribute = [u32; 18];

/// `cudaLaunchConfig_t`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Configuration {
    grid: Dim3,
    block: Dim3,
    shared: u64,
    stream: Handle,
    attributes: Ptr<Attribute>,
    attribute_count: u32,
}

/// The kernel behind a host stub or a handle. Before CUDA 5, a string with its name would do too.
pub fn kernel_of(function: Ptr<u8>) -> Result<Handle> {
    let programs = programs()?;
    match programs.kernel(function.address()) {
        Err(_) if Export::current().before(5000) && !function.is_null() => programs.kernel_named(function.text()?),
        outcome => outcome,
    }
}

pub fn shaped(grid: Dim3, block: Dim3, dynamic_shared: u64) -> KernelCall {
    KernelCall { grid: grid.0, block: block.0, dynamic_shared, ..KernelCall::default() }
}

/// Completes a call with its kernel and its arguments, given one by one or, in `extra`, already packed.
pub fn complete(
    api: &mut Api,
    shape: KernelCall,
    function: Ptr<u8>,
    arguments: Arguments,
    extra: Ptr<Ptr<u8>>,
) -> Result<KernelCall> {
    api.context()?;
    let kernel = programs()?.kernel(function.address())?;
    if extra.is_null() {
        // SAFETY: CUDA asks the same of the program.
        return Ok(KernelCall { kernel, arguments: unsafe { api.pack(kernel, arguments.address() as _) }?, ..shape });
    }
    // Pairs of a key and a value: 1 for the buffer, 2 for a pointer to its size, and 0 at the end.
    let pairs = || {
        (0..).map_while(|at| {
            Some((extra.at(2 * at).get().ok().filter(|key| !key.is_null())?.address(), extra.at(2 * at + 1)))
        })
    };
    let value = |wanted| pairs().find(|&(key, _)| key == wanted).ok_or(Error::InvalidValue)?.1.get();
    let size = value(2)?.cast::<usize>().get()?;
    Error::InvalidValue.unless(arguments.is_null() && size <= MAX_ARGUMENT_BYTES)?;
    Ok(KernelCall { kernel, arguments: value(1)?.read(size)?, ..shape })
}

/// The frame of a launch.
pub fn launch(
    stream: Handle,
    shape: KernelCall,
    function: Ptr<u8>,
    arguments: Arguments,
    extra: Ptr<Ptr<u8>>,
) -> Status {
    call(|api| complete(api, shape, function, arguments, extra).and_then(|call| api.launch(stream, call)))
}

/// Applies a launch attribute. Those that only tune caches and overlap are left aside.
pub(super) fn with_attribute(api: &mut Api, mut call: KernelCall, id: u32, value: Ptr<i32>) -> Result<KernelCall> {
    match id {
        COOPERATIVE_ATTRIBUTE => call.cooperative = value.get()? != 0,
        super::PRIORITY_ATTRIBUTE => call.priority = Some(value.get()?),
        4 if value.read(3)?.iter().any(|&side| side > 1) => {
            return Err(
                api.give_up(Error::NotSupported, "a launch asks for thread block clusters, which are not simulated")
            );
        }
        7 | 12 | 13 => return Err(api.give_up(Error::NotSupported, format!("launch attribute {id} is not supported"))),
        0..=16 => {}
        _ => return Err(Error::InvalidValue),
    }
    Ok(call)
}

pub fn with_attributes(api: &mut Api, shape: KernelCall, attributes: Ptr<Attribute>, count: u32) -> Result<KernelCall> {
    (0..count as usize)
        .map(|at| attributes.at(at).cast::<u32>())
        .try_fold(shape, |call, words| with_attribute(api, call, words.get()?, words.at(2).cast()))
}

pub extern "C" fn cudaLaunchKernel(
    function: Ptr<u8>,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
    shared: u64,
    stream: Handle,
) -> Status {
    launch(stream, shaped(grid, block, shared), function, arguments, Ptr::NULL)
}

pub extern "C" fn cudaLaunchCooperativeKernel(
    function: Ptr<u8>,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
    shared: u64,
    stream: Handle,
) -> Status {
    launch(stream, KernelCall { cooperative: true, ..shaped(grid, block, shared) }, function, arguments, Ptr::NULL)
}

pub extern "C" fn cudaLaunchKernelExC(
    configuration: Ptr<Configuration>,
    function: Ptr<u8>,
    arguments: Arguments,
) -> Status {
    call(|api| {
        let Configuration { grid, block, shared, stream, attributes, attribute_count } = configuration.get()?;
        let shape = with_attributes(api, shaped(grid, block, shared), attributes, attribute_count)?;
        complete(api, shape, function, arguments, Ptr::NULL).and_then(|call| api.launch(stream, call))
    })
}

pub extern "C" fn cudaGetKernel(kernel: Ptr<Handle>, function: u64) -> Status {
    plain(|| kernel.set(programs()?.kernel(function)?))
}

pub extern "C" fn cudaConfigureCall(grid: Dim3, block: Dim3, shared: u64, stream: Handle) -> Status {
    plain(|| {
        CONFIGURED.with(|stack| stack.borrow_mut().push((shaped(grid, block, shared), stream)));
        Ok(())
    })
}

fn pop_configuration() -> Result<(KernelCall, Handle)> {
    CONFIGURED.with(|stack| {
        // The stack is never dropped, so it must hold no memory when its thread ends.
        let mut all = stack.take();
        let last = all.pop();
        if !all.is_empty() {
            stack.replace(all);
        }
        last.ok_or(Error::MissingConfiguration)
    })
}

pub extern "C" fn __cudaPopCallConfiguration(
    grid: Ptr<[u32; 3]>,
    block: Ptr<[u32; 3]>,
    shared: Ptr<u64>,
    stream: Ptr<Handle>,
) -> Status {
    plain(|| {
        let (shape, queue) = pop_configuration()?;
        grid.set(shape.grid).and(block.set(shape.block)).and(shared.set(shape.dynamic_shared)).and(stream.set(queue))
    })
}

/// Puts an argument at its offset among those that are packed so far.
pub fn place_argument(packed: &mut Vec<u8>, offset: usize, bytes: &[u8]) -> Result {
    let end = offset.checked_add(bytes.len()).filter(|&end| end <= MAX_ARGUMENT_BYTES).ok_or(Error::InvalidValue)?;
    packed.resize(packed.len().max(end), 0);
    packed[offset..end].copy_from_slice(bytes);
    Ok(())
}

pub extern "C" fn cudaSetupArgument(value: Ptr<u8>, size: usize, offset: usize) -> Status {
    plain(|| {
        CONFIGURED.with(|stack| {
            let mut stack = stack.borrow_mut();
            place_argument(
                &mut stack.last_mut().ok_or(Error::MissingConfiguration)?.0.arguments,
                offset,
                value.bytes(size)?,
            )
        })
    })
}

pub extern "C" fn cudaLaunch(function: Ptr<u8>) -> Status {
    let configured = pop_configuration();
    call(|api| {
        configured.and_then(|(shape, stream)| api.launch(stream, KernelCall { kernel: kernel_of(function)?, ..shape }))
    })
}
