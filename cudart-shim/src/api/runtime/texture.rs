//! Texture and surface objects.

use sim_core::runtime::cuda::{Channels, Resource, Sampling, Texture, View};

use crate::api::prelude::*;

/// The start of `cudaResourceDesc`, or with the driver's format that of `CUDA_RESOURCE_DESC`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ResourceDescription<F> {
    kind: u32,
    /// An array's handle, or an address.
    base: u64,
    format: F,
    /// The size of linear memory, or the width, height and pitch of pitched memory.
    sizes: [u64; 3],
}

impl<F: Copy + Default> ResourceDescription<F> {
    pub fn resource(self, channels: impl FnOnce(F) -> Result<Channels>) -> Result<Resource> {
        let ResourceDescription { kind, base: address, format, sizes: [width, height, pitch] } = self;
        Ok(match kind {
            0 => Resource::Array(Handle(address)),
            1 => Resource::Mipmapped(Handle(address)),
            2 => Resource::Linear { address, channels: channels(format)?, bytes: width },
            3 => Resource::Pitched { address, channels: channels(format)?, width, height, pitch },
            _ => return Err(Error::InvalidValue),
        })
    }

    pub fn of(resource: Resource, format: impl FnOnce(Channels) -> F) -> Self {
        let (kind, base, channels, sizes) = match resource {
            Resource::Array(array) => (0, array.0, None, [0; 3]),
            Resource::Mipmapped(array) => (1, array.0, None, [0; 3]),
            Resource::Linear { address, channels, bytes } => (2, address, Some(channels), [bytes, 0, 0]),
            Resource::Pitched { address, channels, width, height, pitch } => {
                (3, address, Some(channels), [width, height, pitch])
            }
        };
        ResourceDescription { kind, base, format: channels.map(format).unwrap_or_default(), sizes }
    }
}

type Description = ResourceDescription<Channels>;

/// The fields of a sampler that concern mipmaps, which three structs have in this order.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Mipmapping {
    max_anisotropy: u32,
    filter: u32,
    bias: f32,
    clamp: [f32; 2],
}

impl Mipmapping {
    pub fn sampling(self) -> Sampling {
        let Mipmapping { max_anisotropy, filter: mip_filter, bias: mip_bias, clamp: mip_clamp } = self;
        Sampling { max_anisotropy, mip_filter, mip_bias, mip_clamp, ..Sampling::default() }
    }

    pub fn of(sampling: &Sampling) -> Mipmapping {
        let Sampling { max_anisotropy, mip_filter: filter, mip_bias: bias, mip_clamp: clamp, .. } = *sampling;
        Mipmapping { max_anisotropy, filter, bias, clamp }
    }
}

/// `cudaTextureDesc` up to its border colour, which came with CUDA 8.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SamplerHead {
    address: [u32; 3],
    filter: u32,
    read_mode: u32,
    srgb: u32,
}

/// What follows the border colour, as far as all versions have it.
#[derive(Clone, Copy)]
#[repr(C)]
struct SamplerTail {
    normalized_coordinates: u32,
    mipmapping: Mipmapping,
}

fn sampler_parts(head: Ptr<SamplerHead>) -> (Ptr<[f32; 4]>, Ptr<SamplerTail>) {
    let border = head.at(1).cast::<[f32; 4]>();
    if Export::current().before(8000) { (Ptr::NULL, border.cast()) } else { (border, border.at(1).cast()) }
}

pub extern "C" fn cudaCreateTextureObject(
    object: Ptr<u64>,
    resource: Ptr<Description>,
    sampler: Ptr<SamplerHead>,
    view: Ptr<View>,
) -> Status {
    call(|api| {
        let (head, (border, tail)) = (sampler.get()?, sampler_parts(sampler));
        let sampling = Sampling {
            address: head.address,
            filter: head.filter,
            normalized_read: head.read_mode != 0,
            srgb: head.srgb != 0,
            border: border.get().unwrap_or_default(),
            normalized_coordinates: tail.get()?.normalized_coordinates != 0,
            ..tail.get()?.mipmapping.sampling()
        };
        let texture =
            Texture { resource: resource.get()?.resource(Ok)?, sampling: Some(sampling), view: view.get().ok() };
        object.fill(|| api.create_texture(texture))
    })
}

pub extern "C" fn cudaGetTextureObjectTextureDesc(sampler: Ptr<SamplerHead>, object: u64) -> Status {
    call(|api| {
        let (sampling, (border, tail)) =
            (api.texture(object)?.sampling.ok_or(Error::InvalidValue)?, sampler_parts(sampler));
        let Sampling { address, filter, normalized_read, srgb, normalized_coordinates, .. } = sampling;
        sampler.set(SamplerHead { address, filter, read_mode: normalized_read.into(), srgb: srgb.into() })?;
        border.offer(sampling.border);
        tail.set(SamplerTail {
            normalized_coordinates: normalized_coordinates.into(),
            mipmapping: Mipmapping::of(&sampling),
        })
    })
}

pub extern "C" fn cudaCreateSurfaceObject(object: Ptr<u64>, resource: Ptr<Description>) -> Status {
    // Only an array will do, so the format is never read and the driver's struct serves as well.
    call(|api| {
        object.fill(|| {
            api.create_texture(Texture { resource: resource.get()?.resource(Ok)?, sampling: None, view: None })
        })
    })
}

pub extern "C" fn cudaDestroyTextureObject(object: u64) -> Status {
    call(|api| api.destroy_texture(object))
}

pub extern "C" fn cudaGetTextureObjectResourceDesc(resource: Ptr<Description>, object: u64) -> Status {
    call(|api| resource.set(Description::of(api.texture(object)?.resource, |channels| channels)))
}

pub extern "C" fn cudaGetTextureObjectResourceViewDesc(view: Ptr<View>, object: u64) -> Status {
    call(|api| view.set(api.texture(object)?.view.ok_or(Error::InvalidValue)?))
}
