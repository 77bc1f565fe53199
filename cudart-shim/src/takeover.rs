//! Takes over a CUDA runtime that was linked statically, as nvcc does by default.
//!
//! Its public functions are in the file's symbol table. Before any constructor of the file runs, each is overwritten
//! with the same two instructions that an export of the shared libraries has.

use std::collections::{BTreeSet, HashMap};
use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::Mutex;

use object::elf::{SHT_SYMTAB, STT_FUNC};
use object::read::elf::{SectionTable, Sym};

use crate::dispatch::{ROWS, warpsim_enter};
use crate::loader::{self, Header, LITTLE};
use crate::process::{contain, say};
use crate::table::{self, RUNTIMES};

/// `mov eax, code` and a near jump to the hub.
const ENTRY_BYTES: u64 = 10;
/// A jump to any address. There is one, behind the entry of the longest function.
const HUB_BYTES: u64 = 14;
const PAGE: u64 = 4096;

/// A function that first appeared in a runtime, newest first, and that runtime's soname.
const LANDMARKS: [(&str, &str); 6] = [
    ("cudaGetDeviceProperties_v2", "12"),
    ("__cudaGetKernel", "13"),
    ("cudaStreamGetAttribute", "11.0"),
    ("__cudaRegisterFatBinaryEnd", "10.2"),
    ("cudaGraphCreate", "10.0"),
    ("__cudaPushCallConfiguration", "9.2"),
];

#[derive(Default)]
struct Seen {
    /// The address of each file's program headers.
    files: BTreeSet<usize>,
    /// How many files the loader had unloaded, after which an address may stand for another file.
    unloads: u64,
    fresh: Vec<(PathBuf, u64)>,
}

/// The C library has every program and library call this, if it exists, before their constructors.
#[unsafe(no_mangle)]
pub extern "C" fn __gmon_start__() {
    static SEEN: Mutex<Seen> = Mutex::new(Seen { files: BTreeSet::new(), unloads: 0, fresh: Vec::new() });

    extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, seen: *mut libc::c_void) -> i32 {
        // SAFETY: the loader passes a valid description with a C string, and `seen` as it was given below.
        let (file, name, seen) = unsafe { (&*file, CStr::from_ptr((*file).dlpi_name), &mut *seen.cast::<Seen>()) };
        if std::mem::replace(&mut seen.unloads, file.dlpi_subs) != file.dlpi_subs {
            seen.files.clear();
        }
        if seen.files.insert(file.dlpi_phdr as usize) {
            seen.fresh.push((loader::path_of(name), file.dlpi_addr));
        }
        0
    }

    // The loader runs one constructor at a time, so the lock is only ever held across a fork.
    let Ok(mut seen) = SEEN.try_lock() else { return };
    // SAFETY: `visit` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut *seen).cast()) };
    let own = loader::file_at(visit as *const () as usize);
    let folder = own.as_deref().and_then(|own| own.parent());
    for (path, base) in seen.fresh.drain(..).filter(|(path, _)| path.parent() != folder) {
        let patches = contain(|| loader::with_sections(&path, plan)).flatten().unwrap_or_default();
        if let Err(why) = apply(base, &patches) {
            say(&format!(
                "error: cannot take over the CUDA runtime in {}: {why}. Link with -cudart shared",
                path.display()
            ));
        }
    }
}

/// For programs whose start-up code makes no call of `__gmon_start__`.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = __gmon_start__;

/// The bytes to write, by their offset from the file's base.
fn plan(bytes: &[u8], sections: SectionTable<Header>) -> Option<Vec<(u64, Vec<u8>)>> {
    let symbols = sections.symbols(LITTLE, bytes, SHT_SYMTAB).ok()?;
    let functions = || symbols.iter().filter(|symbol| symbol.st_type() == STT_FUNC && !symbol.is_undefined(LITTLE));
    let named = functions().filter_map(|symbol| {
        let name = symbols
            .symbol_name(LITTLE, symbol)
            .ok()
            .filter(|it| it.starts_with(b"cuda") || it.starts_with(b"__cuda"))?;
        Some((str::from_utf8(name).ok()?, symbol.st_value(LITTLE)))
    });
    let addresses: HashMap<&str, u64> = named.collect();
    addresses.get("__cudaRegisterFatBinary")?;
    let soname = LANDMARKS.iter().find(|(name, _)| addresses.contains_key(name)).map_or("8.0", |&(_, soname)| soname);
    let runtime = RUNTIMES.iter().position(|&(name, _)| name == soname)?;

    let mut starts: Vec<u64> = functions().map(|symbol| symbol.st_value(LITTLE)).collect();
    starts.sort_unstable();
    let room =
        |address: u64| starts.get(starts.partition_point(|&start| start <= address)).map_or(0, |next| next - address);
    let mut entries = Vec::new();
    for (index, row) in
        ROWS.iter().enumerate().filter(|(_, row)| !row.driver && row.versions.contains(&RUNTIMES[runtime].1))
    {
        let twin = row.twin.and_then(|suffix| addresses.get(format!("{}_{suffix}", row.name).as_str()));
        entries.extend(addresses.get(row.name).map(|&address| (address, table::code(index, runtime, false))));
        entries.extend(twin.map(|&address| (address, table::code(index, runtime, true))));
    }
    // The last function of a file has no neighbour to measure by, but the runtime's public ones are never last.
    let hub = entries.iter().map(|&(address, _)| address).filter(|&at| room(at) >= ENTRY_BYTES + HUB_BYTES).min()?
        + ENTRY_BYTES;
    let far_jump = [&[0xff, 0x25, 0, 0, 0, 0][..], &(warpsim_enter as *const () as u64).to_le_bytes()].concat();
    let entry = |&(address, code): &(u64, u32)| {
        let distance = hub.wrapping_sub(address + ENTRY_BYTES) as u32;
        (address, [&[0xb8][..], &code.to_le_bytes(), &[0xe9], &distance.to_le_bytes()].concat())
    };
    Some(
        entries
            .iter()
            .filter(|&&(address, _)| room(address) >= ENTRY_BYTES)
            .map(entry)
            .chain([(hub, far_jump)])
            .collect(),
    )
}

fn apply(base: u64, patches: &[(u64, Vec<u8>)]) -> std::io::Result<()> {
    let Some((hub, jump)) = patches.last() else { return Ok(()) };
    // SAFETY: the offsets lie in the file's loaded code.
    if unsafe { std::slice::from_raw_parts((base + hub) as *const u8, jump.len()) } == jump {
        return Ok(());
    }
    let start = patches.iter().map(|(offset, _)| base + offset).min().unwrap_or(base) / PAGE * PAGE;
    let end = patches.iter().map(|(offset, bytes)| base + offset + bytes.len() as u64).max().unwrap_or(start);
    let protect = |extra| {
        // SAFETY: the pages stay executable and readable.
        match unsafe { libc::mprotect(start as _, (end - start) as usize, libc::PROT_READ | libc::PROT_EXEC | extra) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    protect(libc::PROT_WRITE)?;
    for (offset, bytes) in patches {
        // SAFETY: the place is writable now, lies within one function, and none of the file's code has run yet.
        unsafe { ((base + offset) as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
    }
    protect(0)
}
