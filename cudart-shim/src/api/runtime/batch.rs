//! Calls that make many copies or prefetches at once.

use sim_core::runtime::cuda::{Copy, Direction, Place, Side};

use super::{Location, copy_in};
use crate::api::prelude::*;

/// The attributes are hints, but for the order in which sources are read, and every order allows that of a stream.
pub extern "C" fn cudaMemcpyBatchAsync(
    to: Ptr<u64>,
    from: Ptr<u64>,
    sizes: Ptr<u64>,
    count: usize,
    _attributes: u64,
    _indices: u64,
    _attribute_count: usize,
    stream: Handle,
) -> Status {
    call(|api| {
        let one = |at| Ok(Copy::bytes(to.at(at).get()?, from.at(at).get()?, sizes.at(at).get()?, Direction::Inferred));
        (0..count).try_for_each(|at| copy_in(api, Some(stream), one(at)?))
    })
}

/// CUDA 12 also had a place for the index of the copy that failed.
pub extern "C" fn memcpy_batch_12(
    to: Ptr<u64>,
    from: Ptr<u64>,
    sizes: Ptr<u64>,
    count: usize,
    attributes: u64,
    indices: u64,
    attribute_count: usize,
    failed: Ptr<usize>,
    stream: Handle,
) -> Status {
    failed.offer(usize::MAX);
    cudaMemcpyBatchAsync(to, from, sizes, count, attributes, indices, attribute_count, stream)
}

/// `cudaMemcpy3DOperand`: a pointer (1) with the texels of a row and the rows of a slice, or an array (2) with an origin.
#[derive(Clone, Copy)]
#[repr(C)]
struct Operand {
    kind: u32,
    base: u64,
    numbers: [u64; 3],
}

/// `cudaMemcpy3DBatchOp`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BatchedVolume {
    ends: [Operand; 2],
    extent: [u64; 3],
    order_and_flags: [u32; 2],
}

impl BatchedVolume {
    fn describe(self, api: &Api) -> Result<Copy> {
        let array = self.ends.iter().find(|end| end.kind == 2);
        let texel = array.map_or(Ok(1), |end| api.array_layout(Handle(end.base))?.channels.bytes())?;
        let [width, height, depth] = self.extent;
        let or = |given: u64, tight: u64| if given == 0 { tight } else { given };
        let [from, to] = self.ends.map(|Operand { kind, base, numbers: [x, y, z] }| match kind {
            1 => Ok(Side::rows(base, or(x, width).saturating_mul(texel), or(y, height))),
            2 => Ok(Side { place: Place::Array(Handle(base)), origin: [x.saturating_mul(texel), y, z] }),
            _ => Err(Error::InvalidValue),
        });
        Ok(Copy {
            from: from?,
            to: to?,
            extent: [width.saturating_mul(texel), height, depth],
            direction: Direction::Inferred,
        })
    }
}

pub extern "C" fn cudaMemcpy3DBatchAsync(
    count: usize,
    volumes: Ptr<BatchedVolume>,
    flags: u64,
    stream: Handle,
) -> Status {
    call(|api| {
        Error::InvalidValue.unless(flags == 0)?;
        (0..count)
            .try_for_each(|at| volumes.at(at).get()?.describe(api).and_then(|copy| copy_in(api, Some(stream), copy)))
    })
}

pub extern "C" fn memcpy_3d_batch_12(
    count: usize,
    volumes: Ptr<BatchedVolume>,
    failed: Ptr<usize>,
    flags: u64,
    stream: Handle,
) -> Status {
    failed.offer(usize::MAX);
    cudaMemcpy3DBatchAsync(count, volumes, flags, stream)
}

/// Each location applies from the range with its index on. Discarding allows any contents afterwards, the old ones too.
pub extern "C" fn cudaMemPrefetchBatchAsync(
    addresses: Ptr<u64>,
    sizes: Ptr<u64>,
    count: usize,
    locations: Ptr<Location>,
    firsts: Ptr<usize>,
    location_count: usize,
    flags: u64,
    stream: Handle,
) -> Status {
    call(|api| {
        let firsts = firsts.read(location_count)?;
        Error::InvalidValue.unless(flags == 0 && firsts.first() == Some(&0) && firsts.is_sorted())?;
        (0..count).try_for_each(|at| {
            let location = locations.at(firsts.partition_point(|&first| first <= at) - 1).get()?;
            api.prefetch(addresses.at(at).get()?, sizes.at(at).get()?, location.ordinal()?, stream)
        })
    })
}

pub extern "C" fn cudaMemDiscardBatchAsync(addresses: Ptr<u64>, sizes: Ptr<u64>, count: usize) -> Status {
    call(|api| (0..count).try_for_each(|at| api.hints(addresses.at(at).get()?, sizes.at(at).get()?).map(drop)))
}
