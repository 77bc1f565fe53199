//! Devices and their contexts: which is current, how each begins and ends, its limits and its peers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};

use super::device_calls::{Callers, Gateway};
use super::function::Function;
use super::module::Loaded;
use super::texture::Texture;
use super::{Api, Error, Handle, Programs, Result};
use crate::exec::DeviceEnv;
use crate::exec::services::Services;
use crate::memory::{AddressSpace, Kind};

/// Stack size, `printf` buffer, device heap, nesting depth, pending launches, L2 fetch size and persisting L2.
const DEFAULT_LIMITS: [u64; 7] = [1024, 8 << 20, 8 << 20, 2, 2048, 64, 0];
const STACK_LIMIT: usize = 0;
const MAX_STACK: u64 = 512 << 10;
const HEAP_LIMIT: usize = 2;
/// The scheduling flags, of which at most one may be set, and all the flags that there are.
const SCHEDULE_FLAGS: u32 = 0x7;
const ALL_FLAGS: u32 = 0xff;

pub(super) struct Device {
    /// The device's number in the machine, which `CUDA_VISIBLE_DEVICES` does not change.
    pub index: u32,
    /// The primary context keeps its handle across resets.
    primary: Handle,
    primary_flags: u32,
    /// How often the driver API has retained the primary context, and whether the runtime API has.
    retains: u32,
    held_by_runtime: bool,
    pub default_pool: Handle,
    pub current_pool: Handle,
}

impl Device {
    pub fn new(index: u32, programs: &Programs) -> Device {
        let (primary, pool) = (programs.next_handle(), programs.next_handle());
        let (default_pool, current_pool) = (pool, pool);
        Device { index, primary, primary_flags: 0, retains: 0, held_by_runtime: false, default_pool, current_pool }
    }
}

pub(super) struct Context {
    pub device: usize,
    pub env: Arc<DeviceEnv>,
    /// The fault of a kernel, which every later call returns.
    pub sticky: Option<Error>,
    pub legacy_stream: Handle,
    pub thread_streams: FxHashMap<u64, Handle>,
    pub modules: FxHashMap<Handle, Loaded>,
    pub functions: FxHashMap<Handle, Function>,
    pub textures: FxHashMap<u64, Texture>,
    /// The image that each reference is bound to, with its offset, by the address of its variable.
    pub bindings: FxHashMap<u64, (u64, u64)>,
    /// The preferred cache split and shared-memory bank size. They are kept only to be read back.
    pub preferences: [u32; 2],
    pub callers: Callers,
    flags: u32,
    /// How often `cuCtxAttach` has been called and not yet undone.
    attachments: u32,
    peers: FxHashSet<usize>,
    limits: Arc<[AtomicU64; 7]>,
}

impl Api<'_> {
    pub fn device_count(&self) -> usize {
        self.state.devices.len()
    }

    /// Checks an ordinal.
    pub fn device(&self, ordinal: i32) -> Result<usize> {
        usize::try_from(ordinal).ok().filter(|&device| device < self.device_count()).ok_or(Error::InvalidDevice)
    }

    /// The current context as the thread named it, whether or not it is alive.
    pub fn current_context(&self) -> Handle {
        self.thread.contexts.last().copied().unwrap_or_default()
    }

    pub fn current_device(&self) -> Result<usize> {
        match self.current_context() {
            Handle::NULL if self.dialect.driver => Err(Error::InvalidContext),
            Handle::NULL => Ok(self.thread.device),
            context => self.device_of(context).map_err(|_| Error::ContextDestroyed),
        }
    }

    pub fn device_of(&self, context: Handle) -> Result<usize> {
        let primary = || self.state.devices.iter().position(|device| device.primary == context);
        self.state.contexts.get(context).map(|it| it.device).or_else(|_| primary().ok_or(Error::InvalidContext))
    }

    /// The context that a call acts on, which must be free of faults.
    pub fn context(&mut self) -> Result<Handle> {
        let mut handle = self.current_context();
        if self.state.contexts.get(handle).is_err() {
            let device = self.current_device()?;
            Error::ContextDestroyed.unless(!self.dialect.driver)?;
            self.set_device(device);
            handle = self.current_context();
        }
        self.healthy(handle).map(|()| handle)
    }

    pub(super) fn healthy(&self, context: Handle) -> Result {
        self.state.contexts.get(context).map_err(|_| Error::ContextDestroyed)?.sticky.map_or(Ok(()), Err)
    }

    pub(super) fn context_mut(&mut self) -> Result<&mut Context> {
        let context = self.context()?;
        self.state.contexts.get_mut(context)
    }

    pub fn set_device(&mut self, device: usize) {
        let primary = self.hold_primary(device);
        self.thread.device = device;
        self.thread.contexts.pop();
        self.thread.contexts.push(primary);
    }

    /// Does something in a context of a device: the current one if it is of that device, or else the primary one.
    pub fn on_device<T>(&mut self, device: usize, body: impl FnOnce(&mut Self) -> T) -> T {
        let current =
            Some(self.current_context()).filter(|&it| self.state.contexts.get(it).is_ok_and(|it| it.device == device));
        let context = current.unwrap_or_else(|| self.hold_primary(device));
        self.thread.contexts.push(context);
        let outcome = body(self);
        self.thread.contexts.pop();
        outcome
    }

    /// Chooses the device that the thread gets if it never names one.
    pub fn prefer_device(&mut self, device: usize) {
        self.thread.device = device;
    }

    /// The primary context, made if need be, and kept for the runtime API.
    pub fn hold_primary(&mut self, device: usize) -> Handle {
        self.state.devices[device].held_by_runtime = true;
        self.activate_primary(device)
    }

    fn activate_primary(&mut self, device: usize) -> Handle {
        let Device { primary, primary_flags, .. } = self.state.devices[device];
        if self.state.contexts.get(primary).is_err() {
            self.open_context(primary, device, primary_flags);
        }
        primary
    }

    pub fn retain_primary(&mut self, device: usize) -> Handle {
        self.state.devices[device].retains += 1;
        self.activate_primary(device)
    }

    pub fn release_primary(&mut self, device: usize) -> Result {
        let entry = &mut self.state.devices[device];
        entry.retains = entry.retains.checked_sub(1).ok_or(Error::InvalidContext)?;
        if entry.retains == 0 && !entry.held_by_runtime {
            self.reset_primary(device);
        }
        Ok(())
    }

    pub(super) fn primary_of(&self, device: usize) -> Handle {
        self.state.devices[device].primary
    }

    pub fn reset_primary(&mut self, device: usize) {
        self.close_context(self.state.devices[device].primary);
        self.state.devices[device].held_by_runtime = false;
    }

    /// The flags of a primary context, and whether it is active.
    pub fn primary_state(&self, device: usize) -> (u32, bool) {
        let device = &self.state.devices[device];
        (device.primary_flags, self.state.contexts.get(device.primary).is_ok())
    }

    pub fn set_primary_flags(&mut self, device: usize, flags: u32) -> Result {
        check_flags(flags)?;
        let Device { primary, .. } = self.state.devices[device];
        self.state.devices[device].primary_flags = flags;
        if let Ok(context) = self.state.contexts.get_mut(primary) {
            context.flags = flags;
        }
        Ok(())
    }

    pub fn context_flags(&mut self) -> Result<u32> {
        Ok(self.context_mut()?.flags)
    }

    pub fn set_context_flags(&mut self, flags: u32) -> Result {
        check_flags(flags)?;
        self.context_mut().map(|context| context.flags = flags)
    }

    /// Makes a context, and makes it current.
    pub fn create_context(&mut self, device: usize, flags: u32) -> Result<Handle> {
        check_flags(flags)?;
        let handle = self.new_handle();
        self.open_context(handle, device, flags);
        self.thread.contexts.push(handle);
        Ok(handle)
    }

    pub fn destroy_context(&mut self, context: Handle) -> Result {
        let device = self.device_of(context)?;
        Error::InvalidContext.unless(self.state.devices[device].primary != context)?;
        self.close_context(context);
        self.thread.contexts.retain(|entry| *entry != context);
        Ok(())
    }

    pub fn attach_context(&mut self) -> Result<Handle> {
        self.context_mut()?.attachments += 1;
        self.context()
    }

    /// Undoes an attachment, or else the making of the context.
    pub fn detach_context(&mut self, handle: Handle) -> Result {
        match self.state.contexts.get_mut(handle) {
            Ok(Context { attachments: count @ 1.., .. }) => *count -= 1,
            _ => self.destroy_context(handle)?,
        }
        Ok(())
    }

    pub fn push_context(&mut self, context: Handle) -> Result {
        self.device_of(context).map(|_| self.thread.contexts.push(context))
    }

    pub fn pop_context(&mut self) -> Result<Handle> {
        self.thread.contexts.pop().ok_or(Error::InvalidContext)
    }

    /// Replaces the current context. Null only removes it.
    pub fn set_context(&mut self, context: Handle) -> Result {
        if !context.is_null() {
            self.device_of(context)?;
        }
        self.thread.contexts.pop();
        self.thread.contexts.extend(Some(context).filter(|context| !context.is_null()));
        Ok(())
    }

    fn open_context(&mut self, handle: Handle, device: usize, flags: u32) {
        let (runtime, index) = (self.runtime, self.state.devices[device].index);
        let env = Arc::new(DeviceEnv {
            memory: Arc::new(AddressSpace::new(&runtime.memory, device)),
            images: Default::default(),
            services: Services { runtime: Some(Box::new(Gateway::new(runtime, handle))), ..Services::default() },
            sm_count: runtime.config.sm.count,
            warps_per_sm: runtime.config.sm.max_warps,
            clock_hz: runtime.config.clock.core.0,
            simd: runtime.simd,
            tools: runtime.tools.clone(),
        });
        let limits = Arc::new(DEFAULT_LIMITS.map(AtomicU64::new));
        let (heap_limits, memory, session) = (limits.clone(), runtime.memory.clone(), runtime.session.clone());
        env.services.heap.supply(move || {
            let size = heap_limits[HEAP_LIMIT].load(Relaxed);
            session.budget.reserve(index, size).ok()?;
            memory.device(device).allocate(size, 1, Kind::Internal).map(|start| start..start + size)
        });
        runtime.session.budget.attach(index);
        self.cover_all_code();
        let context = Context {
            device,
            env,
            sticky: None,
            legacy_stream: self.open_legacy_stream(handle),
            thread_streams: FxHashMap::default(),
            modules: FxHashMap::default(),
            functions: FxHashMap::default(),
            textures: FxHashMap::default(),
            bindings: FxHashMap::default(),
            preferences: [0, 1],
            callers: Callers::default(),
            flags,
            attachments: 0,
            peers: FxHashSet::default(),
            limits,
        };
        self.state.contexts.insert(handle, context);
    }

    /// Waits for a context's work, and frees all that it owns.
    fn close_context(&mut self, handle: Handle) {
        self.drain(handle);
        // Other contexts may be using its host memory, or its device memory as peers.
        let owned = self.state.owners.iter().filter(|(_, owner)| owner.context == handle).map(|(&address, _)| address);
        if let Some(address) = owned.max_by_key(|&address| self.runtime.memory.device_at(address).is_none()) {
            _ = self.quiesce(handle, address);
        }
        let Ok(context) = self.state.contexts.remove(handle) else { return };
        if let Some(heap) = context.env.services.heap.range() {
            self.runtime.memory.device(context.device).free(heap.start);
            self.runtime.tools.checker.iter().for_each(|checker| checker.freed(heap.start));
            self.runtime.session.budget.release(self.state.devices[context.device].index, heap.end - heap.start);
        }
        self.release_all_of(handle);
        self.state.streams.0.retain(|_, stream| stream.context != handle);
        self.state.events.0.retain(|_, event| event.context != handle);
        self.state.arrays.0.retain(|_, array| array.context != handle);
        self.state.graphs.forget_captures_of(handle);
        self.runtime.programs.remove_owned_by(handle);
    }

    pub fn limit(&mut self, limit: u32) -> Result<u64> {
        Ok(self.context_mut()?.limits.get(limit as usize).ok_or(Error::InvalidValue)?.load(Relaxed))
    }

    pub fn set_limit(&mut self, limit: u32, value: u64) -> Result {
        let total = self.config().memory.size.0;
        let context = self.context_mut()?;
        let slot = context.limits.get(limit as usize).ok_or(Error::InvalidValue)?;
        Error::InvalidValue.unless(limit as usize != HEAP_LIMIT || context.env.services.heap.range().is_none())?;
        Error::InvalidValue.unless(limit as usize != STACK_LIMIT || value <= MAX_STACK)?;
        Error::OutOfMemory.unless(value <= total)?;
        slot.store(value, Relaxed);
        Ok(())
    }

    /// The preferred cache split (0) or bank size (1) of the current context.
    pub fn preference(&mut self, which: usize) -> Result<&mut u32> {
        Ok(&mut self.context_mut()?.preferences[which])
    }

    pub fn set_peer_access(&mut self, peer: usize, enable: bool) -> Result {
        let context = self.context_mut()?;
        Error::PeerUnsupported.unless(peer != context.device || !enable)?;
        match enable {
            true => Error::PeerAlreadyEnabled.unless(context.peers.insert(peer))?,
            false => Error::PeerNotEnabled.unless(context.peers.remove(&peer))?,
        }
        let space = context.env.memory.clone();
        if !enable {
            // Kernels that are queued were launched with the access.
            self.drain(self.current_context());
        }
        space.set_peer(peer, enable);
        Ok(())
    }
}

fn check_flags(flags: u32) -> Result {
    Error::InvalidValue.unless(flags & !ALL_FLAGS == 0 && (flags & SCHEDULE_FLAGS).count_ones() <= 1)
}
