//! The numbers that stand for streams, events and other objects. None is used twice, so a stale one is always caught.

use rustc_hash::FxHashMap;

use super::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub u64);

impl Handle {
    pub const NULL: Handle = Handle(0);
    pub(crate) const LEGACY_STREAM: Handle = Handle(1);
    pub(crate) const PER_THREAD_STREAM: Handle = Handle(2);

    /// Clients keep handles in pointers, so they are aligned, and lie where no host memory does.
    pub(super) fn numbered(number: u64) -> Handle {
        Handle(0x1e00_0000_0000 + 16 * number)
    }

    pub fn is_null(self) -> bool {
        self == Handle::NULL
    }
}

/// The live objects of one kind.
pub(super) struct Table<T>(pub FxHashMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(FxHashMap::default())
    }
}

impl<T> Table<T> {
    pub fn insert(&mut self, handle: Handle, value: T) -> Handle {
        self.0.insert(handle, value);
        handle
    }

    pub fn get(&self, handle: Handle) -> Result<&T> {
        self.0.get(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn get_mut(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.remove(&handle).ok_or(Error::InvalidHandle)
    }

    /// The handles of the objects that pass a test, oldest first.
    pub fn select(&self, test: impl Fn(&T) -> bool) -> Vec<Handle> {
        let mut found: Vec<_> = self.0.iter().filter(|(_, value)| test(value)).map(|(&handle, _)| handle).collect();
        found.sort_unstable();
        found
    }
}
