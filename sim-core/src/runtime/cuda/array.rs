//! CUDA arrays and mipmapped arrays. Their texels lie in device memory, row after row.

use super::{Api, Error, Handle, Result};
use crate::exec::image::{ChannelKind, Format, Level, Shape};
use crate::memory::Kind;

const LAYERED: u32 = 0x1;
const SURFACE: u32 = 0x2;
const CUBEMAP: u32 = 0x4;
const GATHER: u32 = 0x8;
/// No dimension of any array is longer.
const MAX_EXTENT: u64 = 131072;

/// A texel's layout, as `cudaChannelFormatDesc` gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Channels {
    pub bits: [i32; 4],
    /// 0 signed, 1 unsigned, 2 float.
    pub kind: i32,
}

/// An array as the program described it. A dimension that is absent is 0.
#[derive(Clone, Copy)]
pub struct ArrayLayout {
    pub channels: Channels,
    pub extent: [u64; 3],
    pub flags: u32,
}

#[derive(Clone)]
pub(super) struct Array {
    pub context: Handle,
    pub layout: ArrayLayout,
    pub format: Format,
    pub shape: Shape,
    pub levels: Vec<Level>,
    /// For a mipmapped array, the plain array that stands for each level.
    views: Vec<Handle>,
    /// Whether this is such a level, which owns no memory.
    is_view: bool,
}

impl Channels {
    pub(super) fn format(&self) -> Result<Format> {
        let (bits, channels) = (self.bits[0], self.bits.iter().take_while(|&&bits| bits == self.bits[0]).count());
        let kind = match (self.kind, bits) {
            (0, 8 | 16 | 32) => ChannelKind::Signed,
            (1, 8 | 16 | 32) => ChannelKind::Unsigned,
            (2, 16 | 32) => ChannelKind::Float,
            _ => return Err(Error::InvalidChannels),
        };
        Error::InvalidChannels.unless(channels != 3 && self.bits[channels..].iter().all(|&bits| bits == 0))?;
        Ok(Format { kind, bits: bits as u32, channels: channels as u32 })
    }

    pub fn bytes(&self) -> Result<u64> {
        self.format().map(|format| format.bytes().into())
    }
}

impl ArrayLayout {
    fn shape(&self) -> Option<Shape> {
        let [width, height, depth] = self.extent;
        let shape = match (self.flags & (LAYERED | CUBEMAP), height, depth) {
            (0, 0, 0) => Shape::Row,
            (0, 1.., 0) => Shape::Plane,
            (0, 1.., 1..) => Shape::Volume,
            (LAYERED, 0, 1..) => Shape::LayeredRows,
            (LAYERED, 1.., 1..) => Shape::LayeredPlanes,
            (CUBEMAP, _, 6) if width == height => Shape::Cube,
            (5, _, 1..) if width == height && depth % 6 == 0 => Shape::LayeredCubes,
            _ => return None,
        };
        let known_flags = self.flags <= LAYERED | SURFACE | CUBEMAP | GATHER;
        (known_flags && width > 0 && self.extent.iter().all(|&side| side <= MAX_EXTENT)).then_some(shape)
    }

    /// Layers and faces keep their number at every level.
    fn at_level(&self, shape: Shape, level: u32) -> ArrayLayout {
        let shrinks = |axis| self.extent[axis] > 0 && (axis < 2 || shape == Shape::Volume);
        let extent =
            std::array::from_fn(
                |axis| if shrinks(axis) { (self.extent[axis] >> level).max(1) } else { self.extent[axis] },
            );
        ArrayLayout { extent, ..*self }
    }
}

impl Api<'_> {
    /// With a number of `mipmaps`, the array is a mipmapped one.
    pub fn create_array(&mut self, layout: ArrayLayout, mipmaps: Option<u32>) -> Result<Handle> {
        let context = self.context()?;
        self.forbid_during_capture()?;
        if layout.channels.kind > 3 {
            return Err(self.give_up(
                Error::NotSupported,
                "planar, normalised and block-compressed array formats are not simulated",
            ));
        }
        let (format, shape) = (layout.channels.format()?, layout.shape().ok_or(Error::InvalidValue)?);
        let longest =
            layout.extent[..if shape == Shape::Volume { 3 } else { 2 }].iter().fold(1, |all, &side| side.max(all));
        let layouts =
            (0..mipmaps.unwrap_or(1).clamp(1, longest.ilog2() + 1)).map(|level| layout.at_level(shape, level));
        let (mut levels, mut size) = (Vec::new(), 0);
        for layout in layouts.clone() {
            let extent = layout.extent.map(|side| side.max(1) as u32);
            let row_pitch = u64::from(extent[0] * format.bytes());
            let slice_pitch = row_pitch * u64::from(extent[1]);
            levels.push(Level { address: size, extent, row_pitch, slice_pitch });
            size += (slice_pitch * u64::from(extent[2])).next_multiple_of(super::texture::ALIGNMENT);
        }
        self.count_request(size, "an array")?;
        let start = self.reserve(context, size, 1, Kind::Array, "an array")?;
        levels.iter_mut().for_each(|level| level.address += start);
        let mut array = Array { context, layout, format, shape, levels, views: Vec::new(), is_view: false };
        for (layout, level) in layouts.zip(array.levels.clone()).filter(|_| mipmaps.is_some()) {
            let view = Array { context, layout, format, shape, levels: vec![level], views: Vec::new(), is_view: true };
            array.views.push(self.add_array(view));
        }
        Ok(self.add_array(array))
    }

    fn add_array(&mut self, array: Array) -> Handle {
        let handle = self.new_handle();
        self.state.arrays.insert(handle, array)
    }

    pub fn free_array(&mut self, handle: Handle) -> Result {
        let current = self.context()?;
        if handle.is_null() {
            return Ok(());
        }
        let array = self.state.arrays.get(handle)?.clone();
        Error::InvalidValue.unless(!array.is_view)?;
        self.quiesce(current, array.levels[0].address)?;
        for handle in array.views.iter().chain([&handle]) {
            self.state.arrays.0.remove(handle);
        }
        self.release(array.levels[0].address);
        Ok(())
    }

    pub fn array_layout(&self, array: Handle) -> Result<ArrayLayout> {
        Ok(self.state.arrays.get(array)?.layout)
    }

    pub fn array_level(&self, array: Handle, level: u32) -> Result<Handle> {
        self.state.arrays.get(array)?.views.get(level as usize).copied().ok_or(Error::InvalidValue)
    }
}
