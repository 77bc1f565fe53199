//! Stand-ins for cuBLAS and cuRAND.
//!
//! They are ordinary clients of the driver API: each routine writes its kernel as PTX, loads it and launches it, so
//! the work is simulated, timed and counted like the program's own. Every export of every version comes in through
//! [`call`], and a routine reads its own arguments, which lets one function serve all precisions and interfaces.

mod arguments;
mod blas;
mod device;
mod driver;
pub mod exports;
mod handles;
mod ptx;
mod rand;

pub use arguments::Arguments;

/// Why a call did not do its work.
#[derive(Debug)]
pub enum Failure {
    /// A handle that is null or destroyed.
    NoHandle,
    /// An argument that NVIDIA's library rejects too.
    Invalid(String),
    /// A status that NVIDIA's library gives too, with its cause.
    Status(u32, &'static str),
    /// Something that NVIDIA's library does and this one does not.
    Unimplemented(String),
    /// A driver call, with its error.
    Driver(&'static str, u32),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Failure::NoHandle => f.write_str("its handle is null or was destroyed"),
            Failure::Invalid(cause) => f.write_str(cause),
            Failure::Status(_, cause) => f.write_str(cause),
            Failure::Unimplemented(what) => write!(f, "{what} is not implemented (docs/libraries.md lists what is)"),
            Failure::Driver(function, error) => write!(f, "{function} gave driver error {error}"),
        }
    }
}

type Result<T = ()> = std::result::Result<T, Failure>;

/// What a call returns to C.
#[derive(Default)]
pub struct Reply {
    /// For `rax`: mostly the status.
    pub integer: u64,
    /// For `xmm0`.
    pub float: u64,
    pub failure: Option<Failure>,
}

impl Reply {
    /// For a call of the export `name` that panicked.
    pub fn internal_error(name: &str) -> Reply {
        Reply { integer: if name.starts_with("curand") { 999 } else { 14 }, ..Reply::default() }
    }
}

/// Runs the export called `name`. `version` is its library's, as in [`exports::versions`].
pub fn call(name: &str, version: u32, arguments: Arguments) -> Reply {
    match name.strip_prefix("curand") {
        Some(name) => rand::call(name, version, arguments),
        None => blas::call(name.trim_start_matches("cublas"), version, arguments),
    }
}

/// Whether an export works, or `None` if neither library has the name.
pub fn supports(name: &str) -> Option<bool> {
    exports::names().any(|export| export == name).then(|| match name.strip_prefix("curand") {
        Some(name) => rand::routine(name).is_some(),
        None => blas::supports(name.trim_start_matches("cublas")),
    })
}

fn unimplemented_function() -> Failure {
    Failure::Unimplemented("this function".to_owned())
}

/// One part of a version, as `cublasGetProperty` and `curandGetProperty` number them.
fn version_part(version: u32, property: i32) -> Result<u32> {
    let parts = [version / 10000, version / 100 % 100, version % 100];
    parts.get(property as usize).copied().ok_or_else(|| Failure::Invalid(format!("there is no property {property}")))
}
