//! Copies and memsets of one dimension, and the frame that all copies share.

use sim_core::runtime::cuda::{Copy, Direction, Fill};

use crate::api::prelude::*;

/// A call's stream. A call without one is synchronous, and uses the default stream.
pub type Queue = Option<Handle>;

pub fn direction(kind: u32) -> Result<Direction> {
    use Direction::*;
    [HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Inferred]
        .get(kind as usize)
        .copied()
        .ok_or(Error::InvalidDirection)
}

pub fn copy_in(api: &mut Api, queue: Queue, copy: Copy) -> Result {
    // SAFETY: CUDA asks the same of the program.
    unsafe { api.copy(queue.unwrap_or_default(), copy, queue.is_some()) }
}

/// The frame of a call that makes one copy.
pub fn copy(queue: Queue, describe: impl FnOnce(&mut Api) -> Result<Copy>) -> Status {
    call(|api| describe(api).and_then(|copy| copy_in(api, queue, copy)))
}

/// The frame of a memset.
pub fn fill(queue: Queue, fill: Fill) -> Status {
    call(|api| api.fill(queue.unwrap_or_default(), fill, queue.is_some()))
}

/// A memset of `height` rows of `width` elements.
pub fn rows_of(element: u32, address: u64, pitch: u64, value: u32, width: u64, height: u64) -> Fill {
    Fill { address, pitch, rows: height, extent: [width.saturating_mul(element.into()), height, 1], value, element }
}

pub extern "C" fn cudaMemcpy(to: u64, from: u64, bytes: u64, kind: u32) -> Status {
    copy(None, |_| Ok(Copy::bytes(to, from, bytes, direction(kind)?)))
}

pub extern "C" fn cudaMemcpyAsync(to: u64, from: u64, bytes: u64, kind: u32, stream: Handle) -> Status {
    copy(Some(stream), |_| Ok(Copy::bytes(to, from, bytes, direction(kind)?)))
}

fn between(api: &Api, to: u64, to_device: i32, from: u64, from_device: i32, bytes: u64) -> Result<Copy> {
    api.device(to_device).and(api.device(from_device)).map(|_| Copy::bytes(to, from, bytes, Direction::DeviceToDevice))
}

pub extern "C" fn cudaMemcpyPeer(to: u64, to_device: i32, from: u64, from_device: i32, bytes: u64) -> Status {
    copy(None, |api| between(api, to, to_device, from, from_device, bytes))
}

pub extern "C" fn cudaMemcpyPeerAsync(
    to: u64,
    to_device: i32,
    from: u64,
    from_device: i32,
    bytes: u64,
    stream: Handle,
) -> Status {
    copy(Some(stream), |api| between(api, to, to_device, from, from_device, bytes))
}

/// The address of a part of a variable, in a copy that must not go in the direction `wrong` or stay on the host.
fn symbol_part(
    api: &mut Api,
    symbol: Ptr<u8>,
    bytes: u64,
    offset: u64,
    kind: u32,
    wrong: Direction,
) -> Result<(u64, Direction)> {
    let ((address, size), direction) = (super::symbol_range(api, symbol)?, direction(kind)?);
    Error::InvalidValue.unless(offset.checked_add(bytes).is_some_and(|end| end <= size))?;
    Error::InvalidDirection.unless(direction != wrong && direction != Direction::HostToHost)?;
    Ok((address + offset, direction))
}

pub(super) fn to_symbol(api: &mut Api, symbol: Ptr<u8>, from: u64, bytes: u64, offset: u64, kind: u32) -> Result<Copy> {
    let (to, direction) = symbol_part(api, symbol, bytes, offset, kind, Direction::DeviceToHost)?;
    Ok(Copy::bytes(to, from, bytes, direction))
}

pub(super) fn from_symbol(api: &mut Api, to: u64, symbol: Ptr<u8>, bytes: u64, offset: u64, kind: u32) -> Result<Copy> {
    let (from, direction) = symbol_part(api, symbol, bytes, offset, kind, Direction::HostToDevice)?;
    Ok(Copy::bytes(to, from, bytes, direction))
}

pub extern "C" fn cudaMemcpyToSymbol(symbol: Ptr<u8>, from: u64, bytes: u64, offset: u64, kind: u32) -> Status {
    copy(None, |api| to_symbol(api, symbol, from, bytes, offset, kind))
}

pub extern "C" fn cudaMemcpyToSymbolAsync(
    symbol: Ptr<u8>,
    from: u64,
    bytes: u64,
    offset: u64,
    kind: u32,
    stream: Handle,
) -> Status {
    copy(Some(stream), |api| to_symbol(api, symbol, from, bytes, offset, kind))
}

pub extern "C" fn cudaMemcpyFromSymbol(to: u64, symbol: Ptr<u8>, bytes: u64, offset: u64, kind: u32) -> Status {
    copy(None, |api| from_symbol(api, to, symbol, bytes, offset, kind))
}

pub extern "C" fn cudaMemcpyFromSymbolAsync(
    to: u64,
    symbol: Ptr<u8>,
    bytes: u64,
    offset: u64,
    kind: u32,
    stream: Handle,
) -> Status {
    copy(Some(stream), |api| from_symbol(api, to, symbol, bytes, offset, kind))
}

pub extern "C" fn cudaMemset(address: u64, value: u32, bytes: u64) -> Status {
    fill(None, rows_of(1, address, bytes, value, bytes, 1))
}

pub extern "C" fn cudaMemsetAsync(address: u64, value: u32, bytes: u64, stream: Handle) -> Status {
    fill(Some(stream), rows_of(1, address, bytes, value, bytes, 1))
}
