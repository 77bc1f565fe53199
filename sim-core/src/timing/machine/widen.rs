//! Joins loads of neighbouring shared words into one wide load, where their alignment can be proved.

use ptx_frontend::ast::RegId;
use rustc_hash::FxHashMap;

use super::Node;
use super::form::{Class, Form};
use crate::exec::Source;

/// 16 bytes, the widest load.
const MOST_ZEROS: u32 = 4;

/// How many low bits of each register are always zero. The compiler lays out shared memory, so variables are aligned.
pub(super) fn low_zeros(forms: &[Form], registers: u32) -> Vec<u32> {
    let mut zeros = vec![MOST_ZEROS; registers as usize];
    let mut changed = forms.iter().any(|form| form.has("shared"));
    // A fact that takes more passes than this to fall is rare, and costs only some accuracy.
    for _ in 0..8 {
        if !std::mem::take(&mut changed) {
            break;
        }
        for form in forms {
            let of = |position: usize| match form.info.sources.get(position) {
                Some(Source::Reg(reg)) => zeros[reg.0 as usize],
                Some(Source::Immediate(value)) => value.trailing_zeros(),
                Some(Source::Symbol) => MOST_ZEROS,
                _ => 0,
            };
            let known = match (form.opcode, form.info.sources.get(1)) {
                ("mov" | "cvt" | "cvta", _) => of(0),
                ("add" | "sub" | "or" | "selp", _) => of(0).min(of(1)),
                ("and", _) => of(0).max(of(1)),
                ("mul", _) => of(0) + of(1),
                ("mad", _) => (of(0) + of(1)).min(of(2)),
                ("shl", Some(&Source::Immediate(bits))) => of(0) + bits.clamp(0, 64) as u32,
                _ => 0,
            };
            for reg in &form.info.results {
                changed |= known < zeros[reg.0 as usize];
                zeros[reg.0 as usize] = known.min(zeros[reg.0 as usize]);
            }
        }
    }
    zeros
}

pub(super) fn join_loads(nodes: &mut Vec<Node>, forms: &[Form], zeros: &[u32]) {
    for bytes in [16, 8] {
        // Loads may be joined if they have the same base and no store or new base lies between them.
        let mut groups = FxHashMap::<(Option<RegId>, i64, usize), Vec<usize>>::default();
        let (mut last_store, mut last_write) = (0, FxHashMap::default());
        for (position, node) in nodes.iter().enumerate() {
            let form = &forms[node.index];
            let is_plain = form.opcode == "ld" && form.info.guard.is_none() && !form.is_coherent() && node.width == 0;
            if let (Class::Shared, true, &[Source::Address(base, offset)], [_]) =
                (node.class, is_plain && form.operand.bytes() == 4, &form.info.sources[..], &form.info.results[..])
                && base.is_none_or(|reg| 1 << zeros[reg.0 as usize] >= bytes)
            {
                let since = last_store.max(last_write.get(&base).copied().unwrap_or(0));
                groups.entry((base, offset.div_euclid(bytes), since)).or_default().push(position);
            }
            if form.is_store() || form.is_atomic() {
                last_store = position + 1;
            }
            last_write.extend(form.info.results.iter().map(|&reg| (Some(reg), position + 1)));
        }
        let mut joined = vec![false; nodes.len()];
        for group in groups.values().filter(|group| group.len() as i64 * 8 > bytes) {
            nodes[group[0]].width = bytes as u8;
            for &other in &group[1..] {
                let writes = std::mem::take(&mut nodes[other].writes);
                nodes[group[0]].writes.extend(writes);
                joined[other] = true;
            }
        }
        let mut joined = joined.into_iter();
        nodes.retain(|_| joined.next() == Some(false));
    }
}
