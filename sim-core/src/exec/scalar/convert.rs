//! `cvt`, between all integer and floating-point types.

use ptx_frontend::ast::Type;

use super::float::{Format, Packed, Rounding};
use super::integer::is_integer;
use super::{Decoded, Modifiers, Scalar, Width, ones};

/// One side of a conversion.
#[derive(Clone, Copy)]
enum Side {
    Integer(Type),
    Float(Packed),
}

impl Side {
    fn from_name(word: &str) -> Option<Side> {
        let float = |ty, format, paired| Some(Side::Float(Packed { ty, format, paired }));
        match word {
            "tf32" => float(Type::B32, Format::TF32, false),
            "e4m3x2" => float(Type::B16, Format::E4M3, true),
            "e5m2x2" => float(Type::B16, Format::E5M2, true),
            _ => match Type::from_name(word)? {
                ty if is_integer(ty) => Some(Side::Integer(ty)),
                ty => Packed::of(ty).map(Side::Float),
            },
        }
    }
}

pub(super) fn decode(m: &mut Modifiers) -> Decoded {
    if m.flag("pack") {
        return pack(m);
    }
    let sides = (m.require("result type", Side::from_name)?, m.require("source type", Side::from_name)?);
    let (sat, ftz) = (m.flag("sat"), m.flag("ftz"));
    Ok(match sides {
        (Side::Integer(to), Side::Integer(from)) if sat => {
            let (to_width, from_width) = (Width::of(to), Width::of(from));
            Scalar::new(to, &[from], move |[a, ..]| to_width.saturate(from_width.number(a)))
        }
        (Side::Integer(to), Side::Integer(from)) => Scalar::new(to, &[from], |[a, ..]| a),
        (Side::Float(Packed { ty, format, paired: false }), Side::Integer(from)) => {
            let rounding = m.require("rounding", Rounding::from_name)?;
            Scalar::new(ty, &[from], move |[a, ..]| {
                let negative = from.is_signed() && (a as i64) < 0;
                let result =
                    format.round_scaled(negative, if negative { a.wrapping_neg() } else { a }, 0, rounding, false);
                if sat { format.saturate(result) } else { result }
            })
        }
        (Side::Integer(to), Side::Float(Packed { ty, format, paired: false })) => {
            let (rounding, width) = (m.require("rounding", integral_rounding)?, Width::of(to));
            let for_nan = if ty == Type::F64 || width.bits == 64 { 1 << (width.bits - 1) } else { 0 };
            Scalar::new(to, &[ty], move |[a, ..]| match rounding.to_integer(format.value(format.flush(a, ftz))) {
                value if value.is_nan() => for_nan,
                value if to == Type::U64 => value as u64,
                value => width.saturate((value as i64).into()),
            })
        }
        (Side::Float(to), Side::Float(from)) => between_floats(m, to, from, sat, ftz),
        _ => return Err("pairs do not convert to or from integers".to_owned()),
    })
}

fn integral_rounding(word: &str) -> Option<Rounding> {
    Rounding::from_name(word.strip_suffix('i')?)
}

fn between_floats(m: &mut Modifiers, to: Packed, from: Packed, sat: bool, ftz: bool) -> Scalar {
    let integral = m.find(integral_rounding);
    let rounding = if m.flag("rna") { Rounding::NearestAway } else { m.find(Rounding::from_name).unwrap_or_default() };
    let (relu, finite) = (m.flag("relu"), m.flag("satfinite"));
    let (source, target) = (from.format, to.format);
    // Only `f32` is flushed, on either side, and not on its way to `f16`.
    let flush_source = ftz && source == Format::F32 && target != Format::F16;
    let flush_result = ftz && target == Format::F32;
    // Hardware has no instruction for these conversions. They move bits, and so leave a NaN as it is.
    let is_shift = source == target && source.bits() > 16 || (source, target) == (Format::BF16, Format::F32);
    if is_shift && integral.is_none() && !(sat || ftz || relu || finite) {
        return Scalar::new(to.ty, &[from.ty], move |[a, ..]| a << (target.bits() - source.bits()));
    }
    let convert_nan = move |x: u64| match (source, target) {
        (Format::F64, _) | (_, Format::F64) => {
            target.quiet_nan_from(source, if flush_source { source.nan() } else { x })
        }
        (_, Format::TF32) if rounding == Rounding::NearestAway => (x >> 13) - u64::from(finite),
        _ => target.nan(),
    };
    let convert = move |x: u64| {
        let value = source.value(source.flush(x, flush_source));
        if value.is_nan() && !sat {
            return convert_nan(x);
        }
        let mut result = target.round(integral.map_or(value, |mode| mode.to_integer(value)), rounding, flush_result);
        if finite && target.magnitude(result) == target.infinity {
            result -= 1;
        }
        match result {
            _ if sat => target.saturate(result),
            _ if relu => target.relu(result),
            _ => result,
        }
    };
    let (source_bits, target_bits) = (source.bits(), target.bits());
    match (to.paired, from.paired) {
        (true, true) => Scalar::new(to.ty, &[from.ty], move |[a, ..]| {
            convert(a >> source_bits) << target_bits | convert(a & ones(source_bits))
        }),
        (true, false) => Scalar::new(to.ty, &[from.ty; 2], move |[a, b, ..]| convert(a) << target_bits | convert(b)),
        _ => {
            let padding = to.ty.bytes() * 8 - target_bits;
            Scalar::new(to.ty, &[from.ty], move |[a, ..]| convert(a) << padding)
        }
    }
}

/// `cvt.pack`: two saturated integers side by side, below as much of a third operand as fits.
fn pack(m: &mut Modifiers) -> Decoded {
    let field = m.require("field type", |word| {
        let bits = word.strip_prefix(['u', 's'])?.parse().ok().filter(|bits| matches!(bits, 2 | 4 | 8 | 16))?;
        Some(Width::new(bits, word.starts_with('s')))
    })?;
    m.flag("sat");
    m.flag("s32");
    let inputs = &[Type::S32, Type::S32, Type::B32][..2 + usize::from(m.flag("b32"))];
    let narrow = move |x: u64| field.saturate((x as i64).into()) & ones(field.bits);
    Ok(Scalar::new(Type::U32, inputs, move |[a, b, c, _]| (c << field.bits | narrow(a)) << field.bits | narrow(b)))
}
