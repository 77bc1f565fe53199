//! Texture and surface references, which CUDA had up to 11.8.

use sim_core::runtime::cuda::{Channels, Resource, Sampling, Texture};

use super::{Mipmapping, NORMALIZED_READS};
use crate::api::prelude::*;

/// The start of `textureReference`. Before CUDA 5 its last fields were reserved, and zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reference {
    normalized_coordinates: u32,
    filter: u32,
    address: [u32; 3],
    channels: Channels,
    srgb: u32,
    mipmapping: Mipmapping,
}

/// The address of the device variable that holds a reference's binding.
fn variable(api: &mut Api, reference: u64, unknown: Error) -> Result<u64> {
    api.symbol(reference)
        .map(|(address, _)| address)
        .map_err(|error| if error == Error::InvalidSymbol { unknown } else { error })
}

/// A program that does not ask for the offset must bind an aligned address.
fn bind(offset: Ptr<u64>, reference: Ptr<Reference>, resource: impl FnOnce() -> Result<Resource>) -> Status {
    call(|api| {
        let (variable, state) = (variable(api, reference.address(), Error::InvalidTexture)?, reference.get()?);
        let sampling = Sampling {
            address: state.address,
            filter: state.filter,
            normalized_coordinates: state.normalized_coordinates != 0,
            normalized_read: NORMALIZED_READS.lock().is_ok_and(|all| all.contains(&reference.address())),
            srgb: state.srgb != 0,
            ..state.mipmapping.sampling()
        };
        match api.bind(variable, Some(Texture { resource: resource()?, sampling: Some(sampling), view: None }))? {
            0 if offset.is_null() => Ok(()),
            bytes if !offset.is_null() => offset.set(bytes),
            _ => api.bind(variable, None).and(Err(Error::InvalidValue)),
        }
    })
}

pub extern "C" fn cudaBindTexture(
    offset: Ptr<u64>,
    reference: Ptr<Reference>,
    address: u64,
    channels: Ptr<Channels>,
    bytes: u64,
) -> Status {
    bind(offset, reference, || Ok(Resource::Linear { address, channels: channels.get()?, bytes }))
}

pub extern "C" fn cudaBindTexture2D(
    offset: Ptr<u64>,
    reference: Ptr<Reference>,
    address: u64,
    channels: Ptr<Channels>,
    width: u64,
    height: u64,
    pitch: u64,
) -> Status {
    bind(offset, reference, || Ok(Resource::Pitched { address, channels: channels.get()?, width, height, pitch }))
}

pub extern "C" fn cudaBindTextureToArray(reference: Ptr<Reference>, array: Handle) -> Status {
    bind(Ptr::NULL, reference, || Ok(Resource::Array(array)))
}

pub extern "C" fn cudaUnbindTexture(reference: u64) -> Status {
    call(|api| variable(api, reference, Error::InvalidTexture).and_then(|variable| api.bind(variable, None)).map(drop))
}

pub extern "C" fn cudaGetTextureAlignmentOffset(offset: Ptr<u64>, reference: u64) -> Status {
    call(|api| {
        variable(api, reference, Error::InvalidTexture).and_then(|variable| offset.set(api.binding_offset(variable)?))
    })
}

pub extern "C" fn cudaBindSurfaceToArray(reference: u64, array: Handle) -> Status {
    call(|api| {
        let variable = variable(api, reference, Error::InvalidSurface)?;
        api.bind(variable, Some(Texture { resource: Resource::Array(array), sampling: None, view: None })).map(drop)
    })
}

fn find(reference: Ptr<u64>, symbol: Ptr<u8>, unknown: Error) -> Status {
    call(|api| super::twin(symbol).and_then(|twin| variable(api, twin, unknown).and_then(|_| reference.set(twin))))
}

pub extern "C" fn cudaGetTextureReference(reference: Ptr<u64>, symbol: Ptr<u8>) -> Status {
    find(reference, symbol, Error::InvalidTexture)
}

pub extern "C" fn cudaGetSurfaceReference(reference: Ptr<u64>, symbol: Ptr<u8>) -> Status {
    find(reference, symbol, Error::InvalidSurface)
}
