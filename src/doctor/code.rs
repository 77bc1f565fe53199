//! The device code in a file: which PTX there is, and which kernels the simulator refuses.

use std::collections::BTreeSet;

use goblin::elf::Elf;
use indexmap::IndexMap;
use ptx_frontend::container::{self, ContainerError};
use ptx_frontend::{Linked, Module};
use sim_core::session::terminal::short_name;

use super::{Findings, section, some_of};

/// The most different refusals that are listed.
const LISTED: usize = 10;
const NEEDS_PTX: &str = "build with PTX: nvcc -arch=sm_NN, or -gencode arch=compute_NN,code=compute_NN, and no -dlto";
const REPORT: &str = "rebuild it; if a compiler of CUDA 13 or older made it so, this is a bug in warpsim";

pub fn examine(elf: &Elf, bytes: &[u8], findings: &mut Findings) {
    let fatbins = |name| container::split_fatbins(section(elf, bytes, name).unwrap_or_default());
    let mut lacking = 0;
    let mut modules = |fatbin, findings: &mut Findings| {
        let units = container::extract(fatbin).map(|image| image.units).unwrap_or_else(|why| {
            match why {
                ContainerError::NoPtx => lacking += 1,
                _ => findings.problem(format!("a fatbin cannot be read: {why}"), REPORT),
            }
            Vec::new()
        });
        let parsed = units.into_iter().map(Module::parse);
        parsed
            .filter_map(|module| module.map_err(|why| findings.problem(why.to_string(), REPORT)).ok())
            .filter(|module| !module.is_device_runtime())
            .collect::<Vec<_>>()
    };
    // The objects of a build with -rdc are linked together. Each other fatbin stands alone.
    let relocatable: Vec<Module> = fatbins("__nv_relfatbin").flat_map(|fatbin| modules(fatbin, findings)).collect();
    let mut programs: Vec<Vec<Module>> = fatbins(".nv_fatbin").map(|fatbin| modules(fatbin, findings)).collect();
    programs.push(relocatable);
    programs.retain(|units| !units.is_empty());
    if programs.is_empty() {
        if lacking > 0 {
            findings.problem("it holds machine code but no PTX", NEEDS_PTX);
        }
        return;
    }
    let describe = |unit: &Module| format!("sm_{} (ISA {}.{})", unit.target, unit.version.0, unit.version.1);
    let targets: BTreeSet<String> = programs.iter().flatten().map(describe).collect();
    let lines = if programs.iter().flatten().any(|unit| !unit.files.is_empty()) { "with" } else { "without" };
    let mut kernels = Vec::new();
    for units in programs {
        match Linked::new(units).map_err(|why| why.to_string()).and_then(sim_core::inspect::kernels) {
            Ok(found) => kernels.extend(found),
            Err(why) => findings.problem(why, REPORT),
        }
    }
    findings.fact("PTX", format!("{}, {lines} line information", some_of(&Vec::from_iter(targets))));
    findings.fact(
        "kernels",
        format!("{}, of which {} can run", kernels.len(), kernels.iter().filter(|(_, why)| why.is_none()).count()),
    );
    // nvcc's link step adds one fatbin of machine code to every program, and nothing is launched from it.
    if lacking > 1 {
        findings.warning(format!("{} of its source files were compiled without PTX", lacking - 1), NEEDS_PTX);
    }
    list_refusals(&kernels, findings);
}

/// Kernels that are refused for one reason share a line.
fn list_refusals(kernels: &[(String, Option<String>)], findings: &mut Findings) {
    let mut groups: IndexMap<&str, (&str, Vec<String>)> = IndexMap::new();
    for (name, why) in kernels.iter().filter_map(|(name, why)| Some((name, why.as_deref()?))) {
        groups.entry(why.rsplit(": ").next().unwrap_or(why)).or_insert((why, Vec::new())).1.push(short_name(name));
    }
    for (why, names) in groups.values().take(LISTED) {
        let fix = "build for an older architecture if the source has a path for one, or do not launch these kernels";
        findings.warning(format!("{}: {why}", some_of(names)), fix);
    }
    if groups.len() > LISTED {
        findings.fact("warning", format!("kernels are refused for {} more reasons", groups.len() - LISTED));
    }
}
