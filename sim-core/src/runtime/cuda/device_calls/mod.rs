//! The device runtime: the CUDA calls that kernels make, launches among them.
//!
//! An engine runs without the runtime's lock, so a kernel's call takes it as a host thread's would, and shares the
//! host's checks. It only ever queues work, and never waits.

mod launch;
mod transfer;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::queue::{DeviceStream, Work};
use super::{Api, Dialect, ERRORS, Error, Handle, KernelCall, Result, Runtime, Thread};
use crate::exec::services::{DeviceCall, DeviceFunction, DeviceRuntime};
use crate::exec::{Context, Trap};
use crate::memory::{FreeRanges, Kind};

/// The words of the longest list of arguments.
const MOST_WORDS: usize = 10;
/// Room for the parameters that threads are filling in, and for the texts of errors.
const SCRATCH_BYTES: u64 = 32 << 20;
const SCRATCH_ALIGNMENT: u64 = 64;
/// Hardware refuses launches past `cudaLimitDevRuntimePendingLaunchCount`, but when it gets there depends on its speed.
const MOST_PENDING: usize = 1 << 20;
const EVENT_WITHOUT_TIMING: u64 = 2;

/// The way from a context's kernels into the runtime.
pub(super) struct Gateway {
    runtime: Weak<Runtime>,
    context: Handle,
}

/// What a context keeps for the kernels that call.
#[derive(Default)]
pub(super) struct Callers {
    scratch: Option<FreeRanges>,
    texts: FxHashMap<&'static [u8], u64>,
    by_launch: FxHashMap<u64, Caller>,
}

#[derive(Default)]
struct Caller {
    /// By block and thread.
    last_errors: FxHashMap<(u64, usize), Error>,
    /// The size of each parameter buffer, and the launch that it is for if that is known.
    buffers: FxHashMap<u64, (u64, Option<KernelCall>)>,
}

/// One thread's call.
struct Call<'a, 'b, 'c> {
    api: Api<'a>,
    cx: &'b mut Context<'c>,
    lane: usize,
    context: Handle,
    /// The device and the number of the calling launch.
    origin: (usize, u64),
    per_thread: bool,
    /// The fault of a pointer that the call was given.
    trap: Option<Trap>,
}

impl Gateway {
    pub fn new(runtime: &Arc<Runtime>, context: Handle) -> Gateway {
        Gateway { runtime: Arc::downgrade(runtime), context }
    }
}

impl DeviceRuntime for Gateway {
    fn serve(
        &self,
        DeviceCall { function, per_thread }: DeviceCall,
        cx: &mut Context,
        lane: usize,
        arguments: &[u64],
    ) -> std::result::Result<u64, Trap> {
        let Some(runtime) = self.runtime.upgrade() else { return Ok(Error::NotInitialized as u64) };
        let contexts = [self.context].into_iter().collect();
        let mut thread = Thread { id: u64::MAX, contexts, is_kernel: true, ..Thread::default() };
        let api = runtime.enter(&mut thread, Dialect { driver: true, per_thread });
        let origin = (api.device_of(self.context).unwrap_or(0), cx.launch().id);
        let mut call = Call { api, cx, lane, context: self.context, origin, per_thread, trap: None };
        let words = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        let value = call.run(function, words).unwrap_or_else(|error| call.fail(function, error));
        call.trap.map_or(Ok(value), Err)
    }
}

impl Call<'_, '_, '_> {
    /// Gives the function's result.
    fn run(&mut self, function: DeviceFunction, words: [u64; MOST_WORDS]) -> Result<u64> {
        use DeviceFunction::*;
        let ([a, b, c, d, ..], origin, thread) = (words, self.origin, self.cx.numbers(self.lane));
        let number = |error: Option<Error>| Ok(error.map_or(0, |error| error as u64));
        let status = match function {
            ParameterBuffer => return self.parameter_buffer(b, None),
            ShapedParameterBuffer => return self.shaped_parameter_buffer(a, &words[1..]),
            LastError => return number(self.caller()?.last_errors.remove(&thread)),
            PeekAtLastError => return number(self.caller()?.last_errors.get(&thread).copied()),
            ErrorName | ErrorString => return self.error_text(a as u32, function == ErrorName),
            Launch => self.describe(a, &words[2..]).and_then(|call| self.launch(b, Some(call), words[7])),
            ShapedLaunch => self.launch(a, None, b),
            CreateStream => Error::InvalidValue.unless(b <= 1).and_then(|()| self.create(a)),
            CreateEvent => Error::InvalidValue.unless(b & EVENT_WITHOUT_TIMING != 0).and_then(|()| self.create(a)),
            DestroyStream | DestroyEvent => self.api.state.queue.destroy_for(origin, Handle(a)),
            WaitEvent => self.queue(a, Work::Nothing, Some(Handle(b))),
            RecordEvent => {
                let stream = self.stream(b);
                self.api.state.queue.record_for(origin, Handle(a), stream)
            }
            Malloc => {
                let address = self.cx.device().services.heap.allocate(b, 1).ok_or(Error::OutOfMemory)?;
                self.write(a, &address.to_le_bytes())
            }
            Free => Error::InvalidValue.unless(a == 0 || self.cx.device().services.heap.release(a)),
            Copy | Copy2D | Copy3D | Fill | Fill2D | Fill3D => self.transfer(function, words),
            Device => self.write_int(a, origin.0 as i32),
            DeviceCount => self.write_int(a, self.api.device_count() as i32),
            Attribute => {
                let value = self.api.attribute(self.api.device(c as i32)?, b as u32)?;
                self.write_int(a, value)
            }
            Limit => self.api.limit(b as u32).and_then(|limit| self.write(a, &limit.to_le_bytes())),
            CacheConfig | SharedMemConfig => {
                let value = *self.api.preference(usize::from(function == SharedMemConfig))?;
                self.write_int(a, value as i32)
            }
            FunctionAttributes => {
                let info = self.kernel(b).and_then(|kernel| self.api.function_info(kernel))?;
                self.write(a, info.as_struct().map(i32::to_le_bytes).as_flattened())
            }
            Occupancy => {
                let blocks = self.kernel(b).and_then(|kernel| self.api.blocks_per_sm(kernel, c as u32, d))?;
                self.write_int(a, blocks as i32)
            }
        };
        status.map(|()| 0)
    }

    /// Keeps an error as the thread's last, and gives the function's result.
    fn fail(&mut self, function: DeviceFunction, error: Error) -> u64 {
        use DeviceFunction::{ErrorName, ErrorString, ParameterBuffer, ShapedParameterBuffer};
        let thread = self.cx.numbers(self.lane);
        _ = self.caller().map(|caller| caller.last_errors.insert(thread, error));
        let gives_pointer = matches!(function, ParameterBuffer | ShapedParameterBuffer | ErrorName | ErrorString);
        if gives_pointer { 0 } else { error as u64 }
    }

    fn callers(&mut self) -> Result<&mut Callers> {
        Ok(&mut self.api.state.contexts.get_mut(self.context)?.callers)
    }

    fn caller(&mut self) -> Result<&mut Caller> {
        let (_, launch) = self.origin;
        Ok(self.callers()?.by_launch.entry(launch).or_default())
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result {
        self.cx.read(None, self.lane, address, bytes).map_err(|trap| self.fault(trap))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result {
        Error::InvalidValue.unless(address != 0)?;
        self.cx.write(None, self.lane, address, bytes).map_err(|trap| self.fault(trap))
    }

    fn write_int(&mut self, address: u64, value: i32) -> Result {
        self.write(address, &value.to_le_bytes())
    }

    fn fault(&mut self, trap: Trap) -> Error {
        self.trap = Some(trap);
        Error::IllegalAddress
    }

    fn stream(&self, handle: u64) -> DeviceStream {
        let (block, thread) = self.cx.numbers(self.lane);
        match Handle(handle) {
            Handle::NULL if self.per_thread => DeviceStream::OfThread(block, thread),
            Handle::PER_THREAD_STREAM => DeviceStream::OfThread(block, thread),
            Handle::NULL | Handle::LEGACY_STREAM => DeviceStream::OfBlock(block),
            Handle(3) => DeviceStream::Tail,
            Handle(4) => DeviceStream::FireAndForget,
            created => DeviceStream::Created(created),
        }
    }

    /// Makes a stream or an event.
    fn create(&mut self, result: u64) -> Result {
        let handle = self.api.new_handle();
        self.write(result, &handle.0.to_le_bytes())?;
        self.api.state.queue.create_for(self.origin, handle)
    }

    fn queue(&mut self, stream: u64, work: Work, event: Option<Handle>) -> Result {
        if self.api.state.queue.len() >= MOST_PENDING {
            let why = format!("kernels have queued {MOST_PENDING} launches and copies that have not ended");
            return Err(self.api.give_up(Error::TooManyPendingLaunches, why));
        }
        self.cx.device().services.has_queued.store(true, Relaxed);
        let stream = self.stream(stream);
        self.api.state.queue.add_child(self.origin, stream, work, event)
    }

    /// Takes bytes from the context's scratch memory, which the first call reserves.
    fn scratch(&mut self, bytes: u64) -> Result<u64> {
        if self.callers()?.scratch.is_none() {
            let start =
                self.api.reserve(self.context, SCRATCH_BYTES, 1, Kind::Internal, "the device runtime's room")?;
            self.callers()?.scratch = Some(FreeRanges::new(start..start + SCRATCH_BYTES));
        }
        let taken = self.callers()?.scratch.as_mut().and_then(|free| free.take(bytes, SCRATCH_ALIGNMENT));
        let why = || format!("kernels hold more than {} MiB of parameter buffers", SCRATCH_BYTES >> 20);
        taken.ok_or_else(|| self.api.give_up(Error::TooManyPendingLaunches, why()))
    }

    fn error_text(&mut self, number: u32, wants_name: bool) -> Result<u64> {
        let entry = ERRORS.iter().find(|entry| entry.number == Some(number));
        let name = entry.and_then(|entry| entry.runtime_name.as_deref());
        let description = entry.and_then(|entry| entry.description.as_deref()).filter(|_| !wants_name);
        let text = description.or(name).unwrap_or(c"unrecognized error code").to_bytes_with_nul();
        if let Some(&address) = self.callers()?.texts.get(text) {
            return Ok(address);
        }
        let address = self.scratch(text.len() as u64)?;
        self.write(address, text)?;
        self.callers()?.texts.insert(text, address);
        Ok(address)
    }
}

impl Callers {
    fn release(&mut self, buffer: u64, bytes: u64) {
        self.scratch.iter_mut().for_each(|free| free.give_back(buffer..buffer + bytes));
    }
}

impl Api<'_> {
    /// Drops what the threads of a launch that has ended have left behind.
    pub(super) fn forget_caller(&mut self, context: Handle, launch: u64) {
        let Ok(context) = self.state.contexts.get_mut(context) else { return };
        for (buffer, (bytes, _)) in context.callers.by_launch.remove(&launch).into_iter().flat_map(|it| it.buffers) {
            context.callers.release(buffer, bytes);
        }
    }
}
