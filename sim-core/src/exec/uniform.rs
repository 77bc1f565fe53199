//! The fast paths of predicate logic, and of moves that are not from one row to another.

use super::op::Op;
use super::registers::{Slot, Word};
use super::simd::{Handler, handler};
use super::{Context, LaneMask, WARP_SIZE};

/// `c` is XORed into the result, and negated sources give the other forms.
pub(super) static AND: &Handler = handler!(|cx, op, lanes| logic(cx, op, lanes, |a, b| a & b));
pub(super) static XOR: &Handler = handler!(|cx, op, lanes| logic(cx, op, lanes, |a, b| a ^ b));

/// `a` is the dimension.
pub(super) static THREAD_ID: &Handler = handler!(|cx, op, lanes| {
    let (ids, mut row) = (cx.thread_ids[op.a as usize], [0; WARP_SIZE]);
    for lane in 0..WARP_SIZE {
        row[lane] = u32::from(ids[lane]);
    }
    cx.window.set_row(Slot(op.d), lanes, row);
    true
});
pub(super) static BLOCK_ID: &Handler = handler!(|cx, op, lanes| splat(cx, op.d, lanes, cx.place.id[op.a as usize]));
pub(super) static BLOCK_SIZE: &Handler =
    handler!(|cx, op, lanes| splat(cx, op.d, lanes, cx.launch.block[op.a as usize]));
pub(super) static GRID_SIZE: &Handler = handler!(|cx, op, lanes| splat(cx, op.d, lanes, cx.launch.grid[op.a as usize]));

/// `a` is the offset among the kernel's arguments.
pub(super) static PARAM_32: &Handler = handler!(|cx, op, lanes| param::<u32>(cx, op, lanes));
pub(super) static PARAM_64: &Handler = handler!(|cx, op, lanes| param::<u64>(cx, op, lanes));

/// The local address of the offset `a` in the function's stack frame.
pub(super) static FRAME_ADDRESS: &Handler =
    handler!(|cx, op, lanes| splat(cx, op.d, lanes, u64::from(cx.frame.stack) + u64::from(op.a)));

/// The low half of `a` goes to `d` and the high half to `b`, unless they are [`Op::NO_RESULT`].
pub(super) static UNPACK_32: &Handler = handler!(|cx, op, lanes| unpack::<u32>(cx, op, lanes));
pub(super) static UNPACK_64: &Handler = handler!(|cx, op, lanes| unpack::<u64>(cx, op, lanes));

#[inline(always)]
fn unpack<W: Word>(cx: &Context, op: &Op, lanes: LaneMask) -> bool {
    let (row, mut low, mut high) = (cx.window.row::<W>(Slot(op.a)), [0; WARP_SIZE], [0; WARP_SIZE]);
    for lane in 0..WARP_SIZE {
        let word: u64 = row[lane].into();
        (low[lane], high[lane]) = (word as u32, (word >> (4 * size_of::<W>())) as u32);
    }
    if op.d != Op::NO_RESULT {
        cx.window.set_row(Slot(op.d), lanes, low);
    }
    if op.b != Op::NO_RESULT {
        cx.window.set_row(Slot(op.b), lanes, high);
    }
    true
}

#[inline(always)]
fn logic(cx: &Context, op: &Op, lanes: LaneMask, combine: impl Fn(u32, u32) -> u32) -> bool {
    let value = combine(cx.window.predicate(Slot(op.a)).0, cx.window.predicate(Slot(op.b)).0);
    cx.window.set_predicate(Slot(op.d), lanes, LaneMask(value ^ op.c));
    true
}

#[inline(always)]
fn splat<W: Word>(cx: &Context, d: u32, lanes: LaneMask, value: W) -> bool {
    cx.window.set_row(Slot(d), lanes, [value; WARP_SIZE]);
    true
}

#[inline(always)]
fn param<W: Word>(cx: &Context, op: &Op, lanes: LaneMask) -> bool {
    let bytes = cx.launch.params.get(op.a as usize..op.a as usize + size_of::<W>());
    bytes.is_some_and(|bytes| splat::<W>(cx, op.d, lanes, bytemuck::pod_read_unaligned(bytes)))
}
