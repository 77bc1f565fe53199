//! Follows undefined values through registers, so that one is reported only where it makes a difference: in a branch,
//! in an address, or in global memory. Libraries load and shuffle undefined values that they then ignore.
//!
//! A warp runs one operation at a time for as long as it holds such a value. One that goes through local memory, a
//! call or a vote is lost sight of.

use ptx_frontend::ast::Space;
use rustc_hash::FxHashMap;

use super::Watch;
use super::access::Shadow;
use crate::exec::context::split_generic;
use crate::exec::lanes::Row;
use crate::exec::op::Code;
use crate::exec::ops::transfer::Data;
use crate::exec::registers::Slot;
use crate::exec::{Access, AccessKind, Context, Dst, LaneMask, Src, WARP_SIZE};
use crate::tools::Kind;
use crate::tools::check::State;

/// Where an undefined value came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub pc: u32,
    pub lane: usize,
    pub cause: Cause,
}

#[derive(Clone, Copy)]
pub(super) enum Cause {
    Load {
        space: Space,
        address: u64,
        bytes: u32,
    },
    /// A shuffle from this lane, which took no part.
    Shuffle(usize),
}

type Origins = Row<Option<Origin>>;

const CLEAN: Origins = [None; WARP_SIZE];

#[derive(Clone, Default)]
pub(super) struct Taint {
    /// By the register's place in the warp's stack of frames.
    registers: FxHashMap<u32, Box<Origins>>,
    /// The lanes that are about to store an undefined value in shared memory.
    pub storing: LaneMask,
}

impl Taint {
    fn get(&self, key: Option<u32>) -> &Origins {
        key.and_then(|key| self.registers.get(&key)).map_or(&CLEAN, |origins| origins)
    }

    fn set(&mut self, key: Option<u32>, lanes: LaneMask, origin: impl Fn(usize) -> Option<Origin>) {
        let Some(key) = key else { return };
        if self.registers.contains_key(&key) || lanes.into_iter().any(|lane| origin(lane).is_some()) {
            let origins = self.registers.entry(key).or_insert_with(|| Box::new(CLEAN));
            lanes.into_iter().for_each(|lane| origins[lane] = origin(lane));
            if origins.iter().all(Option::is_none) {
                self.registers.remove(&key);
            }
        }
    }
}

/// The key of the register with a number from [`crate::exec::OpInfo::reads`].
fn key(cx: &Context, slot: u32) -> Option<u32> {
    Some(cx.frame.predicates + cx.frame.narrow + cx.frame.wide + slot)
}

fn source_key(cx: &Context, pc: u32, src: Src) -> Option<u32> {
    let size = cx.program.functions[cx.launch.kernel.function_at(pc)].size;
    match src {
        Src::Pred(slot) => key(cx, slot.index()),
        Src::Narrow(slot) if !slot.is_constant() => key(cx, size.predicates + slot.index()),
        Src::Wide(slot) if !slot.is_constant() => key(cx, size.predicates + size.narrow + slot.index()),
        _ => None,
    }
}

impl Watch {
    pub fn is_tainted(&self, warp: usize) -> bool {
        let taint = &self.warps[warp].taint;
        !(taint.registers.is_empty() && taint.storing.is_empty())
    }

    /// One lane reads bytes of which some were never written.
    pub(super) fn read_undefined(&mut self, cx: &Context, state: &mut State, pc: u32, access: &Access, shadow: Shadow) {
        let (op, lane) = (&cx.program.ops[pc as usize], access.lanes.first());
        let origin = |address, bytes| Origin {
            pc: cx.blame(pc),
            lane,
            cause: Cause::Load { space: access.space, address, bytes },
        };
        let transfer = cx.program.transfers.get(op.index as usize).filter(|_| op.code == Code::Transfer);
        if let Some((Data::Load(results), bytes)) = transfer.map(|transfer| (&transfer.data, transfer.element.bytes()))
        {
            for (address, &result) in (access.addresses[lane]..).step_by(bytes as usize).zip(results) {
                // A value that is partly defined is a structure with padding.
                if self.area(state, shadow).is_untouched(address, bytes.into()) {
                    self.warps[cx.warp]
                        .taint
                        .set(source_key(cx, pc, result.as_source()), access.lanes, |_| Some(origin(address, bytes)));
                }
            }
        } else if access.kind == AccessKind::Atomic && !cx.launch.kernel.info[pc as usize].mnemonic.contains(".exch") {
            self.report_undefined(cx, state, origin(access.addresses[lane], access.bytes), None, 1);
        }
    }

    /// Carries undefined values through the operation that the current path is about to run.
    pub(super) fn follow_taint(&mut self, cx: &Context) {
        let pc = cx.paths.current.pc;
        let (op, info) = (&cx.program.ops[pc as usize], &cx.launch.kernel.info[pc as usize]);
        let (active, taint) = (cx.paths.current.lanes, &mut self.warps[cx.warp].taint);
        taint.storing = LaneMask::NONE;
        let lanes = active & cx.window.predicate(op.guard);
        if info.opcode() == "shfl" {
            return;
        }
        if info.reads.iter().all(|&slot| key(cx, slot).is_some_and(|key| !taint.registers.contains_key(&key))) {
            return info.writes.iter().for_each(|&slot| taint.set(key(cx, slot), lanes, |_| None));
        }
        let of = |src| *taint.get(source_key(cx, pc, src));
        let any: Origins =
            std::array::from_fn(|lane| info.reads.iter().find_map(|&slot| taint.get(key(cx, slot))[lane]));
        let (mut carried, mut storing) = (any, LaneMask::NONE);
        let mut uses: Vec<(Origins, LaneMask, &str)> = Vec::new();
        match info.opcode() {
            "bra" | "brx" | "exit" | "ret" => uses.push((any, active, "decides this branch")),
            "selp" if op.handler.is_some() => {
                let row = |slot| {
                    of(if info.mnemonic.ends_with("64") { Src::Wide(Slot(slot)) } else { Src::Narrow(Slot(slot)) })
                };
                let (first, second, which, chosen) =
                    (row(op.a), row(op.b), of(Src::Pred(Slot(op.c))), cx.window.predicate(Slot(op.c)));
                carried = std::array::from_fn(|lane| {
                    which[lane].or(if chosen.has(lane) { first[lane] } else { second[lane] })
                });
            }
            // Lowering has made both into `and`, whose result a defined false settles.
            "and" | "or" if info.mnemonic.ends_with("pred") => {
                for slot in [Slot(op.a), Slot(op.b)] {
                    let (origins, falses) = (of(Src::Pred(slot)), LaneMask::ALL - cx.window.predicate(slot));
                    falses.into_iter().filter(|&lane| origins[lane].is_none()).for_each(|lane| carried[lane] = None);
                }
            }
            "ld" | "ldu" | "st" if op.code == Code::Transfer => {
                let transfer = &cx.program.transfers[op.index as usize];
                uses.push((of(transfer.address.base), lanes, "makes this address"));
                carried = CLEAN;
                if let Data::Store(sources) = &transfer.data {
                    let space =
                        |lane| transfer.space.unwrap_or_else(|| split_generic(cx.address(&transfer.address, lane)).0);
                    let rows: Vec<_> = sources.iter().map(|&src| of(src)).collect();
                    // A vector with some defined element is a structure with padding.
                    let data: Origins = std::array::from_fn(|lane| {
                        rows[0][lane].filter(|_| rows.iter().all(|row| row[lane].is_some()))
                    });
                    let is_load = |lane: usize| matches!(data[lane], Some(Origin { cause: Cause::Load { .. }, .. }));
                    storing = lanes.select(|lane| space(lane) == Space::Shared && is_load(lane));
                    uses.push((data, lanes.select(|lane| space(lane) != Space::Local) - storing, "is stored here"));
                }
            }
            "atom" | "red" => {
                uses.push((any, lanes, "goes into this atomic"));
                carried = CLEAN;
            }
            "vote" | "match" | "redux" | "bar" | "barrier" | "call" => carried = CLEAN,
            _ => {}
        }
        taint.storing = storing;
        info.writes.iter().for_each(|&slot| taint.set(key(cx, slot), lanes, |lane| carried[lane]));
        if !storing.is_empty() {
            self.unsettle();
        }
        for (origins, lanes, verb) in uses {
            let lanes = lanes.select(|lane| origins[lane].is_some());
            if let Some(origin) = origins[lanes.first()].filter(|_| !lanes.is_empty()) {
                self.report_undefined(cx, &mut self.checker.lock(), origin, Some((cx.blame(pc), verb)), lanes.len());
            }
        }
    }

    /// Carries undefined values through one path's shuffle. `source` gives the lane that a lane reads.
    pub fn shuffled(
        &mut self,
        cx: &Context,
        pc: u32,
        (from, to): (Src, Dst),
        present: LaneMask,
        source: impl Fn(usize) -> usize,
    ) {
        let (reports, taint) = (self.checker.kinds.has(Kind::WarpSync), &mut self.warps[cx.warp].taint);
        if taint.registers.is_empty() && present == LaneMask::ALL {
            return;
        }
        let before = *taint.get(source_key(cx, pc, from));
        taint.set(source_key(cx, pc, to.as_source()), cx.lanes, |lane| match source(lane) {
            source if present.has(source) => before[source],
            source => reports.then(|| Origin { pc: cx.blame(pc), lane, cause: Cause::Shuffle(source) }),
        });
    }
}
