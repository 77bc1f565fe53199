//! The host's vector instruction sets, and handlers that are compiled once for each.

use super::op::Op;
use super::{Context, LaneMask};

/// A vector instruction set that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Portable,
    Avx2,
    Avx512,
}

impl Simd {
    /// Every set that this processor has, the widest last.
    pub fn available() -> impl Iterator<Item = Simd> {
        use std::arch::is_x86_feature_detected as has;
        let avx2 = has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
        let avx512 = avx2 && has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
        let levels = [(Level::Portable, true), (Level::Avx2, avx2), (Level::Avx512, avx512)];
        levels.into_iter().filter_map(|(level, present)| present.then_some(Simd(level)))
    }

    pub fn detect() -> Simd {
        Simd::available().last().unwrap_or(Simd(Level::Portable))
    }

    pub(super) fn has_avx2(self) -> bool {
        self.0 != Level::Portable
    }

    /// Runs `body` with AVX2 if this set has it. It and its callees must be `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn run<T>(self, body: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        // SAFETY: a `Simd` names only what was detected, and the wider set includes this one.
        if self.has_avx2() { unsafe { with_avx2(body) } } else { body() }
    }

    pub fn parse(name: &str) -> Result<Simd, String> {
        let level = match name.trim().to_ascii_lowercase().as_str() {
            "portable" => Level::Portable,
            "avx2" => Level::Avx2,
            "avx512" => Level::Avx512,
            _ => return Err(format!("`{name}` is not an instruction set: use portable, avx2 or avx512")),
        };
        Simd::available().find(|simd| simd.0 == level).ok_or_else(|| format!("this processor does not have {name}"))
    }
}

/// The fast path of an operation, for at least one lane. It gives `false`, having changed nothing, if the operation
/// must go lane by lane.
///
/// Small functions keep their values in registers and compile quickly. One `match` over all of them does neither.
pub(super) struct Handler(pub [unsafe fn(&mut Context, &Op, LaneMask) -> bool; 3]);

impl Handler {
    #[inline(always)]
    pub fn call(&self, simd: Simd, cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
        // SAFETY: a `Simd` names only what was detected, and `handler!` lists its functions in the same order.
        unsafe { self.0[simd.0 as usize](cx, op, lanes) }
    }
}

/// Makes a `&'static Handler` from a body, whose callees must be `#[inline(always)]` to share its instruction set.
macro_rules! handler {
    (|$cx:pat_param, $op:pat_param, $lanes:pat_param| $body:expr) => {{
        use $crate::exec::{Context, LaneMask, op::Op};
        #[inline(always)]
        fn portable($cx: &mut Context, $op: &Op, $lanes: LaneMask) -> bool {
            $body
        }
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        fn avx2(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
            portable(cx, op, lanes)
        }
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
        fn avx512(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
            portable(cx, op, lanes)
        }
        &$crate::exec::simd::Handler([portable, avx2, avx512])
    }};
}

pub(super) use handler;
