//! Code that is loaded at run time: the libraries of both interfaces, and what the driver's modules share with them.

use std::borrow::Cow;

use sim_core::runtime::cuda::Code;

use crate::api::prelude::*;
use crate::image;

/// The options of the JIT compiler. Only those that return something matter here.
#[derive(Clone, Copy)]
pub struct JitOptions {
    pub count: u32,
    pub keys: Ptr<u32>,
    pub values: Ptr<Ptr<u8>>,
}

impl JitOptions {
    pub const NONE: JitOptions = JitOptions { count: 0, keys: Ptr::NULL, values: Ptr::NULL };
    const WALL_TIME: u32 = 2;
    /// Each log's option is followed by that of its size.
    const LOGS: [u32; 2] = [3, 5];

    fn value(self, key: u32) -> Ptr<Ptr<u8>> {
        (0..self.count as usize)
            .find(|&at| self.keys.at(at).get() == Ok(key))
            .map_or(Ptr::NULL, |at| self.values.at(at))
    }

    /// Fills in the logs: that for information stays empty.
    pub fn report(self, errors: &str) {
        self.value(Self::WALL_TIME).cast().offer(0f32);
        for (key, text) in Self::LOGS.into_iter().zip(["", errors]) {
            let size = self.value(key + 1).cast::<usize>();
            let written = self.value(key).get().and_then(|log| log.write_text(text, size.get()? as u32 as usize));
            size.offer(written.unwrap_or(0));
        }
    }
}

/// Copies the code that a pointer stands for, as the program may free it.
pub fn code_at(pointer: Ptr<u8>) -> Result<Vec<Vec<u8>>> {
    Ok(image::at(pointer)?.into_iter().map(<[u8]>::to_vec).collect())
}

pub fn code_in(path: Ptr<u8>) -> Result<Vec<Vec<u8>>> {
    Ok(image::split(&image::read(path)?))
}

/// Checks code as the JIT compiler would, and puts what is wrong in its log and on the terminal.
pub fn compile(api: &mut Api, images: Vec<Vec<u8>>, options: JitOptions) -> Result<Code> {
    let code = Code::new(images.into_iter().map(Cow::Owned).collect(), "code that was loaded at run time".into());
    let outcome = code.validate();
    options.report(outcome.as_ref().err().map_or("", |(_, why)| why));
    match outcome {
        Ok(()) => Ok(code),
        Err((error @ Error::NoKernelImage, why)) => {
            Err(api.give_up(error, format!("cannot load a module: {why}\n{CLIENT_ADVICE}")))
        }
        Err((error, why)) => Err(api.explain(error, format!("cannot load a module: {why}"))),
    }
}

const CLIENT_ADVICE: &str = "  PyCUDA: set NVCC_APPEND_FLAGS=-lineinfo, and clear its cache of kernels
  Numba: pass lineinfo=True to cuda.jit
  Triton: unset TRITON_DISABLE_LINE_INFO
  NVRTC: load the result of nvrtcGetPTX, or compile with -lineinfo";

pub fn load(
    handle: Ptr<Handle>,
    is_module: bool,
    options: JitOptions,
    images: impl FnOnce() -> Result<Vec<Vec<u8>>>,
) -> Status {
    call(|api| {
        if is_module {
            api.context()?;
        }
        handle.fill(|| compile(api, images()?, options).and_then(|code| api.add_code(code, is_module)))
    })
}

pub extern "C" fn cudaLibraryLoadData(
    library: Ptr<Handle>,
    code: Ptr<u8>,
    keys: Ptr<u32>,
    values: Ptr<Ptr<u8>>,
    count: u32,
) -> Status {
    load(library, false, JitOptions { count, keys, values }, || code_at(code))
}

pub extern "C" fn cudaLibraryLoadFromFile(
    library: Ptr<Handle>,
    path: Ptr<u8>,
    keys: Ptr<u32>,
    values: Ptr<Ptr<u8>>,
    count: u32,
) -> Status {
    load(library, false, JitOptions { count, keys, values }, || code_in(path))
}

pub extern "C" fn cudaLibraryUnload(library: Handle) -> Status {
    call(|api| api.unload(library))
}

pub extern "C" fn cudaLibraryGetKernel(kernel: Ptr<Handle>, library: Handle, name: Ptr<u8>) -> Status {
    call(|api| kernel.fill(|| api.kernel(library, name.name()?)))
}

pub extern "C" fn cudaLibraryGetKernelCount(count: Ptr<u32>, library: Handle) -> Status {
    call(|api| count.set(api.kernels(library, None)?.len() as u32))
}

pub extern "C" fn cudaLibraryEnumerateKernels(kernels: Ptr<Handle>, capacity: u32, library: Handle) -> Status {
    call(|api| api.kernels(library, None).and_then(|all| kernels.write(&all[..all.len().min(capacity as usize)])))
}

pub extern "C" fn cudaLibraryGetGlobal(pointer: Ptr<u64>, size: Ptr<u64>, library: Handle, name: Ptr<u8>) -> Status {
    call(|api| {
        let (address, bytes) = api.variable(library, name.name()?)?;
        pointer.offer(address);
        size.offer(bytes);
        Ok(())
    })
}
