//! Copies and memsets of pitched memory and arrays.

use sim_core::runtime::cuda::{Copy, Fill, Place, Side};

use super::{Queue, copy, copy_in, direction, fill, rows_of};
use crate::api::prelude::*;

/// `cudaPitchedPtr`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PitchedPtr {
    pub address: u64,
    pub pitch: u64,
    pub width: u64,
    pub rows: u64,
}

/// One end of a `cudaMemcpy3DParms`. For an array, the first coordinate counts texels.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct End3D {
    array: Handle,
    origin: [u64; 3],
    pointer: PitchedPtr,
}

/// `cudaMemcpy3DParms`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Copy3D {
    ends: [End3D; 2],
    extent: [u64; 3],
    kind: u32,
}

/// `cudaMemcpy3DPeerParms`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PeerCopy3D {
    from: End3D,
    from_device: i32,
    to: End3D,
    to_device: i32,
    extent: [u64; 3],
}

fn texel_bytes(api: &Api, array: Handle) -> Result<Option<u64>> {
    (!array.is_null()).then(|| api.array_layout(array)?.channels.bytes()).transpose()
}

impl Copy3D {
    pub(super) fn describe(self, api: &Api) -> Result<Copy> {
        let (mut sides, mut texel) = (Vec::new(), None);
        for End3D { array, mut origin, pointer } in self.ends {
            Error::InvalidValue.unless(array.is_null() != (pointer.address == 0))?;
            let own = texel_bytes(api, array)?;
            Error::InvalidValue.unless(own.zip(texel).is_none_or(|(own, other)| own == other))?;
            (texel, origin[0]) = (own.or(texel), origin[0].saturating_mul(own.unwrap_or(1)));
            let linear = Place::Linear { address: pointer.address, pitch: pointer.pitch, rows: pointer.rows };
            sides.push(Side { place: if array.is_null() { linear } else { Place::Array(array) }, origin });
        }
        let [width, height, depth] = self.extent;
        let extent = [width.saturating_mul(texel.unwrap_or(1)), height, depth];
        Ok(Copy { from: sides[0], to: sides[1], extent, direction: direction(self.kind)? })
    }

    pub(super) fn describing(api: &Api, copy: &Copy) -> Result<Copy3D> {
        let mut parameters = Copy3D { ends: Default::default(), extent: copy.extent, kind: copy.direction as u32 };
        for (end, side) in parameters.ends.iter_mut().zip([copy.from, copy.to]) {
            end.origin = side.origin;
            match side.place {
                Place::Linear { address, pitch, rows } => {
                    end.pointer = PitchedPtr { address, pitch, width: copy.extent[0], rows }
                }
                Place::Array(array) => {
                    let texel = texel_bytes(api, array)?.unwrap_or(1);
                    (end.array, end.origin[0], parameters.extent[0]) =
                        (array, side.origin[0] / texel, copy.extent[0] / texel);
                }
            }
        }
        Ok(parameters)
    }
}

impl PeerCopy3D {
    fn describe(self, api: &Api) -> Result<Copy> {
        api.device(self.from_device).and(api.device(self.to_device))?;
        Copy3D { ends: [self.from, self.to], extent: self.extent, kind: 3 }.describe(api)
    }
}

pub extern "C" fn cudaMemcpy3D(parameters: Ptr<Copy3D>) -> Status {
    copy(None, |api| parameters.get()?.describe(api))
}

pub extern "C" fn cudaMemcpy3DAsync(parameters: Ptr<Copy3D>, stream: Handle) -> Status {
    copy(Some(stream), |api| parameters.get()?.describe(api))
}

pub extern "C" fn cudaMemcpy3DPeer(parameters: Ptr<PeerCopy3D>) -> Status {
    copy(None, |api| parameters.get()?.describe(api))
}

pub extern "C" fn cudaMemcpy3DPeerAsync(parameters: Ptr<PeerCopy3D>, stream: Handle) -> Status {
    copy(Some(stream), |api| parameters.get()?.describe(api))
}

fn plane(queue: Queue, to: Side, from: Side, width: u64, height: u64, kind: u32) -> Status {
    copy(queue, |_| Ok(Copy { from, to, extent: [width, height, 1], direction: direction(kind)? }))
}

pub extern "C" fn cudaMemcpy2D(
    to: u64,
    to_pitch: u64,
    from: u64,
    from_pitch: u64,
    width: u64,
    height: u64,
    kind: u32,
) -> Status {
    plane(None, Side::rows(to, to_pitch, height), Side::rows(from, from_pitch, height), width, height, kind)
}

pub extern "C" fn cudaMemcpy2DAsync(
    to: u64,
    to_pitch: u64,
    from: u64,
    from_pitch: u64,
    w: u64,
    h: u64,
    kind: u32,
    stream: Handle,
) -> Status {
    plane(Some(stream), Side::rows(to, to_pitch, h), Side::rows(from, from_pitch, h), w, h, kind)
}

pub extern "C" fn cudaMemcpy2DToArray(
    to: Handle,
    x: u64,
    y: u64,
    from: u64,
    pitch: u64,
    w: u64,
    h: u64,
    kind: u32,
) -> Status {
    plane(None, Side::array(to, x, y), Side::rows(from, pitch, h), w, h, kind)
}

pub extern "C" fn cudaMemcpy2DToArrayAsync(
    to: Handle,
    x: u64,
    y: u64,
    from: u64,
    pitch: u64,
    w: u64,
    h: u64,
    kind: u32,
    stream: Handle,
) -> Status {
    plane(Some(stream), Side::array(to, x, y), Side::rows(from, pitch, h), w, h, kind)
}

pub extern "C" fn cudaMemcpy2DFromArray(
    to: u64,
    pitch: u64,
    from: Handle,
    x: u64,
    y: u64,
    w: u64,
    h: u64,
    kind: u32,
) -> Status {
    plane(None, Side::rows(to, pitch, h), Side::array(from, x, y), w, h, kind)
}

pub extern "C" fn cudaMemcpy2DFromArrayAsync(
    to: u64,
    pitch: u64,
    from: Handle,
    x: u64,
    y: u64,
    w: u64,
    h: u64,
    kind: u32,
    stream: Handle,
) -> Status {
    plane(Some(stream), Side::rows(to, pitch, h), Side::array(from, x, y), w, h, kind)
}

pub extern "C" fn cudaMemcpy2DArrayToArray(
    to: Handle,
    to_x: u64,
    to_y: u64,
    from: Handle,
    x: u64,
    y: u64,
    w: u64,
    h: u64,
    kind: u32,
) -> Status {
    plane(None, Side::array(to, to_x, to_y), Side::array(from, x, y), w, h, kind)
}

/// Copies a run of bytes that goes on in an array's next row when one ends. A linear side needs only its address.
pub fn run(queue: Queue, to: Side, from: Side, mut bytes: u64, kind: u32) -> Status {
    call(|api| {
        let row_bytes = |side: Side| match side.place {
            Place::Array(array) => api.array_layout(array).and_then(|it| Ok(Some(it.extent[0] * it.channels.bytes()?))),
            Place::Linear { .. } => Ok(None),
        };
        let (mut ends, direction) = ([(to, row_bytes(to)?), (from, row_bytes(from)?)], direction(kind)?);
        while bytes > 0 {
            let rooms = ends.map(|(side, row)| row.map_or(bytes, |row| row.saturating_sub(side.origin[0])));
            let width = bytes.min(rooms[0]).min(rooms[1]);
            Error::InvalidValue.unless(width > 0)?;
            let height = if ends.iter().all(|(_, row)| row.is_none_or(|row| row == width)) { bytes / width } else { 1 };
            let [to, from] = ends.each_mut().map(|(side, row)| match (&mut side.place, *row) {
                (Place::Linear { address, .. }, _) => {
                    Side::rows(std::mem::replace(address, *address + width * height), width, height)
                }
                (_, row) => {
                    let (row, end) = (row.unwrap_or(width), side.origin[0] + width * height);
                    std::mem::replace(
                        side,
                        Side { origin: [end % row, side.origin[1].saturating_add(end / row), 0], ..*side },
                    )
                }
            });
            copy_in(api, queue, Copy { from, to, extent: [width, height, 1], direction })?;
            bytes -= width * height;
        }
        Ok(())
    })
}

pub extern "C" fn cudaMemcpyToArray(to: Handle, x: u64, y: u64, from: u64, bytes: u64, kind: u32) -> Status {
    run(None, Side::array(to, x, y), Side::rows(from, 0, 0), bytes, kind)
}

pub extern "C" fn cudaMemcpyToArrayAsync(
    to: Handle,
    x: u64,
    y: u64,
    from: u64,
    bytes: u64,
    kind: u32,
    stream: Handle,
) -> Status {
    run(Some(stream), Side::array(to, x, y), Side::rows(from, 0, 0), bytes, kind)
}

pub extern "C" fn cudaMemcpyFromArray(to: u64, from: Handle, x: u64, y: u64, bytes: u64, kind: u32) -> Status {
    run(None, Side::rows(to, 0, 0), Side::array(from, x, y), bytes, kind)
}

pub extern "C" fn cudaMemcpyFromArrayAsync(
    to: u64,
    from: Handle,
    x: u64,
    y: u64,
    bytes: u64,
    kind: u32,
    stream: Handle,
) -> Status {
    run(Some(stream), Side::rows(to, 0, 0), Side::array(from, x, y), bytes, kind)
}

pub extern "C" fn cudaMemcpyArrayToArray(
    to: Handle,
    to_x: u64,
    to_y: u64,
    from: Handle,
    x: u64,
    y: u64,
    bytes: u64,
    kind: u32,
) -> Status {
    run(None, Side::array(to, to_x, to_y), Side::array(from, x, y), bytes, kind)
}

pub extern "C" fn cudaMemset2D(address: u64, pitch: u64, value: u32, width: u64, height: u64) -> Status {
    fill(None, rows_of(1, address, pitch, value, width, height))
}

pub extern "C" fn cudaMemset2DAsync(
    address: u64,
    pitch: u64,
    value: u32,
    width: u64,
    height: u64,
    stream: Handle,
) -> Status {
    fill(Some(stream), rows_of(1, address, pitch, value, width, height))
}

fn volume(PitchedPtr { address, pitch, rows, .. }: PitchedPtr, value: u32, extent: Triple<u64>) -> Fill {
    Fill { address, pitch, rows, extent: extent.0, value, element: 1 }
}

pub extern "C" fn cudaMemset3D(pointer: PitchedPtr, value: u32, extent: Triple<u64>) -> Status {
    fill(None, volume(pointer, value, extent))
}

pub extern "C" fn cudaMemset3DAsync(pointer: PitchedPtr, value: u32, extent: Triple<u64>, stream: Handle) -> Status {
    fill(Some(stream), volume(pointer, value, extent))
}
