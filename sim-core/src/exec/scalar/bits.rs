//! Logic, shifts, bit fields, bit searches and byte permutes.

use ptx_frontend::ast::Type::{self, B32, Pred, S32, U32};

use super::integer::is_integer;
use super::{Decoded, Modifiers, Scalar, Width, ones};

pub(super) fn is_bits(ty: Type) -> bool {
    matches!(ty, Type::B16 | Type::B32 | Type::B64)
}

pub(super) fn decode(opcode: &str, m: &mut Modifiers) -> Decoded {
    let ty = m.ty(|ty| is_bits(ty) || is_integer(ty) || ty == Pred)?;
    let (bits, signed) = (Width::of(ty).bits, ty.is_signed());
    Ok(match opcode {
        "and" => Scalar::new(ty, &[ty, ty], |[a, b, ..]| a & b),
        "or" => Scalar::new(ty, &[ty, ty], |[a, b, ..]| a | b),
        "xor" => Scalar::new(ty, &[ty, ty], |[a, b, ..]| a ^ b),
        "not" => Scalar::new(ty, &[ty], |[a, ..]| !a),
        "cnot" => Scalar::new(ty, &[ty], |[a, ..]| u64::from(a == 0)),
        "shl" => Scalar::new(ty, &[ty, U32], |[a, count, ..]| a.unbounded_shl(count as u32)),
        "shr" => Scalar::new(ty, &[ty, U32], move |[a, count, ..]| shift_right(a, count as u32, signed)),
        "popc" => Scalar::new(U32, &[ty], |[a, ..]| a.count_ones().into()),
        "clz" => Scalar::new(U32, &[ty], move |[a, ..]| (a << (64 - bits)).leading_zeros().min(bits).into()),
        "brev" => Scalar::new(ty, &[ty], move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        "bfind" => {
            let as_shift = m.flag("shiftamt");
            Scalar::new(U32, &[ty], move |[a, ..]| {
                let position = (if signed && (a as i64) < 0 { !a } else { a }).checked_ilog2();
                position.map_or(!0, |position| if as_shift { bits - 1 - position } else { position }).into()
            })
        }
        "bfe" => Scalar::new(ty, &[ty, U32, U32], move |[a, start, length, _]| match field(bits, length) {
            0 => 0,
            length => Width::new(length.min(64), signed).extend(shift_right(a, field(bits, start), signed)),
        }),
        "bfi" => Scalar::new(ty, &[ty, ty, U32, U32], move |[a, b, start, length]| {
            let start = field(bits, start);
            let mask = ones(field(bits, length)).unbounded_shl(start);
            a.unbounded_shl(start) & mask | b & !mask
        }),
        "shf" => {
            let (left, limit) = (m.one_of(&["l", "r"]) == Some("l"), count_limit(m));
            Scalar::new(ty, &[B32, B32, U32], move |[a, b, count, _]| {
                (b << 32 | a) >> if left { 32 - limit(count) } else { limit(count) }
            })
        }
        "bmsk" => {
            let limit = count_limit(m);
            Scalar::new(ty, &[U32, U32], move |[start, length, ..]| ones(limit(length)) << limit(start))
        }
        "szext" => {
            let limit = count_limit(m);
            Scalar::new(ty, &[ty, U32], move |[a, length, ..]| {
                Width::new(limit(length), signed && limit(length) > 0).extend(a)
            })
        }
        "prmt" => permute(m),
        "lop3" => Scalar::new(ty, &[B32; 4], |[a, b, c, table]| look_up(table, a, b, c)),
        _ => Scalar::new(ty, &[B32, U32, S32], |[mask, base, offset, _]| nth_set_bit(mask, base, offset as i64)),
    })
}

fn shift_right(value: u64, count: u32, signed: bool) -> u64 {
    if signed { (value as i64).unbounded_shr(count) as u64 } else { value.unbounded_shr(count) }
}

/// The start or the length of a bit field. The 32-bit instructions read only its low byte.
fn field(bits: u32, operand: u64) -> u32 {
    if bits == 32 { operand as u32 & 0xff } else { operand as u32 }
}

/// How `.clamp` or `.wrap` brings a count into 0..=32.
pub(super) fn count_limit(m: &mut Modifiers) -> impl Fn(u64) -> u32 + Copy + use<> {
    let clamps = m.one_of(&["clamp", "wrap"]) == Some("clamp");
    move |count| if clamps { count.min(32) as u32 } else { count as u32 & 31 }
}

fn look_up(table: u64, a: u64, b: u64, c: u64) -> u64 {
    let minterm =
        |row: u64| [(4, a), (2, b), (1, c)].iter().fold(!0, |all, &(bit, x)| all & if row & bit != 0 { x } else { !x });
    (0..8).filter(|row| table >> row & 1 != 0).map(minterm).fold(0, |any, term| any | term)
}

fn permute(m: &mut Modifiers) -> Scalar {
    // Each mode is four selectors, of which the low bits of the third source pick one.
    let mode = m.find(|word| match word {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    Scalar::new(B32, &[B32; 3], move |[a, b, c, _]| {
        let (bytes, selectors) = ((b << 32 | a).to_le_bytes(), mode.map_or(c, |mode| mode[c as usize & 3]));
        let pick = |i: usize| {
            let selector = selectors as usize >> (4 * i);
            if selector & 8 == 0 { bytes[selector & 7] } else { (bytes[selector & 7] as i8 >> 7) as u8 }
        };
        u32::from_le_bytes(std::array::from_fn(pick)).into()
    })
}

fn nth_set_bit(mask: u64, base: u64, offset: i64) -> u64 {
    let is_set = |position: &u64| *position < 32 && mask >> position & 1 != 0;
    let skipped = (offset.unsigned_abs() as usize).saturating_sub(1);
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(!0)
}
