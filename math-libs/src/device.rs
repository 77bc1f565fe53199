//! A handle's use of the GPU: its stream, and the kernels that it has loaded.

use std::collections::HashMap;

use crate::ptx::{Ptx, THREADS};
use crate::{Failure, Result, driver};

/// Every GPU can launch this many blocks. Kernels loop over any further work.
const MOST_BLOCKS: i64 = 65535;

#[derive(Default)]
pub(crate) struct Device {
    pub stream: u64,
    /// The module and the function, by context and name.
    kernels: HashMap<(u64, String), (u64, u64)>,
}

/// The calling thread's context. Like the runtime, it takes the first device's if there is none.
pub(crate) fn context() -> Result<u64> {
    let mut context = 0;
    driver::init(0)?;
    driver::current_context(&mut context)?;
    if context == 0 {
        driver::retain_context(&mut context, 0)?;
        driver::set_context(context)?;
    }
    Ok(context)
}

impl Device {
    /// Runs a kernel on `blocks` pieces of work. `write` gives its code, which `name` must identify, and finds
    /// `parameters` in order.
    pub fn launch(&mut self, name: &str, blocks: i64, parameters: &[u64], write: impl Fn(&Ptx)) -> Result {
        if blocks == 0 {
            return Ok(());
        }
        let key = (context()?, format!("warpsim_{name}\0"));
        let words = [parameters, &[blocks as u64]].concat();
        let (blocks, stream) = (blocks.min(MOST_BLOCKS) as u32, self.stream);
        let launch =
            |kernel| driver::launch(kernel, blocks, 1, 1, THREADS as u32, 1, 1, 0, stream, &words.as_ptr(), None);
        // A reset of the device unloads a kernel behind the handle's back.
        const INVALID_HANDLE: u32 = 400;
        match self.kernels.get(&key).map(|&(_, kernel)| launch(kernel)) {
            None | Some(Err(Failure::Driver(_, INVALID_HANDLE))) => {}
            Some(outcome) => return outcome,
        }
        let ptx = Ptx::new(parameters.len());
        write(&ptx);
        let (mut module, mut kernel) = (0, 0);
        driver::load_module(&mut module, (ptx.finish(key.1.trim_end_matches('\0')) + "\0").as_ptr())?;
        driver::find_kernel(&mut kernel, module, key.1.as_ptr())?;
        self.kernels.insert(key, (module, kernel));
        launch(kernel)
    }

    /// Lends device memory to `work`, in the order of the stream.
    pub fn with_scratch<T>(&mut self, bytes: u64, work: impl FnOnce(&mut Device, u64) -> Result<T>) -> Result<T> {
        let mut address = 0;
        context()?;
        driver::allocate_in_stream(&mut address, bytes.max(1), self.stream)?;
        let outcome = work(self, address);
        driver::free_in_stream(address, self.stream).and(outcome)
    }

    /// Copies between any two addresses, after the stream's work so far, and waits for it.
    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result {
        driver::copy(to, from, bytes, self.stream)?;
        driver::synchronize(self.stream)
    }

    /// Waits for the kernels and unloads them. Those of a context that is gone are gone with it.
    pub fn release(&mut self) {
        _ = driver::synchronize_context();
        for (_, (module, _)) in self.kernels.drain() {
            _ = driver::unload_module(module);
        }
    }
}
