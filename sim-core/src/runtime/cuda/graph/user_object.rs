//! User objects: a program's resources whose lifetime graphs take part in.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::super::{Api, Error, Handle, HostCall, Result};

/// Calls the program's destructor when the last reference goes. CUDA forbids that function to make calls.
pub(super) struct Destructor(HostCall);

impl Drop for Destructor {
    fn drop(&mut self) {
        (self.0.run)(Ok(()));
    }
}

/// Objects, each with a number of references that is never 0.
pub(super) type Holdings = FxHashMap<Handle, (Arc<Destructor>, u64)>;

#[derive(Default)]
pub(super) struct UserObjects {
    known: FxHashMap<Handle, Weak<Destructor>>,
    held_by_program: Holdings,
}

impl Api<'_> {
    pub fn create_user_object(&mut self, destructor: HostCall, references: u32) -> Result<Handle> {
        Error::InvalidValue.unless(references > 0)?;
        let (handle, object) = (self.new_handle(), Arc::new(Destructor(destructor)));
        let objects = &mut self.state.graphs.user_objects;
        if objects.known.len().is_power_of_two() {
            objects.known.retain(|_, object| object.strong_count() > 0);
        }
        objects.known.insert(handle, Arc::downgrade(&object));
        objects.held_by_program.insert(handle, (object, references.into()));
        Ok(handle)
    }

    /// Changes the number of references that a graph, or else the program, holds.
    pub fn change_references(&mut self, holder: Option<Handle>, handle: Handle, change: i64) -> Result {
        let graphs = &mut self.state.graphs;
        let object = graphs.user_objects.known.get(&handle).and_then(Weak::upgrade).ok_or(Error::InvalidValue)?;
        let holdings = match holder {
            Some(graph) => &mut graphs.graphs.get_mut(graph).map_err(|_| Error::InvalidValue)?.holdings,
            None => &mut graphs.user_objects.held_by_program,
        };
        let held = holdings.get(&handle).map_or(0, |(_, count)| *count);
        match held.checked_add_signed(change).filter(|_| change != 0).ok_or(Error::InvalidValue)? {
            0 => holdings.remove(&handle),
            count => holdings.insert(handle, (object, count)),
        };
        Ok(())
    }
}
