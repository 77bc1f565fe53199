//! Turns the counts of instructions into those of lines, branches and functions.
//!
//! A function's body holds one *instance* of its own source and one of each inlined call. Within an instance a line
//! counts as its busiest instruction, and instances add up.

use ptx_frontend::Module;
use ptx_frontend::ast::{Body, Function, Location, Operand};
use ptx_frontend::flow::Flow;
use rustc_hash::FxHashMap;

use super::model::Coverage;
use super::recorder::{Counts, Unit};
use crate::tools::source;

/// A file's number, a line and a column.
type Position = (u32, u32, u32);

/// Adds a unit. One without line records counts by the lines of its own text, as the file `ptx_path`.
pub(super) fn add(
    coverage: &mut Coverage,
    module: &Module,
    unit: &Unit,
    ptx_path: Option<&str>,
    toolkit: bool,
) -> Result<(), String> {
    let wanted = module.files.iter().filter(|(_, path)| toolkit || !source::is_toolkit(path));
    let mut paths: FxHashMap<u32, String> = wanted.map(|(&file, path)| (file, source::normalise(path))).collect();
    paths.extend(ptx_path.map(|path| (0, path.to_owned())));
    let line_starts: Vec<usize> =
        ptx_path.map(|_| module.text().match_indices('\n').map(|(at, _)| at).collect()).unwrap_or_default();
    for (index, function) in module.functions.iter().enumerate().filter(|(_, function)| function.body.is_some()) {
        let mut body = module.body(function).map_err(|why| format!("cannot measure coverage: {why}"))?;
        if ptx_path.is_some() {
            body.locations.clear();
            for (index, instruction) in body.instructions.iter_mut().enumerate() {
                let line = line_starts.partition_point(|&at| at < instruction.span.start) as u32 + 1;
                body.locations.push(Location { file: 0, line, column: 0, inlined_at: None, instruction: index as u32 });
                instruction.location = Some(index as u32);
            }
        }
        add_function(coverage, &paths, function, &body, &unit.counts(index));
    }
    Ok(())
}

fn add_function(
    coverage: &mut Coverage,
    paths: &FxHashMap<u32, String>,
    function: &Function,
    body: &Body,
    counts: &[Counts],
) {
    let position = |location: &Location| (location.file, location.line, location.column);
    // The instance of each location: 0 for the function itself, and otherwise one for each chain of call sites.
    let (mut numbers, mut instances) = (FxHashMap::<(usize, Position), usize>::default(), Vec::new());
    for location in &body.locations {
        let next = numbers.len() + 1;
        let site = location.inlined_at.map(|site| (instances[site as usize], position(&body.locations[site as usize])));
        instances.push(site.map_or(0, |site| *numbers.entry(site).or_insert(next)));
    }
    let mut lines = FxHashMap::<(usize, u32, u32), u64>::default();
    let mut entered = vec![false; numbers.len() + 1];
    let mut ordinals = FxHashMap::<(usize, Position), u32>::default();
    for block in Flow::new(body).blocks() {
        for index in block.instructions.clone() {
            let (instruction, count) = (&body.instructions[index], counts.get(index).copied().unwrap_or_default());
            let threads = count.threads;
            let Some(own) = instruction.location.map(|location| location as usize) else { continue };
            // A block that states no line of its own inherits that of whichever block happens to stand before it.
            let mut level =
                Some(own).filter(|&own| body.locations[own].instruction as usize >= block.instructions.start);
            while let Some(at) = level {
                let (Location { file, line, inlined_at, .. }, instance) = (body.locations[at], instances[at]);
                let busiest = lines.entry((instance, file, line)).or_default();
                *busiest = threads.max(*busiest);
                // A call site ran as often as its inlined code began.
                level =
                    inlined_at.filter(|_| !std::mem::replace(&mut entered[instance], true)).map(|site| site as usize);
            }
            let location = &body.locations[own];
            if let (Some(_), [Operand::Label(_)], Some(path)) =
                (instruction.guard, &instruction.operands[..], paths.get(&location.file))
                && location.line != 0
            {
                let ordinal = ordinals.entry((instances[own], position(location))).or_default();
                let file = coverage.files.entry(path.clone()).or_default();
                let branch = file.branches.entry((location.line, location.column, *ordinal)).or_default();
                branch.ways = [branch.ways[0] + count.taken, branch.ways[1] + threads.saturating_sub(count.taken)];
                branch.diverged |= count.splits > 0;
                *ordinal += 1;
                let busiest = lines.entry((instances[own], location.file, location.line)).or_default();
                *busiest = threads.max(*busiest);
            }
        }
    }
    if let Some(first) = body.locations.iter().find(|location| location.line != 0 && location.inlined_at.is_none()) {
        let calls = counts.last().map_or(0, |counts| counts.taken);
        lines.entry((0, first.file, first.line)).and_modify(|busiest| *busiest = calls.max(*busiest)).or_insert(calls);
        if let Some(path) = paths.get(&first.file) {
            let file = coverage.files.entry(path.clone()).or_default();
            file.functions.entry(function.name.clone()).or_insert((first.line, 0)).1 += calls;
        }
    }
    for ((_, file, line), count) in lines {
        if let Some(path) = paths.get(&file).filter(|_| line != 0) {
            *coverage.files.entry(path.clone()).or_default().lines.entry(line).or_default() += count;
        }
    }
}
