//! The fast paths of the commonest warp operations, for a full warp whose masks name all its lanes.

use super::collective::{Collective, Kind};
use super::lanes::Row;
use super::op::{Control, Op};
use super::ops::exchange::Exchange;
use super::simd::{Handler, handler};
use super::{Context, Dst, LaneMask, Src, WARP_SIZE};

pub(super) fn handler_for(kind: Kind) -> Option<&'static Handler> {
    Some(match kind {
        Kind::SyncWarp => handler!(|cx, op, lanes| whole(cx, op, lanes).is_some()),
        Kind::Exchange(Exchange::Ballot) => handler!(|cx, op, lanes| ballot(cx, op, lanes).is_some()),
        Kind::Exchange(exchange) if exchange.is_shuffle() => handler!(|cx, op, lanes| shuffle(cx, op, lanes).is_some()),
        _ => return None,
    })
}

#[inline(always)]
fn narrow(cx: &Context, src: Src) -> Option<Row<u32>> {
    match src {
        Src::Narrow(slot) => Some(cx.window.row(slot)),
        Src::Immediate(value) => Some([value as u32; WARP_SIZE]),
        _ => None,
    }
}

/// The operation, if all 32 lanes are in it together and no check wants to see it.
#[inline(always)]
fn whole<'a>(cx: &Context<'a>, op: &Op, lanes: LaneMask) -> Option<&'a Collective> {
    let Control::Collective(operation) = &cx.program.controls[op.a as usize] else { return None };
    let members = narrow(cx, operation.members.unwrap_or(Src::Immediate(u64::MAX)))?;
    let named = LaneMask::from_fn(
        #[inline(always)]
        |lane| members[lane] == u32::MAX,
    );
    (lanes & named == LaneMask::ALL && cx.probes.watch.is_none()).then_some(operation)
}

#[inline(always)]
fn ballot(cx: &Context, op: &Op, lanes: LaneMask) -> Option<()> {
    let &Collective { inputs: [Src::Pred(vote), ..], results: [Dst::Narrow(d), _], .. } = whole(cx, op, lanes)? else {
        return None;
    };
    cx.window.set_row(d, LaneMask::ALL, [cx.window.predicate(vote).0; WARP_SIZE]);
    Some(())
}

#[inline(always)]
fn shuffle(cx: &Context, op: &Op, lanes: LaneMask) -> Option<()> {
    let &Collective { kind: Kind::Exchange(exchange), inputs: [a, b, c], results: [Dst::Narrow(d), flag], .. } =
        whole(cx, op, lanes)?
    else {
        return None;
    };
    let (values, b, c) = (narrow(cx, a)?, narrow(cx, b)?, narrow(cx, c)?);
    let (mut sources, mut in_range) = ([0; WARP_SIZE], [0u32; WARP_SIZE]);
    for lane in 0..WARP_SIZE {
        let (source, is_valid) = exchange.source(lane as i32, b[lane] as i32, c[lane] as i32);
        (sources[lane], in_range[lane]) = (if is_valid { source } else { lane as i32 }, is_valid.into());
    }
    let mut results = [0; WARP_SIZE];
    for lane in 0..WARP_SIZE {
        results[lane] = values[sources[lane] as usize % WARP_SIZE];
    }
    cx.window.set_row(d, LaneMask::ALL, results);
    if let Dst::Pred(slot) = flag {
        cx.window.set_predicate(
            slot,
            LaneMask::ALL,
            LaneMask::from_fn(
                #[inline(always)]
                |lane| in_range[lane] != 0,
            ),
        );
    }
    Some(())
}
