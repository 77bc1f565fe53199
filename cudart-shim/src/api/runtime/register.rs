//! The calls with which compiled code announces its fatbins, kernels and variables before `main`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Mutex;

use ptx_frontend::container;
use sim_core::runtime::cuda::{Code, Programs};

use crate::api::prelude::*;
use crate::loader;
use crate::process::{self, contain, registry};

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
/// The wrapper of separately compiled code, which also lists the fatbin of each object.
const LINKED_WRAPPER: u32 = 2;
/// Up to CUDA 4.0, a struct of pointers to PTX text and cubins.
const OLD_MAGIC: u32 = 0x1ee5_5a01;

/// The texture references that read integers as floats, which only their registration says.
pub(super) static NORMALIZED_READS: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: Ptr<u8>,
    objects: Ptr<Ptr<u8>>,
}

/// A fatbin, a cubin or a text, of which only the start is known.
fn sized(image: Ptr<u8>) -> Result<&'static [u8]> {
    image.bytes(container::length(|index| image.at(index).get().unwrap_or(0)))
}

/// The containers that a pointer to code stands for. They live as long as the program keeps them.
pub fn images(code: Ptr<u8>) -> Result<Vec<&'static [u8]>> {
    // A short text may end before four bytes do.
    let starts_with =
        |magic: u32| magic.to_le_bytes().into_iter().enumerate().all(|(at, byte)| code.at(at).get() == Ok(byte));
    if starts_with(WRAPPER_MAGIC) {
        let wrapper = code.cast::<Wrapper>().get()?;
        if wrapper.version != LINKED_WRAPPER || wrapper.objects.is_null() {
            return Ok(vec![sized(wrapper.fatbin)?]);
        }
        return (0..)
            .map_while(|index| wrapper.objects.at(index).get().ok().filter(|it| !it.is_null()))
            .map(sized)
            .collect();
    }
    if starts_with(OLD_MAGIC) {
        // The seventh word points to pairs of a profile's name and its PTX.
        let pairs = code.cast::<Ptr<[Ptr<u8>; 2]>>().at(6).get()?;
        let texts =
            (0..).map_while(|index| pairs.at(index).get().ok().and_then(|[name, ptx]| Some((name.text().ok()?, ptx))));
        return texts.max_by_key(|&(profile, _)| profile).map(|(_, ptx)| sized(ptx)).into_iter().collect();
    }
    Ok(vec![sized(code)?])
}

fn register(body: impl FnOnce(&Programs) -> Result) {
    contain(|| registry().map(body));
}

pub extern "C" fn __cudaRegisterFatBinary(wrapper: Ptr<u8>) -> Handle {
    let mut library = Handle::NULL;
    register(|programs| {
        let images = images(wrapper)?.into_iter().map(Cow::Borrowed).collect();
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
