//! Arrays, and the driver's way to describe a texel.

use sim_core::runtime::cuda::{ArrayLayout, Channels};

use crate::api::prelude::*;

/// Each `CUarray_format`, with its kind of channel and its bits.
const FORMATS: [(u32, i32, i32); 8] = [
    (0x01, 1, 8),
    (0x02, 1, 16),
    (0x03, 1, 32),
    (0x08, 0, 8),
    (0x09, 0, 16),
    (0x0a, 0, 32),
    (0x10, 2, 16),
    (0x20, 2, 32),
];

/// A `CUarray_format` and a number of channels.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Texel {
    pub format: u32,
    pub count: u32,
}

impl Texel {
    pub fn channels(self) -> Result<Channels> {
        let &(_, kind, bits) =
            FORMATS.iter().find(|known| known.0 == self.format && self.count <= 4).ok_or(Error::InvalidValue)?;
        Ok(Channels { bits: std::array::from_fn(|channel| if channel < self.count as usize { bits } else { 0 }), kind })
    }

    pub fn of(channels: Channels) -> Texel {
        let format = FORMATS.iter().find(|&&(_, kind, bits)| (kind, bits) == (channels.kind, channels.bits[0]));
        Texel {
            format: format.map_or(0, |known| known.0),
            count: channels.bits.iter().filter(|&&bits| bits > 0).count() as u32,
        }
    }
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Flat {
    pub width: u64,
    pub height: u64,
    pub texel: Texel,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Deep {
    extent: [u64; 3],
    texel: Texel,
    flags: u32,
}

fn create(array: Ptr<Handle>, description: Result<Deep>, mipmaps: Option<u32>) -> Status {
    call(|api| {
        let Deep { extent, texel, flags } = description?;
        array.fill(|| api.create_array(ArrayLayout { channels: texel.channels()?, extent, flags }, mipmaps))
    })
}

pub extern "C" fn cuArrayCreate_v2(array: Ptr<Handle>, description: Ptr<Flat>) -> Status {
    create(
        array,
        description.get().map(|Flat { width, height, texel }| Deep { extent: [width, height, 0], texel, flags: 0 }),
        None,
    )
}

pub extern "C" fn cuArray3DCreate_v2(array: Ptr<Handle>, description: Ptr<Deep>) -> Status {
    create(array, description.get(), None)
}

pub extern "C" fn cuMipmappedArrayCreate(array: Ptr<Handle>, description: Ptr<Deep>, levels: u32) -> Status {
    create(array, description.get(), Some(levels))
}

pub extern "C" fn cuArrayGetDescriptor_v2(description: Ptr<Flat>, array: Handle) -> Status {
    call(|api| {
        let ArrayLayout { channels, extent: [width, height, _], .. } = api.array_layout(array)?;
        description.set(Flat { width, height, texel: Texel::of(channels) })
    })
}

pub extern "C" fn cuArray3DGetDescriptor_v2(description: Ptr<Deep>, array: Handle) -> Status {
    call(|api| {
        let ArrayLayout { channels, extent, flags } = api.array_layout(array)?;
        description.set(Deep { extent, texel: Texel::of(channels), flags })
    })
}
