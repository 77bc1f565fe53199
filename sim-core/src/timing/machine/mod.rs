//! Turns a kernel into the operations that the timing model issues.
//!
//! The kernel is cut into stretches that lanes enter and leave together. A warp executes a whole stretch at once, and
//! then issues its operations one by one. So those can differ from the PTX in number and order, as machine code does,
//! and no setting here can change a result.

mod entries;
mod expand;
mod fold;
mod form;
mod predicate;
mod schedule;
#[cfg(test)]
mod tests;
mod widen;

use std::ops::Range;

use indexmap::IndexSet;
use smallvec::{SmallVec, smallvec};

pub(super) use entries::Entry;
use entries::{Entries, READY, UNREAD};
use fold::{Fate, Folding};
pub(super) use form::Role;
use form::{Class, Form};

use super::time::Tick;
use crate::config::{Config, Unit};
use crate::exec::Kernel;

/// Bounds the work of ordering a stretch, and how far execution runs ahead of time.
const LONGEST_STRETCH: usize = 256;

/// A register of one function, or a temporary of an expansion.
type Value = u32;
type Values = SmallVec<[Value; 4]>;

/// An operation while it is being built.
#[derive(Clone, Debug)]
struct Node {
    /// Its PTX instruction, within the function.
    index: usize,
    class: Class,
    role: Role,
    reads: Values,
    writes: Values,
    /// The bytes for each lane of a joined load, or 0.
    width: u8,
}

/// Its 32 bytes have no padding, so that copying one is two moves.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Op {
    /// For how long it holds its pipe, which stands for all the units that its scheduler can use.
    pub interval: Tick,
    pub waits: [Entry; 4],
    pub result: Entry,
    pub latency: u16,
    /// An access's index among the sites of its stretch.
    pub site: u16,
    pub unit: Unit,
    pub role: Role,
    /// Its line of the instruction cache, from the kernel's first.
    pub code_line: u32,
    /// An index into [`Program::places`].
    pub place: u32,
}

/// Where an access looks for its data, unless that is in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Path {
    Cached,
    Coherent,
    Constant,
    Parameter,
    Texture,
    /// The instruction leaves no access of its own.
    Folded,
}

/// A PTX instruction that may access memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub pc: u32,
    pub path: Path,
    pub width: u8,
    /// Whether anything reads its result.
    pub returns: bool,
    pub is_async_copy: bool,
    /// Whether lanes that all update one word are summed first.
    pub aggregates: bool,
    /// Whether lanes that update one shared word are counted in one pass.
    pub counts_lanes: bool,
    pub is_looped_atomic: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Stretch {
    /// The `pc` after its last instruction.
    pub end: u32,
    pub ops: Range<u32>,
    pub sites: Range<u32>,
    /// Whether machine code goes straight on from it, whatever the lanes do.
    pub has_no_branch: bool,
}

#[derive(Default)]
pub(super) struct Program {
    pub ops: Vec<Op>,
    pub sites: Vec<Site>,
    stretches: Vec<Stretch>,
    stretch_at: Vec<u32>,
    /// The size of a warp's scoreboard.
    pub entries: usize,
    /// A `pc` for each line of the source, if the PTX has line records.
    pub places: Vec<u32>,
}

impl Program {
    pub fn new(kernel: &Kernel, config: &Config) -> Program {
        let mut builder =
            Builder { config, program: Program::default(), entries: Entries::new(), places: IndexSet::new() };
        for function in &kernel.functions {
            let forms: Vec<Form> =
                kernel.info[function.start as usize..function.end as usize].iter().map(Form::new).collect();
            builder.function(kernel, &forms, function.start);
        }
        if kernel.info.iter().all(|info| info.line.is_none()) {
            builder.program.places.clear();
        }
        Program { entries: builder.entries.count, ..builder.program }
    }

    #[inline]
    pub fn stretch(&self, pc: u32) -> &Stretch {
        &self.stretches[self.stretch_at[pc as usize] as usize]
    }
}

/// How many pipes an SM has for a kind of unit, and how many units stand behind them.
pub(super) fn pipes_and_units(unit: Unit, config: &Config) -> (u32, u32) {
    let (schedulers, units) = (config.sm.schedulers, &config.units);
    let pipes = if config.sm.sub_cores { schedulers } else { 1 };
    match unit {
        Unit::Int => (pipes, units.int),
        Unit::Fp32 => (pipes, units.fp32),
        Unit::Fp64 => (pipes, units.fp64),
        Unit::Sfu => (pipes, units.sfu),
        Unit::Tensor => (pipes, units.tensor),
        Unit::Control => (schedulers, schedulers),
        Unit::Constant | Unit::LoadStore => (1, 1),
    }
}

fn cut(forms: &[Form]) -> Vec<Range<usize>> {
    let (mut stretches, mut start) = (Vec::new(), 0);
    // A global atomic's result is not known until the epoch ends, so nothing in its stretch may touch that slot.
    let mut promised: Vec<u32> = Vec::new();
    for (index, form) in forms.iter().enumerate() {
        let follows_end = index > 0 && (forms[index - 1].may_switch() || forms[index - 1].is_punctual());
        let touches_promise = form.info.reads.iter().chain(&form.info.writes).any(|slot| promised.contains(slot));
        let leaves_frame = !promised.is_empty() && form.may_switch() && form.opcode != "bra";
        let starts =
            form.info.starts_basic_block || form.is_punctual() || follows_end || touches_promise || leaves_frame;
        if index > start && (starts || index - start == LONGEST_STRETCH) {
            stretches.push(std::mem::replace(&mut start, index)..index);
            promised.clear();
        }
        if form.opcode == "atom" && !form.has("shared") {
            promised.extend(&form.info.writes);
        }
    }
    stretches.push(start..forms.len());
    stretches
}

struct Builder<'a> {
    config: &'a Config,
    program: Program,
    entries: Entries,
    places: IndexSet<Option<(&'a str, u32)>>,
}

impl<'a> Builder<'a> {
    fn function(&mut self, kernel: &'a Kernel, forms: &[Form], first_pc: u32) {
        let is_mapped = self.config.machine.enabled;
        let folding = if is_mapped { Folding::new(forms) } else { Folding::none(forms) };
        let mut values = folding.values();
        let zeros = if is_mapped { widen::low_zeros(forms, values) } else { Vec::new() };
        let (ranges, mut stretches) = (cut(forms), Vec::new());
        for range in &ranges {
            let mut nodes = Vec::new();
            for index in range.clone() {
                let class = forms[index].class(first_pc == 0);
                let (role, reads, writes) = (forms[index].role(class), folding.reads(index), folding.writes(index));
                let node = Node { index, class, role, reads, writes, width: 0 };
                match (
                    folding.fates[index],
                    is_mapped
                        .then(|| expand::expand(&forms[index], class, || folding.knows_reciprocal(index)))
                        .flatten(),
                ) {
                    (Fate::Folded, _) => {}
                    (Fate::Fused(class, count), _) => sequence(node, &[(class, count)], &[], &mut values, &mut nodes),
                    (Fate::Kept, Some(parts)) => sequence(node, parts.chain, parts.beside, &mut values, &mut nodes),
                    (Fate::Kept, None) => nodes.push(node),
                }
                if self.config.sm.atomics_block_warp && matches!(forms[index].opcode, "atom" | "red") {
                    await_result(&mut values, &mut nodes);
                }
                if let Some(last) = nodes.last_mut().filter(|last| last.index == index && last.class == Class::Simple) {
                    last.class = if folding.guards(index) { Class::Compare } else { Class::Simple };
                }
            }
            if is_mapped {
                widen::join_loads(&mut nodes, forms, &zeros);
                schedule::balance(&mut nodes, forms, self.config);
                schedule::reorder(&mut nodes, forms, self.config);
            }
            stretches.push(nodes);
        }
        let most_guarded = if is_mapped { self.config.machine.predicated_operations } else { 0 };
        let guarded = predicate::replace_branches(&mut stretches, &ranges, forms, first_pc, most_guarded as usize);
        self.entries.enter(&stretches, values);
        for ((range, nodes), is_guarded) in ranges.into_iter().zip(&stretches).zip(guarded) {
            self.stretch(kernel, forms, first_pc, range, nodes);
            self.program.stretches.last_mut().into_iter().for_each(|stretch| stretch.has_no_branch = is_guarded);
        }
    }

    fn stretch(&mut self, kernel: &'a Kernel, forms: &[Form], first_pc: u32, range: Range<usize>, nodes: &[Node]) {
        let (program, config) = (&mut self.program, self.config);
        let (first_op, first_site) = (program.ops.len(), program.sites.len());
        for (index, form) in forms.iter().enumerate().take(range.end).skip(range.start) {
            program.stretch_at.push(program.stretches.len() as u32);
            let node = nodes.iter().find(|node| node.index == index && node.role == Role::Access);
            let path = match node.map(|node| node.class) {
                None if form.role(form.class(false)) != Role::Access && !form.has("param") => continue,
                None => Path::Folded,
                Some(Class::Constant) if form.has("param") => Path::Parameter,
                Some(Class::Constant) => Path::Constant,
                Some(Class::Texture) => Path::Texture,
                Some(_) if form.is_coherent() => Path::Coherent,
                Some(_) => Path::Cached,
            };
            program.sites.push(Site {
                pc: first_pc + index as u32,
                path,
                width: node.map_or(0, |node| node.width),
                returns: node.is_some_and(|node| !node.writes.is_empty()),
                is_async_copy: form.opcode == "cp",
                aggregates: config.machine.enabled && !form.is_float() && !form.has_any(&["cas", "exch"]),
                counts_lanes: config.machine.enabled && form.is_increment(),
                is_looped_atomic: (form.is_float() || form.is_wide()) && !form.has_any(&["cas", "exch"]),
            });
        }
        for (node, (waits, result)) in nodes.iter().zip(self.entries.assign(nodes)) {
            let (pc, cost) = (first_pc + node.index as u32, node.class.cost(&config.ops));
            let (pipes, units) = pipes_and_units(cost.unit, config);
            let work = if node.class == Class::Tensor && config.machine.enabled {
                forms[node.index].tensor_work()
            } else {
                1.0
            };
            let (place, is_new) = self.places.insert_full(kernel.source_line(pc));
            program.places.extend(is_new.then_some(pc));
            let mut op = Op {
                interval: Tick::of_fraction(cost.interval * work * f64::from(pipes) / f64::from(units)),
                waits: [READY; 4],
                result,
                latency: (f64::from(cost.latency) + cost.interval * (work - 1.0).max(0.0)) as u16,
                site: match node.role {
                    Role::AwaitCopies => forms[node.index].groups_left(),
                    _ => program.sites[first_site..].partition_point(|site| site.pc < pc) as u16,
                },
                unit: cost.unit,
                role: node.role,
                code_line: program.ops.len() as u32 / config.instruction_cache.line_operations,
                place: place as u32,
            };
            for (group, some) in waits.chunks(op.waits.len()).enumerate() {
                if group > 0 {
                    program.ops.push(Op { role: Role::Wait, result: UNREAD, ..op });
                }
                op.waits[..some.len()].copy_from_slice(some);
            }
            program.ops.push(op);
        }
        program.stretches.push(Stretch {
            end: first_pc + range.end as u32,
            ops: first_op as u32..program.ops.len() as u32,
            sites: first_site as u32..program.sites.len() as u32,
            has_no_branch: false,
        });
    }
}

/// Has the warp wait for the last operation, which is given a result if it has none.
fn await_result(values: &mut Value, nodes: &mut Vec<Node>) {
    let Some(last) = nodes.last_mut() else { return };
    last.writes.push(*values);
    let wait = Node { role: Role::Wait, reads: smallvec![*values], writes: Values::new(), ..last.clone() };
    nodes.push(wait);
    *values += 1;
}

/// Adds the operations that stand for one instruction.
fn sequence(whole: Node, chain: &[(Class, u8)], beside: &[(Class, u8)], values: &mut Value, nodes: &mut Vec<Node>) {
    let each = |runs: &[(Class, u8)]| {
        runs.iter().flat_map(|&(class, count)| std::iter::repeat_n(class, count.into())).collect::<Vec<_>>()
    };
    nodes.extend(each(beside).into_iter().map(|class| Node { class, writes: Values::new(), ..whole.clone() }));
    let (chain, mut reads) = (each(chain), whole.reads.clone());
    for (step, &class) in chain.iter().enumerate() {
        let writes = if step + 1 == chain.len() { whole.writes.clone() } else { smallvec![*values] };
        *values += 1;
        let role = if class == Class::Branch { Role::Branch } else { Role::Compute };
        nodes.push(Node { class, role, reads: std::mem::replace(&mut reads, writes.clone()), writes, ..whole.clone() });
    }
}
