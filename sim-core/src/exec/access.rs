//! The fast paths of loads and stores, which check a whole warp's addresses at once.
//!
//! They decline an access that faults, spans several mappings or meets a deferred store. In their operations `a` is
//! the address, `c` its offset and `d` the data. `A` is the width of the address and `W` that of the data.

use std::arch::x86_64::__m128i;
use std::sync::atomic::{AtomicU32, Ordering};

use ptx_frontend::ast::Space;

use super::context::Resolved;
use super::lanes::Row;
use super::op::Op;
use super::port::Mode;
use super::registers::{Slot, Word};
use super::simd::{Handler, handler};
use super::vector::File;
use super::{Access, AccessKind, Context, LaneMask, WARP_SIZE};

const HALF: usize = WARP_SIZE / 2;

/// The handler for an address in one file and, unless it is a vector or narrower than its row, data in another.
pub(super) fn handler_for(kind: AccessKind, address: File, data: Option<File>) -> &'static Handler {
    use File::{Narrow, Wide};
    match (kind, address, data) {
        (AccessKind::Read, Narrow, Some(Narrow)) => handler!(|cx, op, lanes| load::<u32, u32>(cx, op, lanes)),
        (AccessKind::Read, Narrow, Some(Wide)) => handler!(|cx, op, lanes| load::<u32, u64>(cx, op, lanes)),
        (AccessKind::Read, Narrow, _) => handler!(|cx, op, lanes| load_any::<u32>(cx, op, lanes)),
        (AccessKind::Read, _, Some(Narrow)) => handler!(|cx, op, lanes| load::<u64, u32>(cx, op, lanes)),
        (AccessKind::Read, _, Some(Wide)) => handler!(|cx, op, lanes| load::<u64, u64>(cx, op, lanes)),
        (AccessKind::Read, _, _) => handler!(|cx, op, lanes| load_any::<u64>(cx, op, lanes)),
        (AccessKind::Write, Narrow, Some(Narrow)) => handler!(|cx, op, lanes| store::<u32, u32>(cx, op, lanes)),
        (AccessKind::Write, Narrow, Some(Wide)) => handler!(|cx, op, lanes| store::<u32, u64>(cx, op, lanes)),
        (AccessKind::Write, Narrow, _) => handler!(|cx, op, lanes| store_any::<u32>(cx, op, lanes)),
        (AccessKind::Write, _, Some(Narrow)) => handler!(|cx, op, lanes| store::<u64, u32>(cx, op, lanes)),
        (AccessKind::Write, _, Some(Wide)) => handler!(|cx, op, lanes| store::<u64, u64>(cx, op, lanes)),
        (AccessKind::Write, _, _) => handler!(|cx, op, lanes| store_any::<u64>(cx, op, lanes)),
        (AccessKind::Atomic, Narrow, _) => handler!(|cx, op, lanes| add::<u32>(cx, op, lanes)),
        (AccessKind::Atomic, _, _) => handler!(|cx, op, lanes| add::<u64>(cx, op, lanes)),
    }
}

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

/// The lowest and the highest value of the address register.
#[derive(Clone, Copy)]
struct Extent {
    low: u64,
    high: u64,
    /// Has a bit set wherever two addresses differ, at least below the element's size.
    differing: u64,
    /// Whether each half of the warp is known to have one address.
    uniform: bool,
}

#[inline(always)]
fn extent<A: Word>(cx: &Context, slot: Slot, lanes: LaneMask) -> Extent {
    let first = cx.window.lane::<A>(slot, lanes.first());
    let (mut low, mut high, mut differing) = (A::MAX, A::zeroed(), A::zeroed());
    let row = cx.window.row::<A>(slot);
    let chosen = A::spread(lanes);
    for lane in 0..WARP_SIZE {
        let difference = (row[lane] ^ first) & chosen[lane];
        (low, high, differing) = (low.min(first ^ difference), high.max(first ^ difference), differing | difference);
    }
    Extent { low: low.into(), high: high.into(), differing: differing.into(), uniform: false }
}

/// Addresses that start at a base in each half of the warp, and either stay there or go up by one element a lane.
/// This covers uniform and contiguous accesses, and the rows of a block that is 16 threads wide.
#[derive(Clone, Copy)]
struct Regular {
    bases: [u64; 2],
    rising: bool,
}

#[inline(always)]
fn regular<A: Word>(cx: &Context, slot: Slot, lanes: LaneMask, bytes: u64) -> Option<Regular> {
    let at = |lane| cx.window.lane::<A>(slot, lane);
    let (rising, bases) = if lanes == LaneMask::ALL {
        (at(1) != at(0), [at(0), at(HALF)])
    } else {
        let (first, last) = (lanes.first(), (WARP_SIZE - 1).wrapping_sub(lanes.0.leading_zeros() as usize));
        let rest = lanes - LaneMask::only(first);
        let rising = !rest.is_empty() && at(rest.first()) != at(first);
        let base =
            |lane: usize| A::truncate(at(lane).into().wrapping_sub((lane % HALF) as u64 * bytes * u64::from(rising)));
        (rising, [base(first), base(last)])
    };
    let row = cx.window.row::<A>(slot);
    let starts: Row<A> = join([[bases[0]; HALF], [bases[1]; HALF]]);
    let strays = match rising {
        true => LaneMask::from_fn(
            #[inline(always)]
            |lane| row[lane] != starts[lane].wrapping_add(A::truncate((lane % HALF) as u64 * bytes)),
        ),
        false => LaneMask::from_fn(
            #[inline(always)]
            |lane| row[lane] != starts[lane],
        ),
    };
    (strays & lanes).is_empty().then_some(Regular { bases: [bases[0].into(), bases[1].into()], rising })
}

#[inline(always)]
fn join<W: Word>(halves: [[W; HALF]; 2]) -> Row<W> {
    bytemuck::cast(halves)
}

impl Regular {
    /// Covers every lane, active or not.
    #[inline(always)]
    fn extent(&self, bytes: u64) -> Extent {
        let ([a, b], rise) = (self.bases, if self.rising { (HALF as u64 - 1) * bytes } else { 0 });
        Extent { low: a.min(b), high: a.max(b).saturating_add(rise), differing: a ^ b, uniform: !self.rising }
    }
}

#[inline(always)]
fn resolve<A: Word>(cx: &mut Context, op: &Op, kind: AccessKind, extent: Extent, bytes: u64) -> Option<Resolved> {
    let offset = (op.c as i32 as u64).wrapping_add(if op.in_frame { cx.frame.stack.into() } else { 0 });
    let low = extent.low.wrapping_add(offset);
    if (low | extent.differing) & (bytes - 1) != 0 || extent.high > A::MAX.into() {
        return None;
    }
    cx.resolve(op.space, kind, low, (extent.high - extent.low).checked_add(bytes)?)
}

/// Lets the port see an access that is in bounds, and refuse it.
#[inline(always)]
fn admit<A: Word>(
    cx: &mut Context,
    op: &Op,
    lanes: LaneMask,
    kind: AccessKind,
    extent: Extent,
    at: Resolved,
    bytes: u64,
) -> Option<Checked> {
    let mut checked =
        Checked { bias: at.host.wrapping_sub(extent.low as usize), lane_stride: at.lane_stride, logged: None };
    let range = || at.address..at.address + (extent.high - extent.low) + bytes;
    if cx.port.traces
        || cx.probes.watch.as_ref().is_some_and(|watch| !watch.is_settled(cx.pc_of(op), at.space, &range()))
    {
        let (shift, range) = (at.address.wrapping_sub(extent.low), range());
        let (row, mut addresses) = (cx.window.row::<A>(Slot(op.a)), [0; WARP_SIZE]);
        for lane in 0..WARP_SIZE {
            addresses[lane] = row[lane].into().wrapping_add(shift);
        }
        let access = Access { space: at.space, kind, bytes: bytes as u32, lanes, addresses };
        if at.space == Space::Global && cx.port.mode != Mode::Direct {
            let suspect = kind == AccessKind::Read && cx.port.may_be_dirty(range.start, range.end);
            if cx.port.mode == Mode::Probing || kind == AccessKind::Atomic || (suspect && meets_log(cx, &access)) {
                return None;
            }
            checked.logged = (kind == AccessKind::Write).then_some(shift);
        }
        if cx.probes.watch.is_some() && !cx.watch_warp(op, &access, range, extent.uniform) {
            return None;
        }
        if cx.port.traces {
            cx.port.accesses.push(access);
        }
    }
    Some(checked)
}

#[inline(never)]
fn meets_log(cx: &mut Context, access: &Access) -> bool {
    access.lanes.into_iter().any(|lane| cx.port.is_dirty(access.addresses[lane], access.bytes as usize))
}

#[inline(always)]
fn check_any<A: Word>(
    cx: &mut Context,
    op: &Op,
    lanes: LaneMask,
    kind: AccessKind,
    bytes: u64,
) -> Option<(Checked, Space)> {
    let extent = extent::<A>(cx, Slot(op.a), lanes);
    let at = resolve::<A>(cx, op, kind, extent, bytes)?;
    Some((admit::<A>(cx, op, lanes, kind, extent, at, bytes)?, at.space))
}

/// Checks an access that follows a pattern which stays in bounds even for inactive lanes.
#[inline(always)]
fn check_regular<A: Word>(
    cx: &mut Context,
    op: &Op,
    lanes: LaneMask,
    kind: AccessKind,
    bytes: u64,
) -> Option<(Checked, Regular)> {
    let pattern = regular::<A>(cx, Slot(op.a), lanes, bytes)?;
    let extent = pattern.extent(bytes);
    let at = resolve::<A>(cx, op, kind, extent, bytes).filter(|at| at.lane_stride == 0)?;
    Some((admit::<A>(cx, op, lanes, kind, extent, at, bytes)?, pattern))
}

#[inline(always)]
fn load<A: Word, W: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let (bytes, d, a) = (size_of::<W>() as u64, Slot(op.d), Slot(op.a));
    if let Some((checked, Regular { bases, rising })) = check_regular::<A>(cx, op, lanes, AccessKind::Read, bytes) {
        let (low, high) = (checked.at(bases[0], 0), checked.at(bases[1], 0));
        // SAFETY: the pattern was checked from each base, whichever lanes are active.
        let halves = unsafe {
            match rising {
                true => [low.cast::<[W; HALF]>().read_unaligned(), high.cast::<[W; HALF]>().read_unaligned()],
                false => [[low.cast::<W>().read_unaligned(); HALF], [high.cast::<W>().read_unaligned(); HALF]],
            }
        };
        cx.window.set_row(d, lanes, join(halves));
        return true;
    }
    let Some((checked, _)) = check_any::<A>(cx, op, lanes, AccessKind::Read, bytes) else { return false };
    let window = cx.window;
    for_each_lane(
        lanes,
        #[inline(always)]
        |lane| {
            // SAFETY: every active lane's address was checked. Plain loads beat the host's gather instructions.
            let value = unsafe { checked.at(window.lane::<A>(a, lane).into(), lane).cast::<W>().read_unaligned() };
            window.set_lane(d, lane, value);
        },
    );
    true
}

#[inline(always)]
fn store<A: Word, W: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let (bytes, d, a, window) = (size_of::<W>() as u64, Slot(op.d), Slot(op.a), cx.window);
    let checked = match check_regular::<A>(cx, op, lanes, AccessKind::Write, bytes) {
        Some((checked, Regular { bases, rising: true })) if lanes == LaneMask::ALL => {
            let halves: [[W; HALF]; 2] = bytemuck::cast(window.row::<W>(d));
            // SAFETY: half a row from each base was checked.
            unsafe {
                checked.write(cx, bases[0], 0, bytemuck::cast_slice(&halves[0]));
                checked.write(cx, bases[1], 0, bytemuck::cast_slice(&halves[1]));
            }
            return true;
        }
        Some((checked, _)) => checked,
        None => match check_any::<A>(cx, op, lanes, AccessKind::Write, bytes) {
            Some((checked, _)) => checked,
            None => return false,
        },
    };
    for lane in lanes {
        // SAFETY: every active lane's address was checked.
        unsafe {
            checked.write(cx, window.lane::<A>(a, lane).into(), lane, bytemuck::bytes_of(&window.lane::<W>(d, lane)))
        };
    }
    true
}

/// A load of any element type and vector length.
#[inline(always)]
fn load_any<A: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let transfer = &cx.program.transfers[op.index as usize];
    let Some((checked, space)) = check_any::<A>(cx, op, lanes, AccessKind::Read, transfer.bytes() as u64) else {
        return false;
    };
    let (row, mut sources) = (cx.window.row::<A>(Slot(op.a)), [std::ptr::null(); WARP_SIZE]);
    for lane in 0..WARP_SIZE {
        sources[lane] = checked.at(row[lane].into(), lane).cast_const();
    }
    let may_change = space == Space::Global && cx.port.mode == Mode::Direct;
    // SAFETY: every active lane's address was checked for the whole vector, and is aligned to it.
    unsafe {
        match transfer.bytes() {
            bytes if !may_change || bytes == transfer.element.bytes() as usize => {
                transfer.unpack(&cx.window, lanes, &sources)
            }
            2 => transfer.unpack_whole::<u16>(&cx.window, lanes, &sources),
            4 => transfer.unpack_whole::<u32>(&cx.window, lanes, &sources),
            8 => transfer.unpack_whole::<u64>(&cx.window, lanes, &sources),
            16 => transfer.unpack_whole::<__m128i>(&cx.window, lanes, &sources),
            _ => transfer.unpack(&cx.window, lanes, &sources),
        }
    }
    true
}

#[inline(always)]
fn store_any<A: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let transfer = &cx.program.transfers[op.index as usize];
    let Some((checked, _)) = check_any::<A>(cx, op, lanes, AccessKind::Write, transfer.bytes() as u64) else {
        return false;
    };
    let registers = cx.window.row::<A>(Slot(op.a)).map(A::into);
    // SAFETY: every active lane's address was checked for the whole vector.
    unsafe { transfer.scatter(cx, lanes, &checked, &registers) };
    true
}

/// A 32-bit atomic addition of `b`, whose old value goes to `d` unless that is [`Op::NO_RESULT`].
#[inline(always)]
fn add<A: Word>(cx: &mut Context, op: &Op, lanes: LaneMask) -> bool {
    let Some((checked, space)) = check_any::<A>(cx, op, lanes, AccessKind::Atomic, 4) else { return false };
    let window = cx.window;
    for lane in lanes {
        let (at, addend) = (
            checked.at(window.lane::<A>(Slot(op.a), lane).into(), lane).cast::<u32>(),
            window.lane::<u32>(Slot(op.b), lane),
        );
        // SAFETY: every active lane's address was checked and is aligned, and only global memory is shared among threads.
        let old = unsafe {
            match space {
                Space::Global => AtomicU32::from_ptr(at).fetch_add(addend, Ordering::SeqCst),
                _ => at.replace(at.read().wrapping_add(addend)),
            }
        };
        if op.d != Op::NO_RESULT {
            window.set_lane(Slot(op.d), lane, old);
        }
    }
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
