//! Finds PTX in what compilers produce: fatbins, cubins built with `-lineinfo`, and plain text.

mod cubin;
mod fatbin;

use std::collections::BTreeMap;

pub use fatbin::split as split_fatbins;

/// What a container offers to the simulator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// The PTX modules to link. There is one, unless a cubin was linked from several.
    pub units: Vec<String>,
    /// The registers that the compiler gave each kernel, by mangled name. Empty without a cubin.
    pub registers: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContainerError {
    /// There is machine code, or nothing at all.
    #[error(
        "it holds no PTX, and warpsim cannot run machine code. Rebuild with PTX (nvcc -arch=sm_NN or \
         -gencode arch=compute_NN,code=compute_NN, without -dlto), or with -lineinfo"
    )]
    NoPtx,
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    #[error("it unpacks to more than the limit of {} MiB", crate::limits::IMAGE_BYTES >> 20)]
    TooLarge,
}

type Result<T> = std::result::Result<T, ContainerError>;

/// Reads a fatbin, a cubin or PTX text. Of several PTX versions it takes the newest that the simulator covers.
pub fn extract(bytes: &[u8]) -> Result<Image> {
    if bytes.starts_with(&fatbin::MAGIC) {
        fatbin::extract(bytes)
    } else if bytes.starts_with(&cubin::MAGIC) {
        cubin::extract(bytes)
    } else {
        Ok(Image { units: vec![text(bytes)], registers: BTreeMap::new() })
    }
}

/// The `.target` number of the code that [`extract`] would take from a fatbin, found without unpacking it.
pub fn target(fatbin: &[u8]) -> Option<u32> {
    fatbin::target(fatbin)
}

/// The length of a fatbin, a cubin or a NUL-terminated text of which only the start is known, as CUDA's calls pass
/// them. `byte_at` is asked only for bytes inside a well-formed one.
pub fn length(byte_at: impl Fn(usize) -> u8) -> usize {
    let starts_with = |magic: [u8; 4]| (0..4).all(|at| byte_at(at) == magic[at]);
    let number =
        |at: usize, bytes: usize| (0..bytes).fold(0, |sum, byte| sum | usize::from(byte_at(at + byte)) << (8 * byte));
    if starts_with(fatbin::MAGIC) {
        number(6, 2).saturating_add(number(8, 8))
    } else if starts_with(cubin::MAGIC) {
        // The program and section header tables come last, in either order.
        let table_end = |offset, size, count| number(offset, 8).saturating_add(number(size, 2) * number(count, 2));
        table_end(32, 54, 56).max(table_end(40, 58, 60))
    } else {
        (0..).take_while(|&at| byte_at(at) != 0).count()
    }
}

/// The text before the first NUL. Comments and paths need not be UTF-8.
fn text(bytes: &[u8]) -> String {
    let bytes = std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes, |text| text.to_bytes());
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}

/// A little-endian number of `N` bytes.
fn number<const N: usize>(bytes: &[u8], at: usize) -> Result<usize> {
    let field = bytes.get(at..at + N).ok_or(ContainerError::Damaged("a header is cut short"))?;
    Ok(field.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)))
}
