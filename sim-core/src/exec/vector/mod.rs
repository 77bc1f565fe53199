//! The commonest arithmetic instructions, a whole warp at a time.
//!
//! Each entry is a function of one lane, which the compiler turns into vector code. It runs on inactive lanes too, so
//! it must be total. Tests hold every entry to the meaning in [`super::scalar`].

mod lane;
mod math;
#[cfg(test)]
mod tests;

pub(super) use lane::File;
use lane::{Estimate, Flushed, Input, Narrowed, Normal, Output};

use math::{exp2, flush, fma_down, quotient, rank, signed_quotient, truncate};

use super::registers::Slot;
use super::simd::{Handler, handler};

macro_rules! vector_ops {
    ($($name:ident $mnemonics:literal |$($arg:ident: $ty:ty),+| -> $result:ty { $body:expr })*) => {
        /// An index into [`TABLE`].
        #[allow(dead_code, reason = "most are found by their mnemonics")]
        #[derive(Clone, Copy)]
        pub(super) enum VectorOp {
            $($name),*
        }

        pub(super) static TABLE: &[Entry] = &[$(Entry {
            mnemonics: $mnemonics,
            inputs: &[$(<$ty as Input>::FILE),+],
            result: <$result as Output>::FILE,
            can_decline: <$result>::CAN_DECLINE,
            handler: handler!(|cx, op, lanes| {
                $(let $arg = <$ty>::load(&cx.window, Slot(op.$arg));)+
                <$result>::store(&cx.window, Slot(op.d), lanes, #[inline(always)] |lane| {
                    $(let $arg = <$ty>::of(&$arg, lane);)+
                    $body
                })
            }),
        }),*];
    };
}

pub(super) struct Entry {
    pub handler: &'static Handler,
    /// Separated by spaces.
    pub mnemonics: &'static str,
    pub inputs: &'static [File],
    pub result: File,
    pub can_decline: bool,
}

// `setp.gt` and `setp.ge` are lowered to `lt` and `le` with their operands swapped.
vector_ops! {
    Move32 "cvt.u32.u32 cvt.s32.s32 cvt.u32.s32 cvt.s32.u32" |a: u32| -> u32 { a }
    Move64 "cvt.u64.u64 cvt.s64.s64 cvt.u64.s64 cvt.s64.u64" |a: u64| -> u64 { a }
    Pack32 "" |a: u16, b: u16| -> u32 { u32::from(b) << 16 | u32::from(a) }
    Pack64 "" |a: u32, b: u32| -> u64 { u64::from(b) << 32 | u64::from(a) }
    Select32 "selp.b32 selp.u32 selp.s32 selp.f32 selp.b16 selp.u16 selp.s16" |a: u32, b: u32, c: bool| -> u32 { if c { a } else { b } }
    Select64 "selp.b64 selp.u64 selp.s64 selp.f64" |a: u64, b: u64, c: bool| -> u64 { if c { a } else { b } }

    Add32 "add.s32 add.u32 add.s16 add.u16" |a: u32, b: u32| -> u32 { a.wrapping_add(b) }
    Sub32 "sub.s32 sub.u32 sub.s16 sub.u16" |a: u32, b: u32| -> u32 { a.wrapping_sub(b) }
    Mul32 "mul.lo.s32 mul.lo.u32 mul.lo.s16 mul.lo.u16" |a: u32, b: u32| -> u32 { a.wrapping_mul(b) }
    Mad32 "mad.lo.s32 mad.lo.u32 mad.lo.s16 mad.lo.u16" |a: u32, b: u32, c: u32| -> u32 { a.wrapping_mul(b).wrapping_add(c) }
    Neg32 "neg.s32 neg.s16" |a: u32| -> u32 { a.wrapping_neg() }
    AbsS32 "abs.s32" |a: i32| -> i32 { a.wrapping_abs() }
    MinS32 "min.s32" |a: i32, b: i32| -> i32 { a.min(b) }
    MaxS32 "max.s32" |a: i32, b: i32| -> i32 { a.max(b) }
    MinU32 "min.u32" |a: u32, b: u32| -> u32 { a.min(b) }
    MaxU32 "max.u32" |a: u32, b: u32| -> u32 { a.max(b) }
    MulHighS32 "mul.hi.s32" |a: i32, b: i32| -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 }
    MulHighU32 "mul.hi.u32" |a: u32, b: u32| -> u32 { ((u64::from(a) * u64::from(b)) >> 32) as u32 }
    MulWideU16 "mul.wide.u16" |a: u16, b: u16| -> u32 { u32::from(a) * u32::from(b) }
    MulWideS32 "mul.wide.s32" |a: i32, b: i32| -> i64 { i64::from(a) * i64::from(b) }
    MulWideU32 "mul.wide.u32" |a: u32, b: u32| -> u64 { u64::from(a) * u64::from(b) }
    MadWideS32 "mad.wide.s32" |a: i32, b: i32, c: i64| -> i64 { (i64::from(a) * i64::from(b)).wrapping_add(c) }
    MadWideU32 "mad.wide.u32" |a: u32, b: u32, c: u64| -> u64 { (u64::from(a) * u64::from(b)).wrapping_add(c) }
    DivU32 "div.u32" |a: u32, b: u32| -> u32 { if b == 0 { u32::MAX } else { quotient(a, b) } }
    RemU32 "rem.u32" |a: u32, b: u32| -> u32 { if b == 0 { u32::MAX } else { a.wrapping_sub(quotient(a, b).wrapping_mul(b)) } }
    DivS32 "div.s32" |a: i32, b: i32| -> i32 { if b == 0 { -1 } else { signed_quotient(a, b) } }
    RemS32 "rem.s32" |a: i32, b: i32| -> i32 { if b == 0 { -1 } else { a.wrapping_sub(signed_quotient(a, b).wrapping_mul(b)) } }
    Add64 "add.s64 add.u64" |a: u64, b: u64| -> u64 { a.wrapping_add(b) }
    Sub64 "sub.s64 sub.u64" |a: u64, b: u64| -> u64 { a.wrapping_sub(b) }
    Neg64 "neg.s64" |a: u64| -> u64 { a.wrapping_neg() }
    Mul64 "mul.lo.s64 mul.lo.u64" |a: u64, b: u64| -> u64 { a.wrapping_mul(b) }
    Mad64 "mad.lo.s64 mad.lo.u64" |a: u64, b: u64, c: u64| -> u64 { a.wrapping_mul(b).wrapping_add(c) }

    And32 "and.b32 and.b16" |a: u32, b: u32| -> u32 { a & b }
    Or32 "or.b32 or.b16" |a: u32, b: u32| -> u32 { a | b }
    Xor32 "xor.b32 xor.b16" |a: u32, b: u32| -> u32 { a ^ b }
    Not32 "not.b32 not.b16" |a: u32| -> u32 { !a }
    Shl32 "shl.b32 shl.b16" |a: u32, b: u32| -> u32 { a.unbounded_shl(b) }
    ShrU16 "shr.u16 shr.b16" |a: u16, b: u32| -> u32 { u32::from(a).unbounded_shr(b) }
    ShrU32 "shr.u32 shr.b32" |a: u32, b: u32| -> u32 { a.unbounded_shr(b) }
    ShrS32 "shr.s32" |a: i32, b: u32| -> i32 { a >> b.min(31) }
    FunnelLeft "shf.l.wrap.b32" |a: u32, b: u32, c: u32| -> u32 { b << (c & 31) | a >> 1 >> (!c & 31) }
    FunnelRight "shf.r.wrap.b32" |a: u32, b: u32, c: u32| -> u32 { a >> (c & 31) | b << 1 << (!c & 31) }
    FieldU32 "bfe.u32" |a: u32, b: u32, c: u32| -> u32 { a.unbounded_shr(b & 0xff) & !u32::MAX.unbounded_shl(c & 0xff) }
    Ones32 "popc.b32" |a: u32| -> u32 { a.count_ones() }
    And64 "and.b64" |a: u64, b: u64| -> u64 { a & b }
    Or64 "or.b64" |a: u64, b: u64| -> u64 { a | b }
    Xor64 "xor.b64" |a: u64, b: u64| -> u64 { a ^ b }
    Shl64 "shl.b64" |a: u64, b: u32| -> u64 { a.unbounded_shl(b) }
    ShrU64 "shr.u64 shr.b64" |a: u64, b: u32| -> u64 { a.unbounded_shr(b) }
    ShrS64 "shr.s64" |a: i64, b: u32| -> i64 { a >> b.min(63) }

    Eq16 "setp.eq.s16 setp.eq.u16 setp.eq.b16" |a: u16, b: u16| -> bool { a == b }
    Ne16 "setp.ne.s16 setp.ne.u16 setp.ne.b16" |a: u16, b: u16| -> bool { a != b }
    LtU16 "setp.lt.u16" |a: u16, b: u16| -> bool { a < b }
    LtS16 "setp.lt.s16" |a: i16, b: i16| -> bool { a < b }
    Eq32 "setp.eq.s32 setp.eq.u32 setp.eq.b32" |a: u32, b: u32| -> bool { a == b }
    Ne32 "setp.ne.s32 setp.ne.u32 setp.ne.b32" |a: u32, b: u32| -> bool { a != b }
    LtS32 "setp.lt.s32" |a: i32, b: i32| -> bool { a < b }
    LeS32 "setp.le.s32" |a: i32, b: i32| -> bool { a <= b }
    LtU32 "setp.lt.u32" |a: u32, b: u32| -> bool { a < b }
    LeU32 "setp.le.u32" |a: u32, b: u32| -> bool { a <= b }
    Eq64 "setp.eq.s64 setp.eq.u64 setp.eq.b64" |a: u64, b: u64| -> bool { a == b }
    Ne64 "setp.ne.s64 setp.ne.u64 setp.ne.b64" |a: u64, b: u64| -> bool { a != b }
    LtS64 "setp.lt.s64" |a: i64, b: i64| -> bool { a < b }
    LeS64 "setp.le.s64" |a: i64, b: i64| -> bool { a <= b }
    LtU64 "setp.lt.u64" |a: u64, b: u64| -> bool { a < b }
    LeU64 "setp.le.u64" |a: u64, b: u64| -> bool { a <= b }
    EqF32 "setp.eq.f32" |a: f32, b: f32| -> bool { a == b }
    NeuF32 "setp.neu.f32" |a: f32, b: f32| -> bool { a != b }
    LtF32 "setp.lt.f32" |a: f32, b: f32| -> bool { a < b }
    LeF32 "setp.le.f32" |a: f32, b: f32| -> bool { a <= b }
    LtuF32 "setp.ltu.f32" |a: f32, b: f32| -> bool { (a < b) | a.is_nan() | b.is_nan() }
    LeuF32 "setp.leu.f32" |a: f32, b: f32| -> bool { (a <= b) | a.is_nan() | b.is_nan() }
    EqF64 "setp.eq.f64" |a: f64, b: f64| -> bool { a == b }
    NeuF64 "setp.neu.f64" |a: f64, b: f64| -> bool { a != b }
    LtF64 "setp.lt.f64" |a: f64, b: f64| -> bool { a < b }
    LeF64 "setp.le.f64" |a: f64, b: f64| -> bool { a <= b }
    LtuF64 "setp.ltu.f64" |a: f64, b: f64| -> bool { (a < b) | a.is_nan() | b.is_nan() }
    LeuF64 "setp.leu.f64" |a: f64, b: f64| -> bool { (a <= b) | a.is_nan() | b.is_nan() }

    AddF32 "add.f32 add.rn.f32" |a: f32, b: f32| -> f32 { a + b }
    SubF32 "sub.f32 sub.rn.f32" |a: f32, b: f32| -> f32 { a - b }
    MulF32 "mul.f32 mul.rn.f32" |a: f32, b: f32| -> f32 { a * b }
    FmaF32 "fma.rn.f32 mad.rn.f32" |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }
    FmsF32 "fma.rn.negaddend.f32" |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, -c) }
    FnmaF32 "fma.rn.negproduct.f32" |a: f32, b: f32, c: f32| -> f32 { (-a).mul_add(b, c) }
    DivF32 "div.rn.f32 div.full.f32" |a: f32, b: f32| -> f32 { a / b }
    RcpF32 "rcp.rn.f32 rcp.approx.f32" |a: f32| -> f32 { a.recip() }
    SqrtF32 "sqrt.rn.f32 sqrt.approx.f32" |a: f32| -> f32 { a.sqrt() }
    RsqrtF32 "rsqrt.approx.f32" |a: f32| -> f32 { f64::from(a).sqrt().recip() as f32 }
    NegF32 "neg.f32" |a: f32| -> f32 { -a }
    AbsF32 "abs.f32" |a: f32| -> f32 { a.abs() }
    MinF32 "min.f32" |a: f32, b: f32| -> f32 { if b.is_nan() | (!a.is_nan() & (rank(a) < rank(b))) { a } else { b } }
    MaxF32 "max.f32" |a: f32, b: f32| -> f32 { if b.is_nan() | (!a.is_nan() & (rank(a) > rank(b))) { a } else { b } }
    AddFtz "add.ftz.f32 add.rn.ftz.f32" |a: f32, b: f32| -> f32 { flush(flush(a) + flush(b)) }
    SubFtz "sub.ftz.f32 sub.rn.ftz.f32" |a: f32, b: f32| -> f32 { flush(flush(a) - flush(b)) }
    MulFtz "mul.ftz.f32 mul.rn.ftz.f32" |a: f32, b: f32| -> Flushed { Flushed(flush(a) * flush(b)) }
    FmaFtz "fma.rn.ftz.f32" |a: f32, b: f32, c: f32| -> Flushed { Flushed(flush(a).mul_add(flush(b), flush(c))) }
    FmsFtz "fma.rn.negaddend.ftz.f32" |a: f32, b: f32, c: f32| -> Flushed { Flushed(flush(a).mul_add(flush(b), -flush(c))) }
    FnmaFtz "fma.rn.negproduct.ftz.f32" |a: f32, b: f32, c: f32| -> Flushed { Flushed((-flush(a)).mul_add(flush(b), flush(c))) }
    RcpFtz "rcp.approx.ftz.f32 rcp.rn.ftz.f32" |a: f32| -> Flushed { Flushed(flush(a).recip()) }
    SqrtFtz "sqrt.approx.ftz.f32 sqrt.rn.ftz.f32" |a: f32| -> f32 { flush(a).sqrt() }
    RsqrtFtz "rsqrt.approx.ftz.f32" |a: f32| -> f32 { f64::from(flush(a)).sqrt().recip() as f32 }
    // `expf` is built on these two.
    FmaDown "fma.rm.f32" |a: f32, b: f32, c: f32| -> Normal { Normal(fma_down(a, b, c)) }
    Ex2Ftz "ex2.approx.ftz.f32" |a: f32| -> Estimate { Estimate(if a < -127.0 { 0.0 } else { exp2(a) }) }
    Ex2 "ex2.approx.f32" |a: f32| -> Estimate { Estimate(if a < -151.0 { 0.0 } else { exp2(a) }) }
    AddF64 "add.f64 add.rn.f64" |a: f64, b: f64| -> f64 { a + b }
    SubF64 "sub.f64 sub.rn.f64" |a: f64, b: f64| -> f64 { a - b }
    MulF64 "mul.f64 mul.rn.f64" |a: f64, b: f64| -> f64 { a * b }
    FmaF64 "fma.rn.f64 mad.rn.f64" |a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }
    FmsF64 "fma.rn.negaddend.f64" |a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, -c) }
    FnmaF64 "fma.rn.negproduct.f64" |a: f64, b: f64, c: f64| -> f64 { (-a).mul_add(b, c) }
    DivF64 "div.rn.f64" |a: f64, b: f64| -> f64 { a / b }
    RcpF64 "rcp.rn.f64" |a: f64| -> f64 { a.recip() }
    SqrtF64 "sqrt.rn.f64" |a: f64| -> f64 { a.sqrt() }
    NegF64 "neg.f64" |a: f64| -> f64 { -a }
    AbsF64 "abs.f64" |a: f64| -> f64 { a.abs() }

    Low16 "cvt.u16.u32 cvt.u32.u16" |a: u16| -> u32 { a.into() }
    Signed16 "cvt.s32.s16" |a: i16| -> i32 { a.into() }
    Low32 "cvt.u32.u64 cvt.s32.s64 cvt.u32.s64 cvt.s32.u64" |a: u64| -> u32 { a as u32 }
    Unsigned32 "cvt.u64.u32 cvt.s64.u32" |a: u32| -> u64 { a.into() }
    Signed32 "cvt.s64.s32 cvt.u64.s32" |a: i32| -> i64 { a.into() }
    F32FromU16 "cvt.rn.f32.u16" |a: u16| -> f32 { a.into() }
    F32FromS32 "cvt.rn.f32.s32" |a: i32| -> f32 { a as f32 }
    F32FromU32 "cvt.rn.f32.u32" |a: u32| -> f32 { a as f32 }
    F64FromS32 "cvt.rn.f64.s32" |a: i32| -> f64 { a.into() }
    F64FromF32 "cvt.f64.f32" |a: f32| -> f64 { a.into() }
    F32FromF64 "cvt.rn.f32.f64" |a: f64| -> Narrowed { Narrowed(a as f32) }
    S32FromF32 "cvt.rzi.s32.f32 cvt.rzi.ftz.s32.f32" |a: f32| -> i32 { truncate(a) }
    NearestS32 "cvt.rni.s32.f32 cvt.rni.ftz.s32.f32" |a: f32| -> i32 { truncate(a.round_ties_even()) }
    NearestF32 "cvt.rni.f32.f32" |a: f32| -> f32 { a.round_ties_even() }
    FloorF32 "cvt.rmi.f32.f32" |a: f32| -> f32 { a.floor() }
    TruncF32 "cvt.rzi.f32.f32" |a: f32| -> f32 { a.trunc() }
    SaturateF32 "cvt.sat.f32.f32" |a: f32| -> f32 { if a > 1.0 { 1.0 } else if a > 0.0 { a } else { 0.0 } }
}
