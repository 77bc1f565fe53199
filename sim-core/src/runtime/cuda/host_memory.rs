//! Pinned, registered and managed memory. All three stay on the host, so advice on migration is only remembered.

use super::{Api, Error, Handle, Operation, Result};
use crate::memory::Kind;

const MAPPED: u32 = 2;
const PINNED_FLAGS: u32 = 0x7;
const REGISTER_FLAGS: u32 = 0xf;
const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
/// Where a device's ordinal is expected: the host, and no place at all.
const HOST: i32 = -1;
const NOWHERE: i32 = -2;

/// What the program has said about a managed allocation, as a whole.
#[derive(Clone, Copy)]
pub struct Hints {
    pub read_mostly: bool,
    pub preferred: i32,
    pub prefetched: i32,
    /// Bit 0 is the host, and bit n + 1 device n.
    pub accessed_by: u64,
}

impl Default for Hints {
    fn default() -> Hints {
        Hints { read_mostly: false, preferred: NOWHERE, prefetched: NOWHERE, accessed_by: 0 }
    }
}

#[derive(Clone, Copy)]
pub enum Advice {
    ReadMostly(bool),
    Preferred(Option<i32>),
    AccessedBy(i32, bool),
}

impl Api<'_> {
    fn allocate_on_host(&mut self, size: u64, kind: Kind, flags: u32) -> Result<u64> {
        let context = self.context()?;
        self.forbid_during_capture()?;
        if size == 0 {
            return Ok(0);
        }
        if kind == Kind::Managed {
            self.count_request(size, "cudaMallocManaged")?;
        }
        // The mapping is lazy, so the kernel would grant far more than the machine could ever back.
        let possible = size <= host_bytes().saturating_add(self.config().memory.size.0);
        let address = possible.then(|| self.runtime.memory.host.allocate(size, kind, self.device_of(context).ok()?));
        let Some(address) = address.flatten() else {
            return Err(self.explain(
                Error::OutOfMemory,
                format!("the host cannot give {size} bytes of pinned or managed memory"),
            ));
        };
        Ok(self.adopt(address, context, flags))
    }

    fn adopt(&mut self, address: u64, context: Handle, flags: u32) -> u64 {
        self.own(address, context, 0);
        self.state.owners.entry(address).and_modify(|owner| owner.flags = flags);
        self.state.counts.exposed += 1;
        address
    }

    pub fn allocate_pinned(&mut self, size: u64, flags: u32) -> Result<u64> {
        Error::InvalidValue.unless(flags <= PINNED_FLAGS)?;
        self.allocate_on_host(size, Kind::Pinned, flags | MAPPED)
    }

    pub fn allocate_managed(&mut self, size: u64, flags: u32) -> Result<u64> {
        Error::InvalidValue.unless(flags == ATTACH_GLOBAL || flags == ATTACH_HOST)?;
        self.allocate_on_host(size, Kind::Managed, flags)
    }

    fn free_on_host(&mut self, address: u64, kind: Kind) -> Result {
        let context = self.context()?;
        self.freeable(address, &[kind])?;
        self.forbid_during_capture()?;
        self.quiesce(context, address).map(|()| self.release(address))
    }

    pub fn free_pinned(&mut self, address: u64) -> Result {
        if address == 0 { self.context().map(drop) } else { self.free_on_host(address, Kind::Pinned) }
    }

    /// # Safety
    /// The range must stay readable and writable until it is unregistered.
    pub unsafe fn register(&mut self, address: u64, size: u64, flags: u32) -> Result {
        let (context, memory) = (self.context()?, &self.runtime.memory);
        let sound = address != 0 && size != 0 && address.checked_add(size).is_some();
        Error::InvalidValue.unless(sound && flags <= REGISTER_FLAGS && memory.device_at(address).is_none())?;
        if memory.allocation(address).is_some_and(|known| known.kind != Kind::Registered) {
            return Err(Error::InvalidValue);
        }
        // SAFETY: passed on from the caller.
        Error::AlreadyRegistered.unless(unsafe { memory.host.register(address, size, self.device_of(context)?) })?;
        self.adopt(address, context, flags | MAPPED);
        self.state.counts.shared += 1;
        Ok(())
    }

    pub fn unregister(&mut self, address: u64) -> Result {
        self.context()?;
        Error::InvalidValue.unless(address != 0)?;
        Error::NotRegistered.unless(self.runtime.memory.allocation(address).is_some())?;
        self.free_on_host(address, Kind::Registered)
    }

    /// The flags of the host memory around an address. It has the same address on the device.
    pub fn host_flags(&mut self, address: u64) -> Result<u32> {
        self.context()?;
        let start = self
            .runtime
            .memory
            .host
            .allocation(address)
            .filter(|it| it.kind != Kind::Managed)
            .ok_or(Error::InvalidValue)?
            .start;
        Ok(self.state.owners.get(&start).map_or(MAPPED, |owner| owner.flags))
    }

    /// The hints of the managed allocation that holds a range. A managed variable keeps none.
    fn hints_mut(&mut self, address: u64, size: u64) -> Result<Option<&mut Hints>> {
        self.context()?;
        let found =
            self.runtime.memory.allocation(address).filter(|it| it.kind == Kind::Managed && it.contains(address, size));
        Ok(self.state.owners.get_mut(&found.ok_or(Error::InvalidValue)?.start).map(|owner| &mut owner.advice))
    }

    pub fn hints(&mut self, address: u64, size: u64) -> Result<Hints> {
        Ok(self.hints_mut(address, size)?.copied().unwrap_or_default())
    }

    fn check_location(&self, location: i32) -> Result {
        if location == HOST { Ok(()) } else { self.device(location).map(drop) }
    }

    pub fn advise(&mut self, address: u64, size: u64, advice: Advice) -> Result {
        if let Advice::Preferred(Some(location)) | Advice::AccessedBy(location, _) = advice {
            self.check_location(location)?;
        }
        Error::InvalidValue.unless(size > 0)?;
        let Some(hints) = self.hints_mut(address, size)? else { return Ok(()) };
        match advice {
            Advice::ReadMostly(on) => hints.read_mostly = on,
            Advice::Preferred(location) => hints.preferred = location.unwrap_or(NOWHERE),
            Advice::AccessedBy(location, true) => hints.accessed_by |= 1 << (location + 1),
            Advice::AccessedBy(location, false) => hints.accessed_by &= !(1 << (location + 1)),
        }
        Ok(())
    }

    pub fn prefetch(&mut self, address: u64, size: u64, location: i32, stream: Handle) -> Result {
        self.check_location(location)?;
        let stream = self.stream_for_work(stream)?;
        if let Some(hints) = self.hints_mut(address, size)? {
            hints.prefetched = location;
        }
        self.submit_resolved(stream, Operation::Empty)
    }
}

/// The host's memory and swap.
fn host_bytes() -> u64 {
    // SAFETY: the struct is plain numbers, and `sysinfo` only fills it in.
    let info = unsafe {
        let mut info: libc::sysinfo = std::mem::zeroed();
        libc::sysinfo(&mut info);
        info
    };
    (info.totalram + info.totalswap).saturating_mul(info.mem_unit.into())
}
