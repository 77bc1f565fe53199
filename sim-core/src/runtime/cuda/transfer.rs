//! A copy or a memset in the queue: how long it takes, and the moving of its bytes.

use std::ops::Range;

use super::Fill;
use crate::config::Config;
use crate::memory::Memory;
use crate::tools::check::Checker;

/// The first byte of a box, and the distances between its rows and its slices.
#[derive(Clone, Copy, Default)]
pub(super) struct Strided {
    pub address: u64,
    pub pitches: [u64; 2],
}

/// Which copy engine a transfer takes, where a device has several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    In,
    Out,
    Within,
}

pub(super) enum Source {
    Memory(Strided),
    /// Pageable bytes as they were at the call, laid out with the pitches given.
    Saved(Vec<u8>, [u64; 2]),
    Pattern([u8; 4]),
}

/// A copy or a memset whose bounds have been checked.
pub(super) struct Transfer {
    pub from: Source,
    pub to: Strided,
    pub extent: [u64; 3],
    pub route: Route,
}

impl Strided {
    pub fn span(&self, [width, height, depth]: [u64; 3]) -> Option<u64> {
        let rows = (height - 1).checked_mul(self.pitches[0])?;
        (depth - 1).checked_mul(self.pitches[1])?.checked_add(rows)?.checked_add(width)
    }

    pub fn row(&self, y: u64, z: u64) -> u64 {
        self.address + y * self.pitches[0] + z * self.pitches[1]
    }
}

impl From<Fill> for Transfer {
    fn from(fill: Fill) -> Transfer {
        let value = fill.value.to_le_bytes();
        let pattern = std::array::from_fn(|index| value[index % fill.element as usize]);
        let to = Strided { address: fill.address, pitches: [fill.pitch, fill.pitch.saturating_mul(fill.rows)] };
        Transfer { from: Source::Pattern(pattern), to, extent: fill.extent, route: Route::Within }
    }
}

impl Transfer {
    pub fn kind(&self) -> &'static str {
        match (&self.from, self.route) {
            (Source::Pattern(_), _) => "memset",
            (_, Route::In) => "copy in",
            (_, Route::Out) => "copy out",
            (_, Route::Within) => "copy within",
        }
    }

    pub fn bytes(&self) -> u64 {
        self.extent.iter().fold(1, |all, &side| side.saturating_mul(all))
    }

    pub fn cycles(&self, config: &Config) -> u64 {
        match (&self.from, self.route) {
            (Source::Pattern(_), _) => config.device_copy_cycles(self.bytes()),
            (_, Route::Within) => config.device_copy_cycles(2 * self.bytes()),
            _ => config.host_copy_cycles(self.bytes()),
        }
    }

    /// The addresses read and written, with any gaps between rows.
    pub fn touched(&self) -> impl Iterator<Item = Range<u64>> {
        let source = if let Source::Memory(from) = self.from { Some(from) } else { None };
        let sides = source.into_iter().chain([self.to]).filter(|_| self.bytes() > 0);
        sides.filter_map(|side| Some(side.address..side.address + side.span(self.extent)?))
    }

    pub fn perform(&self, memory: &Memory, checker: Option<&Checker>) {
        if self.bytes() == 0 {
            return;
        }
        let [width, height, depth] = self.extent;
        let from = match self.from {
            Source::Memory(from) => from,
            Source::Saved(ref bytes, pitches) => Strided { address: bytes.as_ptr() as u64, pitches },
            Source::Pattern(_) => self.to,
        };
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            let (source, to) = (memory.host_pointer(from.row(y, z)), memory.host_pointer(self.to.row(y, z)));
            if let Some(checker) = checker {
                checker.written(
                    self.to.row(y, z),
                    matches!(self.from, Source::Memory(_)).then(|| from.row(y, z)),
                    width,
                );
            }
            // SAFETY: device rows were checked against their allocation, and device memory stays mapped even if that
            // has been freed since. The submitter vouched for host rows.
            unsafe {
                match self.from {
                    Source::Pattern(bytes) if bytes == [bytes[0]; 4] => to.write_bytes(bytes[0], width as usize),
                    Source::Pattern(bytes) => (0..width as usize).for_each(|x| to.add(x).write(bytes[x % 4])),
                    _ => to.copy_from(source, width as usize),
                }
            }
        }
    }
}
