//! Questions to the dynamic loader.

use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use object::Endianness;
use object::elf::{DT_NEEDED, FileHeader64};
use object::read::elf::{Dyn, FileHeader, SectionTable};

pub type Header = FileHeader64<Endianness>;
pub const LITTLE: Endianness = Endianness::Little;

/// The loader calls the program itself by an empty name.
pub fn path_of(name: &CStr) -> PathBuf {
    if name.is_empty() { "/proc/self/exe".into() } else { OsStr::from_bytes(name.to_bytes()).into() }
}

/// The file of the program or library that holds an address.
pub fn file_at(address: usize) -> Option<PathBuf> {
    /// The start of the loader's `struct link_map`.
    #[repr(C)]
    struct LinkMap(usize, *const libc::c_char);
    const WANT_LINK_MAP: i32 = 2;

    let (mut info, mut map) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: both results have a place. On success `map` is a link map, whose name is a C string.
    let name = unsafe {
        (libc::dladdr1(address as _, info.as_mut_ptr(), &mut map, WANT_LINK_MAP) != 0).then_some(())?;
        CStr::from_ptr((*map.cast::<LinkMap>()).1)
    };
    Some(path_of(name))
}

/// What to call the code at an address in a message.
pub fn name_at(address: usize) -> String {
    let path =
        file_at(address).map(|path| std::fs::read_link(&path).ok().filter(|it| it.is_absolute()).unwrap_or(path));
    path.map_or_else(|| "the program".into(), |path| path.display().to_string())
}

/// Reads the sections of an ELF file, touching only the pages that `read` needs.
pub fn with_sections<T>(path: &Path, read: impl FnOnce(&[u8], SectionTable<Header>) -> Option<T>) -> Option<T> {
    let file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len() as usize;
    // SAFETY: a new private mapping of a file that the loader has mapped too, and so trusts to stay as it is.
    let start =
        unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
    // SAFETY: the mapping has this length, and the slice is gone before it is.
    let bytes =
        (start != libc::MAP_FAILED).then(|| unsafe { std::slice::from_raw_parts(start.cast::<u8>(), length) })?;
    let found =
        Header::parse(bytes).and_then(|header| header.sections(LITTLE, bytes)).ok().and_then(|all| read(bytes, all));
    // SAFETY: the mapping is this function's own.
    unsafe { libc::munmap(start, length) };
    found
}

/// Whether an address is in the program itself, or in a library that has device code.
pub fn may_hold_runtime(address: usize) -> bool {
    let has_device_code =
        |path| with_sections(path, |_, sections| sections.section_by_name(LITTLE, b".nvFatBinSegment").map(drop));
    file_at(address).as_deref().is_some_and(|path| path == path_of(c"") || has_device_code(path).is_some())
}

/// The version in the name of the runtime that the code at an address was linked against, such as `5.5`.
pub fn needed_runtime(address: usize) -> Option<String> {
    with_sections(&file_at(address)?, |bytes, sections| {
        let (entries, strings) = sections.dynamic(LITTLE, bytes).ok()??;
        let strings = sections.strings(LITTLE, bytes, strings).ok()?;
        let needed = entries.iter().filter(|entry| entry.d_tag(LITTLE) == DT_NEEDED);
        let version =
            needed.filter_map(|entry| entry.string(LITTLE, strings).ok()?.strip_prefix(b"libcudart.so.")).next()?;
        Some(String::from_utf8_lossy(version).into_owned())
    })
}

/// The address of a function of the driver library that lies beside this one.
pub fn driver_export(name: &str) -> Option<u64> {
    let library = file_at(driver_export as *const () as usize)?.with_file_name("libcuda.so.1");
    lookup(&library, &CString::new(name).ok()?, 0).map(|address| address as u64)
}

/// Another library's function that an export of this one hides: that of the caller's libraries, or else of any.
pub fn hidden_function(name: &CStr, caller: usize) -> Option<*mut libc::c_void> {
    extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, files: *mut libc::c_void) -> i32 {
        // SAFETY: the loader passes a valid description with a C string, and `files` as it was given below.
        unsafe { (*files.cast::<Vec<PathBuf>>()).push(path_of(CStr::from_ptr((*file).dlpi_name))) };
        0
    }

    let mut files = Vec::from_iter(file_at(caller));
    // SAFETY: `visit` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut files).cast()) };
    let own = file_at(visit as *const () as usize);
    let mut found = files.iter().filter_map(|file| lookup(file, name, libc::RTLD_NOLOAD));
    found.find(|&address| file_at(address as usize) != own)
}

/// Looks for a name in a library and those that it needs. A library that has it is never unloaded.
fn lookup(library: &Path, name: &CStr, flags: i32) -> Option<*mut libc::c_void> {
    let library = CString::new(library.as_os_str().as_bytes()).ok()?;
    // SAFETY: both are C strings. Callers load no library that has a constructor, and the handle is this function's.
    unsafe {
        let library = NonNull::new(libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | flags))?.as_ptr();
        let address = libc::dlsym(library, name.as_ptr());
        if address.is_null() {
            libc::dlclose(library);
        }
        NonNull::new(address).map(NonNull::as_ptr)
    }
}
