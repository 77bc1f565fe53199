//! Puts findings into words.

use std::ops::Range;

use ptx_frontend::ast::Space;

use super::Watch;
use super::access::{local_variables, shared_variable};
use super::race::Conflict;
use super::taint::{Cause, Origin};
use crate::exec::launch::coordinates;
use crate::exec::{Access, AccessKind, Context, Kernel, LaneMask, WARP_SIZE, demangle};
use crate::memory::relative_to;
use crate::tools::check::State;
use crate::tools::{Finding, Kind, Place};

fn place(kernel: &Kernel, pc: u32, label: String) -> Place {
    let line = kernel.source_line(pc).map(|(file, line)| (file.to_owned(), line));
    Place { line, otherwise: kernel.describe(pc), label }
}

fn thread_name(block: u64, thread: usize, grid: [u32; 3], size: [u32; 3]) -> String {
    let [[a, b, c], [x, y, z]] = [coordinates(block, grid), coordinates(thread as u64, size)];
    format!("block ({a},{b},{c}), thread ({x},{y},{z})")
}

/// What an address lies in or nearest to.
struct Whereabouts {
    phrase: String,
    host_places: Vec<Place>,
    is_freed: bool,
    is_inside: bool,
}

fn whereabouts(cx: &Context, state: &State, pc: u32, space: Space, address: u64) -> Whereabouts {
    let near = |bounds: Range<u64>, name: &str| {
        let phrase = relative_to(address, &bounds, &format!("the {}-byte {name}", bounds.end - bounds.start));
        Whereabouts { phrase, host_places: Vec::new(), is_freed: false, is_inside: bounds.contains(&address) }
    };
    match space {
        Space::Shared => {
            let distance = |bounds: &Range<u64>| {
                bounds.start.saturating_sub(address).max((address + 1).saturating_sub(bounds.end))
            };
            let variables = (0..=cx.launch.kernel.notes.shared_variables.len()).map(|index| shared_variable(cx, index));
            match variables.min_by_key(|(bounds, _)| (bounds.is_empty(), distance(bounds))).unwrap_or_default() {
                (bounds, Some(name)) => {
                    near(bounds, &format!("shared variable `{}`", demangle(name).rsplit("::").next().unwrap_or(name)))
                }
                (bounds, None) => near(bounds, "dynamic shared memory"),
            }
        }
        Space::Local => near(local_variables(cx, pc), "local memory of the function"),
        _ => {
            let memory = cx.device().memory.memory();
            let (live, device) = (memory.allocation(address), memory.device_at(address));
            let freed = device.filter(|_| live.is_none()).and_then(|device| device.freed(address));
            let nearest = live.or(freed).or_else(|| device?.nearest(address));
            Whereabouts {
                phrase: cx.device().memory.explain(address),
                host_places: nearest
                    .map(|allocation| state.host_places(allocation, freed.is_some()))
                    .unwrap_or_default(),
                is_freed: freed.is_some(),
                is_inside: live.is_some(),
            }
        }
    }
}

impl Watch {
    fn thread(&self, thread: usize) -> String {
        thread_name(self.index, thread, self.launch.grid, self.launch.block)
    }

    fn here(&self, pc: u32, label: String) -> Place {
        place(&self.launch.kernel, pc, label)
    }

    /// Counts a finding of a kind that is on. `words` gives the first one's headline, places and note.
    fn report(
        &self,
        state: &mut State,
        kind: Kind,
        pcs: [u32; 2],
        times: u32,
        words: impl FnOnce(&State) -> (String, Vec<Place>, String),
    ) {
        let key = (kind, self.launch.id, pcs);
        if self.checker.kinds.has(kind) && !state.repeat(key, times) {
            let ((headline, places, note), kernel) = (words(state), self.launch.kernel.name.clone());
            state.report(key, times, || Finding { kind, headline, kernel, places, note, count: 0 });
        }
    }

    /// One lane's access that no variable or live allocation holds.
    pub(super) fn report_stray(&self, cx: &Context, state: &mut State, pc: u32, access: &Access) {
        let (lane, blamed, kinds) = (access.lanes.first(), cx.blame(pc), [Kind::OutOfBounds, Kind::UseAfterFree]);
        if !kinds.iter().any(|&kind| self.checker.kinds.has(kind))
            || kinds.iter().any(|&kind| state.repeat((kind, self.launch.id, [blamed; 2]), 1))
        {
            return;
        }
        let Whereabouts { phrase, host_places, is_freed, is_inside } =
            whereabouts(cx, state, pc, access.space, access.addresses[lane]);
        self.report(state, kinds[usize::from(is_freed)], [blamed; 2], 1, |_| {
            let overhang = if is_inside { ", and runs past its end" } else { "" };
            let own = self.here(blamed, format!("{} by {}", access.kind, self.thread(cx.warp * WARP_SIZE + lane)));
            (
                format!("a {}-byte {} is {phrase}{overhang}", access.bytes, access.kind),
                [vec![own], host_places].concat(),
                String::new(),
            )
        });
    }

    pub fn report_misaligned(&self, pc: u32, thread: usize, detail: &str) {
        self.report(&mut self.checker.lock(), Kind::Misaligned, [pc; 2], 1, |_| {
            (detail.to_owned(), vec![self.here(pc, format!("by {}", self.thread(thread)))], String::new())
        });
    }

    /// An undefined value, and the operation in which it made a difference.
    pub(super) fn report_undefined(
        &self,
        cx: &Context,
        state: &mut State,
        origin: Origin,
        used: Option<(u32, &str)>,
        times: u32,
    ) {
        let Origin { pc, lane, cause } = origin;
        let kind = if matches!(cause, Cause::Load { .. }) { Kind::Uninitialized } else { Kind::WarpSync };
        self.report(state, kind, [pc; 2], times, |state| {
            let mut places = vec![self.here(pc, format!("read by {}", self.thread(cx.warp * WARP_SIZE + lane)))];
            places.extend(used.map(|(pc, verb)| self.here(pc, format!("the value {verb}"))));
            let headline = match cause {
                Cause::Load { space, address, bytes } => {
                    let Whereabouts { phrase, host_places, .. } = whereabouts(cx, state, pc, space, address);
                    places.extend(host_places);
                    format!("a {bytes}-byte read of memory that nothing has written, {phrase}")
                }
                Cause::Shuffle(source) => format!("lane {lane} shuffles from lane {source}, which takes no part"),
            };
            (headline, places, String::new())
        });
    }

    pub(super) fn report_conflict(
        &self,
        cx: &Context,
        state: &mut State,
        pc: u32,
        access: &Access,
        conflict: Conflict,
    ) {
        let (Conflict { kind, earlier, earlier_kind }, lane, blamed) = (conflict, access.lanes.first(), cx.blame(pc));
        self.report(state, kind, [blamed.min(earlier.pc()), blamed.max(earlier.pc())], 1, |state| {
            let theirs = state.launches.get(earlier.launch());
            let name = thread_name(earlier.block().into(), earlier.thread_in_block(), theirs.grid, theirs.block);
            let same_launch = earlier.launch() == self.slot;
            let launch =
                if same_launch { String::new() } else { format!(" of another launch, {}", theirs.kernel.name) };
            let Whereabouts { phrase, host_places, .. } =
                whereabouts(cx, state, pc, access.space, access.addresses[lane]);
            let sides = vec![
                self.here(blamed, format!("{} by {}", access.kind, self.thread(cx.warp * WARP_SIZE + lane))),
                place(&theirs.kernel, earlier.pc(), format!("{earlier_kind} by {name}{launch}")),
            ];
            let note = match kind {
                Kind::Lockstep => "lanes of a warp need not run in step: put __syncwarp() between the two",
                _ if !same_launch => "order the two launches with one stream, an event or a synchronisation",
                _ if u64::from(earlier.block()) != self.index => {
                    "blocks run in any order: use atomics, or a fence and a flag"
                }
                _ => "put __syncthreads() between the two, or use atomics",
            };
            let what = match (access.kind, earlier_kind) {
                (AccessKind::Write, AccessKind::Write) => "two writes".to_owned(),
                _ => format!("{} and {}", article(access.kind), article(earlier_kind)),
            };
            (format!("nothing orders {what}, {phrase}"), [sides, host_places].concat(), note.to_owned())
        });
    }

    /// Some lanes of a warp that never came to the operation at `pc`, and what they did at `instead`.
    pub(super) fn report_absence(
        &self,
        kind: Kind,
        pc: u32,
        (warp, lanes): (usize, LaneMask),
        instead: u32,
        verb: &str,
    ) {
        self.report(&mut self.checker.lock(), kind, [pc; 2], lanes.len(), |_| {
            let headline = match kind {
                Kind::Barrier => "some threads of a block skip a barrier and go on working",
                _ => "the mask names lanes that skip the operation and go on working",
            };
            let absent = format!("{} {verb}", self.thread(warp * WARP_SIZE + lanes.first()));
            (
                headline.to_owned(),
                vec![self.here(pc, "the others wait here".to_owned()), self.here(instead, absent)],
                String::new(),
            )
        });
    }

    pub(super) fn report_mask(&self, cx: &Context, pc: u32, strangers: LaneMask, mask: LaneMask) {
        let pc = cx.blame(pc);
        self.report(&mut self.checker.lock(), Kind::WarpSync, [pc; 2], strangers.len(), |_| {
            let headline =
                format!("lanes {:#010x} take part with the mask {:#010x}, which leaves them out", strangers.0, mask.0);
            (
                headline,
                vec![self.here(pc, format!("by {}", self.thread(cx.warp * WARP_SIZE + strangers.first())))],
                String::new(),
            )
        });
    }

    pub(super) fn report_deadlock(&self, kind: Kind, pc: u32, thread: usize) {
        self.report(&mut self.checker.lock(), kind, [pc; 2], 1, |_| {
            let place = self.here(pc, format!("{} waits here", self.thread(thread)));
            ("threads wait for others that never come".to_owned(), vec![place], String::new())
        });
    }
}

fn article(kind: AccessKind) -> String {
    format!("{} {kind}", if kind == AccessKind::Atomic { "an" } else { "a" })
}
