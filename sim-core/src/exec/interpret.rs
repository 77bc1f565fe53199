//! The inner loop, compiled once for each vector instruction set and chosen at run time.

use std::sync::atomic::{self, Ordering};

use super::access::{load, load_any, store, store_any};
use super::op::{Code, Op};
use super::port::Mode;
use super::registers::{Slot, Word};
use super::{Context, Counts, LaneMask, Trap};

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
        let avx512 =
            avx2 && has!("avx512f") && has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl");
        let levels = [(Level::Portable, true), (Level::Avx2, avx2), (Level::Avx512, avx512)];
        levels.into_iter().filter_map(|(level, present)| present.then_some(Simd(level)))
    }

    pub fn detect() -> Simd {
        Simd::available().last().unwrap_or(Simd(Level::Portable))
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

/// Why the loop ended. Unless it paused, the path's `pc` is just past the operation concerned.
pub(super) enum Event {
    /// The budget is spent, or the path has reached its join.
    Paused,
    Control,
    /// The operation must run again at the epoch's end.
    Deferred,
    Trapped(Trap),
}

/// Runs the current path for at least one operation.
#[inline]
pub(super) fn run(cx: &mut Context, budget: u32) -> (Event, Counts) {
    match cx.launch.device.simd.0 {
        Level::Portable => run_portable(cx, budget),
        // SAFETY: a `Simd` names only what was detected.
        Level::Avx2 => unsafe { run_avx2(cx, budget) },
        // SAFETY: as above.
        Level::Avx512 => unsafe { run_avx512(cx, budget) },
    }
}

#[inline(never)]
fn run_portable(cx: &mut Context, budget: u32) -> (Event, Counts) {
    run_path(cx, budget)
}

#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
fn run_avx2(cx: &mut Context, budget: u32) -> (Event, Counts) {
    run_path(cx, budget)
}

#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
fn run_avx512(cx: &mut Context, budget: u32) -> (Event, Counts) {
    run_path(cx, budget)
}

#[inline(always)]
fn run_path(cx: &mut Context, budget: u32) -> (Event, Counts) {
    let ops = &cx.program.ops[..];
    let (active, stop) = (cx.paths.current.lanes, cx.paths.stop);
    let mut pc = cx.paths.current.pc;
    let (mut left, mut threads) = (budget, 0);
    let mut lanes;
    let event = loop {
        let op = &ops[pc as usize];
        lanes = active & cx.window.predicate(op.guard);
        threads += u64::from(lanes.len());
        left -= 1;
        pc += 1;
        if let Code::Vector(vector) = op.code {
            if !vector.execute(&cx.window, op, lanes) {
                by_scalar(cx, op, lanes);
            }
        } else if lanes.is_empty() {
        } else if op.code == Code::Branch && lanes == active {
            pc = op.d;
        } else if let Some(event) = execute(cx, op, lanes) {
            break event;
        }
        if left == 0 || pc == stop {
            break Event::Paused;
        }
    };
    cx.paths.current.pc = pc;
    *cx.last_lanes = lanes;
    (event, Counts { warp_instructions: (budget - left).into(), thread_instructions: threads })
}

/// Runs an operation for at least one lane.
#[inline(always)]
fn execute(cx: &mut Context, op: &Op, lanes: LaneMask) -> Option<Event> {
    let (d, dimension) = (Slot(op.d), op.a as usize);
    let mut done = true;
    match op.code {
        Code::Vector(_) | Code::Branch | Code::Control => return Some(Event::Control),
        Code::PredAnd | Code::PredXor => {
            let [a, b] = [op.a, op.b].map(|slot| cx.window.predicate(Slot(slot)).0);
            let value = if op.code == Code::PredAnd { a & b } else { a ^ b };
            cx.window.set_predicate(d, lanes, LaneMask(value ^ op.c));
        }
        Code::ThreadId => {
            let ids = cx.thread_ids[dimension];
            cx.window.set_row(d, lanes, |lane| u32::from(ids[lane]));
        }
        Code::BlockId => splat(cx, d, lanes, cx.place.id[dimension]),
        Code::BlockSize => splat(cx, d, lanes, cx.launch.block[dimension]),
        Code::GridSize => splat(cx, d, lanes, cx.launch.grid[dimension]),
        Code::Param32 => splat(cx, d, lanes, param::<u32>(cx, op.a)),
        Code::Param64 => splat(cx, d, lanes, param::<u64>(cx, op.a)),
        Code::Load32Narrow => done = load::<u32, u32>(cx, op, lanes),
        Code::Load32Wide => done = load::<u64, u32>(cx, op, lanes),
        Code::Load64Narrow => done = load::<u32, u64>(cx, op, lanes),
        Code::Load64Wide => done = load::<u64, u64>(cx, op, lanes),
        Code::LoadAnyNarrow => done = load_any::<u32>(cx, op, lanes),
        Code::LoadAnyWide => done = load_any::<u64>(cx, op, lanes),
        Code::Store32Narrow => done = store::<u32, u32>(cx, op, lanes),
        Code::Store32Wide => done = store::<u64, u32>(cx, op, lanes),
        Code::Store64Narrow => done = store::<u32, u64>(cx, op, lanes),
        Code::Store64Wide => done = store::<u64, u64>(cx, op, lanes),
        Code::StoreAnyNarrow => done = store_any::<u32>(cx, op, lanes),
        Code::StoreAnyWide => done = store_any::<u64>(cx, op, lanes),
        Code::Transfer | Code::Fence | Code::Extension => done = false,
    }
    if done { None } else { by_lane(cx, op, lanes) }
}

#[inline(always)]
fn splat<W: Word>(cx: &Context, d: Slot, lanes: LaneMask, value: W) {
    cx.window.set_row(d, lanes, |_| value);
}

#[inline(always)]
fn param<W: Word>(cx: &Context, offset: u32) -> W {
    bytemuck::pod_read_unaligned(&cx.launch.params[offset as usize..][..size_of::<W>()])
}

#[cold]
#[inline(never)]
fn by_scalar(cx: &mut Context, op: &Op, lanes: LaneMask) {
    cx.lanes = lanes;
    cx.program.fallbacks[op.fallback as usize].compute(cx);
}

/// Runs an operation that has no fast path, or whose fast path has declined.
#[inline(never)]
fn by_lane(cx: &mut Context, op: &Op, lanes: LaneMask) -> Option<Event> {
    cx.lanes = lanes;
    let deferred = match op.code {
        Code::Extension | Code::Control => extension(cx, op.b),
        Code::Fence => {
            atomic::fence(Ordering::SeqCst);
            Ok(cx.port.mode == Mode::Deferring)
        }
        _ => cx.program.transfers[op.b as usize].execute(cx).map(|()| cx.port.stale),
    };
    deferred.map_or_else(|trap| Some(Event::Trapped(trap)), |deferred| deferred.then_some(Event::Deferred))
}

/// Runs an extension, and gives whether it must run again at the epoch's end.
pub(super) fn extension(cx: &mut Context, index: u32) -> Result<bool, Trap> {
    let extension = &cx.program.extensions[index as usize];
    if cx.port.mode != Mode::Direct && extension.is_ordered() {
        cx.port.would_change = true;
        return Ok(true);
    }
    extension.execute(cx).map(|()| cx.port.stale)
}

/// Runs a deferred operation behind a direct port.
pub(super) fn replay(cx: &mut Context, pc: u32) -> Result<(), Trap> {
    match by_lane(cx, &cx.program.ops[pc as usize], cx.lanes) {
        Some(Event::Trapped(trap)) => Err(trap),
        _ => Ok(()),
    }
}
