//! Managed memory, and advice on where it should live.

use sim_core::runtime::cuda::{Advice, Operation};

use crate::api::prelude::*;

const HOST: i32 = -1;
const NOWHERE: i32 = -2;

/// `cudaMemLocation`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    kind: u32,
    id: i32,
}

impl Location {
    pub fn of_device(id: i32) -> Location {
        Location { kind: 1, id }
    }

    /// A device's ordinal, or -1 for the host.
    pub fn ordinal(self) -> Result<i32> {
        match self.kind {
            1 => Error::InvalidDevice.unless(self.id >= 0).map(|()| self.id),
            2..=4 => Ok(HOST),
            _ => Err(Error::InvalidValue),
        }
    }
}

pub extern "C" fn cudaMallocManaged(pointer: Ptr<u64>, size: u64, flags: u32) -> Status {
    call(|api| pointer.fill_or_clear(|| api.allocate_managed(size, flags)))
}

fn advise(address: u64, size: u64, advice: u32, location: Result<i32>) -> Status {
    call(|api| {
        let advice = match advice {
            1 | 2 => Advice::ReadMostly(advice == 1),
            3 => Advice::Preferred(Some(location?)),
            4 => Advice::Preferred(None),
            5 | 6 => Advice::AccessedBy(location?, advice == 5),
            _ => return Err(Error::InvalidValue),
        };
        api.advise(address, size, advice)
    })
}

pub extern "C" fn cudaMemAdvise(address: u64, size: u64, advice: u32, device: i32) -> Status {
    advise(address, size, advice, Ok(device))
}

pub extern "C" fn cudaMemAdvise_v2(address: u64, size: u64, advice: u32, location: Location) -> Status {
    advise(address, size, advice, location.ordinal())
}

pub extern "C" fn cudaMemPrefetchAsync(address: u64, size: u64, device: i32, stream: Handle) -> Status {
    call(|api| api.prefetch(address, size, device, stream))
}

pub extern "C" fn cudaMemPrefetchAsync_v2(
    address: u64,
    size: u64,
    location: Location,
    flags: u32,
    stream: Handle,
) -> Status {
    call(|api| {
        Error::InvalidValue.unless(flags == 0).and_then(|()| api.prefetch(address, size, location.ordinal()?, stream))
    })
}

pub extern "C" fn cudaStreamAttachMemAsync(stream: Handle, address: u64, size: u64, flags: u32) -> Status {
    call(|api| {
        Error::InvalidValue.unless(matches!(flags, 1 | 2 | 4))?;
        // Memory cannot belong to the legacy stream alone.
        Error::InvalidValue.unless(flags != 4 || !api.is_legacy_stream(stream)?)?;
        api.hints(address, size)?;
        super::submit(api, stream, Operation::Empty)
    })
}

fn range_attribute(api: &mut Api, data: Ptr<i32>, bytes: usize, attribute: u32, address: u64, size: u64) -> Result {
    let hints = api.hints(address, size)?;
    Error::InvalidValue.unless(bytes == 4 || (attribute == 3 && bytes > 0 && bytes.is_multiple_of(4)))?;
    let kind = |location| if location == NOWHERE { 0 } else { 1 + i32::from(location == HOST) };
    data.set(match attribute {
        1 => hints.read_mostly.into(),
        2 | 6 => hints.preferred,
        4 | 8 => hints.prefetched,
        5 => kind(hints.preferred),
        7 => kind(hints.prefetched),
        3 => {
            let users = (0..64).filter(|bit| hints.accessed_by >> bit & 1 == 1).map(|bit| bit + HOST);
            return data.write(&users.chain(std::iter::repeat(NOWHERE)).take(bytes / 4).collect::<Vec<_>>());
        }
        _ => return Err(Error::InvalidValue),
    })
}

pub extern "C" fn cudaMemRangeGetAttribute(
    data: Ptr<i32>,
    bytes: usize,
    attribute: u32,
    address: u64,
    size: u64,
) -> Status {
    call(|api| range_attribute(api, data, bytes, attribute, address, size))
}

pub extern "C" fn cudaMemRangeGetAttributes(
    data: Ptr<Ptr<i32>>,
    bytes: Ptr<usize>,
    attributes: Ptr<u32>,
    count: usize,
    address: u64,
    size: u64,
) -> Status {
    call(|api| {
        (0..count).try_for_each(|at| {
            range_attribute(api, data.at(at).get()?, bytes.at(at).get()?, attributes.at(at).get()?, address, size)
        })
    })
}
