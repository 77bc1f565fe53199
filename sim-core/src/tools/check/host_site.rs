//! The place in the host's code from which a CUDA call was made.

use std::ffi::c_void;
use std::hash::BuildHasher;
use std::sync::Arc;

use crate::tools::{Place, source};

/// Enough to get past warpsim's own frames and a container library's.
const MOST_FRAMES: usize = 40;

/// Parts of the names of functions that allocate on the program's behalf.
const LIBRARY_NAMES: [&str; 3] = ["cudaError ", "thrust::", "cub::"];

/// Return addresses. Their names and lines are looked up only for a finding.
pub(super) struct HostSite(Vec<usize>);

impl HostSite {
    pub fn capture() -> Arc<HostSite> {
        let mut frames = Vec::new();
        backtrace::trace(|frame| {
            frames.push(frame.ip().addr());
            frames.len() < MOST_FRAMES
        });
        Arc::new(HostSite(frames))
    }

    /// Equal for calls from the same place.
    pub fn key(&self) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(&self.0)
    }

    /// The innermost frame that is neither warpsim's nor a toolkit header's.
    pub fn place(&self, label: &str) -> Place {
        let own = object_of(HostSite::capture as fn() -> _ as usize);
        let mut place = Place { line: None, otherwise: "the host's code".to_owned(), label: label.to_owned() };
        for &address in self.0.iter().filter(|&&address| object_of(address) != own) {
            let mut found = false;
            backtrace::resolve(address as *mut c_void, |symbol| {
                let line = symbol.filename().and_then(|file| Some((file.to_str()?.to_owned(), symbol.lineno()?)));
                let name = symbol.name().and_then(|name| name.as_str()).map(crate::exec::demangle);
                let is_toolkit = match &line {
                    Some((file, _)) => source::is_toolkit(file),
                    None => name.as_ref().is_some_and(|name| LIBRARY_NAMES.iter().any(|part| name.contains(part))),
                };
                if !found && !is_toolkit {
                    found = true;
                    place.line = line;
                    place.otherwise = name.map_or_else(|| place.otherwise.clone(), |name| format!("in {name}"));
                }
            });
            if found {
                break;
            }
        }
        place
    }
}

/// The address at which the program or library that holds an address is loaded.
fn object_of(address: usize) -> usize {
    // SAFETY: `Dl_info` is plain data, which `dladdr` fills without touching the address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const c_void, &mut info);
        info.dli_fbase.addr()
    }
}
