//! From coordinates to texels and their weights: address modes, cube faces, mipmap levels and linear filtering.
//!
//! Like hardware, it places coordinates on a grid of 256ths of a texel, and shares out whole-number weights.

use smallvec::SmallVec;

use super::texel::{self, FULL_WEIGHT, Quad, Texel};
use super::{AddressMode, Filter, Image, Level, Shape};
use crate::exec::lanes::{Row, row_of};
use crate::exec::{Trap, WARP_SIZE};

#[derive(Clone, Copy)]
pub(super) struct Position {
    /// The geometry that the instruction names.
    pub shape: Shape,
    pub coordinates: [f64; 3],
    /// Integer coordinates count texels, are never filtered, and give zero outside the texture.
    pub is_integer: bool,
    pub layer: u32,
    pub offset: [i32; 3],
}

pub(super) enum Detail {
    Base,
    Level(f64),
    /// How the coordinates change along the screen's two axes.
    Gradients([[f64; 3]; 2]),
}

/// Which texels a fetch takes.
#[derive(Clone, Copy, PartialEq)]
enum Footprint {
    Nearest,
    /// Clamping limits the coordinate, before the weights are taken.
    Blend,
    /// Clamping limits each texel's index.
    Gather,
}

/// Along one axis: two neighbouring texels (`None` for the border), and the weight of the second.
#[derive(Clone, Copy)]
struct Span {
    indices: [Option<i64>; 2],
    weight: i64,
}

/// Beyond this, an `f32` is an even number far outside any texture, and its size makes no difference.
const FARTHEST: f64 = (1u64 << 30) as f64;

/// A normalised coordinate is cut to a multiple of the inverse of this.
const NORMALIZED_STEPS: f64 = (1u64 << 21) as f64;

/// Without SSE4, `f64::floor` is a call.
#[inline(always)]
fn floor(value: f64) -> i64 {
    value as i64 - i64::from((value as i64) as f64 > value)
}

#[inline(always)]
fn span(coordinate: f64, offset: i32, size: u32, mode: AddressMode, footprint: Footprint) -> Span {
    let size = i64::from(size);
    let steps =
        if footprint == Footprint::Nearest { 256 * floor(coordinate) } else { floor(coordinate * 256.0 + 0.5) - 128 };
    let mut fixed = 256 * i64::from(offset) + steps;
    if mode == AddressMode::Clamp && footprint != Footprint::Gather {
        fixed = fixed.clamp(0, 256 * (size - 1));
    }
    let index = |index: i64| match mode {
        _ if (0..size).contains(&index) => Some(index),
        AddressMode::Clamp => Some(index.clamp(0, size - 1)),
        AddressMode::Wrap => Some(index.rem_euclid(size)),
        AddressMode::Mirror => Some(index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size))),
        AddressMode::Border => None,
    };
    Span { indices: [index(fixed >> 8), index((fixed >> 8) + 1)], weight: fixed & 255 }
}

/// The face that a direction points at, and the normalised coordinates on it.
fn cube_face([x, y, z]: [f64; 3]) -> (u32, [f64; 3]) {
    let (axis, major, s, t) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (2, z, x * z.signum(), -y)
    } else if y.abs() >= x.abs() {
        (1, y, x, z * y.signum())
    } else {
        (0, x, -z * x.signum(), -y)
    };
    (2 * axis + u32::from(major < 0.0), [s, t, 0.0].map(|along| (along / major.abs() + 1.0) / 2.0))
}

/// The address of the texel that each lane takes, for the lanes that take only one and from inside the texture, and
/// otherwise 0. The texture must have one level and no layers. The flag says whether the texel is still to be blended.
#[inline(always)]
pub(super) fn lone_texels(image: &Image, coordinates: &[Row<u64>]) -> (Row<u64>, bool) {
    let (level, blends) = (&image.levels[0], texel::gives_floats(image) && image.sampler.filter == Filter::Linear);
    let pitches = [image.format.bytes().into(), level.row_pitch, level.slice_pitch];
    let (mut addresses, mut is_lone) = ([level.address; WARP_SIZE], [true; WARP_SIZE]);
    for ((words, size), pitch) in coordinates.iter().zip(level.extent.map(f64::from)).zip(pitches) {
        for lane in 0..WARP_SIZE {
            let mut coordinate = f64::from(f32::from_bits(words[lane] as u32));
            if image.sampler.normalized_coordinates {
                coordinate = (coordinate * NORMALIZED_STEPS).floor() / NORMALIZED_STEPS * size;
            }
            let place = if blends { ((coordinate * 256.0 + 0.5).floor() - 128.0) / 256.0 } else { coordinate.floor() };
            is_lone[lane] &= (place >= 0.0) & (place < size) & (place == place.floor());
            addresses[lane] = addresses[lane].wrapping_add(u64::from(place as u32).wrapping_mul(pitch));
        }
    }
    (row_of(|lane| if is_lone[lane] { addresses[lane] } else { 0 }), blends)
}

/// One lane's use of a texture. `read` fetches the texel at an address.
pub(super) struct Sampling<'a, R> {
    pub image: &'a Image,
    pub read: R,
}

impl<R: FnMut(u64) -> Result<Texel, Trap>> Sampling<'_, R> {
    pub fn sample(&mut self, position: Position, detail: Detail) -> Result<[u32; 4], Trap> {
        let image = self.image;
        let blends = texel::gives_floats(image) && !position.is_integer;
        let footprint =
            if blends && image.sampler.filter == Filter::Linear { Footprint::Blend } else { Footprint::Nearest };
        let detail = self.level_of_detail(detail);
        let detail = if blends && image.sampler.mip_filter == Filter::Linear { detail } else { (detail + 128) & !255 };
        let (level, fraction) = ((detail >> 8) as usize, detail & 255);
        if footprint == Footprint::Nearest && fraction == 0 {
            let level = &image.levels[level];
            let indices = self.spans(position, level, footprint).map(|span| span.indices[0]);
            return Ok(if position.is_integer && indices.contains(&None) {
                [0; 4]
            } else {
                texel::widen(image, self.texel(level, indices)?)
            });
        }
        let mut quads = SmallVec::<[Quad; 4]>::new();
        for (level, weight) in image.levels[level..].iter().zip([FULL_WEIGHT - fraction, fraction]) {
            let [x, y, z] = self.spans(position, level, footprint);
            // A tie goes to the higher texel, except in the split along y of the lower x.
            let split = |whole: i64, span: Span, tie: i64| {
                let higher = (whole * span.weight + 127 + tie) >> 8;
                [(whole - higher, span.indices[0]), (higher, span.indices[1])]
            };
            for (weight, z) in split(weight, z, 1).into_iter().filter(|&(weight, _)| weight != 0) {
                let mut quad = Quad::default();
                // A texel whose weight is only rounded to zero is still read, and counts if it is not finite.
                let [columns, rows] = [x, y].map(|span| if span.weight == 0 { 1 } else { 2 });
                for (side, (weight, x)) in split(weight, x, 1).into_iter().enumerate().take(columns) {
                    for (corner, (weight, y)) in quad[2 * side..][..rows].iter_mut().zip(split(weight, y, side as i64))
                    {
                        *corner = (weight, self.texel(level, [x, y, z])?);
                    }
                }
                quads.push(quad);
            }
        }
        Ok(texel::blend(image, &quads))
    }

    /// One channel of the four texels that linear filtering would blend, anticlockwise from the lower left.
    pub fn gather(&mut self, position: Position, channel: usize) -> Result<[u32; 4], Trap> {
        let level = &self.image.levels[0];
        let [x, y, z] = self.spans(position, level, Footprint::Gather);
        let mut words = [0; 4];
        for (word, (i, j)) in words.iter_mut().zip([(0, 1), (1, 1), (1, 0), (0, 0)]) {
            *word = texel::widen(self.image, self.texel(level, [x.indices[i], y.indices[j], z.indices[0]])?)[channel];
        }
        Ok(words)
    }

    /// In 256ths of a level, within the levels that there are.
    fn level_of_detail(&self, detail: Detail) -> i64 {
        let Image { levels, sampler, .. } = self.image;
        let asked = match detail {
            _ if levels.len() == 1 => return 0,
            Detail::Base => -f64::from(sampler.mip_bias),
            Detail::Level(level) => level,
            Detail::Gradients(gradients) => {
                let squared = |gradient: [f64; 3]| {
                    (0..3).map(|axis| (gradient[axis] * f64::from(levels[0].extent[axis])).powi(2)).sum::<f64>()
                };
                libm::log2(squared(gradients[0]).max(squared(gradients[1]))) / 2.0 + 0.5 / 256.0
            }
        };
        let fixed = |level: f64| (level.clamp(-64.0, 64.0) * 256.0) as i64;
        let limited = (fixed(asked) + fixed(sampler.mip_bias.into()))
            .max(fixed(sampler.mip_min.into()))
            .min(fixed(sampler.mip_max.into()));
        limited.clamp(0, 256 * (levels.len() as i64 - 1))
    }

    /// Without layers, a texture of one dimension acts as one row of two, sampled at y = 0.
    #[inline(always)]
    fn spans(&self, position: Position, level: &Level, footprint: Footprint) -> [Span; 3] {
        let (sampler, shape) = (&self.image.sampler, position.shape);
        let (face, coordinates) =
            if shape.is_cube() { cube_face(position.coordinates) } else { (0, position.coordinates) };
        let normalized = shape.is_cube() || sampler.normalized_coordinates && !position.is_integer;
        let along = |axis: usize| {
            let size = level.extent[axis];
            let mode = match sampler.address[axis] {
                _ if position.is_integer => AddressMode::Border,
                AddressMode::Wrap | AddressMode::Mirror if !normalized => AddressMode::Clamp,
                mode => mode,
            };
            let is_normal = coordinates[axis].abs() >= f32::MIN_POSITIVE.into();
            let coordinate = if is_normal { coordinates[axis].clamp(-FARTHEST, FARTHEST) } else { 0.0 };
            span(
                if normalized {
                    floor(coordinate * NORMALIZED_STEPS) as f64 / NORMALIZED_STEPS * f64::from(size)
                } else {
                    coordinate
                },
                position.offset[axis],
                size,
                mode,
                footprint,
            )
        };
        let (faces, depth) = (if shape.is_cube() { 6 } else { 1 }, level.extent[2]);
        let slice = (position.layer.min((depth / faces).saturating_sub(1)) * faces + face).min(depth - 1);
        let fixed = |index: u32| Span { indices: [Some(index.into()); 2], weight: 0 };
        [
            along(0),
            if shape == Shape::LayeredRows { fixed(0) } else { along(1) },
            if shape == Shape::Volume { along(2) } else { fixed(slice) },
        ]
    }

    #[inline(always)]
    fn texel(&mut self, level: &Level, indices: [Option<i64>; 3]) -> Result<Texel, Trap> {
        let [Some(x), Some(y), Some(z)] = indices else { return Ok(texel::border(self.image)) };
        (self.read)(level.address_of(x * i64::from(self.image.format.bytes()), y, z))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{ChannelKind, Format, Sampler};
    use super::*;

    #[test]
    fn a_lone_texel_is_what_sampling_gives() {
        let (mut rng, mut served) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let (shape, depth) = [(Shape::Plane, 1), (Shape::Volume, 4)][rng.usize(..2)];
            let (kind, bits) =
                [(ChannelKind::Float, 32), (ChannelKind::Float, 16), (ChannelKind::Signed, 8)][rng.usize(..3)];
            let modes = [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
            let sampler = Sampler {
                address: [modes[rng.usize(..4)]; 3],
                filter: [Filter::Point, Filter::Linear][rng.usize(..2)],
                normalized_coordinates: rng.bool(),
                normalized_read: rng.bool(),
                ..Sampler::default()
            };
            let level = Level { address: 512, extent: [7, 8, depth], row_pitch: 64, slice_pitch: 512 };
            let image = Image { format: Format { kind, bits, channels: 1 }, shape, levels: vec![level], sampler };
            let coordinates = level.extent.map(|size| {
                [(); WARP_SIZE].map(|()| {
                    let place =
                        rng.i32(-2..2 * size as i32 + 2) as f32 / 2.0 + [0.0, 0.0, -0.002, 0.001][rng.usize(..4)];
                    u64::from((place / if sampler.normalized_coordinates { size as f32 } else { 1.0 }).to_bits())
                })
            });
            let odd = [0, 1, 1 << 31, 0x7f80_0000, 0x7fc0_0001, rng.u32(..)][rng.usize(..6)];
            let read = |address: u64| {
                let word = if address.is_multiple_of(3) { odd } else { (address as u32).wrapping_mul(0x9e37_79b9) };
                [word >> (32 - bits), 0, 0, 0]
            };
            let (addresses, blends) = lone_texels(&image, &coordinates[..shape.dimensions()]);
            for lane in (0..WARP_SIZE).filter(|&lane| addresses[lane] != 0) {
                let coordinates = coordinates.map(|words| f32::from_bits(words[lane] as u32).into());
                let position = Position { shape, coordinates, is_integer: false, layer: 0, offset: [0; 3] };
                let mut sampling = Sampling { image: &image, read: |address| Ok(read(address)) };
                let finish = if blends { texel::blend_alone } else { texel::widen };
                assert_eq!(sampling.sample(position, Detail::Base).ok(), Some(finish(&image, read(addresses[lane]))));
                served += 1;
            }
        }
        assert!(served > 10000);
    }
}
