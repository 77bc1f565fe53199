//! Texture objects, and the references of modules.

use sim_core::runtime::cuda::{Reference, Resource, Sampling, Texture, View};

use super::{Flat, Texel};
use crate::api::prelude::*;
use crate::api::runtime::{Mipmapping, ResourceDescription};

const READ_AS_INTEGER: u32 = 0x1;
const NORMALIZED_COORDINATES: u32 = 0x2;
const SRGB: u32 = 0x10;

/// The start of `CUDA_TEXTURE_DESC`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DriverSampler {
    address: [u32; 3],
    filter: u32,
    flags: u32,
    mipmapping: Mipmapping,
    border: [f32; 4],
}

fn set_flags(sampling: &mut Sampling, flags: u32) {
    sampling.normalized_read = flags & READ_AS_INTEGER == 0;
    sampling.normalized_coordinates = flags & NORMALIZED_COORDINATES != 0;
    sampling.srgb = flags & SRGB != 0;
}

fn flags_of(sampling: &Sampling) -> u32 {
    let flags = [
        (!sampling.normalized_read, READ_AS_INTEGER),
        (sampling.normalized_coordinates, NORMALIZED_COORDINATES),
        (sampling.srgb, SRGB),
    ];
    flags.into_iter().filter(|&(set, _)| set).map(|(_, flag)| flag).sum()
}

pub extern "C" fn cuTexObjectCreate(
    object: Ptr<u64>,
    resource: Ptr<ResourceDescription<Texel>>,
    sampler: Ptr<DriverSampler>,
    view: Ptr<View>,
) -> Status {
    call(|api| {
        let DriverSampler { address, filter, flags, mipmapping, border } = sampler.get()?;
        let mut sampling = Sampling { address, filter, border, ..mipmapping.sampling() };
        set_flags(&mut sampling, flags);
        let resource = resource.get()?.resource(Texel::channels)?;
        object.fill(|| api.create_texture(Texture { resource, sampling: Some(sampling), view: view.get().ok() }))
    })
}

pub extern "C" fn cuTexObjectGetResourceDesc(resource: Ptr<ResourceDescription<Texel>>, object: u64) -> Status {
    call(|api| resource.set(ResourceDescription::of(api.texture(object)?.resource, Texel::of)))
}

pub extern "C" fn cuTexObjectGetTextureDesc(sampler: Ptr<DriverSampler>, object: u64) -> Status {
    call(|api| {
        let sampling @ Sampling { address, filter, border, .. } =
            api.texture(object)?.sampling.ok_or(Error::InvalidValue)?;
        sampler.set(DriverSampler {
            address,
            filter,
            flags: flags_of(&sampling),
            mipmapping: Mipmapping::of(&sampling),
            border,
        })
    })
}

pub extern "C" fn cuModuleGetTexRef(reference: Ptr<Handle>, module: Handle, name: Ptr<u8>) -> Status {
    call(|api| reference.fill(|| api.find_reference(module, name.name()?)))
}

fn edit(reference: Handle, change: impl FnOnce(&mut Reference)) -> Status {
    call(|api| api.edit_reference(reference, change).map(drop))
}

fn read<T: Copy>(value: Ptr<T>, reference: Handle, get: impl FnOnce(&Reference) -> Option<T>) -> Status {
    call(|api| value.set(get(api.reference(reference)?).ok_or(Error::InvalidValue)?))
}

pub extern "C" fn cuTexRefSetArray(reference: Handle, array: Handle) -> Status {
    call(|api| {
        let channels = api.array_layout(array)?.channels;
        api.edit_reference(reference, |it| (it.resource, it.channels) = (Some(Resource::Array(array)), channels))
            .map(drop)
    })
}

pub extern "C" fn cuTexRefSetAddress_v2(offset: Ptr<u64>, reference: Handle, address: u64, bytes: u64) -> Status {
    let bind = |it: &mut Reference| {
        it.resource = (address != 0).then_some(Resource::Linear { address, channels: it.channels, bytes })
    };
    call(|api| api.edit_reference(reference, bind).map(|bytes| offset.offer(bytes)))
}

pub extern "C" fn cuTexRefSetAddress2D_v3(
    reference: Handle,
    description: Ptr<Flat>,
    address: u64,
    pitch: u64,
) -> Status {
    call(|api| {
        let Flat { width, height, texel } = description.get()?;
        let resource = Resource::Pitched { address, channels: texel.channels()?, width, height, pitch };
        api.edit_reference(reference, |it| it.resource = Some(resource)).map(drop)
    })
}

pub extern "C" fn cuTexRefSetFormat(reference: Handle, format: u32, count: u32) -> Status {
    call(|api| {
        Texel { format, count }
            .channels()
            .and_then(|channels| api.edit_reference(reference, |it| it.channels = channels))
            .map(drop)
    })
}

pub extern "C" fn cuTexRefSetAddressMode(reference: Handle, axis: u32, mode: u32) -> Status {
    call(|api| {
        Error::InvalidValue.unless(axis < 3 && mode < 4)?;
        api.edit_reference(reference, |it| it.sampling.address[axis as usize] = mode).map(drop)
    })
}

pub extern "C" fn cuTexRefSetFilterMode(reference: Handle, filter: u32) -> Status {
    edit(reference, |it| it.sampling.filter = filter)
}

pub extern "C" fn cuTexRefSetMipmapFilterMode(reference: Handle, filter: u32) -> Status {
    edit(reference, |it| it.sampling.mip_filter = filter)
}

pub extern "C" fn cuTexRefSetMipmapLevelBias(reference: Handle, bias: f32) -> Status {
    edit(reference, |it| it.sampling.mip_bias = bias)
}

pub extern "C" fn cuTexRefSetMipmapLevelClamp(reference: Handle, least: f32, most: f32) -> Status {
    edit(reference, |it| it.sampling.mip_clamp = [least, most])
}

pub extern "C" fn cuTexRefSetMaxAnisotropy(reference: Handle, ratio: u32) -> Status {
    edit(reference, |it| it.sampling.max_anisotropy = ratio)
}

pub extern "C" fn cuTexRefSetBorderColor(reference: Handle, color: Ptr<[f32; 4]>) -> Status {
    call(|api| color.get().and_then(|color| api.edit_reference(reference, |it| it.sampling.border = color)).map(drop))
}

pub extern "C" fn cuTexRefSetFlags(reference: Handle, flags: u32) -> Status {
    edit(reference, |it| set_flags(&mut it.sampling, flags))
}

pub extern "C" fn cuTexRefGetArray(array: Ptr<Handle>, reference: Handle) -> Status {
    read(array, reference, |it| if let Resource::Array(array) = it.resource? { Some(array) } else { None })
}

pub extern "C" fn cuTexRefGetAddress_v2(pointer: Ptr<u64>, reference: Handle) -> Status {
    read(pointer, reference, |it| match it.resource? {
        Resource::Linear { address, .. } | Resource::Pitched { address, .. } => Some(address),
        Resource::Array(_) | Resource::Mipmapped(_) => None,
    })
}

pub extern "C" fn cuTexRefGetAddressMode(mode: Ptr<u32>, reference: Handle, axis: u32) -> Status {
    read(mode, reference, |it| it.sampling.address.get(axis as usize).copied())
}

pub extern "C" fn cuTexRefGetFilterMode(filter: Ptr<u32>, reference: Handle) -> Status {
    read(filter, reference, |it| Some(it.sampling.filter))
}

pub extern "C" fn cuTexRefGetFlags(flags: Ptr<u32>, reference: Handle) -> Status {
    read(flags, reference, |it| Some(flags_of(&it.sampling)))
}

pub extern "C" fn cuTexRefGetFormat(format: Ptr<u32>, count: Ptr<u32>, reference: Handle) -> Status {
    call(|api| {
        let texel = Texel::of(api.reference(reference)?.channels);
        format.offer(texel.format);
        count.offer(texel.count);
        Ok(())
    })
}
