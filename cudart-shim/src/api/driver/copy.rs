//! Copies and memsets.

use sim_core::runtime::cuda::{Copy, Direction, Operation, Place, Side};

use crate::api::prelude::*;
use crate::api::runtime::{Parameters, copy, fill, rows_of, run};

const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

/// Defines a function and its twin that also takes a stream. The body gets the stream, if there is one, first.
macro_rules! both {
    ($($plain:ident, $in_stream:ident: |$queue:ident, $($name:ident: $kind:ty),*| $body:expr;)*) => {$(
        pub extern "C" fn $plain($($name: $kind),*) -> Status {
            let $queue = None;
            $body
        }

        pub extern "C" fn $in_stream($($name: $kind,)* stream: Handle) -> Status {
            let $queue = Some(stream);
            $body
        }
    )*};
}

fn bytes(queue: Option<Handle>, to: u64, from: u64, count: u64, direction: Direction) -> Status {
    copy(queue, |_| Ok(Copy::bytes(to, from, count, direction)))
}

both! {
    cuMemcpy, cuMemcpyAsync: |queue, to: u64, from: u64, count: u64| bytes(queue, to, from, count, Direction::Inferred);
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: |queue, to: u64, from: u64, count: u64|
        bytes(queue, to, from, count, Direction::HostToDevice);
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: |queue, to: u64, from: u64, count: u64|
        bytes(queue, to, from, count, Direction::DeviceToHost);
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: |queue, to: u64, from: u64, count: u64|
        bytes(queue, to, from, count, Direction::DeviceToDevice);
    cuMemcpyPeer, cuMemcpyPeerAsync: |queue, to: u64, _context: Handle, from: u64, _peer: Handle, count: u64|
        bytes(queue, to, from, count, Direction::DeviceToDevice);
    cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2: |queue, to: Handle, offset: u64, from: u64, count: u64|
        run(queue, Side::array(to, offset, 0), Side::rows(from, 0, 0), count, UNIFIED);
    cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2: |queue, to: u64, from: Handle, offset: u64, count: u64|
        run(queue, Side::rows(to, 0, 0), Side::array(from, offset, 0), count, UNIFIED);
    cuMemcpy2D_v2, cuMemcpy2DAsync_v2: |queue, plane: Ptr<Plane>| copy(queue, |_| plane.get()?.volume().describe());
    cuMemcpy3D_v2, cuMemcpy3DAsync_v2: |queue, volume: Ptr<Volume>| copy(queue, |_| volume.get()?.describe());
    cuMemsetD8_v2, cuMemsetD8Async: |queue, to: u64, value: u8, count: u64|
        fill(queue, rows_of(1, to, 0, value.into(), count, 1));
    cuMemsetD16_v2, cuMemsetD16Async: |queue, to: u64, value: u16, count: u64|
        fill(queue, rows_of(2, to, 0, value.into(), count, 1));
    cuMemsetD32_v2, cuMemsetD32Async: |queue, to: u64, value: u32, count: u64|
        fill(queue, rows_of(4, to, 0, value, count, 1));
    cuMemsetD2D8_v2, cuMemsetD2D8Async: |queue, to: u64, pitch: u64, value: u8, width: u64, height: u64|
        fill(queue, rows_of(1, to, pitch, value.into(), width, height));
    cuMemsetD2D16_v2, cuMemsetD2D16Async: |queue, to: u64, pitch: u64, value: u16, width: u64, height: u64|
        fill(queue, rows_of(2, to, pitch, value.into(), width, height));
    cuMemsetD2D32_v2, cuMemsetD2D32Async: |queue, to: u64, pitch: u64, value: u32, width: u64, height: u64|
        fill(queue, rows_of(4, to, pitch, value, width, height));
}

pub extern "C" fn cuMemcpyAtoA_v2(to: Handle, to_offset: u64, from: Handle, offset: u64, count: u64) -> Status {
    run(None, Side::array(to, to_offset, 0), Side::array(from, offset, 0), count, UNIFIED)
}

pub extern "C" fn cuStreamWriteValue32_v2(stream: Handle, address: u64, value: u32) -> Status {
    cuMemsetD32Async(address, value, 1, stream)
}

/// One end of a `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct PlaneEnd {
    origin: [u64; 2],
    memory: Memory,
    pitch: u64,
}

/// One end of a `CUDA_MEMCPY3D`, or of a `CUDA_MEMCPY3D_PEER`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct VolumeEnd {
    origin: [u64; 3],
    level: u64,
    memory: Memory,
    context: Handle,
    pitch: u64,
    rows: u64,
}

/// A `CUmemorytype`, which says which of the other three counts.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Memory {
    kind: u32,
    host: u64,
    device: u64,
    array: Handle,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plane {
    ends: [PlaneEnd; 2],
    extent: [u64; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Volume {
    ends: [VolumeEnd; 2],
    extent: [u64; 3],
}

impl Plane {
    fn volume(self) -> Volume {
        let end = |PlaneEnd { origin: [x, y], memory, pitch }| VolumeEnd {
            origin: [x, y, 0],
            memory,
            pitch,
            ..Default::default()
        };
        Volume { ends: self.ends.map(end), extent: [self.extent[0], self.extent[1], 1] }
    }
}

impl Volume {
    fn describe(self) -> Result<Copy> {
        let [from, to] = self.ends.map(|VolumeEnd { origin, memory, pitch, rows, .. }| {
            let place = match memory.kind {
                1 => Place::Linear { address: memory.host, pitch, rows },
                DEVICE | UNIFIED => Place::Linear { address: memory.device, pitch, rows },
                ARRAY => Place::Array(memory.array),
                _ => return Err(Error::InvalidValue),
            };
            Ok(Side { place, origin })
        });
        Ok(Copy { from: from?, to: to?, extent: self.extent, direction: Direction::Inferred })
    }
}

impl Parameters for Volume {
    fn operation(self, _: &mut Api) -> Result<Operation> {
        self.describe().map(Operation::Copy)
    }

    fn of(api: &mut Api, node: Handle) -> Result<Volume> {
        let Operation::Copy(copy) = api.node_operation(node)? else { return Err(Error::InvalidValue) };
        let end = |Side { place, origin }| {
            let (memory, pitch, rows) = match place {
                Place::Linear { address, pitch, rows } => {
                    (Memory { kind: UNIFIED, device: address, ..Memory::default() }, pitch, rows)
                }
                Place::Array(array) => (Memory { kind: ARRAY, array, ..Memory::default() }, 0, 0),
            };
            VolumeEnd { origin, memory, pitch, rows, ..VolumeEnd::default() }
        };
        Ok(Volume { ends: [copy.from, copy.to].map(end), extent: copy.extent })
    }
}
