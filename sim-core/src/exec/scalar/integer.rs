//! Integer arithmetic: sums, products, quotients, carry chains and dot products.

use ptx_frontend::ast::Type;

use super::{Decoded, Modifiers, Scalar, Width, on_halves, ones};

pub(super) fn is_integer(ty: Type) -> bool {
    matches!(ty, Type::U8 | Type::U16 | Type::U32 | Type::U64) || ty.is_signed()
}

pub(super) fn is_word(ty: Type) -> bool {
    matches!(ty, Type::U32 | Type::S32)
}

pub(super) fn simple(opcode: &str, m: &mut Modifiers) -> Decoded {
    let pair = matches!(opcode, "add" | "min" | "max").then(|| m.one_of(&["u16x2", "s16x2"])).flatten();
    let (ty, w) = match pair {
        Some(name) => (Type::B32, Width::new(16, name == "s16x2")),
        None => m.ty(is_integer).map(|ty| (ty, Width::of(ty)))?,
    };
    let floor = if matches!(opcode, "min" | "max") && m.flag("relu") { 0 } else { i128::MIN };
    let signed = ty.is_signed();
    fn binary(ty: Type, paired: bool, operation: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Scalar {
        Scalar::new(
            ty,
            &[ty, ty],
            move |x| if paired { on_halves(x, |x| operation(x[0], x[1])) } else { operation(x[0], x[1]) },
        )
    }
    let paired = pair.is_some();
    Ok(match opcode {
        "add" if m.flag("sat") => binary(ty, paired, move |a, b| w.saturate(w.number(a) + w.number(b))),
        "sub" if m.flag("sat") => binary(ty, paired, move |a, b| w.saturate(w.number(a) - w.number(b))),
        "add" => binary(ty, paired, u64::wrapping_add),
        "sub" => binary(ty, paired, u64::wrapping_sub),
        "min" => binary(ty, paired, move |a, b| w.number(a).min(w.number(b)).max(floor) as u64),
        "max" => binary(ty, paired, move |a, b| w.number(a).max(w.number(b)).max(floor) as u64),
        // Division by zero gives all ones, for the quotient and the remainder alike.
        "div" if signed => {
            binary(ty, paired, |a, b| if b == 0 { !0 } else { (a as i64).wrapping_div(b as i64) as u64 })
        }
        "rem" if signed => {
            binary(ty, paired, |a, b| if b == 0 { !0 } else { (a as i64).wrapping_rem(b as i64) as u64 })
        }
        "div" => binary(ty, paired, |a, b| a.checked_div(b).unwrap_or(!0)),
        "rem" => binary(ty, paired, |a, b| a.checked_rem(b).unwrap_or(!0)),
        "abs" => Scalar::new(ty, &[ty], |[a, ..]| (a as i64).unsigned_abs()),
        "neg" => Scalar::new(ty, &[ty], |[a, ..]| a.wrapping_neg()),
        _ => Scalar::new(ty, &[ty; 3], move |[a, b, c, _]| c.wrapping_add(w.number(a).abs_diff(w.number(b)) as u64)),
    })
}

/// The product of two numbers of width `w`, from bit `shift` up.
#[inline(always)]
fn multiply(w: Width, a: u64, b: u64, shift: u32) -> u64 {
    (w.number(a).wrapping_mul(w.number(b)) >> shift) as u64
}

pub(super) fn product(opcode: &str, m: &mut Modifiers) -> Decoded {
    let ty = m.ty(is_integer)?;
    let part = m.one_of(&["lo", "hi", "wide"]);
    let result = match (part, ty) {
        (Some("wide"), Type::U16) => Type::U32,
        (Some("wide"), Type::S16) => Type::S32,
        (Some("wide"), Type::U32) => Type::U64,
        (Some("wide"), Type::S32) => Type::S64,
        (Some("lo" | "hi"), _) => ty,
        _ => return Err("it needs .lo, .hi, or .wide with a type of 16 or 32 bits".to_owned()),
    };
    let (w, high) =
        if opcode.ends_with("24") { (Width::new(24, ty.is_signed()), 16) } else { (Width::of(ty), ty.bytes() * 8) };
    let shift = if part == Some("hi") { high } else { 0 };
    let sum = Width::of(result);
    Ok(if opcode.starts_with("mul") {
        Scalar::new(result, &[ty, ty], move |[a, b, ..]| multiply(w, a, b, shift))
    } else if m.flag("sat") {
        Scalar::new(result, &[ty, ty, result], move |[a, b, c, _]| {
            sum.saturate(sum.number(multiply(w, a, b, shift)) + sum.number(c))
        })
    } else {
        Scalar::new(result, &[ty, ty, result], move |[a, b, c, _]| multiply(w, a, b, shift).wrapping_add(c))
    })
}

/// A subtraction adds the complement, as hardware does, so its flag is set if there was no borrow. That shows only
/// in chains that mix additions and subtractions.
pub(super) fn carrying(opcode: &str, m: &mut Modifiers) -> Decoded {
    let ty = m.ty(|ty| is_integer(ty) && ty.bytes() >= 4)?;
    let w = Width::of(ty);
    let (reads_carry, writes_carry) = (opcode.ends_with('c'), m.flag("cc"));
    let add = move |a: u64, b: u64, carry: bool| {
        let sum = u128::from(a & ones(w.bits)) + u128::from(b & ones(w.bits)) + u128::from(carry);
        (sum as u64, sum >> w.bits != 0)
    };
    let scalar = match opcode {
        "add" | "addc" => Scalar::flagged(ty, &[ty; 2], move |[a, b, ..], carry| add(a, b, carry && reads_carry)),
        "sub" | "subc" => Scalar::flagged(ty, &[ty; 2], move |[a, b, ..], carry| add(a, !b, carry || !reads_carry)),
        _ => {
            let shift = if m.one_of(&["lo", "hi"]) == Some("hi") { w.bits } else { 0 };
            Scalar::flagged(ty, &[ty; 3], move |[a, b, c, _], carry| {
                add(multiply(w, a, b, shift), c, carry && reads_carry)
            })
        }
    };
    Ok(Scalar { reads_carry, writes_carry, ..scalar })
}

pub(super) fn dot(opcode: &str, m: &mut Modifiers) -> Decoded {
    let (a_type, b_type) = (m.ty(is_word)?, m.ty(is_word)?);
    let result = if a_type.is_signed() { a_type } else { b_type };
    let terms = if opcode == "dp4a" { 4 } else { 2 };
    let skipped = if terms == 2 && m.one_of(&["lo", "hi"]) == Some("hi") { 16 } else { 0 };
    let (left, right) = (Width::new(32 / terms, a_type.is_signed()), Width::new(8, b_type.is_signed()));
    Ok(Scalar::new(result, &[a_type, b_type, result], move |[a, b, c, _]| {
        let term = |i: u32| left.extend(a >> (i * left.bits)).wrapping_mul(right.extend(b >> (skipped + 8 * i)));
        (0..terms).map(term).fold(c, u64::wrapping_add)
    }))
}
