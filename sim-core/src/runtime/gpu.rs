//! A simulated GPU for Rust programs.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;

use super::cuda::{self, Api, Code, Console, Copy, Dialect, Direction, Handle, KernelCall, Runtime, Thread};
use crate::session::{Session, Settings};
use crate::stats::KernelStats;

/// One device, on which kernels run one at a time. What is loaded and allocated lives as long as it does.
///
/// ```
/// use sim_core::config::Config;
/// use sim_core::runtime::{Gpu, LaunchShape};
/// use sim_core::session::Settings;
///
/// let mut settings = Settings::new(Config::load("gtx480", &[])?);
/// settings.functional = true;
/// let mut gpu = Gpu::new(settings)?;
/// let module = gpu.load(
///     ".version 7.0 .target sm_52 .address_size 64
///      .entry count(.param .u64 total) {
///          .reg .u64 %p;
///          ld.param.u64 %p, [total];
///          red.add.u32 [%p], 1;
///          ret;
///      }",
/// )?;
/// let total = gpu.upload(&[100u32])?;
/// let stats = gpu.launch(module, "count", LaunchShape::linear(2, 64), &[total.into()])?;
/// assert_eq!(gpu.download::<u32>(total)?, [228]);
/// assert_eq!(stats.warp_instructions, 12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Gpu {
    runtime: Arc<Runtime>,
    thread: Thread,
    heard: Arc<Mutex<Heard>>,
}

/// Why a call failed. After a kernel has faulted, every call does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct GpuError(String);

/// PTX that a [`Gpu`] has loaded.
#[derive(Clone, Copy, Debug)]
pub struct Module(Handle);

/// Memory of a [`Gpu`].
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    address: u64,
    bytes: u64,
}

/// The blocks of a launch, the threads of each, and its dynamic shared memory.
#[derive(Clone, Copy, Debug)]
pub struct LaunchShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// The bytes of one of a kernel's arguments, made from a number or a [`Buffer`].
#[derive(Clone, Debug)]
pub struct Argument(Vec<u8>);

#[derive(Default)]
struct Heard {
    printed: Vec<u8>,
    error: Option<String>,
    launch: Option<KernelStats>,
}

impl Console for Arc<Mutex<Heard>> {
    fn output(&mut self, bytes: &[u8]) {
        self.lock().printed.extend(bytes);
    }

    fn assertions(&mut self, bytes: &[u8]) {
        self.output(bytes);
    }

    fn message(&mut self, text: &str) {
        if let Some(error) = text.strip_prefix("error: ") {
            self.lock().error = Some(error.into());
        }
    }

    fn launched(&mut self, stats: &KernelStats) {
        self.lock().launch = Some(stats.clone());
    }

    fn wants_repeats(&self) -> bool {
        true
    }
}

impl LaunchShape {
    /// A shape of one dimension, without dynamic shared memory.
    pub fn linear(blocks: u32, threads: u32) -> LaunchShape {
        LaunchShape { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0 }
    }
}

impl<T: Pod> From<T> for Argument {
    fn from(value: T) -> Argument {
        Argument(bytemuck::bytes_of(&value).to_vec())
    }
}

impl From<Buffer> for Argument {
    fn from(buffer: Buffer) -> Argument {
        buffer.address.into()
    }
}

impl Gpu {
    /// A device as the settings describe it. It prints nothing and writes no file.
    pub fn new(settings: Settings) -> Result<Gpu, GpuError> {
        let heard = Arc::<Mutex<Heard>>::default();
        let runtime = Runtime::new(Session::detached(settings), Arc::default(), Some("0"), Box::new(heard.clone()));
        Ok(Gpu { runtime: runtime.map_err(GpuError)?, thread: Thread::default(), heard })
    }

    fn call<T>(&mut self, body: impl FnOnce(&mut Api) -> cuda::Result<T>) -> Result<T, GpuError> {
        let outcome = body(&mut self.runtime.enter(&mut self.thread, Dialect::default()));
        outcome.map_err(|error| GpuError(self.heard.lock().error.take().unwrap_or_else(|| format!("{error:?}"))))
    }

    /// Checks PTX text, and gives its variables memory.
    pub fn load(&mut self, ptx: &str) -> Result<Module, GpuError> {
        let code = Code::new(vec![Cow::Owned(ptx.into())], "the PTX".into());
        code.validate().map_err(|(_, why)| GpuError(why))?;
        self.call(|api| api.add_code(code, true)).map(Module)
    }

    /// Allocates a copy of some values.
    pub fn upload<T: Pod>(&mut self, values: &[T]) -> Result<Buffer, GpuError> {
        let bytes = size_of_val(values) as u64;
        self.call(|api| {
            let address = api.allocate(bytes)?;
            let copy = Copy::bytes(address, values.as_ptr() as u64, bytes, Direction::HostToDevice);
            // SAFETY: the copy ends within the call, and reads only the slice.
            unsafe { api.copy(Handle::NULL, copy, false) }.map(|()| Buffer { address, bytes })
        })
    }

    /// Reads as many whole values as a buffer holds.
    pub fn download<T: Pod>(&mut self, buffer: Buffer) -> Result<Vec<T>, GpuError> {
        let mut values = vec![T::zeroed(); buffer.bytes as usize / size_of::<T>().max(1)];
        let bytes = size_of_val(&values[..]) as u64;
        let copy = Copy::bytes(values.as_mut_ptr() as u64, buffer.address, bytes, Direction::DeviceToHost);
        // SAFETY: the copy ends within the call, and writes only the vector. No buffer's address is the host's.
        self.call(|api| unsafe { api.copy(Handle::NULL, copy, false) }).map(|()| values)
    }

    /// Runs a kernel to its end. `name` is its name in the PTX.
    pub fn launch(
        &mut self,
        module: Module,
        name: &str,
        shape: LaunchShape,
        arguments: &[Argument],
    ) -> Result<KernelStats, GpuError> {
        self.call(|api| {
            let kernel = api
                .kernel(module.0, name)
                .map_err(|error| api.explain(error, format!("there is no kernel `{name}`")))?;
            let sizes: Vec<u64> = api.parameters(kernel)?.into_iter().map(|(_, size)| size).collect();
            if !arguments.iter().map(|argument| argument.0.len() as u64).eq(sizes.iter().copied()) {
                return Err(
                    api.explain(cuda::Error::InvalidValue, format!("`{name}` takes arguments of {sizes:?} bytes"))
                );
            }
            let pointers: Vec<*const u8> = arguments.iter().map(|argument| argument.0.as_ptr()).collect();
            // SAFETY: there is one argument of the right size for each parameter.
            let arguments = unsafe { api.pack(kernel, pointers.as_ptr()) }?;
            let (LaunchShape { grid, block, .. }, dynamic_shared) = (shape, u64::from(shape.shared_bytes));
            api.set_max_dynamic_shared(kernel, dynamic_shared)?;
            api.launch(
                Handle::NULL,
                KernelCall { kernel, grid, block, dynamic_shared, arguments, ..KernelCall::default() },
            )?;
            api.synchronize()
        })?;
        Ok(self.heard.lock().launch.take().unwrap_or_default())
    }

    /// What kernels have printed since the last call of this, with the messages of failed assertions.
    pub fn take_output(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.heard.lock().printed)).into_owned()
    }
}
