//! Runs PTX text without a runtime, for the interpreter's tests.

use std::sync::Arc;

use ptx_frontend::Linked;
use ptx_frontend::ast::Space;

use super::{DeviceEnv, Fault, Kernel, Launch, Module, Simd};
use crate::engine::{Engine, Finished, Progress};
use crate::functional::Functional;
use crate::memory::{AddressSpace, Kind};

/// A kernel `k` whose one parameter points to a buffer.
pub(crate) struct Fixture {
    pub device: Arc<DeviceEnv>,
    pub kernel: Arc<Kernel>,
}

impl Fixture {
    /// The body finds the buffer's address in `%buffer` and the thread's index in `%t`, and has registers `%p`, `%h`,
    /// `%r` and `%d` of 1, 16, 32 and 64 bits.
    pub fn source(declarations: &str, body: &str) -> String {
        format!(
            ".version 8.4\n.target sm_90\n.address_size 64\n{declarations}\n.entry k(.param .u64 buffer) {{
             .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<16>, %t; .reg .b64 %d<16>, %buffer;
             ld.param.u64 %buffer, [buffer]; mov.u32 %t, %tid.x;\n{body}\nret; }}"
        )
    }

    pub fn load(text: &str, memory: Arc<AddressSpace>, simd: Simd) -> Result<Fixture, String> {
        let unit = ptx_frontend::Module::parse(text).map_err(|error| error.to_string())?;
        let linked = Arc::new(Linked::new(vec![unit]).unwrap());
        let module = Module::load(linked, &memory, &Default::default(), &mut |variable| {
            let kind = if variable.space == Space::Const { Kind::Constant } else { Kind::Variable };
            Ok((memory.upload(&vec![0; variable.size as usize], kind), true))
        })?;
        let (images, services, tools) = Default::default();
        let device =
            DeviceEnv { memory, images, services, sm_count: 2, warps_per_sm: 48, clock_hz: 1 << 30, simd, tools };
        Ok(Fixture { device: Arc::new(device), kernel: module.kernel("k").unwrap()? })
    }

    pub fn new(declarations: &str, body: &str) -> Fixture {
        Fixture::load(&Fixture::source(declarations, body), AddressSpace::for_tests(), Simd::detect()).unwrap()
    }

    pub fn launch(&self, blocks: u32, threads: u32, buffer: u64) -> Launch {
        Launch {
            id: 0,
            kernel: self.kernel.clone(),
            device: self.device.clone(),
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            dynamic_shared: 0,
            params: buffer.to_le_bytes().into(),
            registers: 32,
            blocks_per_sm: 4,
            priority: 0,
            workspace: 0,
            max_instructions: None,
            max_cycles: None,
        }
    }

    pub fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> u64 {
        self.device.memory.upload(bytemuck::cast_slice(values), Kind::Device)
    }

    pub fn download<T: bytemuck::Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let bytes = self.device.memory.download(address, count * size_of::<T>());
        bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    /// Runs the kernel on a copy of the values, and gives what it leaves of them.
    pub fn run<T: bytemuck::Pod>(&self, blocks: u32, threads: u32, values: &[T]) -> Result<Vec<T>, Fault> {
        let buffer = self.upload(values);
        let fault = finish(&mut Functional::new(1), self.launch(blocks, threads, buffer)).fault;
        fault.map_or_else(|| Ok(self.download(buffer, values.len())), Err)
    }
}

/// Runs a launch to its end, or until it stalls.
pub(crate) fn finish(engine: &mut dyn Engine, launch: Launch) -> Finished {
    let mut finished = Vec::new();
    engine.start(Arc::new(launch));
    while finished.is_empty() {
        if let Progress::Stalled { .. } = engine.advance(None, &mut finished) {
            engine.abort(&mut finished);
        }
    }
    finished.remove(0)
}
