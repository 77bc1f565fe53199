//! Allocating device and host memory, asking about pointers, and sharing memory between processes.

use sim_core::runtime::cuda::{IpcHandle, MemoryType};

use super::PitchedPtr;
use crate::api::prelude::*;

/// The device of a pointer that CUDA does not know.
const NO_DEVICE: i32 = -2;

pub extern "C" fn cudaMalloc(pointer: Ptr<u64>, size: u64) -> Status {
    call(|api| pointer.fill_or_clear(|| api.allocate(size)))
}

pub extern "C" fn cudaMallocPitch(pointer: Ptr<u64>, pitch: Ptr<u64>, width: u64, height: u64) -> Status {
    call(|api| {
        pitch.set(0)?;
        pointer.fill_or_clear(|| {
            api.allocate_rows(width, height).and_then(|(address, step)| pitch.set(step).map(|()| address))
        })
    })
}

pub extern "C" fn cudaMalloc3D(pointer: Ptr<PitchedPtr>, Triple([width, rows, depth]): Triple<u64>) -> Status {
    call(|api| {
        pointer.fill(|| {
            let (address, pitch) = api.allocate_rows(width, rows.saturating_mul(depth))?;
            Ok(PitchedPtr { address, pitch, width, rows })
        })
    })
}

pub extern "C" fn cudaFree(address: u64) -> Status {
    call(|api| api.free(address))
}

pub extern "C" fn cudaMemGetInfo(free: Ptr<u64>, total: Ptr<u64>) -> Status {
    call(|api| {
        let (now_free, all) = api.memory_info()?;
        free.offer(now_free);
        total.offer(all);
        Ok(())
    })
}

pub extern "C" fn cudaMallocHost(pointer: Ptr<u64>, size: u64) -> Status {
    cudaHostAlloc(pointer, size, 0)
}

pub extern "C" fn cudaHostAlloc(pointer: Ptr<u64>, size: u64, flags: u32) -> Status {
    call(|api| pointer.fill_or_clear(|| api.allocate_pinned(size, flags)))
}

pub extern "C" fn cudaFreeHost(address: u64) -> Status {
    call(|api| api.free_pinned(address))
}

pub extern "C" fn cudaHostRegister(address: u64, size: u64, flags: u32) -> Status {
    // SAFETY: CUDA asks the same of the program.
    call(|api| unsafe { api.register(address, size, flags) })
}

pub extern "C" fn cudaHostUnregister(address: u64) -> Status {
    call(|api| api.unregister(address))
}

pub extern "C" fn cudaHostGetDevicePointer(pointer: Ptr<u64>, address: u64, flags: u32) -> Status {
    call(|api| Error::InvalidValue.unless(flags == 0).and(api.host_flags(address)).and_then(|_| pointer.set(address)))
}

pub extern "C" fn cudaHostGetFlags(flags: Ptr<u32>, address: u64) -> Status {
    call(|api| flags.fill(|| api.host_flags(address)))
}

pub extern "C" fn cudaGetSymbolAddress(pointer: Ptr<u64>, symbol: Ptr<u8>) -> Status {
    call(|api| pointer.fill(|| Ok(symbol_range(api, symbol)?.0)))
}

pub extern "C" fn cudaGetSymbolSize(size: Ptr<u64>, symbol: Ptr<u8>) -> Status {
    call(|api| size.fill(|| Ok(symbol_range(api, symbol)?.1)))
}

/// The host's twin of a variable or a reference. Before CUDA 5, a string with its name would do too.
pub(super) fn twin(symbol: Ptr<u8>) -> Result<u64> {
    let programs = programs()?;
    let by_name = Export::current().before(5000) && programs.symbol(symbol.address()).is_none();
    Ok(by_name.then(|| programs.twin_named(symbol.name().ok()?)).flatten().unwrap_or(symbol.address()))
}

pub(super) fn symbol_range(api: &mut Api, symbol: Ptr<u8>) -> Result<(u64, u64)> {
    api.symbol(twin(symbol)?)
}

pub extern "C" fn cudaPointerGetAttributes(attributes: Ptr<u32>, address: u64) -> Status {
    call(|api| {
        let (info, version) = (api.pointer_info(address), super::linked_version());
        let kind = info.as_ref().map(|info| info.memory_type);
        Error::InvalidValue.unless(kind.is_some() || version >= 11000)?;
        let (device, number) =
            (info.map_or(NO_DEVICE, |info| info.device as i32) as u32, kind.map_or(0, |kind| kind as u32));
        let words =
            |pointer: u64, present: bool| if present { [pointer as u32, (pointer >> 32) as u32] } else { [0; 2] };
        let pointers = [words(address, kind.is_some()), words(address, kind != Some(MemoryType::Device))].concat();
        // Before CUDA 11, managed memory counted as the device's, with a flag.
        let (old_number, managed) = (number.min(2), u32::from(kind == Some(MemoryType::Managed)));
        attributes.write(&match version {
            ..6000 => [&[old_number, device], &pointers[..]].concat(),
            6000..10000 => [&[old_number, device], &pointers[..], &[managed]].concat(),
            10000..11000 => [&[old_number, number, device, 0], &pointers[..], &[managed]].concat(),
            11000..13000 => [&[number, device], &pointers[..]].concat(),
            13000.. => [&[number, device], &pointers[..], &[0; 16]].concat(),
        })
    })
}

pub extern "C" fn cudaIpcGetMemHandle(handle: Ptr<IpcHandle>, address: u64) -> Status {
    call(|api| handle.fill(|| api.export_memory(address)))
}

pub extern "C" fn cudaIpcOpenMemHandle(pointer: Ptr<u64>, handle: IpcHandle, flags: u32) -> Status {
    call(|api| Error::InvalidValue.unless(flags <= 1).and_then(|()| pointer.fill(|| api.import_memory(handle))))
}

pub extern "C" fn cudaIpcCloseMemHandle(address: u64) -> Status {
    call(|api| api.close_imported(address))
}
