//! The program's pointers, as they arrive in calls from C.
//!
//! CUDA's documentation says what each pointer must point to, and the program vouches for that by calling. So these
//! methods are safe to use as documented, and refuse only what can be told: a null pointer.

use std::ffi::{CStr, c_char};

use sim_core::runtime::cuda::{Error, Result};

/// A pointer to one value or to an array.
#[repr(transparent)]
pub struct Ptr<T>(*mut T);

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T: Copy> Ptr<T> {
    pub const NULL: Ptr<T> = Ptr(std::ptr::null_mut());

    /// A pointer that is only handed to the program, in a struct that it may pass back.
    pub fn lend(address: u64) -> Ptr<T> {
        Ptr(address as *mut T)
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    /// For a pointer whose type depends on another argument, or on the version.
    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    /// An array's element. Null stays null.
    pub fn at(self, index: usize) -> Ptr<T> {
        if self.is_null() { self } else { Ptr(self.0.wrapping_add(index)) }
    }

    pub fn get(self) -> Result<T> {
        // SAFETY: see the module's description.
        Error::InvalidValue.unless(!self.is_null()).map(|()| unsafe { self.0.read_unaligned() })
    }

    pub fn set(self, value: T) -> Result {
        // SAFETY: see the module's description.
        Error::InvalidValue.unless(!self.is_null()).map(|()| unsafe { self.0.write_unaligned(value) })
    }

    /// For a result that the program may decline.
    pub fn offer(self, value: T) {
        _ = self.set(value);
    }

    /// Makes a result only if there is a place for it.
    pub fn fill(self, make: impl FnOnce() -> Result<T>) -> Result {
        Error::InvalidValue.unless(!self.is_null())?;
        self.set(make()?)
    }

    /// Like `fill`, but a failure leaves null or zero.
    pub fn fill_or_clear(self, make: impl FnOnce() -> Result<T>) -> Result
    where
        T: Default,
    {
        self.set(T::default())?;
        self.set(make()?)
    }

    pub fn read(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index).get()).collect()
    }

    pub fn write(self, values: &[T]) -> Result {
        values.iter().enumerate().try_for_each(|(index, &value)| self.at(index).set(value))
    }
}

impl Ptr<u8> {
    /// Writes as much of a text as fits in `capacity` bytes with a final NUL, and returns how much that was.
    pub fn write_text(self, text: &str, capacity: usize) -> Result<usize> {
        let length = text.len().min(capacity.checked_sub(1).ok_or(Error::InvalidValue)?);
        self.write(&text.as_bytes()[..length])?;
        self.at(length).set(0).map(|()| length)
    }

    pub fn text<'a>(self) -> Result<&'a CStr> {
        // SAFETY: see the module's description.
        Error::InvalidValue.unless(!self.is_null()).map(|()| unsafe { CStr::from_ptr(self.0.cast::<c_char>()) })
    }

    pub fn name<'a>(self) -> Result<&'a str> {
        self.text()?.to_str().map_err(|_| Error::InvalidValue)
    }

    pub fn bytes<'a>(self, count: usize) -> Result<&'a [u8]> {
        Error::InvalidValue.unless(!self.is_null() && isize::try_from(count).is_ok())?;
        // SAFETY: see the module's description.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }
}

/// Three numbers by value: `dim3`, `cudaExtent` or `cudaPos`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Triple<T>(pub [T; 3]);

pub type Dim3 = Triple<u32>;

/// A `cudaError_t` or a `CUresult`.
pub type Status = u32;
