//! The types that vector operations compute on, and how registers hold them.

use crate::exec::lanes::Row;
use crate::exec::registers::{Slot, Window, Word};
use crate::exec::{LaneMask, WARP_SIZE};

/// The only NaN that `f32` arithmetic gives.
const F32_NAN: u32 = 0x7fff_ffff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::exec) enum File {
    Predicate,
    Narrow,
    Wide,
}

pub(super) trait Input {
    const FILE: File;
    type Register;

    fn load(window: &Window, slot: Slot) -> Self::Register;
    fn of(register: &Self::Register, lane: usize) -> Self;
}

pub(super) trait Output: Sized {
    const FILE: File;
    /// Whether some values are too delicate for vector code to get right.
    const CAN_DECLINE: bool = false;

    /// Gives `false`, having changed nothing, if an active lane has such a value.
    fn store(window: &Window, slot: Slot, lanes: LaneMask, value: impl Fn(usize) -> Self) -> bool;
}

/// A result under `.ftz`. Whether the least normal number survives depends on how it was rounded.
pub(super) struct Flushed(pub f32);

/// An `f64` rounded to `f32`. A NaN keeps part of its payload.
pub(super) struct Narrowed(pub f32);

/// A result that is right if it is a normal number.
pub(super) struct Normal(pub f32);

/// A result whose last 12 bits are unsure. It rounds to the right `f32` unless it is close to a tie, or not normal.
pub(super) struct Estimate(pub f64);

impl Estimate {
    #[inline(always)]
    fn is_delicate(&self) -> bool {
        const DROPPED: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
        let from_tie = (self.0.to_bits() as u32 % (1 << DROPPED)).abs_diff(1 << (DROPPED - 1));
        (from_tie < 1 << 12) | self.0.is_nan() | ((self.0 != 0.0) & (self.0.abs() < f32::MIN_POSITIVE.into()))
    }
}

macro_rules! inputs {
    ($($ty:ty: $file:ident $word:ty, |$w:ident| $decode:expr;)*) => {$(
        impl Input for $ty {
            const FILE: File = File::$file;
            type Register = Row<$word>;

            #[inline(always)]
            fn load(window: &Window, slot: Slot) -> Row<$word> {
                window.row(slot)
            }

            #[inline(always)]
            fn of(row: &Row<$word>, lane: usize) -> Self {
                let $w = row[lane];
                $decode
            }
        }
    )*};
}

inputs! {
    u16: Narrow u32, |w| w as u16;
    i16: Narrow u32, |w| w as i16;
    u32: Narrow u32, |w| w;
    i32: Narrow u32, |w| w as i32;
    f32: Narrow u32, |w| f32::from_bits(w);
    u64: Wide u64, |w| w;
    i64: Wide u64, |w| w as i64;
    f64: Wide u64, |w| f64::from_bits(w);
}

macro_rules! outputs {
    ($($ty:ty: $file:ident $word:ty, |$v:ident| $encode:expr $(, declines $delicate:expr)?;)*) => {$(
        impl Output for $ty {
            const FILE: File = File::$file;
            const CAN_DECLINE: bool = !stringify!($($delicate)?).is_empty();

            #[inline(always)]
            fn store(window: &Window, slot: Slot, lanes: LaneMask, value: impl Fn(usize) -> Self) -> bool {
                let mut row: Row<$word> = [0; WARP_SIZE];
                let (mut delicate, chosen) = (0, <$word>::spread(lanes));
                for (lane, word) in row.iter_mut().enumerate() {
                    let $v = value(lane);
                    *word = $encode;
                    delicate |= chosen[lane] & <$word>::from(false $(| $delicate)?);
                }
                if delicate == 0 {
                    window.set_row(slot, lanes, row);
                }
                delicate == 0
            }
        }
    )*};
}

outputs! {
    u32: Narrow u32, |v| v;
    i32: Narrow u32, |v| v as u32;
    u64: Wide u64, |v| v;
    i64: Wide u64, |v| v as u64;
    f32: Narrow u32, |v| canonical(v);
    // Which NaN it should be depends on the operands.
    f64: Wide u64, |v| v.to_bits(), declines v.is_nan();
    Flushed: Narrow u32, |v| canonical(super::math::flush(v.0)), declines v.0.abs() == f32::MIN_POSITIVE;
    Normal: Narrow u32, |v| v.0.to_bits(), declines !v.0.is_normal();
    Estimate: Narrow u32, |v| (v.0 as f32).to_bits(), declines v.is_delicate();
    Narrowed: Narrow u32, |v| v.0.to_bits(), declines v.0.is_nan();
}

#[inline(always)]
fn canonical(value: f32) -> u32 {
    if value.is_nan() { F32_NAN } else { value.to_bits() }
}

impl Input for bool {
    const FILE: File = File::Predicate;
    type Register = LaneMask;

    #[inline(always)]
    fn load(window: &Window, slot: Slot) -> LaneMask {
        window.predicate(slot)
    }

    #[inline(always)]
    fn of(mask: &LaneMask, lane: usize) -> bool {
        mask.has(lane)
    }
}

impl Output for bool {
    const FILE: File = File::Predicate;

    #[inline(always)]
    fn store(window: &Window, slot: Slot, lanes: LaneMask, value: impl Fn(usize) -> bool) -> bool {
        window.set_predicate(slot, lanes, LaneMask::from_fn(value));
        true
    }
}
