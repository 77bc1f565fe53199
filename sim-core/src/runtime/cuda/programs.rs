//! The device code that a process has registered or loaded, and the host's names for its parts.
//!
//! Programs register their code before `main`, so this works without a runtime: it reads no setting and parses nothing.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use ptx_frontend::{Linked, container};
use rustc_hash::FxHashMap;

use super::handle::Table;
use super::{Error, Handle, Result};

/// The newest PTX that CUDA 13 writes has this major version.
const NEWEST_PTX: u32 = 9;

#[derive(Default)]
pub struct Programs {
    handles: AtomicU64,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    libraries: Table<Library>,
    entries: Table<Entry>,
    /// Kernels by the address of their host stub.
    stubs: FxHashMap<u64, Handle>,
    /// Variables and references by the address of their host twin.
    symbols: FxHashMap<u64, (Handle, String)>,
}

struct Library {
    code: Arc<Code>,
    /// A module of the driver API belongs to one context. Other code loads into any.
    owner: Option<Handle>,
    entries: FxHashMap<String, Handle>,
    /// Where the host keeps its pointer to each managed variable.
    managed: Vec<(String, u64)>,
}

/// A kernel of a library.
#[derive(Clone)]
pub(super) struct Entry {
    pub library: Handle,
    pub name: Arc<CStr>,
}

/// Fatbins, cubins or PTX texts that link into one program.
pub struct Code {
    images: Vec<Cow<'static, [u8]>>,
    /// What to call the code in messages.
    pub(super) origin: String,
    covered: AtomicBool,
    parsed: OnceLock<std::result::Result<Parsed, (Error, String)>>,
}

pub(super) struct Parsed {
    pub linked: Arc<Linked>,
    /// Registers per thread, for the kernels that came with machine code.
    pub registers: FxHashMap<String, u32>,
}

impl Code {
    pub fn new(images: Vec<Cow<'static, [u8]>>, origin: String) -> Code {
        Code { images, origin, covered: AtomicBool::new(false), parsed: OnceLock::new() }
    }

    pub(super) fn parsed(&self) -> std::result::Result<&Parsed, (Error, String)> {
        self.parsed.get_or_init(|| self.parse()).as_ref().map_err(Clone::clone)
    }

    /// Gives `true` the first time only.
    pub(super) fn begin_covering(&self) -> bool {
        !self.covered.swap(true, Relaxed)
    }

    /// Checks every function's text, as the driver does when it compiles.
    pub fn validate(&self) -> std::result::Result<(), (Error, String)> {
        let units = self.parsed()?.linked.units();
        units.iter().try_for_each(|unit| unit.validate().map_err(|why| (Error::InvalidPtx, why.to_string())))
    }

    /// Code that is loaded at run time is copied, and the program's own is not.
    fn is_registered(&self) -> bool {
        matches!(self.images.first(), Some(Cow::Borrowed(_)))
    }

    /// A fatbin's header tells, so only bare PTX is parsed for this. Of linked objects the oldest counts, as the
    /// libraries among them are built for every GPU.
    fn target(&self) -> Option<u32> {
        let of_text = || self.parsed().ok()?.linked.units().iter().map(|unit| unit.target).max();
        self.images.iter().filter_map(|image| container::target(image)).min().or_else(of_text)
    }

    fn parse(&self) -> std::result::Result<Parsed, (Error, String)> {
        let (mut units, mut registers) = (Vec::new(), FxHashMap::default());
        for image in &self.images {
            let found = container::extract(image).map_err(|why| match why {
                container::ContainerError::NoPtx => (Error::NoKernelImage, why.to_string()),
                _ => (Error::InvalidImage, why.to_string()),
            })?;
            registers.extend(found.registers);
            for text in found.units {
                units.push(parse_unit(text)?);
            }
        }
        let linked = Linked::new(units).map_err(|why| (Error::InvalidPtx, why.to_string()))?;
        Ok(Parsed { linked: Arc::new(linked), registers })
    }
}

fn parse_unit(text: String) -> std::result::Result<ptx_frontend::Module, (Error, String)> {
    if !text.contains(".version") {
        return Err((Error::InvalidImage, "it is no fatbin, no cubin, and no PTX with a .version directive".into()));
    }
    let unit = ptx_frontend::Module::parse(text).map_err(|why| (Error::InvalidPtx, why.to_string()))?;
    match unit.version {
        (..=NEWEST_PTX, _) => Ok(unit),
        (major, minor) => {
            let why = format!("PTX version {major}.{minor} is newer than {NEWEST_PTX}.x, the last that warpsim reads");
            Err((Error::UnsupportedPtxVersion, why))
        }
    }
}

impl Programs {
    pub(super) fn next_handle(&self) -> Handle {
        Handle::numbered(self.handles.fetch_add(1, Relaxed))
    }

    pub fn add(&self, code: Code, owner: Option<Handle>) -> Handle {
        let library = Library { code: Arc::new(code), owner, entries: FxHashMap::default(), managed: Vec::new() };
        self.book.lock().libraries.insert(self.next_handle(), library)
    }

    pub(super) fn all_code(&self) -> Vec<Arc<Code>> {
        self.book.lock().libraries.0.values().map(|library| library.code.clone()).collect()
    }

    pub fn remove(&self, library: Handle) -> Result {
        let book = &mut *self.book.lock();
        let removed = book.libraries.remove(library)?;
        for entry in removed.entries.values() {
            book.entries.0.remove(entry);
        }
        book.stubs.retain(|_, entry| book.entries.0.contains_key(entry));
        book.symbols.retain(|_, (owner, _)| *owner != library);
        Ok(())
    }

    pub(super) fn remove_owned_by(&self, context: Handle) {
        let owned = self.book.lock().libraries.select(|library| library.owner == Some(context));
        owned.into_iter().for_each(|library| _ = self.remove(library));
    }

    /// The one handle of a kernel, whether or not the library has it.
    pub(super) fn entry_named(&self, library: Handle, name: &str) -> Result<Handle> {
        let book = &mut *self.book.lock();
        let entries = &mut book.libraries.get_mut(library)?.entries;
        if let Some(&entry) = entries.get(name) {
            return Ok(entry);
        }
        let entry = Entry { library, name: CString::new(name).map_err(|_| Error::InvalidValue)?.into() };
        let handle = book.entries.insert(self.next_handle(), entry);
        entries.insert(name.to_owned(), handle);
        Ok(handle)
    }

    pub fn register_kernel(&self, library: Handle, stub: u64, name: &str) -> Result {
        let entry = self.entry_named(library, name)?;
        // A template's stub is shared by every file that instantiates it. The first keeps it, as on hardware.
        self.book.lock().stubs.entry(stub).or_insert(entry);
        Ok(())
    }

    pub fn register_symbol(&self, library: Handle, twin: u64, name: &str) {
        self.book.lock().symbols.entry(twin).or_insert_with(|| (library, name.to_owned()));
    }

    /// # Safety
    /// `pointer` must be the address of a pointer that stays writable until the library is removed.
    pub unsafe fn register_managed(&self, library: Handle, pointer: u64, name: &str) -> Result {
        self.book.lock().libraries.get_mut(library).map(|library| library.managed.push((name.to_owned(), pointer)))
    }

    /// The kernel that a host stub's address, or a kernel's own handle, stands for.
    pub fn kernel(&self, stub: u64) -> Result<Handle> {
        let book = self.book.lock();
        let own = || book.entries.get(Handle(stub)).ok().map(|_| Handle(stub));
        book.stubs.get(&stub).copied().or_else(own).ok_or(Error::InvalidFunction)
    }

    pub fn stub_of(&self, kernel: Handle) -> Option<u64> {
        self.book.lock().stubs.iter().find(|&(_, &entry)| entry == kernel).map(|(&stub, _)| stub)
    }

    /// The first registered kernel of a name, for runtimes that let programs name them by string.
    pub fn kernel_named(&self, name: &CStr) -> Result<Handle> {
        self.book.lock().entries.select(|entry| *entry.name == *name).first().copied().ok_or(Error::InvalidFunction)
    }

    /// The host twin of a registered variable or reference of a name.
    pub fn twin_named(&self, name: &str) -> Option<u64> {
        let book = self.book.lock();
        let named = book.symbols.iter().filter(|(_, symbol)| symbol.1 == name);
        named.min_by_key(|(_, symbol)| symbol.0).map(|(&twin, _)| twin)
    }

    /// The library and name of a variable or a reference.
    pub fn symbol(&self, twin: u64) -> Option<(Handle, String)> {
        self.book.lock().symbols.get(&twin).cloned()
    }

    /// A kernel's library, and its name as a C string that lives as long as the library.
    pub fn describe(&self, kernel: Handle) -> Result<(Handle, *const std::ffi::c_char)> {
        self.entry(kernel).map(|entry| (entry.library, entry.name.as_ptr()))
    }

    pub(super) fn entry(&self, kernel: Handle) -> Result<Entry> {
        self.book.lock().entries.get(kernel).cloned()
    }

    pub(super) fn code(&self, library: Handle) -> Result<(Arc<Code>, Option<Handle>)> {
        self.book.lock().libraries.get(library).map(|library| (library.code.clone(), library.owner))
    }

    pub(super) fn managed_pointers(&self, library: Handle) -> Vec<(String, u64)> {
        self.book.lock().libraries.get(library).map(|library| library.managed.clone()).unwrap_or_default()
    }

    /// The highest PTX target among the kernels that were compiled into the program.
    pub(super) fn highest_target(&self) -> Option<u32> {
        let book = self.book.lock();
        let registered =
            book.libraries.0.values().filter(|library| library.code.is_registered() && !library.entries.is_empty());
        registered.filter_map(|library| library.code.target()).max()
    }
}
