//! The calls with which compiled code announces its fatbins, kernels and variables before `main`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Mutex;

use sim_core::runtime::cuda::{Code, Programs};

use crate::api::prelude::*;
use crate::process::{self, contain, registry};
use crate::{image, loader};

/// The texture references that read integers as floats, which only their registration says.
pub(super) static NORMALIZED_READS: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

fn register(body: impl FnOnce(&Programs) -> Result) {
    contain(|| registry().map(body));
}

pub extern "C" fn __cudaRegisterFatBinary(wrapper: Ptr<u8>) -> Handle {
    let mut library = Handle::NULL;
    register(|programs| {
        let images = image::at(wrapper)?.into_iter().map(Cow::Borrowed).collect();
        let origin = format!("the device code of {}", loader::name_at(wrapper.address() as usize));
        library = programs.add(Code::new(images, origin), None);
        Ok(())
    });
    library
}

/// Nothing is parsed before it is used, so there is nothing to finish.
pub extern "C" fn __cudaRegisterFatBinaryEnd() {}

pub extern "C" fn __cudaUnregisterFatBinary(library: Handle) {
    register(|programs| match process::running() {
        // Later destructors may still launch its kernels.
        Some(_) if process::is_exiting() => Ok(()),
        Some(runtime) => process::enter(runtime, Default::default(), |api| api.unload(library)),
        None => programs.remove(library),
    });
}

pub extern "C" fn __cudaRegisterFunction(library: Handle, stub: u64, _: u64, name: Ptr<u8>) {
    register(|programs| programs.register_kernel(library, stub, name.name()?));
}

/// Old compilers put the namespace's `::` before the name of a reference.
pub extern "C" fn __cudaRegisterVar(library: Handle, twin: u64, _: u64, name: Ptr<u8>) {
    register(|programs| name.name().map(|name| programs.register_symbol(library, twin, name.trim_start_matches("::"))));
}

pub extern "C" fn __cudaRegisterTexture(library: Handle, twin: u64, _: u64, name: Ptr<u8>, _: i32, normalized: i32) {
    __cudaRegisterVar(library, twin, 0, name);
    register(|_| {
        let mut all = NORMALIZED_READS.lock().map_err(|_| Error::Unknown)?;
        _ = if normalized != 0 { all.insert(twin) } else { all.remove(&twin) };
        Ok(())
    });
}

pub extern "C" fn __cudaRegisterManagedVar(library: Handle, pointer: Ptr<u64>, _: u64, name: Ptr<u8>) {
    // SAFETY: the compiler passes the address of a static pointer of the same file as the fatbin.
    register(|programs| unsafe { programs.register_managed(library, pointer.address(), name.name()?) });
}

/// The host calls this before it first touches a managed variable.
pub extern "C" fn __cudaInitModule(library: Handle) -> bool {
    call(|api| api.load(library)) == 0
}
