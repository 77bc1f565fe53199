//! The arguments of a C call, read one at a time as the System V ABI for x86-64 passes them.

use crate::{Failure, Result};

pub struct Arguments {
    integers: std::array::IntoIter<u64, 6>,
    floats: std::array::IntoIter<u64, 8>,
    stack: *const u64,
}

impl Arguments {
    /// # Safety
    /// The registers and the stack must be those of a call that is under way, to the function for which these are
    /// read, and its pointers must point to what that function's documentation says.
    pub unsafe fn new(integers: [u64; 6], floats: [u64; 8], stack: *const u64) -> Arguments {
        Arguments { integers: integers.into_iter(), floats: floats.into_iter(), stack }
    }

    fn spilled(&mut self) -> u64 {
        // SAFETY: the caller of `new` vouches that the call has this argument.
        let word = unsafe { self.stack.read() };
        self.stack = self.stack.wrapping_add(1);
        word
    }

    /// A pointer or a 64-bit integer.
    pub(crate) fn word(&mut self) -> u64 {
        self.integers.next().unwrap_or_else(|| self.spilled())
    }

    pub(crate) fn int(&mut self) -> i32 {
        self.word() as i32
    }

    /// The bits of a `double`, of two `float`s, or of one with junk above it.
    pub(crate) fn float(&mut self) -> u64 {
        self.floats.next().unwrap_or_else(|| self.spilled())
    }

    pub(crate) fn host(&mut self) -> Result<HostPointer> {
        match self.word() {
            0 => Err(Failure::Invalid("a pointer to a scalar or a result is null".to_owned())),
            address => Ok(HostPointer(address as *mut u8)),
        }
    }
}

/// An argument that points into the program's own memory, unless the pointer mode says otherwise.
#[derive(Clone, Copy)]
pub(crate) struct HostPointer(*mut u8);

impl HostPointer {
    pub fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn offset(self, bytes: usize) -> HostPointer {
        HostPointer(self.0.wrapping_add(bytes))
    }

    /// Up to 16 bytes, as a little-endian number.
    pub fn read(self, bytes: usize) -> u128 {
        let mut value = [0; 16];
        // SAFETY: see `Arguments::new`.
        unsafe { self.0.copy_to(value[..bytes].as_mut_ptr(), bytes) };
        u128::from_le_bytes(value)
    }

    /// The low `bytes` of a value.
    pub fn write(self, value: u64, bytes: usize) {
        // SAFETY: see `Arguments::new`.
        unsafe { self.0.copy_from(value.to_le_bytes()[..bytes].as_ptr(), bytes) };
    }
}
