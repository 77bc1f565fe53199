//! What a texture or surface handle stands for: texels in device memory, and how they are sampled.

use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChannelKind {
    Signed,
    Unsigned,
    Float,
}

/// The layout of one texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub kind: ChannelKind,
    /// Of each channel: 8, 16 or 32.
    pub bits: u32,
    /// 1, 2 or 4.
    pub channels: u32,
}

impl Format {
    pub fn bytes(self) -> u32 {
        self.bits / 8 * self.channels
    }
}

/// One mipmap level. Texel (x, y, z) is at `address + z * slice_pitch + y * row_pitch + x * format.bytes()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    pub address: u64,
    /// In texels, with 1 for an unused dimension. Layers and cube faces (six a layer) count as depth.
    pub extent: [u32; 3],
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Linear memory, fetched by index. Reads outside it give zero.
    Buffer,
    Row,
    Plane,
    Volume,
    LayeredRows,
    LayeredPlanes,
    Cube,
    LayeredCubes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AddressMode {
    #[default]
    Wrap,
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Filter {
    #[default]
    Point,
    Linear,
}

/// Sampler state as the program gave it. The default matches a zeroed `cudaTextureDesc`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sampler {
    /// Without normalised coordinates, `Wrap` and `Mirror` act as `Clamp`.
    pub address: [AddressMode; 3],
    pub filter: Filter,
    pub normalized_coordinates: bool,
    /// Whether 8-bit and 16-bit integers are read as floats in [0, 1] or [-1, 1].
    pub normalized_read: bool,
    pub srgb: bool,
    pub border: [f32; 4],
    pub mip_filter: Filter,
    pub mip_bias: f32,
    pub mip_min: f32,
    pub mip_max: f32,
}

/// A texture or a surface. A surface ignores the sampler and uses the first level.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Image {
    pub format: Format,
    pub shape: Shape,
    /// The largest first; never empty.
    pub levels: Vec<Level>,
    pub sampler: Sampler,
}

/// The textures and surfaces of one device, by handle. No handle is 0, and none is used twice.
///
/// A `.texref` or `.surfref` variable is a global that holds a handle, so binding a reference stores one there.
#[derive(Debug, Default)]
pub(crate) struct Images(RwLock<Table>);

#[derive(Debug, Default)]
struct Table {
    last_handle: u64,
    images: FxHashMap<u64, Arc<Image>>,
}

impl Images {
    pub fn insert(&self, image: Image) -> u64 {
        let mut table = self.0.write();
        table.last_handle += 1;
        let handle = table.last_handle;
        table.images.insert(handle, Arc::new(image));
        handle
    }

    pub fn get(&self, handle: u64) -> Option<Arc<Image>> {
        self.0.read().images.get(&handle).cloned()
    }

    /// Returns whether the handle was live.
    pub fn remove(&self, handle: u64) -> bool {
        self.0.write().images.remove(&handle).is_some()
    }
}
