//! A kernel as a context holds it: its resources, its settable attributes and its occupancy.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Api, Error, Handle, Result};
use crate::config::Config;
use crate::exec::Kernel;

/// The fewest registers that the assembler gives any kernel's thread.
const LEAST_REGISTERS: u32 = 4;

#[derive(Clone)]
pub(super) struct Function {
    pub library: Handle,
    pub kernel: Arc<Kernel>,
    pub registers: u32,
    /// Whether the register count is that of machine code for this very GPU, so that it must fit as it is.
    pub exact_registers: bool,
    pub max_dynamic_shared: u64,
    carveout: i32,
    /// The time spent on loading and lowering, until a launch has accounted for it.
    pub preparation: Duration,
}

/// What `cudaFuncGetAttributes` reports.
pub struct FunctionInfo {
    static_shared: u64,
    constant: u64,
    local: u64,
    pub max_threads: u32,
    registers: u32,
    ptx_version: u32,
    binary_version: u32,
    max_dynamic_shared: u64,
    carveout: i32,
}

impl FunctionInfo {
    /// An attribute by its number in `CUfunction_attribute`. Those of clusters are all 0.
    pub fn attribute(&self, attribute: u32) -> Result<i32> {
        Ok(match attribute {
            0 => self.max_threads as i32,
            1 => self.static_shared as i32,
            2 => self.constant as i32,
            3 => self.local as i32,
            4 => self.registers as i32,
            5 => self.ptx_version as i32,
            6 => self.binary_version as i32,
            8 => self.max_dynamic_shared as i32,
            9 => self.carveout,
            7 | 10..=15 => 0,
            _ => return Err(Error::InvalidValue),
        })
    }

    /// The words of `cudaFuncAttributes`, up to those of clusters.
    pub fn as_struct(&self) -> [i32; 13] {
        // Three `size_t` come first. Attribute 7 is always 0, so it also serves for their upper halves.
        [1, 7, 2, 7, 3, 7, 0, 4, 5, 6, 7, 8, 9].map(|attribute| self.attribute(attribute).unwrap_or(0))
    }
}

impl Function {
    /// The registers that each thread of a block gets. A kernel for another GPU makes do with what fits.
    pub fn registers_for(&self, config: &Config, threads: u32) -> u32 {
        if self.exact_registers { self.registers } else { self.registers.min(config.max_registers(threads)).max(1) }
    }

    /// The bound that the kernel's own directives put on a block.
    pub fn thread_bound(&self) -> u32 {
        let tuning = &self.kernel.tuning;
        let product = |shape: [u32; 3]| shape.into_iter().fold(1, u32::saturating_mul);
        tuning.required_threads.or(tuning.max_threads).map_or(u32::MAX, product)
    }

    pub fn shared_bytes(&self, dynamic: u64) -> u64 {
        match dynamic {
            0 => self.kernel.static_shared.into(),
            _ => dynamic.saturating_add(self.kernel.dynamic_shared_offset.into()),
        }
    }

    pub fn blocks_per_sm(&self, config: &Config, threads: u32, dynamic_shared: u64) -> u32 {
        if threads > config.device.threads_per_block.min(self.thread_bound())
            || dynamic_shared > self.max_dynamic_shared
        {
            return 0;
        }
        config.occupancy(threads, self.registers_for(config, threads), self.shared_bytes(dynamic_shared)).blocks_per_sm
    }
}

impl Api<'_> {
    pub(super) fn function_in(&mut self, context: Handle, kernel: Handle) -> Result<&mut Function> {
        if !self.state.contexts.get(context)?.functions.contains_key(&kernel) {
            let function = self.prepare_function(context, kernel)?;
            self.state.contexts.get_mut(context)?.functions.insert(kernel, function);
        }
        self.state.contexts.get_mut(context)?.functions.get_mut(&kernel).ok_or(Error::InvalidHandle)
    }

    fn function(&mut self, kernel: Handle) -> Result<&mut Function> {
        let context = self.context()?;
        self.function_in(context, kernel)
    }

    fn prepare_function(&mut self, context: Handle, handle: Handle) -> Result<Function> {
        let began = Instant::now();
        let entry = self.runtime.programs.entry(handle)?;
        let name = entry.name.to_string_lossy();
        let lowered = self.module(context, entry.library)?.kernel(&name).ok_or(Error::InvalidFunction)?;
        let kernel = lowered.map_err(|why| self.give_up(Error::NotSupported, why))?;
        let (code, _) = self.runtime.programs.code(entry.library)?;
        let assembled = code.parsed().ok().and_then(|parsed| parsed.registers.get(&*name).copied());
        let estimated = kernel.live_registers.max(LEAST_REGISTERS).min(kernel.tuning.max_registers.unwrap_or(u32::MAX));
        let limits = &self.config().device;
        Ok(Function {
            library: entry.library,
            registers: assembled.unwrap_or(estimated),
            exact_registers: assembled.is_some()
                && kernel.target == limits.architecture.major * 10 + limits.architecture.minor,
            max_dynamic_shared: limits.shared_per_block.0.saturating_sub(kernel.static_shared.into()),
            carveout: -1,
            kernel,
            preparation: began.elapsed(),
        })
    }

    pub fn function_info(&mut self, kernel: Handle) -> Result<FunctionInfo> {
        let function = self.function(kernel)?.clone();
        let (capability, config, kernel) = (self.capability(), self.config(), &function.kernel);
        let most = config.device.threads_per_block.min(function.thread_bound());
        let fits = |&threads: &u32| function.registers_for(config, threads) <= config.max_registers(threads);
        let (code, _) = self.runtime.programs.code(function.library)?;
        let units = code.parsed().map_err(|(error, _)| error)?.linked.units();
        let constants =
            units.iter().flat_map(|unit| &unit.variables).filter(|it| it.space == ptx_frontend::ast::Space::Const);
        Ok(FunctionInfo {
            static_shared: kernel.static_shared.into(),
            constant: constants.map(|variable| variable.size).sum(),
            local: kernel.local_bytes.into(),
            max_threads: (1..=most).rev().find(fits).unwrap_or(0),
            registers: function.registers_for(config, 1),
            ptx_version: kernel.target,
            binary_version: kernel.target.max(capability.major * 10 + capability.minor),
            max_dynamic_shared: function.max_dynamic_shared,
            carveout: function.carveout,
        })
    }

    /// The offset and size of each parameter.
    pub fn parameters(&mut self, kernel: Handle) -> Result<Vec<(u64, u64)>> {
        Ok(self.function(kernel)?.kernel.params.iter().map(|param| (param.offset.into(), param.size.into())).collect())
    }

    pub fn set_max_dynamic_shared(&mut self, kernel: Handle, bytes: u64) -> Result {
        let most = self.config().device.shared_per_block_opt_in.0;
        let function = self.function(kernel)?;
        let (wanted, name) = (bytes.saturating_add(function.kernel.static_shared.into()), &function.kernel.name);
        if wanted > most {
            let why = format!(
                "{name} asks for {wanted} bytes of shared memory, and a block may have {most}. \
                 Raise device.shared_per_block_opt_in and sm.shared_memory with --set, or choose another --gpu"
            );
            return Err(self.explain(Error::InvalidValue, why));
        }
        function.max_dynamic_shared = bytes;
        Ok(())
    }

    pub fn set_carveout(&mut self, kernel: Handle, percent: i32) -> Result {
        Error::InvalidValue.unless((-1..=100).contains(&percent))?;
        self.function(kernel).map(|function| function.carveout = percent)
    }

    pub fn blocks_per_sm(&mut self, kernel: Handle, threads: u32, dynamic_shared: u64) -> Result<u32> {
        let config = &*self.runtime.config;
        Error::InvalidValue.unless(threads > 0)?;
        Ok(self.function(kernel)?.blocks_per_sm(config, threads, dynamic_shared))
    }

    /// The most dynamic shared memory with which `blocks` blocks still fit on an SM.
    pub fn available_shared(&mut self, kernel: Handle, blocks: u32, threads: u32) -> Result<u64> {
        Error::InvalidValue.unless(blocks > 0 && self.blocks_per_sm(kernel, threads, 0)? >= blocks)?;
        let (mut fits, mut too_much) = (0, self.function(kernel)?.max_dynamic_shared + 1);
        while too_much - fits > 1 {
            let middle = fits.midpoint(too_much);
            *if self.blocks_per_sm(kernel, threads, middle)? >= blocks { &mut fits } else { &mut too_much } = middle;
        }
        Ok(fits)
    }
}
