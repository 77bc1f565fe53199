//! Orders a stretch of operations as a compiler would: loads early, and the longest chain first.

use rustc_hash::FxHashMap;

use super::form::{Class, Form, Role};
use super::{Node, Value};
use crate::config::Config;
use crate::exec::Source;

/// Moves additions and copies to the multiplier's unit while that evens out the load on the two.
pub(super) fn balance(nodes: &mut [Node], forms: &[Form], config: &Config) {
    let cost = |class: Class| class.cost(&config.ops);
    let (adder, multiplier) = (cost(Class::IntAdd), cost(Class::IntMad));
    let load = |unit| {
        nodes
            .iter()
            .map(|node| cost(node.class))
            .filter(|cost| cost.unit == unit)
            .map(|cost| cost.interval)
            .sum::<f64>()
    };
    let mut excess = load(adder.unit) - load(multiplier.unit);
    for node in nodes {
        let is_movable = node.class == Class::IntAdd
            || matches!(forms[node.index].opcode, "mov" | "shl") && node.class == Class::Simple;
        if is_movable && node.reads.len() <= 2 && excess >= adder.interval + multiplier.interval {
            node.class = Class::IntMad;
            excess -= adder.interval + multiplier.interval;
        }
    }
}

/// Whether two accesses, of which one writes, must keep their order.
fn may_overlap((a, first): (&Node, &Form), (b, second): (&Node, &Form)) -> bool {
    let space = |form: &Form| ["shared", "global", "local"].into_iter().position(|space| form.has(space));
    let is_read_only =
        |node: &Node, form: &Form| node.class == Class::Constant || form.has("nc") || form.opcode == "tex";
    if is_read_only(a, first) || is_read_only(b, second) || space(first).zip(space(second)).is_some_and(|(a, b)| a != b)
    {
        return false;
    }
    let bytes = |form: &Form| i64::from(form.operand.bytes()) * if form.has_any(&["v2", "v4"]) { 4 } else { 1 };
    match (first.info.sources.first(), second.info.sources.first()) {
        (Some(&Source::Address(Some(base), x)), Some(&Source::Address(Some(other), y))) if base == other => {
            x < y + bytes(second) && y < x + bytes(first)
        }
        _ => true,
    }
}

/// For each node, those that must come after it, each with the cycles that it should keep away.
fn successors(nodes: &[Node], forms: &[Form], latency: impl Fn(&Node) -> u32) -> Vec<Vec<(usize, u32)>> {
    let mut after = vec![Vec::new(); nodes.len()];
    let mut writer = FxHashMap::<Value, usize>::default();
    let mut readers = FxHashMap::<Value, Vec<usize>>::default();
    let mut accesses: Vec<(usize, bool)> = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        let form = &forms[node.index];
        for value in &node.reads {
            writer.get(value).inspect(|&&from| after[from].push((at, latency(&nodes[from]))));
            readers.entry(*value).or_default().push(at);
        }
        for &value in &node.writes {
            let earlier = readers.remove(&value).unwrap_or_default().into_iter().chain(writer.insert(value, at));
            earlier.filter(|&from| from != at).for_each(|from| after[from].push((at, 0)));
        }
        if matches!(node.role, Role::Access | Role::CommitCopies | Role::AwaitCopies) {
            let is_fixed = form.opcode == "cp" || form.has_any(&["volatile", "acquire", "release"]);
            let writes = form.is_store() || form.is_atomic() || is_fixed;
            for &(from, other_writes) in &accesses {
                let other = (&nodes[from], &forms[nodes[from].index]);
                if (writes || other_writes) && (is_fixed || may_overlap(other, (node, form))) {
                    after[from].push((at, 0));
                }
            }
            accesses.push((at, writes));
        }
    }
    after
}

pub(super) fn reorder(nodes: &mut Vec<Node>, forms: &[Form], config: &Config) {
    let ends_in_jump = nodes.last().is_some_and(|node| forms[node.index].may_switch() && node.role == Role::Branch);
    let last = nodes.pop_if(|_| ends_in_jump);
    // A compiler cannot know which global loads will hit, so it expects them to reach L2.
    let beyond_l1 =
        |node: &Node| if matches!(node.class, Class::Global | Class::Texture) { config.l2.latency } else { 0 };
    let latency = |node: &Node| node.class.cost(&config.ops).latency + beyond_l1(node);
    let after = successors(nodes, forms, latency);
    let (mut height, mut unmet) = (vec![0; nodes.len()], vec![0; nodes.len()]);
    for (at, node) in nodes.iter().enumerate().rev() {
        let feeds_jump = last.as_ref().is_some_and(|jump| node.writes.iter().any(|value| jump.reads.contains(value)));
        let own = if feeds_jump || node.role == Role::Access && !node.writes.is_empty() { latency(node) } else { 0 };
        height[at] = after[at].iter().map(|&(next, cycles)| height[next] + cycles).fold(own, u32::max);
        after[at].iter().for_each(|&(next, _)| unmet[next] += 1);
    }
    let registers = |node: &Node| match node.role {
        Role::Access => node.writes.len() as u32 * forms[node.index].operand.bytes().div_ceil(4),
        _ => 0,
    };

    let mut ready: Vec<usize> = (0..nodes.len()).filter(|&at| unmet[at] == 0).collect();
    let (mut earliest, mut order) = (vec![0; nodes.len()], Vec::new());
    // Loads that have been placed, and whose readers have not all been.
    let mut held: Vec<usize> = Vec::new();
    let (mut placed, mut now) = (vec![false; nodes.len()], 0);
    while let Some(&oldest) = ready.iter().min() {
        held.retain(|&load| after[load].iter().any(|&(next, cycles)| cycles > 0 && !placed[next]));
        let room =
            config.machine.hoisted_registers.saturating_sub(held.iter().map(|&load| registers(&nodes[load])).sum());
        let allowed = ready.iter().copied().filter(|&at| at == oldest || registers(&nodes[at]) <= room);
        // Loads keep their order, so that those which are needed first get the registers.
        let rank = |at: usize| if registers(&nodes[at]) > 0 { 0 } else { u32::MAX - height[at] };
        let choice = allowed.min_by_key(|&at| (earliest[at].max(now), rank(at), at)).unwrap_or(oldest);
        ready.retain(|&at| at != choice);
        now = earliest[choice].max(now);
        for &(next, cycles) in &after[choice] {
            earliest[next] = earliest[next].max(now + cycles);
            unmet[next] -= 1;
            ready.extend((unmet[next] == 0).then_some(next));
        }
        held.extend((registers(&nodes[choice]) > 0).then_some(choice));
        placed[choice] = true;
        order.push(nodes[choice].clone());
        now += 1;
    }
    order.extend(last);
    *nodes = order;
}
