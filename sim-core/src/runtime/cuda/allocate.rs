//! Device memory: the budget that it is charged to, who owns each block, and what a pointer is.

use std::fmt::Display;

use super::{Api, Error, Handle, Result};
use crate::memory::{Allocation, Kind};

/// The unit in which memory is charged, and to which the rows of pitched memory are padded.
const GRANULE: u64 = 512;

pub(super) struct Owner {
    /// Null for memory that outlives every context.
    pub context: Handle,
    pub pool: Option<Handle>,
    /// The flags of host memory.
    pub flags: u32,
    /// Whether another process may have the memory mapped.
    pub exported: bool,
    /// Whether the program has freed it, in a stream that has not got that far.
    pub freed: bool,
    pub advice: super::host_memory::Hints,
    id: u64,
    charged: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryType {
    Host = 1,
    Device = 2,
    Managed = 3,
}

/// What is known of the allocation around a pointer.
pub struct PointerInfo {
    pub memory_type: MemoryType,
    pub device: usize,
    pub start: u64,
    pub size: u64,
    pub context: Handle,
    pub pool: Handle,
    /// A number that no other allocation of the process has.
    pub id: u64,
}

impl Api<'_> {
    /// Takes device memory out of the budget. `purpose` names the request in a message.
    pub(super) fn reserve(&mut self, context: Handle, size: u64, align: u64, kind: Kind, purpose: &str) -> Result<u64> {
        let device = self.device_of(context)?;
        let charged = self.charge(device, size, purpose)?;
        let Some(address) = self.runtime.memory.device(device).allocate(size, align, kind) else {
            self.refund(device, charged);
            return Err(self.out_of_memory(device, size, purpose, "no free range of addresses is that long"));
        };
        Ok(self.own(address, context, charged))
    }

    /// Takes bytes out of a device's budget, and gives their rounded number.
    pub(super) fn charge(&mut self, device: usize, size: u64, purpose: &str) -> Result<u64> {
        let (budget, index) = (&self.runtime.session.budget, self.state.devices[device].index);
        let charged = size.checked_next_multiple_of(GRANULE).unwrap_or(u64::MAX);
        let charge = budget.reserve(index, charged).or_else(|_| {
            // Frees that wait in streams may make the room.
            if self.state.owners.values().any(|owner| owner.freed) {
                self.drain_users(Some(device));
            }
            budget.reserve(index, charged)
        });
        charge.map(|()| charged).map_err(|why| self.out_of_memory(device, size, purpose, why))
    }

    pub(super) fn refund(&self, device: usize, charged: u64) {
        self.runtime.session.budget.release(self.state.devices[device].index, charged);
    }

    fn out_of_memory(&mut self, device: usize, size: u64, purpose: &str, why: impl Display) -> Error {
        let (index, gpu) = (self.state.devices[device].index, &self.runtime.config.name);
        self.explain(Error::OutOfMemory, format!("{purpose} of {size} bytes failed on device {index} ({gpu}): {why}"))
    }

    pub(super) fn own(&mut self, address: u64, context: Handle, charged: u64) -> u64 {
        let (id, advice) = (super::next(&mut self.state.counts.allocations), Default::default());
        let owner = Owner { context, pool: None, flags: 0, exported: false, freed: false, advice, id, charged };
        self.state.owners.insert(address, owner);
        if let Some(checker) = &self.runtime.tools.checker {
            self.runtime.memory.allocation(address).into_iter().for_each(|allocation| checker.allocated(allocation));
        }
        address
    }

    /// Notes that another process may have an allocation mapped.
    pub(super) fn mark_exported(&mut self, start: u64) {
        let state = &mut *self.state;
        if state.owners.get_mut(&start).is_some_and(|owner| !std::mem::replace(&mut owner.exported, true)) {
            state.counts.exposed += 1;
            state.counts.shared += 1;
        }
    }

    /// Counts an allocation that the program asked for, and fails the one that the user chose.
    pub(super) fn count_request(&mut self, size: u64, purpose: &str) -> Result {
        let number = super::next(&mut self.state.counts.requests);
        if self.runtime.session.settings.fail_alloc != Some(number) {
            return Ok(());
        }
        Err(self.explain(Error::OutOfMemory, format!("{purpose} of {size} bytes fails, as --fail-alloc {number} asks")))
    }

    /// Frees any kind of allocation at once.
    pub(super) fn release(&mut self, address: u64) {
        let Some(owner) = self.state.owners.remove(&address) else { return };
        self.runtime.tools.checker.iter().for_each(|checker| checker.freed(address));
        let memory = &self.runtime.memory;
        let freed = memory.device_at(address).map_or_else(|| memory.host.free(address), |device| device.free(address));
        let Some(Allocation { kind, device, size, .. }) = freed else { return };
        self.refund(device, owner.charged);
        let shared = owner.exported || matches!(kind, Kind::Imported | Kind::Registered);
        self.state.counts.exposed -= u64::from(shared || kind.on_host());
        self.state.counts.shared -= u64::from(shared);
        if let Some(pool) = owner.pool.filter(|_| !owner.freed) {
            self.return_to_pool(pool, size);
        }
    }

    pub(super) fn release_all_of(&mut self, context: Handle) {
        let owned = self.state.owners.iter().filter(|(_, owner)| owner.context == context);
        let mut addresses: Vec<u64> = owned.map(|(&address, _)| address).collect();
        addresses.sort_unstable();
        addresses.into_iter().for_each(|address| self.release(address));
    }

    /// Clears memory that has just been reserved.
    pub(super) fn zero(&self, address: u64, size: u64) {
        self.store(address, size, |bytes| {
            // Reading an untouched page costs the host no memory, and writing it would.
            for page in bytes.chunks_mut(4096).filter(|page| page.iter().fold(0, |all, byte| all | byte) != 0) {
                page.fill(0);
            }
        });
    }

    /// Writes to an allocation that no running kernel uses.
    pub(super) fn store(&self, address: u64, size: u64, write: impl FnOnce(&mut [u8])) {
        let memory = &self.runtime.memory;
        if memory.allocation(address).is_some_and(|allocation| allocation.contains(address, size)) {
            // SAFETY: the range is allocated, and nothing else refers to it meanwhile.
            write(unsafe { std::slice::from_raw_parts_mut(memory.host_pointer(address), size as usize) });
        }
    }

    /// A request for nothing gets the null pointer.
    pub fn allocate(&mut self, size: u64) -> Result<u64> {
        let context = self.context()?;
        self.forbid_during_capture()?;
        if size == 0 {
            return Ok(0);
        }
        let purpose = if self.dialect.driver { "cuMemAlloc" } else { "cudaMalloc" };
        self.count_request(size, purpose)?;
        self.reserve(context, size, 1, Kind::Device, purpose)
    }

    /// Returns the address and the pitch.
    pub fn allocate_rows(&mut self, width: u64, rows: u64) -> Result<(u64, u64)> {
        let pitch = width.checked_next_multiple_of(GRANULE).ok_or(Error::OutOfMemory)?;
        Ok((self.allocate(pitch.saturating_mul(rows))?, pitch))
    }

    /// The allocation that starts at `address`, if it is of one of these kinds and the program may free it.
    pub(super) fn freeable(&mut self, address: u64, kinds: &[Kind]) -> Result<Allocation> {
        let found =
            self.runtime.memory.allocation(address).filter(|it| it.start == address && kinds.contains(&it.kind));
        found.filter(|_| self.state.owners.get(&address).is_some_and(|owner| !owner.freed)).ok_or(Error::InvalidValue)
    }

    /// What `cudaFree` may free by this address. What was imported into a pool has its address inside its pages.
    pub(super) fn freeable_on_device(&mut self, address: u64) -> Result<Allocation> {
        let in_pool = |it: &Allocation| self.state.owners.get(&it.start).is_some_and(|owner| owner.pool.is_some());
        match self.runtime.memory.allocation(address).filter(|it| it.kind == Kind::Imported && in_pool(it)) {
            Some(imported) => self.freeable(imported.start, &[Kind::Imported]),
            None => self.freeable(address, &[Kind::Device, Kind::Managed]),
        }
    }

    /// Frees device or managed memory. Like hardware, it first waits for the device.
    pub fn free(&mut self, address: u64) -> Result {
        let context = self.context()?;
        self.forbid_during_capture()?;
        if address == 0 {
            return Ok(());
        }
        let address = self.freeable_on_device(address)?.start;
        self.quiesce(context, address)?;
        if self.state.graphs.owns(address) {
            self.state.graphs.set_live(address, false);
            self.sweep_graph_memory();
        } else {
            self.release(address);
        }
        Ok(())
    }

    /// Waits for all work that may use an allocation. Peers and host memory are in reach of every context.
    pub(super) fn quiesce(&mut self, context: Handle, address: u64) -> Result {
        self.drain_users(self.runtime.memory.device_at(address).map(|device| device.index()));
        self.drain(context);
        self.healthy(context)
    }

    /// Waits for the contexts that reach a device's memory, or the host's.
    pub(super) fn drain_users(&mut self, home: Option<usize>) {
        for user in self.state.contexts.select(|it| home.is_none_or(|home| it.env.memory.reaches(home))) {
            self.drain(user);
        }
    }

    /// Lets a device's contexts reach all of another's memory from now on, as with peer access.
    pub(super) fn grant_reach(&mut self, device: usize, home: usize) {
        self.hold_primary(device);
        let contexts = self.state.contexts.0.values().filter(|context| context.device == device);
        contexts.for_each(|context| context.env.memory.set_peer(home, true));
    }

    /// The free and the total bytes of the current device, counting every process of the run.
    pub fn memory_info(&mut self) -> Result<(u64, u64)> {
        let device = self.context_mut()?.device;
        let (total, used) =
            (self.config().memory.size.0, self.runtime.session.budget.used(self.state.devices[device].index));
        Ok((total.saturating_sub(used), total))
    }

    pub fn pointer_info(&self, address: u64) -> Option<PointerInfo> {
        let Allocation { start, size, kind, device } = self.runtime.memory.allocation(address)?;
        let memory_type = match kind {
            Kind::Array | Kind::Internal => return None,
            Kind::Pinned | Kind::Registered => MemoryType::Host,
            Kind::Managed => MemoryType::Managed,
            Kind::Device | Kind::Variable | Kind::Constant | Kind::Imported | Kind::Mapped => MemoryType::Device,
        };
        let owner = self.state.owners.get(&start);
        let (context, pool, id) =
            owner.map_or_else(Default::default, |it| (it.context, it.pool.unwrap_or_default(), it.id));
        Some(PointerInfo { memory_type, device, start, size, context, pool, id })
    }
}
