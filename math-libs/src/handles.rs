//! Objects that the program holds by an opaque handle. A stale or foreign one is told from a live one.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Failure, Result};

pub(crate) type Shared<T> = Arc<Mutex<T>>;

/// The last handle given out, and the live objects.
pub(crate) struct Handles<T>(Mutex<(u64, BTreeMap<u64, Shared<T>>)>);

impl<T> Handles<T> {
    pub const fn new() -> Self {
        Handles(Mutex::new((0, BTreeMap::new())))
    }

    pub fn insert(&self, object: T) -> u64 {
        let (last, objects) = &mut *self.0.lock();
        // Programs may take a handle for an aligned pointer.
        *last += 16;
        objects.insert(*last, Arc::new(Mutex::new(object)));
        *last
    }

    pub fn get(&self, handle: u64) -> Result<Shared<T>> {
        self.0.lock().1.get(&handle).cloned().ok_or(Failure::NoHandle)
    }

    pub fn remove(&self, handle: u64) -> Result<Shared<T>> {
        self.0.lock().1.remove(&handle).ok_or(Failure::NoHandle)
    }
}
