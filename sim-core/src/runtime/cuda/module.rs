//! Loading a library into a context, which gives its variables memory, and finding what it holds.

use std::sync::Arc;

use ptx_frontend::ast::{Space, Variable};

use super::{Api, Code, Error, Handle, Result};
use crate::exec;
use crate::memory::Kind;

/// A library as one context holds it.
pub(super) struct Loaded {
    pub module: Arc<exec::Module>,
    allocations: Vec<u64>,
}

impl Api<'_> {
    /// Adds code that has passed [`Code::validate`]. A module is loaded into the current context at once, and belongs
    /// to it; a library is loaded into whichever context uses it.
    pub fn add_code(&mut self, code: Code, is_module: bool) -> Result<Handle> {
        let owner = is_module.then(|| self.context()).transpose()?;
        let library = self.runtime.programs.add(code, owner);
        if let Some(context) = owner {
            self.module(context, library).inspect_err(|_| _ = self.runtime.programs.remove(library))?;
        }
        Ok(library)
    }

    /// Removes a library from every context, once their work has ended.
    pub fn unload(&mut self, library: Handle) -> Result {
        for handle in self.state.contexts.select(|context| context.modules.contains_key(&library)) {
            self.drain(handle);
            let Ok(context) = self.state.contexts.get_mut(handle) else { continue };
            context.functions.retain(|_, function| function.library != library);
            for address in context.modules.remove(&library).into_iter().flat_map(|loaded| loaded.allocations) {
                self.release(address);
            }
        }
        self.state.references.0.retain(|_, reference| reference.library != library);
        self.runtime.programs.remove(library)
    }

    /// Loads a library into the current context, so that the host can use its managed variables.
    pub fn load(&mut self, library: Handle) -> Result {
        let context = self.context()?;
        self.module(context, library).map(drop)
    }

    pub(super) fn module(&mut self, context: Handle, library: Handle) -> Result<Arc<exec::Module>> {
        if let Some(loaded) = self.state.contexts.get(context)?.modules.get(&library) {
            return Ok(loaded.module.clone());
        }
        let (code, owner) = self.runtime.programs.code(library)?;
        Error::InvalidHandle.unless(owner.is_none_or(|owner| owner == context))?;
        let parsed = code.parsed().map_err(|(error, why)| self.give_up(error, format!("{}: {why}", code.origin)))?;
        self.cover_all_code();
        let space = self.state.contexts.get(context)?.env.memory.clone();
        let (mut allocations, mut refusal) = (Vec::new(), None);
        let module = exec::Module::load(parsed.linked.clone(), &space, &self.runtime.tools, &mut |variable| {
            let placed = self.place(context, library, variable).inspect_err(|&error| refusal = Some(error));
            let (address, fresh) = placed.map_err(|_| String::new())?;
            allocations.extend(Some(address).filter(|_| !variable.managed));
            Ok((address, fresh))
        });
        let module = Arc::new(module.map_err(|why| {
            allocations.iter().for_each(|&address| self.release(address));
            refusal.unwrap_or_else(|| self.give_up(Error::InvalidPtx, format!("{}: {why}", code.origin)))
        })?);
        for (name, pointer) in self.runtime.programs.managed_pointers(library) {
            if let Some(placed) = module.variable(&name) {
                // SAFETY: whoever registered the pointer vouched for it.
                unsafe { (pointer as *mut u64).write(placed.address) };
            }
        }
        self.state.contexts.get_mut(context)?.modules.insert(library, Loaded { module: module.clone(), allocations });
        Ok(module)
    }

    /// Gives a variable zeroed memory, unless it is a managed one that has some. Says which it was.
    fn place(&mut self, context: Handle, library: Handle, variable: &Variable) -> Result<(u64, bool)> {
        if variable.managed {
            let key = (library, variable.name.clone());
            if let Some(&address) = self.state.managed_variables.get(&key) {
                return Ok((address, false));
            }
            // The host keeps pointers to it, so it outlives every context.
            let address = self.runtime.memory.host.allocate(variable.size, Kind::Managed, self.device_of(context)?);
            self.state.managed_variables.insert(key, address.ok_or(Error::OutOfMemory)?);
            self.state.counts.exposed += 1;
            return address.map(|address| (address, true)).ok_or(Error::OutOfMemory);
        }
        let kind = if variable.space == Space::Const { Kind::Constant } else { Kind::Variable };
        let address = self.reserve(context, variable.size, variable.align.into(), kind, "loading a variable")?;
        self.zero(address, variable.size);
        Ok((address, true))
    }

    /// The address and size of a library's variable in the current context.
    pub fn variable(&mut self, library: Handle, name: &str) -> Result<(u64, u64)> {
        let context = self.context()?;
        let placed = self.module(context, library)?.variable(name).ok_or(Error::NotFound)?;
        Ok((placed.address, placed.size))
    }

    /// The address and size of the variable that the host knows by the address of its twin.
    pub fn symbol(&mut self, twin: u64) -> Result<(u64, u64)> {
        self.context()?;
        if let Some((library, name)) = self.runtime.programs.symbol(twin) {
            let renamed = |error| if error == Error::NotFound { Error::InvalidSymbol } else { error };
            return self.variable(library, &name).map_err(renamed);
        }
        // A managed variable is its own twin.
        let managed = self.state.managed_variables.values().any(|&address| address == twin);
        let allocation = self.runtime.memory.allocation(twin).filter(|_| managed).ok_or(Error::InvalidSymbol)?;
        Ok((allocation.start, allocation.size))
    }

    /// The handle of one of a library's kernels, or those of all of them.
    pub fn kernels(&mut self, library: Handle, name: Option<&str>) -> Result<Vec<Handle>> {
        let programs = &self.runtime.programs;
        let (code, _) = programs.code(library)?;
        let units = code.parsed().map_err(|(error, _)| error)?.linked.units();
        let functions = units.iter().flat_map(|unit| &unit.functions).filter(|it| it.is_kernel && it.body.is_some());
        let wanted = functions.filter(|function| name.is_none_or(|name| function.name == name));
        wanted.map(|function| programs.entry_named(library, &function.name)).collect()
    }

    pub fn kernel(&mut self, library: Handle, name: &str) -> Result<Handle> {
        self.kernels(library, Some(name))?.first().copied().ok_or(Error::NotFound)
    }
}
