//! CUDA arrays.

use sim_core::runtime::cuda::{ArrayLayout, Channels};

use crate::api::prelude::*;

pub extern "C" fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: i32) -> Channels {
    Channels { bits: [x, y, z, w], kind }
}

fn create(array: Ptr<Handle>, channels: Ptr<Channels>, extent: [u64; 3], flags: u32, mipmaps: Option<u32>) -> Status {
    call(|api| {
        array.fill_or_clear(|| api.create_array(ArrayLayout { channels: channels.get()?, extent, flags }, mipmaps))
    })
}

pub extern "C" fn cudaMallocArray(
    array: Ptr<Handle>,
    channels: Ptr<Channels>,
    width: u64,
    height: u64,
    flags: u32,
) -> Status {
    create(array, channels, [width, height, 0], flags, None)
}

pub extern "C" fn cudaMalloc3DArray(
    array: Ptr<Handle>,
    channels: Ptr<Channels>,
    extent: Triple<u64>,
    flags: u32,
) -> Status {
    create(array, channels, extent.0, flags, None)
}

pub extern "C" fn cudaMallocMipmappedArray(
    array: Ptr<Handle>,
    channels: Ptr<Channels>,
    extent: Triple<u64>,
    levels: u32,
    flags: u32,
) -> Status {
    create(array, channels, extent.0, flags, Some(levels))
}

pub extern "C" fn cudaGetMipmappedArrayLevel(level: Ptr<Handle>, array: Handle, number: u32) -> Status {
    call(|api| level.set(api.array_level(array, number)?))
}

pub extern "C" fn cudaFreeArray(array: Handle) -> Status {
    call(|api| api.free_array(array))
}

pub extern "C" fn cudaArrayGetInfo(
    channels: Ptr<Channels>,
    extent: Ptr<[u64; 3]>,
    flags: Ptr<u32>,
    array: Handle,
) -> Status {
    call(|api| {
        let layout = api.array_layout(array)?;
        channels.offer(layout.channels);
        extent.offer(layout.extent);
        flags.offer(layout.flags);
        Ok(())
    })
}

pub extern "C" fn cudaGetChannelDesc(channels: Ptr<Channels>, array: Handle) -> Status {
    call(|api| channels.set(api.array_layout(array)?.channels))
}
