//! Everything but arithmetic: handles and their settings, copies, versions, and the legacy interface's own state.

use std::ffi::CStr;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use super::LEGACY_ERROR;
use super::call::at_least;
use crate::device::{Device, context};
use crate::driver::{self, RowCopy, Rows};
use crate::handles::{Handles, Shared};
use crate::{Arguments, Failure, Result, version_part};

#[derive(Default)]
pub(super) struct Handle {
    pub device: Device,
    pub scalars_on_device: bool,
    /// Settings that permit shortcuts, which are kept and never taken.
    hints: [u32; 3],
}

pub(super) static HANDLES: Handles<Handle> = Handles::new();
pub(super) static LEGACY: LazyLock<Shared<Handle>> = LazyLock::new(Shared::default);

const MATH_MODE: usize = 0;
const ATOMICS_MODE: usize = 1;
const SM_COUNT_TARGET: usize = 2;

/// Takes the library's version too, and gives what the call returns.
type Function = fn(&mut Arguments, u32) -> Result<u64>;

pub(super) fn function(name: &str) -> Option<Function> {
    Some(match name {
        "Create_v2" => |arguments, _| context().and_then(|_| give(arguments, 8, || HANDLES.insert(Handle::default()))),
        "Destroy_v2" => |arguments, _| HANDLES.remove(arguments.word()).map(|handle| release(&handle)),
        "SetStream_v2" => |arguments, _| set(arguments, |handle, stream| handle.device.stream = stream),
        "GetStream_v2" => |arguments, _| get(arguments, 8, |handle| handle.device.stream),
        "SetPointerMode_v2" => |arguments, _| {
            let handle = HANDLES.get(arguments.word())?;
            let mode = Some(arguments.int()).filter(|mode| (0..2).contains(mode));
            handle.lock().scalars_on_device =
                mode.ok_or_else(|| Failure::Invalid("the mode is unknown".to_owned()))? == 1;
            Ok(0)
        },
        "GetPointerMode_v2" => |arguments, _| get(arguments, 4, |handle| handle.scalars_on_device.into()),
        "SetMathMode" => set_hint::<MATH_MODE>,
        "GetMathMode" => get_hint::<MATH_MODE>,
        "SetAtomicsMode" => set_hint::<ATOMICS_MODE>,
        "GetAtomicsMode" => get_hint::<ATOMICS_MODE>,
        "SetSmCountTarget" => set_hint::<SM_COUNT_TARGET>,
        "GetSmCountTarget" => get_hint::<SM_COUNT_TARGET>,
        // Scratch memory comes from the stream's pool.
        "SetWorkspace_v2" => |arguments, _| set(arguments, |_, _| {}),
        "GetVersion_v2" => |arguments, version| {
            arguments.word();
            give(arguments, 4, || version_number(version))
        },
        "GetVersion" => |arguments, version| give(arguments, 4, || version_number(version)),
        "GetCudartVersion" => |_, version| Ok((version / 10).into()),
        "GetProperty" => |arguments, version| {
            version_part(version, arguments.int()).and_then(|part| give(arguments, 4, || part.into()))
        },
        "GetStatusName" => |arguments, _| Ok(describe(arguments.int()).0.as_ptr() as u64),
        "GetStatusString" => |arguments, _| Ok(describe(arguments.int()).1.as_ptr() as u64),

        "Init" => |_, _| context().map(|_| 0),
        "Shutdown" => |_, _| Ok(release(&LEGACY)),
        "GetError" => |_, _| Ok(LEGACY_ERROR.swap(0, Relaxed).into()),
        "SetKernelStream" => |arguments, _| {
            LEGACY.lock().device.stream = arguments.word();
            Ok(0)
        },
        "Alloc" => |arguments, _| {
            let bytes = at_least("n", arguments.int().into(), 1)? * at_least("elemSize", arguments.int().into(), 1)?;
            let (result, mut address) = (arguments.host()?, 0);
            let outcome = context().and_then(|_| driver::allocate(&mut address, bytes as u64));
            result.write(address, 8);
            outcome.map(|()| 0)
        },
        "Free" => |arguments, _| {
            Some(arguments.word()).filter(|&address| address != 0).map_or(Ok(()), driver::free).map(|()| 0)
        },

        _ => match name.strip_prefix("Set").or(name.strip_prefix("Get"))? {
            "Vector" => |arguments, _| copy(arguments, false, false, false),
            "Vector_64" => |arguments, _| copy(arguments, false, false, true),
            "VectorAsync" => |arguments, _| copy(arguments, false, true, false),
            "VectorAsync_64" => |arguments, _| copy(arguments, false, true, true),
            "Matrix" => |arguments, _| copy(arguments, true, false, false),
            "Matrix_64" => |arguments, _| copy(arguments, true, false, true),
            "MatrixAsync" => |arguments, _| copy(arguments, true, true, false),
            "MatrixAsync_64" => |arguments, _| copy(arguments, true, true, true),
            _ => return None,
        },
    })
}

/// Until cuBLAS 11, versions were numbered like the runtime's.
fn version_number(version: u32) -> u64 {
    (if version < 110_000 { version / 10 } else { version }).into()
}

fn give(arguments: &mut Arguments, bytes: usize, value: impl FnOnce() -> u64) -> Result<u64> {
    arguments.host()?.write(value(), bytes);
    Ok(0)
}

fn get(arguments: &mut Arguments, bytes: usize, read: impl FnOnce(&Handle) -> u64) -> Result<u64> {
    let handle = HANDLES.get(arguments.word())?;
    give(arguments, bytes, || read(&handle.lock()))
}

fn set(arguments: &mut Arguments, change: impl FnOnce(&mut Handle, u64)) -> Result<u64> {
    change(&mut HANDLES.get(arguments.word())?.lock(), arguments.word());
    Ok(0)
}

fn get_hint<const HINT: usize>(arguments: &mut Arguments, _: u32) -> Result<u64> {
    get(arguments, 4, |handle| handle.hints[HINT].into())
}

fn set_hint<const HINT: usize>(arguments: &mut Arguments, _: u32) -> Result<u64> {
    set(arguments, |handle, value| handle.hints[HINT] = value as u32)
}

fn release(handle: &Shared<Handle>) -> u64 {
    handle.lock().device.release();
    0
}

/// Copies a matrix or a vector in either direction. A vector is a matrix of one row.
fn copy(arguments: &mut Arguments, is_matrix: bool, is_async: bool, is_wide: bool) -> Result<u64> {
    let size = |arguments: &mut Arguments, name, least| {
        let value = if is_wide { arguments.word() as i64 } else { arguments.int().into() };
        at_least(name, value, least).map(|value| value as u64)
    };
    let height = if is_matrix { size(arguments, "rows", 0)? } else { 1 };
    let (columns, element) = (size(arguments, "n", 0)?, size(arguments, "elemSize", 1)?);
    let mut side =
        || Ok((arguments.word(), size(arguments, "an increment or leading dimension", 1)?.saturating_mul(element)));
    let ((from, from_pitch), (to, to_pitch), row_bytes) = (side()?, side()?, height.saturating_mul(element));
    let stream = if is_async { arguments.word() } else { 0 };
    if row_bytes == 0 || columns == 0 {
        return Ok(0);
    }
    context()?;
    // Columns that touch move as one.
    let (row_bytes, rows) = if [from_pitch, to_pitch] == [row_bytes; 2] {
        (row_bytes.saturating_mul(columns), 1)
    } else {
        (row_bytes, columns)
    };
    let side = |address, pitch| Rows::new(address, if rows == 1 { row_bytes } else { pitch });
    driver::copy_rows(&RowCopy { from: side(from, from_pitch), to: side(to, to_pitch), row_bytes, rows }, stream)?;
    if is_async { Ok(0) } else { driver::synchronize(stream).map(|()| 0) }
}

fn describe(status: i32) -> (&'static CStr, &'static CStr) {
    match status {
        0 => (c"CUBLAS_STATUS_SUCCESS", c"success"),
        1 => (c"CUBLAS_STATUS_NOT_INITIALIZED", c"the handle is not a live one"),
        3 => (c"CUBLAS_STATUS_ALLOC_FAILED", c"the device is out of memory"),
        7 => (c"CUBLAS_STATUS_INVALID_VALUE", c"an argument is invalid"),
        8 => (c"CUBLAS_STATUS_ARCH_MISMATCH", c"the device lacks a feature"),
        11 => (c"CUBLAS_STATUS_MAPPING_ERROR", c"a copy to or from the device failed"),
        13 => (c"CUBLAS_STATUS_EXECUTION_FAILED", c"a kernel failed"),
        14 => (c"CUBLAS_STATUS_INTERNAL_ERROR", c"the library failed"),
        15 => (c"CUBLAS_STATUS_NOT_SUPPORTED", c"the operation is not supported"),
        16 => (c"CUBLAS_STATUS_LICENSE_ERROR", c"a licence is missing"),
        _ => (c"<unknown>", c"<unknown>"),
    }
}
