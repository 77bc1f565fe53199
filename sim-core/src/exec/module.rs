//! Linked PTX as loaded on one device: its variables have addresses, and its kernels are lowered on first use.

use std::io;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use ptx_frontend::ast::{Linkage, Relocation, Space, Variable};
use ptx_frontend::{Item, Linked};
use rustc_hash::FxHashMap;

use super::{Kernel, lower};
use crate::memory::AddressSpace;
use crate::tools::coverage::Counters;
use crate::tools::{Tools, source};

/// Function pointers are numbers from here up, in a range that holds no memory.
const FUNCTION_BASE: u64 = 0x7000_0000_0000_0000;

pub(crate) struct Module {
    linked: Arc<Linked>,
    variables: FxHashMap<Item, Placed>,
    constant_base: u64,
    tools: Tools,
    units: Vec<OnceLock<UnitFacts>>,
    kernels: Mutex<FxHashMap<Item, Result<Arc<Kernel>, String>>>,
}

/// Gives a variable's address, and whether it is yet to get its initial value.
type Allocate<'a> = dyn FnMut(&Variable) -> Result<(u64, bool), String> + 'a;

/// What is worked out once for each unit, when its first kernel is lowered.
struct UnitFacts {
    toolkit_files: Vec<u32>,
    /// The name that coverage keeps it under.
    recorded_as: Option<io::Result<String>>,
}

/// Where a variable lies, as a generic address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Placed {
    pub address: u64,
    pub size: u64,
}

impl Module {
    /// Has `allocate` give zeroed memory to every global and constant variable, and writes their initial values.
    ///
    /// A constant's address must lie in the constant window. A variable that already lives elsewhere, as a managed one
    /// does, is answered with `false` and keeps its value.
    pub fn load(
        linked: Arc<Linked>,
        memory: &AddressSpace,
        tools: &Tools,
        allocate: &mut Allocate,
    ) -> Result<Module, String> {
        let mut variables = FxHashMap::default();
        let mut fresh = Vec::new();
        for (unit, module) in linked.units().iter().enumerate() {
            for (index, variable) in module.variables.iter().enumerate() {
                let item = Item::Variable { unit, index };
                let in_memory = matches!(variable.space, Space::Global | Space::Const);
                if in_memory
                    && variable.linkage != Linkage::Extern
                    && linked.resolve(unit, &variable.name) == Some(item)
                {
                    let (address, is_fresh) = allocate(variable)?;
                    variables.insert(item, Placed { address, size: variable.size });
                    fresh.extend(is_fresh.then_some((unit, variable, address)));
                }
            }
        }
        let constant_base = memory.constant_window().start;
        let (tools, units) = (tools.clone(), linked.units().iter().map(|_| OnceLock::new()).collect());
        let module =
            Module { linked: linked.clone(), variables, constant_base, tools, units, kernels: Mutex::default() };
        for (unit, variable, address) in fresh {
            initialise(memory, variable, address, &variable.data)?;
            for relocation in &variable.relocations {
                let value = module.relocate(unit, relocation)?.to_le_bytes();
                let bytes = &value[relocation.bytes.start.into()..relocation.bytes.end.into()];
                initialise(memory, variable, address + relocation.offset, bytes)?;
            }
        }
        Ok(module)
    }

    pub fn linked(&self) -> &Arc<Linked> {
        &self.linked
    }

    /// A global or constant variable, by its name in the PTX.
    pub fn variable(&self, name: &str) -> Option<Placed> {
        self.variables.get(&self.linked.find(name)?).copied()
    }

    /// A kernel by its name in the PTX: `None` if there is none, and an error that names what cannot be run.
    pub fn kernel(&self, name: &str) -> Option<Result<Arc<Kernel>, String>> {
        let item @ Item::Function { unit, index } = self.linked.find(name)? else { return None };
        let function = &self.linked.units()[unit].functions[index];
        (function.is_kernel && function.body.is_some()).then(|| {
            self.kernels.lock().entry(item).or_insert_with(|| lower::kernel(self, unit, index).map(Arc::new)).clone()
        })
    }

    /// The address of a function, or of a global or constant variable in its own space or the generic one.
    pub(super) fn address(&self, item: Item, generic: bool) -> Option<u64> {
        match item {
            Item::Function { unit, index } => Some(function_address(unit, index)),
            Item::Variable { unit, index } => {
                let is_offset = !generic && self.linked.units()[unit].variables[index].space == Space::Const;
                Some(self.variables.get(&item)?.address - if is_offset { self.constant_base } else { 0 })
            }
        }
    }

    pub(super) fn tools(&self) -> &Tools {
        &self.tools
    }

    fn facts(&self, unit: usize) -> &UnitFacts {
        let source = &self.linked.units()[unit];
        self.units[unit].get_or_init(|| UnitFacts {
            toolkit_files: source
                .files
                .iter()
                .filter(|(_, path)| source::is_toolkit(path))
                .map(|(&file, _)| file)
                .collect(),
            recorded_as: self.tools.recorder.as_ref().map(|recorder| recorder.add(source)),
        })
    }

    /// The numbers of a unit's source files that came with the compiler.
    pub(super) fn toolkit_files(&self, unit: usize) -> &[u32] {
        &self.facts(unit).toolkit_files
    }

    /// A function's counters, if coverage is measured.
    pub(super) fn counters(&self, unit: usize, function: usize, operations: usize) -> Option<Result<Counters, String>> {
        let (recorder, name) = (self.tools.recorder.as_ref()?, self.facts(unit).recorded_as.as_ref()?);
        let why = |cause: &io::Error| format!("cannot record its coverage: {cause}; TMPDIR chooses the folder");
        Some(
            name.as_ref()
                .map_err(why)
                .and_then(|name| recorder.counters(name, function, operations).map_err(|cause| why(&cause))),
        )
    }

    pub(super) fn constant_base(&self) -> u64 {
        self.constant_base
    }

    fn relocate(&self, unit: usize, relocation: &Relocation) -> Result<u64, String> {
        let address = self.linked.resolve(unit, &relocation.symbol).and_then(|i| self.address(i, relocation.generic));
        let address =
            address.ok_or_else(|| format!("an initialiser uses `{}`, which has no address", relocation.symbol))?;
        Ok(address.wrapping_add_signed(relocation.addend))
    }
}

pub(super) fn function_address(unit: usize, index: usize) -> u64 {
    FUNCTION_BASE | (unit as u64) << 32 | (index as u64) << 4
}

/// The unit and the index that [`function_address`] was given.
pub(super) fn function_at(address: u64) -> Option<(usize, usize)> {
    let number = address.checked_sub(FUNCTION_BASE)?;
    Some(((number >> 32) as usize, (number as u32 >> 4) as usize))
}

fn initialise(memory: &AddressSpace, variable: &Variable, address: u64, bytes: &[u8]) -> Result<(), String> {
    if bytes.is_empty() {
        return Ok(());
    }
    let region = memory.region(address).filter(|region| bytes.len() as u64 <= region.end - address);
    let region = region.ok_or_else(|| format!("the initial value of `{}` does not fit in it", variable.name))?;
    // SAFETY: the region is mapped and holds the whole range, which no kernel knows of yet.
    unsafe { region.host.add((address - region.start) as usize).copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(())
}
