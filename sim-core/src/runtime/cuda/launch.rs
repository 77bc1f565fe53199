//! Checking a kernel call against the device's limits, and turning it into a launch for an engine.

use std::sync::Arc;
use std::time::Duration;

use super::function::Function;
use super::{Api, Error, Handle, Result};
use crate::exec::{Kernel, Launch};
use crate::memory::Kind;

/// Room for the counter with which a cooperative grid meets.
const WORKSPACE_BYTES: u64 = 64;

/// A kernel with its shape and its arguments.
#[derive(Clone, Debug, Default)]
pub struct KernelCall {
    pub kernel: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u64,
    /// Laid out as the kernel's parameters are.
    pub arguments: Vec<u8>,
    pub cooperative: bool,
    /// Overrides the stream's priority.
    pub priority: Option<i32>,
}

/// A launch that waits in the queue or runs, with what its statistics need.
pub(super) struct Queued {
    pub launch: Arc<Launch>,
    pub library: Handle,
    pub stream: u64,
    pub parent: Option<u64>,
    pub preparation: Duration,
}

impl Api<'_> {
    /// Packs the arguments that an array of pointers gives.
    ///
    /// # Safety
    /// `pointers` must be null, or point to one readable value for each of the kernel's parameters.
    pub unsafe fn pack(&mut self, kernel: Handle, pointers: *const *const u8) -> Result<Vec<u8>> {
        let context = self.context()?;
        let kernel = &self.function_in(context, kernel)?.kernel;
        Error::InvalidValue.unless(!pointers.is_null() || kernel.params.is_empty())?;
        let mut packed = vec![0; kernel.param_bytes as usize];
        for (index, param) in kernel.params.iter().enumerate() {
            let place = &mut packed[param.offset as usize..][..param.size as usize];
            // SAFETY: the caller vouches for one pointer for each parameter.
            let value = unsafe { pointers.add(index).read_unaligned() };
            Error::InvalidValue.unless(!value.is_null())?;
            // SAFETY: and for the value behind it.
            unsafe { value.copy_to(place.as_mut_ptr(), place.len()) };
        }
        Ok(packed)
    }

    /// Returns the function, and how many of its blocks fit on an SM.
    pub(super) fn check_call(&mut self, context: Handle, call: &KernelCall) -> Result<(Function, u32)> {
        let (max_grid, config) = (self.max_grid(), &*self.runtime.config);
        let function = self.function_in(context, call.kernel)?.clone();
        let (kernel, most) = (&function.kernel, config.device.threads_per_block);
        let mut refuse = |error, why: String| Err(self.explain(error, format!("cannot launch {}: {why}", kernel.name)));
        let within = |shape: [u32; 3], limit: [u32; 3]| (0..3).all(|axis| (1..=limit[axis]).contains(&shape[axis]));
        let KernelCall { grid, block, dynamic_shared, .. } = *call;
        if !within(grid, max_grid) {
            return refuse(Error::InvalidConfiguration, format!("the grid {grid:?} is empty or exceeds {max_grid:?}"));
        }
        if !within(block, [most, most, 64]) || block.iter().product::<u32>() > most {
            let why = format!("the block {block:?} is empty, deeper than 64, or has more than {most} threads");
            return refuse(Error::InvalidConfiguration, why);
        }
        let (threads, shared) = (block.iter().product(), function.shared_bytes(dynamic_shared));
        if threads > function.thread_bound() || kernel.tuning.required_threads.is_some_and(|shape| shape != block) {
            return refuse(Error::InvalidValue, format!("the block {block:?} breaks the kernel's launch bounds"));
        }
        if dynamic_shared > function.max_dynamic_shared || shared > config.device.shared_per_block_opt_in.0 {
            return refuse(Error::InvalidValue, shared_refusal(kernel, shared, config));
        }
        if call.arguments.len() < kernel.params.last().map_or(0, |last| last.offset + last.size) as usize {
            let why = format!("it takes {} bytes of arguments, not {}", kernel.param_bytes, call.arguments.len());
            return refuse(Error::InvalidValue, why);
        }
        let blocks_per_sm = function.blocks_per_sm(config, threads, dynamic_shared);
        if blocks_per_sm == 0 {
            let (registers, limit) = (function.registers, config.occupancy(threads, function.registers, shared).limit);
            let why = format!("an SM has too few {limit} for {threads} threads of {registers} registers each");
            return refuse(Error::OutOfResources, why);
        }
        let (blocks, resident) = (grid.map(u64::from).iter().product::<u64>(), blocks_per_sm * config.sm.count);
        if call.cooperative && blocks > resident.into() {
            let why = format!("a cooperative grid must be resident, and only {resident} of its {blocks} blocks fit");
            return refuse(Error::CooperativeTooLarge, why);
        }
        if kernel.tuning.clustered {
            let why = format!("cannot launch {}: thread block clusters are not simulated", kernel.name);
            return Err(self.give_up(Error::NotSupported, why));
        }
        Ok((function, blocks_per_sm))
    }

    pub(super) fn prepare_launch(&mut self, stream: Handle, context: Handle, call: KernelCall) -> Result<Queued> {
        let super::stream::Stream { number, priority, .. } = *self.state.streams.get(stream)?;
        let (function, blocks_per_sm) = self.check_call(context, &call)?;
        let registers = function.registers_for(self.config(), call.block.iter().product());
        if !function.preparation.is_zero() {
            self.function_in(context, call.kernel)?.preparation = Duration::ZERO;
            if registers < function.registers && !self.runtime.session.settings.functional {
                let (name, wanted, gpu) = (&function.kernel.name, function.registers, &self.runtime.config.name);
                self.note(format!(
                    "{name} wants {wanted} registers a thread, and is timed with the {registers} that fit on {gpu}"
                ));
            }
        }
        let mut workspace = 0;
        if call.cooperative {
            workspace = self.reserve(context, WORKSPACE_BYTES, 1, Kind::Internal, "a cooperative launch")?;
            self.zero(workspace, WORKSPACE_BYTES);
        }
        let mut params = call.arguments;
        params.resize(function.kernel.param_bytes as usize, 0);
        let settings = &self.runtime.session.settings;
        let launch = Launch {
            id: super::next(&mut self.state.counts.launches) - 1,
            kernel: function.kernel,
            device: self.state.contexts.get(context)?.env.clone(),
            grid: call.grid,
            block: call.block,
            dynamic_shared: call.dynamic_shared as u32,
            params,
            registers,
            blocks_per_sm,
            priority: call.priority.unwrap_or(priority),
            workspace,
            max_instructions: settings.max_instructions,
            max_cycles: settings.max_cycles,
        };
        let Function { library, preparation, .. } = function;
        Ok(Queued { launch: Arc::new(launch), library, stream: number, parent: None, preparation })
    }
}

fn shared_refusal(kernel: &Kernel, bytes: u64, config: &crate::config::Config) -> String {
    let most = config.device.shared_per_block_opt_in.0;
    let way_out = match bytes > most {
        true => format!(
            "a block of {} may have {most}. Raise device.shared_per_block_opt_in and sm.shared_memory with --set",
            config.name
        ),
        false => "that needs a higher cudaFuncAttributeMaxDynamicSharedMemorySize".into(),
    };
    format!("it uses {bytes} bytes of shared memory, {} of them static, and {way_out}", kernel.static_shared)
}
