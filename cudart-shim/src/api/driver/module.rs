//! Modules, the linker, and the attributes of their functions.
//!
//! A module is a library that belongs to one context, and a function is the same handle as its kernel.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::api::prelude::*;
use crate::api::runtime::{JitOptions, code_at, code_in, compile, load, set_function_attribute};
use crate::image;

const LAZY_LOADING: u32 = 2;

pub extern "C" fn cuModuleLoad(module: Ptr<Handle>, path: Ptr<u8>) -> Status {
    load(module, true, JitOptions::NONE, || code_in(path))
}

pub extern "C" fn cuModuleLoadData(module: Ptr<Handle>, code: Ptr<u8>) -> Status {
    load(module, true, JitOptions::NONE, || code_at(code))
}

pub extern "C" fn cuModuleLoadDataEx(
    module: Ptr<Handle>,
    code: Ptr<u8>,
    count: u32,
    keys: Ptr<u32>,
    values: Ptr<Ptr<u8>>,
) -> Status {
    load(module, true, JitOptions { count, keys, values }, || code_at(code))
}

pub extern "C" fn cuModuleGetLoadingMode(mode: Ptr<u32>) -> Status {
    call(|_| mode.set(LAZY_LOADING))
}

pub extern "C" fn cuLibraryGetModule(module: Ptr<Handle>, library: Handle) -> Status {
    call(|api| api.load(library).and_then(|()| module.set(library)))
}

pub extern "C" fn cuFuncGetModule(module: Ptr<Handle>, function: Handle) -> Status {
    call(|_| module.set(programs()?.describe(function)?.0))
}

pub extern "C" fn cuFuncGetAttribute(value: Ptr<i32>, attribute: u32, function: Handle) -> Status {
    call(|api| value.set(api.function_info(function)?.attribute(attribute)?))
}

pub extern "C" fn cuKernelGetAttribute(value: Ptr<i32>, attribute: u32, kernel: Handle, device: i32) -> Status {
    call(|api| value.set(api.on_device(api.device(device)?, |api| api.function_info(kernel))?.attribute(attribute)?))
}

pub extern "C" fn cuKernelSetAttribute(attribute: u32, value: i32, kernel: Ptr<u8>, device: i32) -> Status {
    call(|api| api.on_device(api.device(device)?, |api| set_function_attribute(api, kernel, attribute, value)))
}

pub extern "C" fn cuFuncLoad(function: Handle) -> Status {
    call(|api| api.function_info(function).map(drop))
}

/// Asking loads it.
pub extern "C" fn cuFuncIsLoaded(state: Ptr<u32>, function: Handle) -> Status {
    call(|api| api.function_info(function).and_then(|_| state.set(1)))
}

struct Link {
    /// The program keeps the options alive until the link is destroyed.
    options: JitOptions,
    inputs: Vec<Vec<u8>>,
    output: Vec<u8>,
}

// SAFETY: the options are only used within the program's calls, on whichever thread makes them.
unsafe impl Send for Link {}

/// The links in progress, and the number of the last.
static LINKS: Mutex<(BTreeMap<u64, Link>, u64)> = Mutex::new((BTreeMap::new(), 0));

fn with_link(link: u64, body: impl FnOnce(&mut Api, &mut Link) -> Result) -> Status {
    call(|api| body(api, LINKS.lock().map_err(|_| Error::Unknown)?.0.get_mut(&link).ok_or(Error::InvalidHandle)?))
}

pub extern "C" fn cuLinkCreate_v2(count: u32, keys: Ptr<u32>, values: Ptr<Ptr<u8>>, link: Ptr<u64>) -> Status {
    call(|_| {
        let (links, last) = &mut *LINKS.lock().map_err(|_| Error::Unknown)?;
        *last += 1;
        link.set(*last)?;
        links.insert(
            *last,
            Link { options: JitOptions { count, keys, values }, inputs: Vec::new(), output: Vec::new() },
        );
        Ok(())
    })
}

/// Takes a cubin (0), PTX (1), a fatbin (2), an object file (3) or an archive of them (4).
fn add(api: &mut Api, link: &mut Link, kind: u32, bytes: &[u8]) -> Result {
    link.inputs.extend(match kind {
        0..=2 => image::split(bytes),
        3 | 4 => image::in_objects(bytes).ok_or(Error::InvalidImage)?,
        _ => {
            return Err(
                api.give_up(Error::NotSupported, "the linker takes PTX, cubins, fatbins and objects, but not NVVM IR")
            );
        }
    });
    Ok(())
}

pub extern "C" fn cuLinkAddData_v2(link: u64, kind: u32, data: Ptr<u8>, size: usize) -> Status {
    with_link(link, |api, link| add(api, link, kind, data.bytes(size)?))
}

pub extern "C" fn cuLinkAddFile_v2(link: u64, kind: u32, path: Ptr<u8>) -> Status {
    with_link(link, |api, link| add(api, link, kind, &image::read(path)?))
}

/// The result is no cubin, but the inputs side by side, which the calls that load code accept.
pub extern "C" fn cuLinkComplete(link: u64, output: Ptr<*const u8>, size: Ptr<usize>) -> Status {
    with_link(link, |api, link| {
        compile(api, link.inputs.clone(), link.options)?;
        link.output = image::bundle(&link.inputs);
        size.offer(link.output.len());
        output.set(link.output.as_ptr())
    })
}

pub extern "C" fn cuLinkDestroy(link: u64) -> Status {
    call(|_| LINKS.lock().map_err(|_| Error::Unknown)?.0.remove(&link).map(drop).ok_or(Error::InvalidHandle))
}
