//! Checks an access against the bounds and the definedness of what it touches.

use std::ops::Range;

use ptx_frontend::ast::Space;

use super::{RED_ZONE, Watch};
use crate::exec::{Access, AccessKind, Context, LaneMask, WARP_SIZE};
use crate::tools::Kind;
use crate::tools::check::{Area, State};

/// Testing a range of up to so many bytes at once is quicker than testing its lanes.
const SHORT_RANGE: u64 = 1024;

/// How an access comes to be checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::exec) enum Manner {
    /// A whole warp's, which is handed back if anything is amiss. Says whether each half has one address.
    Warp { uniform: bool },
    /// One lane's, which is reported on. Says whether it is a write of the bytes that are there already.
    Lane { changes_nothing: bool },
}

/// The shadow that an access falls in.
#[derive(Clone, Copy)]
pub(super) enum Shadow {
    Shared,
    Allocation(usize),
}

/// What one operation accessed last.
#[derive(Clone, Default)]
pub(super) struct Hint {
    /// The allocation or the shared variable.
    index: u32,
    /// Addresses at which the operation can neither be at fault nor change what is known.
    settled: Range<u64>,
    /// How many bytes were undefined when that was last looked into.
    tried_at: u64,
}

impl Watch {
    /// Whether an access needs no looking at. Shared offsets and global addresses are too far apart to be confused.
    #[inline(always)]
    pub fn is_settled(&self, pc: u32, space: Space, range: &Range<u64>) -> bool {
        let settled = &self.hints[pc as usize].settled;
        settled.start <= range.start && range.end <= settled.end && space != Space::Local
    }

    /// Lets an operation's further accesses pass if all that it touches is defined, and only bounds are left to check.
    fn settle(&mut self, cx: &Context, state: &mut State, pc: u32, shadow: Shadow) {
        let Hint { index, tried_at, .. } = self.hints[pc as usize];
        let area = self.area(state, shadow);
        let bounds =
            if let Shadow::Shared = shadow { shared_variable(cx, index as usize).0 } else { area.bounds.clone() };
        let undefined = area.undefined_bytes();
        let is_news = matches!(shadow, Shadow::Shared) && undefined != tried_at;
        if undefined == 0 || (is_news && area.is_defined(bounds.start, bounds.end - bounds.start)) {
            let hint = &mut self.hints[pc as usize];
            self.settled.extend(hint.settled.is_empty().then_some(pc));
            hint.settled = bounds;
        } else {
            self.hints[pc as usize].tried_at = undefined;
        }
    }

    pub(super) fn unsettle(&mut self) {
        for pc in self.settled.drain(..) {
            (self.hints[pc as usize].settled, self.hints[pc as usize].tried_at) = (0..0, 0);
        }
    }

    /// Sees an access before it happens. `range` covers it. Gives `false` if it must come again lane by lane.
    #[inline(never)]
    pub fn access(&mut self, cx: &Context, pc: u32, access: &Access, range: Range<u64>, manner: Manner) -> bool {
        let state = &mut *super::checker(cx).lock();
        let exact = || {
            let addresses = || access.lanes.into_iter().map(|lane| access.addresses[lane]);
            addresses().min().unwrap_or(0)..addresses().max().unwrap_or(0).saturating_add(access.bytes.into())
        };
        let shadow = match access.space {
            Space::Param | Space::Reg => return true,
            Space::Local if in_frame(cx, pc, &range) => return true,
            Space::Local => None,
            _ => self
                .shadow(cx, state, pc, access.space, &range)
                .or_else(|| self.shadow(cx, state, pc, access.space, &exact())),
        };
        let is_lane = matches!(manner, Manner::Lane { .. });
        let Some(shadow) = shadow else {
            if is_lane {
                self.report_stray(cx, state, pc, access);
            }
            return is_lane;
        };
        let (area, bytes) = (self.area(state, shadow), u64::from(access.bytes));
        let is_defined = |area: &Area| {
            area.is_all_defined()
                || (range.end - range.start <= SHORT_RANGE && area.is_defined(range.start, range.end - range.start))
                || access.lanes.into_iter().all(|lane| area.is_defined(access.addresses[lane], bytes))
        };
        if access.kind != AccessKind::Write && !is_defined(area) {
            if !is_lane {
                return false;
            }
            self.read_undefined(cx, state, pc, access, shadow);
        }
        if self.checker.kinds.orders_accesses() && !self.order(cx, state, pc, access, shadow, manner) {
            return false;
        }
        if access.kind != AccessKind::Read {
            self.written(cx, state, pc, access, shadow, range);
        }
        let needs_writes = self.checker.kinds.has(Kind::Barrier) || self.checker.kinds.has(Kind::WarpSync);
        if !self.checker.kinds.orders_accesses()
            && (access.kind == AccessKind::Read || !needs_writes)
            && !self.is_tainted(cx.warp)
        {
            self.settle(cx, state, pc, shadow);
        }
        true
    }

    fn written(
        &mut self,
        cx: &Context,
        state: &mut State,
        pc: u32,
        access: &Access,
        shadow: Shadow,
        range: Range<u64>,
    ) {
        let kinds = self.checker.kinds;
        let warp = &mut self.warps[cx.warp];
        if kinds.has(Kind::Barrier) || kinds.has(Kind::WarpSync) {
            access.lanes.into_iter().for_each(|lane| warp.last_write[lane] = pc);
        }
        let spoiled = warp.taint.storing & access.lanes;
        let (area, bytes, length) = (self.area(state, shadow), u64::from(access.bytes), range.end - range.start);
        let follows_on = |lane: usize| access.addresses[lane] == access.addresses[lane - 1] + bytes;
        if area.is_all_defined() || (length <= SHORT_RANGE && area.is_defined(range.start, length)) {
        } else if access.lanes == LaneMask::ALL && (1..WARP_SIZE).all(follows_on) {
            area.define(range.start, length);
        } else {
            access.lanes.into_iter().for_each(|lane| area.define(access.addresses[lane], bytes));
        }
        spoiled.into_iter().for_each(|lane| area.undefine(access.addresses[lane], bytes));
    }

    #[inline]
    pub(super) fn area<'a>(&'a mut self, state: &'a mut State, shadow: Shadow) -> &'a mut Area {
        match shadow {
            Shadow::Shared => &mut self.shared,
            Shadow::Allocation(index) => &mut state.areas[index],
        }
    }

    /// Finds the one variable or allocation that holds all of a range.
    #[inline]
    fn shadow(&mut self, cx: &Context, state: &mut State, pc: u32, space: Space, range: &Range<u64>) -> Option<Shadow> {
        let hint = &mut self.hints[pc as usize].index;
        if space == Space::Shared {
            let count = cx.launch.kernel.notes.shared_variables.len() as u32;
            let holds = |index: u32| {
                let (bounds, _) = shared_variable(cx, index as usize);
                bounds.start <= range.start && range.end <= bounds.end
            };
            if !holds(*hint) {
                *hint = (0..=count).find(|&index| holds(index))?;
            }
            return Some(Shadow::Shared);
        }
        if !state.areas.get(*hint as usize).is_some_and(|area| area.holds(range)) {
            let index = state.area_at(cx.device().memory.memory(), range.start)?;
            *hint = state.areas[index].holds(range).then_some(index as u32)?;
        }
        Some(Shadow::Allocation(*hint as usize))
    }
}

/// The bounds and the name of a shared variable. After the last comes the dynamic shared memory, which has no name.
#[inline]
pub(super) fn shared_variable<'a>(cx: &Context<'a>, index: usize) -> (Range<u64>, Option<&'a str>) {
    let kernel = &cx.launch.kernel;
    match kernel.notes.shared_variables.get(index) {
        Some((bounds, name)) => (bounds.clone(), Some(name)),
        None => {
            let start = u64::from(kernel.dynamic_shared_offset + kernel.shared_padding);
            (start..start + u64::from(cx.launch.dynamic_shared), None)
        }
    }
}

/// The addresses of the current function's local variables. The compiler has merged them into one.
pub(super) fn local_variables(cx: &Context, pc: u32) -> Range<u64> {
    let (kernel, start) = (&cx.launch.kernel, u64::from(cx.frame.stack));
    start..start + u64::from(kernel.notes.local_bytes[kernel.function_at(pc)])
}

/// Whether local addresses lie in the stack, and miss the red zone of the current function.
fn in_frame(cx: &Context, pc: u32, range: &Range<u64>) -> bool {
    let variables = local_variables(cx, pc);
    let top = cx.frame.stack + cx.program.functions[cx.launch.kernel.function_at(pc)].size.stack;
    range.end <= top.into()
        && (variables.is_empty() || range.end <= variables.end || range.start >= variables.end + u64::from(RED_ZONE))
}
