//! Replaces a branch round a few operations by guards on them, so that the lanes never part.

use std::ops::Range;

use super::Node;
use super::form::{Class, Form, Role};

/// Gives, for each stretch, whether the jumps that follow it are gone.
pub(super) fn replace_branches(
    stretches: &mut [Vec<Node>],
    ranges: &[Range<usize>],
    forms: &[Form],
    first_pc: u32,
    most_operations: usize,
) -> Vec<bool> {
    let mut is_straight = vec![false; stretches.len()];
    // From the end, so that the branches inside a skipped part have had their turn.
    for at in (0..stretches.len()).rev() {
        let Some(target) = forms[ranges[at].end - 1].info.target.map(|pc| (pc - first_pc) as usize) else { continue };
        let join = ranges.partition_point(|range| range.start < target);
        if join <= at || join - at > most_operations {
            continue;
        }
        let skipped = || stretches[at + 1..join].iter().flatten().filter(|node| node.role != Role::Wait);
        let is_plain = |node: &Node| !matches!(node.class, Class::Branch | Class::Barrier | Class::Fence);
        if skipped().count() <= most_operations && skipped().all(is_plain) {
            stretches[at].last_mut().into_iter().for_each(|branch| branch.role = Role::Wait);
            is_straight[at..join].fill(true);
        }
    }
    is_straight
}
