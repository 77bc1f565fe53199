//! The inner loop, which runs one path of a warp until something needs the block's attention.

use std::sync::atomic::{self, Ordering};

use super::op::{Code, Op};
use super::port::Mode;
use super::{Context, Counts, LaneMask, Trap};

/// Why the loop ended. Unless it paused, the path's `pc` is just past the operation concerned.
pub(super) enum Event {
    /// The budget is spent, the path has reached its join, or a tool wants to look.
    Paused,
    Control,
    /// The operation must run again at the epoch's end.
    Deferred,
    Trapped(Trap),
}

/// Runs the current path for at least one operation.
#[inline(always)]
pub(super) fn run(cx: &mut Context, budget: u32) -> (Event, Counts) {
    let (ops, simd) = (&cx.program.ops[..], cx.launch.device.simd);
    let (active, stop) = (cx.paths.current.lanes, cx.paths.stop);
    let width = active.len();
    let mut pc = cx.paths.current.pc;
    // Counts the lanes that guards switch off, since most operations have none.
    let (mut left, mut skipped) = (budget, 0);
    let mut lanes;
    let event = loop {
        let op = &ops[pc as usize];
        (left, pc, lanes) = (left - 1, pc + 1, active);
        if op.is_guarded() {
            lanes &= cx.window.predicate(op.guard);
            if lanes != active {
                skipped += u64::from(if lanes.is_empty() { width } else { (active - lanes).len() });
            }
        }
        if lanes.is_empty() {
        } else if let Some(handler) = op.handler
            && handler.call(simd, cx, op, lanes)
        {
        } else if op.code == Code::Branch && lanes == active {
            pc = op.d;
        } else if matches!(op.code, Code::Branch | Code::Control) {
            break Event::Control;
        } else if let Some(event) = by_lane(cx, op, lanes) {
            break event;
        }
        if left == 0 || pc == stop {
            break Event::Paused;
        }
    };
    cx.paths.current.pc = pc;
    *cx.last_lanes = lanes;
    let warp_instructions = u64::from(budget - left);
    (event, Counts { warp_instructions, thread_instructions: warp_instructions * u64::from(width) - skipped })
}

/// Runs an operation that has no fast path, or whose fast path has declined.
#[inline(never)]
fn by_lane(cx: &mut Context, op: &Op, lanes: LaneMask) -> Option<Event> {
    (cx.lanes, cx.pc) = (lanes, cx.pc_of(op));
    let deferred = match op.code {
        Code::Transfer => cx.program.transfers[op.index as usize].execute(cx).map(|()| cx.port.stale),
        Code::Fence => {
            cx.watched(|watch, cx| watch.fence(cx));
            if op.a != 0 {
                atomic::fence(Ordering::SeqCst);
            }
            Ok(op.a != 0 && cx.port.mode == Mode::Deferring)
        }
        Code::Extension | Code::Control | Code::Branch => extension(cx, op.index),
    };
    match deferred {
        Err(trap) => Some(Event::Trapped(trap)),
        Ok(true) => Some(Event::Deferred),
        Ok(false) => cx.probes.watch.as_ref().filter(|watch| watch.is_tainted(cx.warp)).map(|_| Event::Paused),
    }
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
