//! Launching, with the arguments in one call or, as before CUDA 4, set one at a time.

use std::collections::BTreeMap;
use std::sync::Mutex;

use sim_core::runtime::cuda::{KernelCall, Operation};

use crate::api::prelude::*;
use crate::api::runtime::{
    self, Arguments, Attribute, KernelNode, MAX_ARGUMENT_BYTES, Parameters, place_argument, shaped,
};
use crate::process::with_api;

/// `CUlaunchConfig`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DriverConfiguration {
    grid: Dim3,
    block: Dim3,
    shared: u32,
    stream: Handle,
    attributes: Ptr<Attribute>,
    attribute_count: u32,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`, which may name a kernel in place of a function.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DriverKernelNode {
    node: KernelNode,
    kernel: Ptr<u8>,
    context: Handle,
}

impl Parameters for DriverKernelNode {
    fn operation(mut self, api: &mut Api) -> Result<Operation> {
        if self.node.function.is_null() {
            self.node.function = self.kernel;
        }
        self.node.operation(api)
    }

    fn of(api: &mut Api, node: Handle) -> Result<Self> {
        KernelNode::of(api, node).map(|node| DriverKernelNode {
            node,
            kernel: node.function,
            context: api.current_context(),
        })
    }
}

pub extern "C" fn cuLaunchKernel(
    function: Ptr<u8>,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    x: u32,
    y: u32,
    z: u32,
    shared: u32,
    stream: Handle,
    arguments: Arguments,
    extra: Ptr<Ptr<u8>>,
) -> Status {
    runtime::launch(
        stream,
        shaped(Triple([grid_x, grid_y, grid_z]), Triple([x, y, z]), shared.into()),
        function,
        arguments,
        extra,
    )
}

pub extern "C" fn cuLaunchCooperativeKernel(
    function: Ptr<u8>,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    x: u32,
    y: u32,
    z: u32,
    shared: u32,
    stream: Handle,
    arguments: Arguments,
) -> Status {
    runtime::cudaLaunchCooperativeKernel(
        function,
        Triple([grid_x, grid_y, grid_z]),
        Triple([x, y, z]),
        arguments,
        shared.into(),
        stream,
    )
}

pub extern "C" fn cuLaunchKernelEx(
    configuration: Ptr<DriverConfiguration>,
    function: Ptr<u8>,
    arguments: Arguments,
    extra: Ptr<Ptr<u8>>,
) -> Status {
    call(|api| {
        let DriverConfiguration { grid, block, shared, stream, attributes, attribute_count } = configuration.get()?;
        let shape = runtime::with_attributes(api, shaped(grid, block, shared.into()), attributes, attribute_count)?;
        runtime::complete(api, shape, function, arguments, extra).and_then(|call| api.launch(stream, call))
    })
}

/// Finds the largest block with which the most threads are resident.
pub extern "C" fn cuOccupancyMaxPotentialBlockSize(
    grid: Ptr<u32>,
    block: Ptr<u32>,
    function: Handle,
    shared_for: Option<extern "C" fn(u32) -> u64>,
    shared: u64,
    limit: i32,
) -> Status {
    plain(|| {
        let (most, sms) =
            with_api(|api| Ok((api.function_info(function)?.max_threads, api.attribute(api.current_device()?, 16)?)))?;
        let most = if limit > 0 { most.min(limit as u32) } else { most };
        let mut best = (0, 0);
        for threads in (1..=most.div_ceil(32)).map(|warps| (32 * warps).min(most)) {
            // The program's function runs outside the runtime, as it may make calls itself.
            let shared = shared_for.map_or(shared, |ask| ask(threads));
            best = best.max((with_api(|api| api.blocks_per_sm(function, threads, shared))? * threads, threads));
        }
        let (resident, threads) = best;
        grid.set(resident / threads.max(1) * sms as u32).and(block.set(if resident > 0 { threads } else { 0 }))
    })
}

/// Changes what has been set for a function's next launch of the old kind, or makes that launch.
fn prepared(kernel: Handle, body: impl FnOnce(&mut Api, &mut KernelCall) -> Result) -> Status {
    static CALLS: Mutex<BTreeMap<Handle, KernelCall>> = Mutex::new(BTreeMap::new());
    // A launch may let go of the runtime, so the lock on the calls must not be held meanwhile.
    let calls = || CALLS.lock().map_err(|_| Error::Unknown);
    call(|api| {
        programs()?.describe(kernel)?;
        let mut call =
            calls()?.get(&kernel).cloned().unwrap_or(KernelCall { kernel, block: [1; 3], ..KernelCall::default() });
        body(api, &mut call)?;
        calls().map(|mut calls| _ = calls.insert(kernel, call))
    })
}

pub extern "C" fn cuFuncSetBlockShape(function: Handle, x: u32, y: u32, z: u32) -> Status {
    prepared(function, |_, call| Error::InvalidValue.unless(x.min(y).min(z) > 0).map(|()| call.block = [x, y, z]))
}

pub extern "C" fn cuFuncSetSharedSize(function: Handle, bytes: u32) -> Status {
    prepared(function, |_, call| {
        call.dynamic_shared = bytes.into();
        Ok(())
    })
}

pub extern "C" fn cuParamSetSize(function: Handle, bytes: u32) -> Status {
    let bytes = bytes as usize;
    prepared(function, |_, call| {
        Error::InvalidValue.unless(bytes <= MAX_ARGUMENT_BYTES).map(|()| call.arguments.resize(bytes, 0))
    })
}

pub extern "C" fn cuParamSeti(function: Handle, offset: u32, value: u32) -> Status {
    prepared(function, |_, call| place_argument(&mut call.arguments, offset as usize, &value.to_le_bytes()))
}

pub extern "C" fn cuParamSetf(function: Handle, offset: u32, value: f32) -> Status {
    cuParamSeti(function, offset, value.to_bits())
}

pub extern "C" fn cuParamSetv(function: Handle, offset: u32, value: Ptr<u8>, bytes: u32) -> Status {
    prepared(function, |_, call| place_argument(&mut call.arguments, offset as usize, value.bytes(bytes as usize)?))
}

pub extern "C" fn cuLaunchGridAsync(function: Handle, width: u32, height: u32, stream: Handle) -> Status {
    prepared(function, |api, call| api.launch(stream, KernelCall { grid: [width, height, 1], ..call.clone() }))
}

pub extern "C" fn cuLaunchGrid(function: Handle, width: u32, height: u32) -> Status {
    cuLaunchGridAsync(function, width, height, Handle::NULL)
}

pub extern "C" fn cuLaunch(function: Handle) -> Status {
    cuLaunchGrid(function, 1, 1)
}
