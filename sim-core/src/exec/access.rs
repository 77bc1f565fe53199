//! The fast paths of loads and stores, which check a whole warp's addresses at once.
//!
//! Each gives `false`, having changed nothing, if the access must go lane by lane: it faults, spans several mappings
//! or meets a deferred store. `A` is the width of the address and `W` that of the data.

use ptx_frontend::ast::Space;

use super::lanes::Row;
use super::op::Op;
use super::port::Mode;
use super::registers::{Slot, Word};
use super::{Access, AccessKind, Context, LaneMask, WARP_SIZE};

const HALF: usize = WARP_SIZE / 2;

/// A checked access. A lane's bytes are at `bias + register + lane * lane_stride`.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    bias: *mut u8,
    lane_stride: usize,
    /// What to add to the register for the global address of a write that must be logged.
    logged: Option<u64>,
}

impl Checked {
    #[inline(always)]
    pub fn at(&self, register: u64, lane: usize) -> *mut u8 {
        self.bias.wrapping_add(register as usize).wrapping_add(lane * self.lane_stride)
    }

    /// Writes or logs bytes for the lane with this address register.
    ///
    /// # Safety
    /// The bytes must lie within what was checked for that lane and the lanes that follow it.
    #[inline(always)]
    pub unsafe fn write(&self, cx: &mut Context, register: u64, lane: usize, bytes: &[u8]) {
        let to = self.at(register, lane);
        match self.logged {
            Some(offset) => cx.port.log_write(register.wrapping_add(offset), to, bytes),
            // SAFETY: the caller vouches for the range, and `bytes` is not simulated memory.
            None => unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) },
        }
    }
}

/// Addresses that start at a base in each half of the warp and go up by a step of zero or one element. This covers
/// uniform and contiguous accesses, and the rows of a block that is 16 threads wide.
#[derive(Clone, Copy)]
struct Regular<A> {
    bases: [A; 2],
    step: u64,
}

#[inline(always)]
fn regular<A: Word>(cx: &Context, slot: Slot, lanes: LaneMask, bytes: u64) -> Option<Regular<A>> {
    let at = |lane| cx.window.lane::<A>(slot, lane);
    let (first, last) = (lanes.first(), WARP_SIZE - 1 - lanes.0.leading_zeros() as usize);
    let rest = lanes.0 & (lanes.0 - 1);
    let step = if rest == 0 || at(LaneMask(rest).first()) == at(first) { 0 } else { bytes };
    let base = |lane: usize| A::truncate(at(lane).into().wrapping_sub((lane % HALF) as u64 * step));
    let bases = [base(first), base(last)];
    let steps = if step == 0 { A::zeroed() } else { A::MAX };
    let mut difference = A::zeroed();
    for (lane, address) in cx.window.row::<A>(slot).into_iter().enumerate() {
        let expected = bases[lane / HALF].wrapping_add(A::truncate((lane % HALF) as u64 * bytes) & steps);
        difference = difference | (address ^ expected) & A::of_lane(lanes, lane);
    }
    (difference == A::zeroed()).then_some(Regular { bases, step })
}

impl<A: Word> Regular<A> {
    /// The lowest and the highest address of any lane, active or not, and bits that tell their alignment.
    #[inline(always)]
    fn extent(&self) -> Extent {
        let [a, b] = self.bases.map(A::into);
        Extent { low: a.min(b), high: a.max(b).saturating_add((HALF as u64 - 1) * self.step), differing: a ^ b }
    }
}

struct Extent {
    low: u64,
    high: u64,
    /// Has a bit set wherever two addresses differ, at least below the element's size.
    differing: u64,
}

#[inline(always)]
fn extent<A: Word>(cx: &Context, slot: Slot, lanes: LaneMask) -> Extent {
    let first = cx.window.lane::<A>(slot, lanes.first());
    let (mut low, mut high, mut differing) = (A::MAX, A::zeroed(), A::zeroed());
    for (lane, address) in cx.window.row::<A>(slot).into_iter().enumerate() {
        let difference = (address ^ first) & A::of_lane(lanes, lane);
        (low, high, differing) = (low.min(first ^ difference), high.max(first ^ difference), differing | difference);
    }
    Extent { low: low.into(), high: high.into(), differing: differing.into() }
}

#[inline(always)]
fn check<A: Word>(
    cx: &mut Context,
    op: &Op,
    lanes: LaneMask,
    kind: AccessKind,
    extent: Extent,
    bytes: u64,
) -> Option<Checked> {
    let offset = (op.c as i32 as u64).wrapping_add(if op.in_frame { cx.frame.stack.into() } else { 0 });
    let low = extent.low.wrapping_add(offset);
    if (low | extent.differing) & (bytes - 1) != 0 || extent.high > A::MAX.into() {
        return None;
    }
    let at = cx.resolve(op.space, kind, low, (extent.high - extent.low).checked_add(bytes)?)?;
    let mut checked =
        Checked { bias: at.host.wrapping_sub(extent.low as usize), lane_stride: at.lane_stride, logged: None };
    if cx.port.traces {
        let shift = at.address.wrapping_sub(extent.low);
        let mut addresses: Row<u64> = [0; WARP_SIZE];
        for (address, register) in addresses.iter_mut().zip(cx.window.row::<A>(Slot(op.a))) {
            *address = register.into().wrapping_add(shift);
        }
        if at.space == Space::Global && cx.port.mode != Mode::Direct {
            let is_read = kind == AccessKind::Read;
            let suspect = is_read && cx.port.may_be_dirty(low, extent.high.wrapping_add(shift) + bytes);
            if cx.port.mode == Mode::Probing || (suspect && meets_log(cx, &addresses, lanes, bytes)) {
                return None;
            }
            checked.logged = (!is_read).then_some(shift);
        }
        cx.port.accesses.push(Access { space: at.space, kind, bytes: bytes as u32, lanes, addresses });
    }
    Some(checked)
}

#[inline(never)]
fn meets_log(cx: &mut Context, addresses: &Row<u64>, lanes: LaneMask, bytes: u64) -> bool {
    lanes.into_iter().any(|lane| cx.port.is_dirty(addresses[lane], bytes as usize))
}

/// Checks an access by its pattern if it has one that stays in bounds, and otherwise by its extremes.
#[inline(always)]
fn classify<A: Word>(
    cx: &mut Context,
    op: &Op,
    lanes: LaneMask,
    kind: AccessKind,
    bytes: u64,
) -> Option<(Checked, Option<Regular<A>>)> {
    let mut pattern = regular::<A>(cx, Slot(op.a), lanes, bytes);
    loop {
        let extent = match &pattern {
            Some(pattern) => pattern.extent(),
            None => extent::<A>(cx, Slot(op.a), lanes),
        };
        if let Some(checked) = check::<A>(cx, op, lanes, kind, extent, bytes) {
            return Some((checked, pattern.filter(|_| checked.lane_stride == 0)));
        }
        pattern.take()?;
    }
}

#[inline(always)]
pub(super) fn load<A: Word, W: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let Some((checked, pattern)) = classify::<A>(cx, op, lanes, AccessKind::Read, size_of::<W>() as u64) else {
        return false;
    };
    let (window, d, a) = (&cx.window, Slot(op.d), Slot(op.a));
    match pattern.map(|pattern| (pattern.step, pattern.bases.map(|base| checked.at(base.into(), 0)))) {
        Some((0, halves)) => {
            // SAFETY: both bases were checked.
            let values = unsafe { [halves[0].cast::<W>().read_unaligned(), halves[1].cast::<W>().read_unaligned()] };
            window.set_row(d, lanes, |lane| values[lane / HALF]);
        }
        Some((_, halves)) => {
            let halves = halves.map(<*mut u8>::cast::<[W; HALF]>);
            // SAFETY: half a row from each base was checked, whichever lanes are active.
            let values = unsafe { [halves[0].read_unaligned(), halves[1].read_unaligned()] };
            window.set_row(d, lanes, |lane| values[lane / HALF][lane % HALF]);
        }
        None => for_each_lane(lanes, |lane| {
            // SAFETY: every active lane's address was checked.
            let value = unsafe { checked.at(window.lane::<A>(a, lane).into(), lane).cast::<W>().read_unaligned() };
            window.set_lane(d, lane, value);
        }),
    }
    true
}

#[inline(always)]
pub(super) fn store<A: Word, W: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let Some((checked, pattern)) = classify::<A>(cx, op, lanes, AccessKind::Write, size_of::<W>() as u64) else {
        return false;
    };
    let (window, d, a) = (cx.window, Slot(op.d), Slot(op.a));
    let mut rest = lanes;
    if let Some(Regular { bases, step: 1.. }) = pattern {
        let row = window.row::<W>(d);
        for (half, values) in row.as_chunks::<HALF>().0.iter().enumerate() {
            let all = LaneMask(LaneMask::below(HALF).0 << (half * HALF));
            if lanes.covers(all) {
                // SAFETY: half a row from each base was checked.
                unsafe { checked.write(cx, bases[half].into(), 0, bytemuck::cast_slice(values)) };
                rest -= all;
            } else if !(lanes & all).is_empty() {
                break;
            }
        }
    }
    for lane in rest {
        // SAFETY: every active lane's address was checked.
        unsafe {
            checked.write(cx, window.lane::<A>(a, lane).into(), lane, bytemuck::bytes_of(&window.lane::<W>(d, lane)))
        };
    }
    true
}

/// A load of any element type and vector length.
#[inline(always)]
pub(super) fn load_any<A: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let transfer = &cx.program.transfers[op.b as usize];
    let extent = extent::<A>(cx, Slot(op.a), lanes);
    let Some(checked) = check::<A>(cx, op, lanes, AccessKind::Read, extent, transfer.bytes() as u64) else {
        return false;
    };
    let mut sources: Row<*const u8> = [std::ptr::null(); WARP_SIZE];
    for (lane, register) in cx.window.row::<A>(Slot(op.a)).into_iter().enumerate() {
        sources[lane] = checked.at(register.into(), lane);
    }
    // SAFETY: every active lane's address was checked for the whole vector.
    unsafe { transfer.unpack(&cx.window, lanes, &sources) };
    true
}

#[inline(always)]
pub(super) fn store_any<A: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let transfer = &cx.program.transfers[op.b as usize];
    let extent = extent::<A>(cx, Slot(op.a), lanes);
    let Some(checked) = check::<A>(cx, op, lanes, AccessKind::Write, extent, transfer.bytes() as u64) else {
        return false;
    };
    let registers = cx.window.row::<A>(Slot(op.a)).map(A::into);
    // SAFETY: every active lane's address was checked for the whole vector.
    unsafe { transfer.scatter(cx, lanes, &checked, &registers) };
    true
}

/// A full warp gets a loop that the compiler unrolls.
#[inline(always)]
pub(super) fn for_each_lane(lanes: LaneMask, mut action: impl FnMut(usize)) {
    if lanes == LaneMask::ALL {
        for lane in 0..WARP_SIZE {
            action(lane);
        }
    } else {
        for lane in lanes {
            action(lane);
        }
    }
}
