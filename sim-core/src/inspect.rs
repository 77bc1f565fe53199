//! Tells which kernels the simulator can run, without running them.

use std::sync::Arc;

use ptx_frontend::Linked;

use crate::exec::{Module, demangle};
use crate::memory::{AddressSpace, Memory};

/// Each kernel's demangled name, and the first thing in it that would be refused at a launch.
pub fn kernels(linked: Linked) -> Result<Vec<(String, Option<String>)>, String> {
    let memory = Memory::new(1, 1 << 20, 0).map_err(|why| format!("cannot reserve addresses: {why}"))?;
    let (space, linked) = (AddressSpace::new(&memory, 0), Arc::new(linked));
    // Nothing runs, so all variables can share one address and go without their values.
    let nowhere = space.constant_window().start;
    let module = Module::load(linked.clone(), &space, &Default::default(), &mut |_| Ok((nowhere, false)))?;
    let functions = linked.units().iter().flat_map(|unit| &unit.functions);
    Ok(functions
        .filter_map(|function| Some((demangle(&function.name), module.kernel(&function.name)?.err())))
        .collect())
}
