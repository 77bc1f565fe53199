//! Device memory: the budget that it is charged to, who owns each block, and what a pointer is.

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
        let (runtime, index) = (self.runtime, self.state.devices[device].index);
        let (budget, charged) = (&runtime.session.budget, size.checked_next_multiple_of(GRANULE).unwrap_or(u64::MAX));
        let charge = budget.reserve(index, charged).or_else(|_| {
            // Frees that wait in streams may make the room.
            if self.state.owners.values().any(|owner| owner.freed) {
                self.drain(context);
            }
            budget.reserve(index, charged)
        });
        let why = match charge.map(|()| runtime.memory.device(device).allocate(size, align, kind)) {
            Ok(Some(address)) => return Ok(self.own(address, context, charged)),
            Ok(None) => {
                budget.release(index, charged);
                "no free range of addresses is that long".into()
            }
            Err(why) => why.to_string(),
        };
        let gpu = &runtime.config.name;
        Err(self
            .explain(Error::OutOfMemory, format!("{purpose} of {size} bytes failed on device {index} ({gpu}): {why}")))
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
        self.runtime.session.budget.release(self.state.devices[device].index, owner.charged);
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

    /// Frees device or managed memory. Like hardware, it first waits for the device.
    pub fn free(&mut self, address: u64) -> Result {
        let context = self.context()?;
        self.forbid_during_capture()?;
        if address == 0 {
            return Ok(());
        }
        self.freeable(address, &[Kind::Device, Kind::Managed])?;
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
        let home = self.runtime.memory.device_at(address).map(|device| device.index());
        for user in self.state.contexts.select(|it| home.is_none_or(|home| it.env.memory.reaches(home))) {
            self.drain(user);
        }
        self.drain(context);
        self.healthy(context)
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
            Kind::Device | Kind::Variable | Kind::Constant | Kind::Imported => MemoryType::Device,
        };
        let owner = self.state.owners.get(&start);
        let (context, pool, id) =
            owner.map_or_else(Default::default, |it| (it.context, it.pool.unwrap_or_default(), it.id));
        Some(PointerInfo { memory_type, device, start, size, context, pool, id })
    }
}
