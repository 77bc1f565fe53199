//! Virtual memory management: blocks of memory without an address, which a program maps into ranges that it reserves.
//!
//! A block is a part of a file, so it can be mapped twice and by other processes. None of this belongs to a context.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{OwnedFd, RawFd};
use std::sync::Arc;

use super::handle::Table;
use super::{Api, Error, Handle, Result};
use crate::memory::{Allocation, Kind, PAGE, discard_part};

/// What sizes and addresses must be multiples of.
pub const GRANULARITY: u64 = PAGE;

#[derive(Default)]
pub(super) struct VirtualMemory {
    blocks: Table<Block>,
    /// The size of each reserved range, by its start.
    reservations: BTreeMap<u64, u64>,
    mappings: BTreeMap<u64, Mapping>,
    /// The blocks that cannot be exported follow each other in one file, as descriptors are scarce.
    common_file: Option<(Arc<File>, u64)>,
}

struct Block {
    file: Arc<File>,
    offset: u64,
    size: u64,
    device: usize,
    is_shareable: bool,
    /// 0 for an imported block, which its maker pays for.
    charged: u64,
    /// How often the program holds it, and has it mapped. It goes when both are 0.
    holds: u64,
    mappings: u64,
}

struct Mapping {
    size: u64,
    block: Handle,
    /// The `CUmemAccess_flags` of each device.
    access: Vec<u32>,
}

fn check_pages(size: u64) -> Result {
    Error::InvalidValue.unless(size > 0 && size.is_multiple_of(GRANULARITY))
}

impl VirtualMemory {
    /// A block that the program holds.
    fn block(&mut self, handle: Handle) -> Result<&mut Block> {
        self.blocks.0.get_mut(&handle).filter(|block| block.holds > 0).ok_or(Error::InvalidValue)
    }

    fn mapping_at(&self, address: u64) -> Result<&Mapping> {
        let before = self.mappings.range(..=address).next_back();
        before.filter(|(start, it)| address - *start < it.size).map(|(_, it)| it).ok_or(Error::InvalidValue)
    }

    fn is_vacant(&self, start: u64, end: u64) -> bool {
        self.mappings.range(..end).next_back().is_none_or(|(at, mapping)| at + mapping.size <= start)
    }

    /// The starts of the mappings that fill a range exactly.
    fn filling(&self, start: u64, size: u64) -> Result<Vec<u64>> {
        let (mut starts, mut filled) = (Vec::new(), 0);
        while filled < size {
            starts.push(start + filled);
            filled += self.mappings.get(&(start + filled)).ok_or(Error::InvalidValue)?.size;
        }
        Error::InvalidValue.unless(size > 0 && filled == size).map(|()| starts)
    }
}

impl Api<'_> {
    /// The range lies among the addresses of the current device, whichever device's blocks are mapped into it.
    pub fn reserve_addresses(&mut self, size: u64, align: u64) -> Result<u64> {
        check_pages(size)?;
        Error::InvalidValue.unless(align == 0 || align.is_power_of_two())?;
        let device = self.context_mut().map_or(0, |context| context.device);
        let fits = size.checked_add(align).is_some();
        let Some(start) = fits.then(|| self.runtime.memory.device(device).reserve_addresses(size, align)).flatten()
        else {
            let why =
                format!("cannot reserve {size} more bytes of addresses: a device has 256 GiB, or none under ulimit -v");
            return Err(self.explain(Error::OutOfMemory, why));
        };
        self.state.virtual_memory.reservations.insert(start, size);
        Ok(start)
    }

    pub fn free_addresses(&mut self, start: u64, size: u64) -> Result {
        let book = &mut self.state.virtual_memory;
        Error::InvalidValue
            .unless(book.reservations.get(&start) == Some(&size) && book.is_vacant(start, start + size))?;
        book.reservations.remove(&start);
        self.runtime.memory.device_at(start).ok_or(Error::InvalidValue).map(|it| it.free_addresses(start..start + size))
    }

    pub fn create_block(&mut self, size: u64, device: usize, is_shareable: bool) -> Result<Handle> {
        check_pages(size)?;
        self.count_request(size, "cuMemCreate")?;
        let charged = self.charge(device, size, "cuMemCreate")?;
        let place = match is_shareable {
            true => self.shareable_file("block", device, size).map(|file| (Arc::new(file), 0)),
            false => self.extend_common_file(size),
        };
        let (file, offset) = place.inspect_err(|_| self.refund(device, charged))?;
        Ok(self.add_block(Block { file, offset, size, device, is_shareable, charged, holds: 1, mappings: 0 }))
    }

    fn extend_common_file(&mut self, size: u64) -> Result<(Arc<File>, u64)> {
        let (file, length) = match self.state.virtual_memory.common_file.clone() {
            Some(common) => common,
            None => (Arc::new(self.shareable_file("heap", 0, 0)?), 0),
        };
        file.set_len(length + size).map_err(|_| Error::OutOfMemory)?;
        self.state.virtual_memory.common_file = Some((file.clone(), length + size));
        Ok((file, length))
    }

    fn add_block(&mut self, block: Block) -> Handle {
        let handle = self.new_handle();
        self.state.virtual_memory.blocks.insert(handle, block)
    }

    pub fn export_block(&mut self, handle: Handle) -> Result<OwnedFd> {
        let block = self.state.virtual_memory.block(handle)?;
        Error::InvalidValue.unless(block.is_shareable)?;
        block.file.try_clone().map(OwnedFd::from).map_err(|_| Error::OperatingSystem)
    }

    pub fn import_block(&mut self, descriptor: RawFd) -> Result<Handle> {
        let (file, device) = self.open_shareable("block", descriptor)?;
        let (size, file) = (file.metadata().map_err(|_| Error::OperatingSystem)?.len(), Arc::new(file));
        Ok(self.add_block(Block {
            file,
            offset: 0,
            size,
            device,
            is_shareable: true,
            charged: 0,
            holds: 1,
            mappings: 0,
        }))
    }

    /// A block's device, and whether it can be exported.
    pub fn block_properties(&mut self, handle: Handle) -> Result<(usize, bool)> {
        self.state.virtual_memory.block(handle).map(|block| (block.device, block.is_shareable))
    }

    /// Gives the program one more hold on the block that is mapped at an address.
    pub fn retain_block(&mut self, address: u64) -> Result<Handle> {
        let handle = self.state.virtual_memory.mapping_at(address)?.block;
        self.state.virtual_memory.blocks.get_mut(handle)?.holds += 1;
        Ok(handle)
    }

    pub fn release_block(&mut self, handle: Handle) -> Result {
        self.state.virtual_memory.block(handle)?.holds -= 1;
        self.drop_if_unused(handle)
    }

    fn drop_if_unused(&mut self, handle: Handle) -> Result {
        let blocks = &mut self.state.virtual_memory.blocks;
        if blocks.get(handle).map(|block| block.holds + block.mappings)? == 0 {
            let Block { file, offset, size, device, is_shareable, charged, .. } = blocks.remove(handle)?;
            if !is_shareable {
                discard_part(&file, offset..offset + size);
            }
            self.refund(device, charged);
        }
        Ok(())
    }

    pub fn map_block(&mut self, start: u64, size: u64, handle: Handle, offset: u64) -> Result {
        check_pages(size).and(check_pages(start))?;
        let (access, memory) = (vec![0; self.device_count()], &self.runtime.memory);
        let (book, end) = (&mut self.state.virtual_memory, start.checked_add(size).ok_or(Error::InvalidValue)?);
        // The range may cover several reservations, if they are adjacent.
        let reach = |from: u64| book.reservations.range(..=from).next_back().map(|(at, size)| at + size);
        let mut ends = std::iter::successors(Some(start), |&from| reach(from).filter(|&to| to > from));
        Error::InvalidValue.unless(ends.any(|reached| reached >= end) && book.is_vacant(start, end))?;
        let block = book.block(handle)?;
        Error::NotSupported.unless(offset == 0 && size <= block.size)?;
        let allocation = Allocation { start, size, kind: Kind::Mapped, device: block.device };
        let home = memory.device_at(start).ok_or(Error::InvalidValue)?;
        home.map(allocation, &block.file, block.offset).map_err(|_| Error::MapFailed)?;
        block.mappings += 1;
        let is_shareable = block.is_shareable;
        book.mappings.insert(start, Mapping { size, block: handle, access });
        self.own(start, Handle::NULL, 0);
        if is_shareable {
            self.mark_exported(start);
        }
        Ok(())
    }

    /// Like a free, it first waits for the work that may use the range.
    pub fn unmap(&mut self, start: u64, size: u64) -> Result {
        self.drain_users(self.runtime.memory.device_at(start).map(|device| device.index()));
        for start in self.state.virtual_memory.filling(start, size)? {
            let book = &mut self.state.virtual_memory;
            let handle = book.mappings.remove(&start).ok_or(Error::InvalidValue)?.block;
            book.blocks.get_mut(handle)?.mappings -= 1;
            self.release(start);
            self.drop_if_unused(handle)?;
        }
        Ok(())
    }

    /// Kernels fault on a mapping while no device has access. Who has it, and whether to write, is only read back.
    pub fn set_access(&mut self, start: u64, size: u64, device: usize, flags: u32) -> Result {
        let home = self.runtime.memory.device_at(start).ok_or(Error::InvalidValue)?;
        for start in self.state.virtual_memory.filling(start, size)? {
            let mapping = self.state.virtual_memory.mappings.get_mut(&start).ok_or(Error::InvalidValue)?;
            mapping.access[device] = flags;
            home.set_reachable(start..start + mapping.size, mapping.access.iter().any(|&flags| flags != 0));
        }
        if flags != 0 && device != home.index() {
            self.grant_reach(device, home.index());
        }
        Ok(())
    }

    pub fn access(&self, address: u64, device: usize) -> Result<u32> {
        Ok(self.state.virtual_memory.mapping_at(address)?.access[device])
    }
}
