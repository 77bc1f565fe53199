//! The arithmetic on texels: from a format's channels to the words that a fetch returns, alone or blended.

use super::{ChannelKind, Format, Image};
use crate::exec::scalar::float::{Format as Float, Rounding, power_of_two};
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
            ChannelKind::Float if format.bits == 16 => Float::F16.round(value.into(), Rounding::Zero, false),
            _ if is_normalized(image) => {
                width(format).saturate((value.max(-1.0) * unit(format) as f32).round_ties_even() as i128)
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
        16 if image.format.kind == ChannelKind::Float => {
            texel.map(|bits| Float::F32.widen(Float::F16, bits.into()) as u32)
        }
        _ if gives_floats(image) => {
            std::array::from_fn(|channel| Float::F32.nearest(value(image, channel, texel[channel])) as u32)
        }
        _ => texel.map(|bits| width(image.format).extend(bits.into()) as u32),
    }
}

/// What a blend gives when one texel has all the weight.
#[inline]
pub(super) fn blend_alone(image: &Image, texel: Texel) -> [u32; 4] {
    let is_kept = |bits: u32| bits == 0 || f32::from_bits(bits).is_normal();
    if image.format.bits == 32 && texel.into_iter().all(is_kept) {
        return texel;
    }
    blend(image, &[[(FULL_WEIGHT, texel), Default::default(), Default::default(), Default::default()]])
}

/// The four texels around a point in one slice of one level, with their weights.
pub(super) type Quad = [(i64, Texel); 4];

/// The weighted mean of some texels.
pub(super) fn blend(image: &Image, quads: &[Quad]) -> [u32; 4] {
    let mut words = [0; 4];
    for (channel, word) in words.iter_mut().enumerate().take(image.format.channels as usize) {
        let mean = match image.format.kind == ChannelKind::Float || is_srgb(image, channel) {
            true => blend_floats(image, channel, quads),
            false => blend_integers(image.format, channel, quads),
        };
        *word = Float::F32.nearest(mean) as u32;
        if mean.is_nan() && image.format.bits == 16 {
            *word &= !0 << (Float::F32.fraction_bits - Float::F16.fraction_bits);
        }
    }
    words
}

/// A quad's texels are lined up on the greatest, and keep four bits more than their format. The sum is rounded to
/// that format, with ties away from zero.
fn blend_floats(image: &Image, channel: usize, quads: &[Quad]) -> f64 {
    let format = if image.format.bits == 16 { Float::F16 } else { Float::F32 };
    let sum = |quad: &Quad| {
        let terms = quad.map(|(weight, texel)| match value(image, channel, texel[channel]) {
            value if !value.is_finite() => (1.0, value),
            value => (weight as f64, if weight == 0 { 0.0 } else { value }),
        });
        let greatest = libm::frexp(terms.iter().map(|(_, value)| value.abs()).fold(0.0, f64::max)).1;
        let unit = power_of_two(greatest - format.fraction_bits as i32 - 5);
        terms.iter().map(|(weight, value)| weight * (value / unit).trunc()).sum::<f64>() * unit
    };
    let mean = quads.iter().map(sum).sum::<f64>() / FULL_WEIGHT as f64;
    format.value(format.round(mean, Rounding::NearestAway, false))
}

/// Integers are blended to 16 bits.
fn blend_integers(format: Format, channel: usize, quads: &[Quad]) -> f64 {
    let terms =
        quads.as_flattened().iter().map(|&(weight, texel)| weight * width(format).extend(texel[channel].into()) as i64);
    let sum: i64 = terms.sum();
    let steps = match (format.kind, format.bits) {
        (ChannelKind::Unsigned, 8) => (257 * sum + 128) >> 8,
        // Nearly a multiplication by 128/127.
        (_, 8) => sum + (((sum >> 4) + (sum >> 12) + 4) >> 3),
        _ => (sum + 128) >> 8,
    };
    (steps as f64 / unit(Format { bits: 16, ..format })).max(-1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::image::{Sampler, Shape};

    #[test]
    fn srgb_colours_are_near_those_of_a_gpu_and_alpha_is_linear() {
        let format = Format { kind: ChannelKind::Unsigned, bits: 8, channels: 4 };
        let sampler = Sampler { normalized_read: true, srgb: true, ..Sampler::default() };
        let image = Image { format, shape: Shape::Plane, levels: Vec::new(), sampler };
        let got = widen(&image, [16, 128, 242, 51]).map(f32::from_bits);
        for (got, measured) in got.into_iter().zip([0.005188, 0.2158, 0.8867, 0.2]) {
            assert!((got / measured - 1.0).abs() < 0.005, "{got} is not near {measured}");
        }
    }
}
