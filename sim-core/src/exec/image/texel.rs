//! The arithmetic on texels: from a format's channels to the words that a fetch returns, alone or blended.

use super::{ChannelKind, Format, Image};
use crate::exec::scalar::float::Format as Float;
use crate::exec::scalar::{Width, ones};

/// The bits of each channel as stored, and 0 for a channel that the format lacks.
pub(super) type Texel = [u32; 4];

/// What the weights of a blend add up to.
pub(super) const FULL_WEIGHT: i64 = 256;

#[inline]
pub(super) fn unpack(format: Format, bytes: &[u8; 16]) -> Texel {
    let all = u128::from_le_bytes(*bytes);
    std::array::from_fn(|channel| (all >> (channel as u32 * format.bits)) as u32 & ones(format.bits) as u32)
}

fn width(format: Format) -> Width {
    Width::new(format.bits, format.kind == ChannelKind::Signed)
}

fn is_normalized(image: &Image) -> bool {
    image.sampler.normalized_read && image.format.kind != ChannelKind::Float && image.format.bits < 32
}

/// Whether a fetch gives floats, and so can blend.
pub(super) fn gives_floats(image: &Image) -> bool {
    image.format.kind == ChannelKind::Float || is_normalized(image)
}

/// The integer that stands for 1.
fn unit(format: Format) -> f64 {
    ones(format.bits - u32::from(format.kind == ChannelKind::Signed)) as f64
}

/// The border colour, as if it were stored in the texture.
pub(super) fn border(image: &Image) -> Texel {
    let format = image.format;
    std::array::from_fn(|channel| {
        let value = image.sampler.border[channel];
        let bits = match format.kind {
            _ if channel >= format.channels as usize => 0,
            ChannelKind::Float if format.bits == 16 => Float::F16.nearest(value.into()),
            _ if is_normalized(image) => {
                width(format).saturate((f64::from(value.max(-1.0)) * unit(format)).round() as i128)
            }
            _ => value.to_bits().into(),
        };
        (bits & ones(format.bits)) as u32
    })
}

fn value(image: &Image, channel: usize, bits: u32) -> f64 {
    let format = image.format;
    if format.kind == ChannelKind::Float {
        return if format.bits == 16 { Float::F16.value(bits.into()) } else { f32::from_bits(bits).into() };
    }
    match (width(format).number(bits.into()) as f64 / unit(format)).max(-1.0) {
        value if !is_srgb(image, channel) => value,
        value if value <= 0.04045 => value / 12.92,
        value => libm::pow((value + 0.055) / 1.055, 2.4),
    }
}

fn is_srgb(image: &Image, channel: usize) -> bool {
    image.sampler.srgb && channel < 3 && (image.format.kind, image.format.bits) == (ChannelKind::Unsigned, 8)
}

/// What a fetch of one texel returns.
#[inline]
pub(super) fn widen(image: &Image, texel: Texel) -> [u32; 4] {
    match image.format.bits {
        32 => texel,
        _ if gives_floats(image) => {
            std::array::from_fn(|channel| Float::F32.nearest(value(image, channel, texel[channel])) as u32)
        }
        _ => texel.map(|bits| width(image.format).extend(bits.into()) as u32),
    }
}

/// The weighted mean of some texels. Integers are blended with 16 bits.
pub(super) fn blend(image: &Image, texels: &[(i64, Texel)]) -> [u32; 4] {
    let format = image.format;
    std::array::from_fn(|channel| {
        let terms = texels.iter().map(|&(weight, texel)| weight as f64 * value(image, channel, texel[channel]));
        let mean = terms.sum::<f64>() / FULL_WEIGHT as f64;
        let steps = unit(Format { bits: 16, ..format });
        Float::F32.nearest(if format.kind == ChannelKind::Float {
            mean
        } else {
            (mean * steps + 0.5 + 1e-6).floor() / steps
        }) as u32
    })
}
