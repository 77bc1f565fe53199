//! A launch from device code: the thread asks for a buffer, writes the arguments into it, and hands it back.

use super::super::{Error, Handle, KernelCall, Result};
use super::{Call, SCRATCH_ALIGNMENT, Work};

impl Call<'_, '_, '_> {
    /// The kernel that a function pointer of the calling code stands for.
    pub(super) fn kernel(&mut self, pointer: u64) -> Result<Handle> {
        let name = self.cx.launch().kernel.kernel_at(pointer).ok_or(Error::InvalidFunction)?;
        let (device, launch) = self.origin;
        self.api.runtime.programs.entry_named(self.api.state.queue.running(device, launch)?.library, name)
    }

    /// `shape` is two `dim3` of two words each, and the bytes of dynamic shared memory.
    pub(super) fn describe(&mut self, function: u64, shape: &[u64]) -> Result<KernelCall> {
        let [grid, block] = [0, 2].map(|at| [shape[at] as u32, (shape[at] >> 32) as u32, shape[at + 1] as u32]);
        let (kernel, priority) = (self.kernel(function)?, Some(self.cx.launch().priority));
        let arguments = vec![0; self.api.function_in(self.context, kernel)?.kernel.param_bytes as usize];
        Ok(KernelCall { kernel, grid, block, dynamic_shared: shape[4], arguments, cooperative: false, priority })
    }

    pub(super) fn parameter_buffer(&mut self, bytes: u64, call: Option<KernelCall>) -> Result<u64> {
        let bytes = bytes.max(1).checked_next_multiple_of(SCRATCH_ALIGNMENT).ok_or(Error::InvalidValue)?;
        let buffer = self.scratch(bytes)?;
        self.caller()?.buffers.insert(buffer, (bytes, call));
        Ok(buffer)
    }

    pub(super) fn shaped_parameter_buffer(&mut self, function: u64, shape: &[u64]) -> Result<u64> {
        let call = self.describe(function, shape)?;
        self.parameter_buffer(call.arguments.len() as u64, Some(call))
    }

    /// Without a `call`, the buffer must have come with one. A kernel without parameters needs no buffer.
    pub(super) fn launch(&mut self, buffer: u64, call: Option<KernelCall>, stream: u64) -> Result {
        let (bytes, known) = self.caller()?.buffers.remove(&buffer).unwrap_or_default();
        if bytes > 0 {
            self.callers()?.release(buffer, bytes);
        }
        let mut call = call.or(known).filter(|call| call.arguments.len() as u64 <= bytes).ok_or(Error::InvalidValue)?;
        // The padding between arguments is never written, which a read as the thread's own would be blamed for.
        self.api.store(buffer, call.arguments.len() as u64, |written| call.arguments.copy_from_slice(written));

        let legacy_stream = self.api.state.contexts.get(self.context)?.legacy_stream;
        // The device runtime has one error for every shape that does not fit.
        let renamed = |error| if error == Error::InvalidValue { Error::InvalidConfiguration } else { error };
        let mut child = self.api.prepare_launch(legacy_stream, self.context, call).map_err(renamed)?;
        let (device, parent) = self.origin;
        (child.stream, child.parent) = (self.api.state.queue.running(device, parent)?.stream, Some(parent));
        self.queue(stream, Work::Launch(child), None)
    }
}
