//! What CUDA's host API does, in terms that the runtime and the driver interface share. It is not a stable interface.
//!
//! One lock guards the whole [`State`]. A call holds it through an [`Api`], and lets go while an engine runs, so that
//! other threads can submit work meanwhile. Addresses are plain integers, and the callers answer for those of the host.

mod allocate;
mod array;
mod attributes;
mod console;
mod context;
mod copy;
mod device_calls;
mod error;
mod event;
mod function;
mod graph;
mod handle;
mod host_memory;
mod ipc;
mod launch;
mod module;
mod operation;
mod pool;
mod programs;
mod queue;
mod stream;
mod texture;
mod tools;
mod transfer;
mod virtual_memory;

use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use allocate::{MemoryType, PointerInfo};
pub use array::{ArrayLayout, Channels};
pub use attributes::{Identity, device_uuid};
pub use console::Console;
pub use copy::{Copy, Direction, Fill, Place, Side};
pub use error::{ERRORS, Error, ErrorEntry, Result};
pub use function::FunctionInfo;
pub use graph::{CaptureInfo, CaptureMode, UpdateFailure};
pub use handle::Handle;
pub use host_memory::{Advice, Hints};
pub use ipc::IpcHandle;
pub use launch::KernelCall;
pub use operation::{HostCall, Operation};
pub use programs::{Code, Programs};
pub use texture::{Reference, Resource, Sampling, Texture, View};
pub use virtual_memory::GRANULARITY;

use crate::config::{Capability, Config};
use crate::exec::Simd;
use crate::memory::Memory;
use crate::session::Session;
use crate::tools::Tools;
use handle::Table;

/// The unused bytes after each allocation when accesses are checked.
const RED_ZONE: u64 = 512;

/// One process's view of the simulated machine.
pub struct Runtime {
    session: Arc<Session>,
    config: Arc<Config>,
    simd: Simd,
    tools: Tools,
    programs: Arc<Programs>,
    memory: Arc<Memory>,
    state: Mutex<State>,
    /// Signalled when a task ends, an engine comes free or a helper thread has work.
    changed: Condvar,
}

struct State {
    console: console::Speaker,
    /// The visible devices, by ordinal.
    devices: Vec<context::Device>,
    capability: Option<Capability>,
    contexts: Table<context::Context>,
    streams: Table<stream::Stream>,
    events: Table<event::Event>,
    arrays: Table<array::Array>,
    pools: Table<pool::Pool>,
    virtual_memory: virtual_memory::VirtualMemory,
    references: Table<texture::Reference>,
    graphs: graph::Graphs,
    /// Who owns each allocation, by its first address.
    owners: FxHashMap<u64, allocate::Owner>,
    /// The storage of each library's managed variables, which all devices share.
    managed_variables: FxHashMap<(Handle, String), u64>,
    queue: queue::Queue,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    launches: u64,
    streams: u64,
    allocations: u64,
    /// The allocations of device memory that the program asked for, which `--fail-alloc` counts.
    requests: u64,
    /// Live allocations that the host or another process can reach without a call.
    exposed: u64,
    /// Those of them that another process may be able to write.
    shared: u64,
}

/// What CUDA keeps for each host thread.
#[derive(Default)]
pub struct Thread {
    /// 0 until the thread's first call.
    id: u64,
    /// The last is current.
    contexts: SmallVec<[Handle; 4]>,
    /// The device to use while no context is current.
    device: usize,
    capture_mode: CaptureMode,
    /// Whether it stands for a kernel that calls the device runtime.
    is_kernel: bool,
}

/// Which of CUDA's conventions a call follows.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    /// The driver API needs a current context, where the runtime API makes one.
    pub driver: bool,
    /// Whether the null stream means the thread's own default stream.
    pub per_thread: bool,
}

/// One call's hold on the runtime.
pub struct Api<'a> {
    runtime: &'a Arc<Runtime>,
    state: MutexGuard<'a, State>,
    thread: &'a mut Thread,
    dialect: Dialect,
}

impl Runtime {
    /// `visible` is the value of `CUDA_VISIBLE_DEVICES`.
    pub fn new(
        session: Session,
        programs: Arc<Programs>,
        visible: Option<&str>,
        console: Box<dyn Console>,
    ) -> std::result::Result<Arc<Runtime>, String> {
        let (settings, session) = (session.settings.clone(), Arc::new(session));
        let config = Arc::new(settings.config);
        let simd = settings.simd.as_deref().map_or_else(|| Ok(Simd::detect()), Simd::parse)?;
        let tools = Tools::new(&settings.tools, session.folder());
        let visible = attributes::visible_devices(visible, settings.devices);
        let memory =
            Memory::new(visible.len(), config.memory.size.0, if tools.checker.is_some() { RED_ZONE } else { 0 })
                .map_err(|why| {
                    format!("cannot reserve addresses for device memory: {why}; lower memory.size or raise ulimit -v")
                })?;
        let state = State {
            console: console::Speaker::new(console),
            queue: queue::Queue::new(
                visible.len(),
                tools.checker.clone().filter(|checker| checker.kinds.orders_accesses()),
            ),
            devices: visible.into_iter().map(|index| context::Device::new(index, &programs)).collect(),
            capability: config.device.capability,
            contexts: Table::default(),
            streams: Table::default(),
            events: Table::default(),
            arrays: Table::default(),
            pools: Table::default(),
            virtual_memory: Default::default(),
            references: Table::default(),
            graphs: graph::Graphs::default(),
            owners: FxHashMap::default(),
            managed_variables: FxHashMap::default(),
            counts: Counts::default(),
        };
        Ok(Arc::new(Runtime {
            session,
            config,
            simd,
            tools,
            programs,
            memory,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }))
    }

    pub fn enter<'a>(self: &'a Arc<Self>, thread: &'a mut Thread, dialect: Dialect) -> Api<'a> {
        if thread.id == 0 {
            thread.id = self.programs.next_handle().0;
        }
        Api { runtime: self, state: self.state.lock(), thread, dialect }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }
}

impl Api<'_> {
    fn config(&self) -> &Config {
        &self.runtime.config
    }

    fn new_handle(&self) -> Handle {
        self.runtime.programs.next_handle()
    }
}

/// Counts up from 1.
fn next(counter: &mut u64) -> u64 {
    *counter += 1;
    *counter
}
