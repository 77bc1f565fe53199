//! The devices' memory as all processes of a run share it. Taking and returning bytes needs no system call.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::ledger::Ledger;
use crate::config::Bytes;

/// The most processes that a refusal names.
const NAMED_HOLDERS: usize = 4;

/// The count of bytes in use on each device. Devices are numbered as `nvidia-smi` numbers them.
pub struct Budget {
    ledger: Arc<Ledger>,
    capacity: u64,
}

/// A process that uses a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub pid: u32,
    pub bytes: u64,
}

/// Why a request was refused. Its text says what is in use, by whom, and how to raise the size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutOfMemory {
    requested: u64,
    capacity: u64,
    holders: Vec<Holder>,
}

impl Budget {
    pub(super) fn new(ledger: Arc<Ledger>, capacity: u64) -> Budget {
        Budget { ledger, capacity }
    }

    pub fn reserve(&self, device: u32, bytes: u64) -> Result<(), OutOfMemory> {
        while let Some(seat) = self.ledger.own_seat() {
            if self.total(device).saturating_add(bytes) > self.capacity {
                if self.ledger.reap() {
                    continue;
                }
                break;
            }
            // Two processes may both have seen room. At least one of them now sees the other's bytes, and steps back.
            seat.bytes[device as usize].fetch_add(bytes, SeqCst);
            if self.total(device) <= self.capacity {
                return Ok(());
            }
            self.release(device, bytes);
            std::thread::yield_now();
        }
        Err(OutOfMemory { requested: bytes, capacity: self.capacity, holders: self.holders(device) })
    }

    pub fn release(&self, device: u32, bytes: u64) {
        if let Some(seat) = self.ledger.own_seat() {
            seat.bytes[device as usize].fetch_sub(bytes, SeqCst);
        }
    }

    /// Notes that this process has a context on a device.
    pub(crate) fn attach(&self, device: u32) {
        if let Some(seat) = self.ledger.own_seat() {
            seat.attached.fetch_or(1 << device, SeqCst);
        }
    }

    /// The bytes that living processes hold.
    pub fn used(&self, device: u32) -> u64 {
        self.ledger.reap();
        self.total(device).min(self.capacity)
    }

    /// The living processes that use a device, largest first.
    pub fn holders(&self, device: u32) -> Vec<Holder> {
        self.ledger.reap();
        let holders = self.ledger.seats().iter().filter_map(|seat| {
            let holder = Holder { pid: seat.pid.load(SeqCst), bytes: seat.bytes[device as usize].load(SeqCst) };
            (holder.bytes > 0 || seat.attached.load(SeqCst) & 1 << device != 0).then_some(holder)
        });
        let mut holders: Vec<_> = holders.collect();
        holders.sort_by_key(|holder| (std::cmp::Reverse(holder.bytes), holder.pid));
        holders
    }

    fn total(&self, device: u32) -> u64 {
        self.ledger.seats().iter().map(|seat| seat.bytes[device as usize].load(SeqCst)).sum()
    }
}

impl Holder {
    /// The program that the process runs.
    pub fn name(&self) -> String {
        let name = std::fs::read(format!("/proc/{}/comm", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&name).replace(char::is_control, "")
    }
}

/// Rounds down, so that a device with room left never reads as full.
fn mebibytes(bytes: u64) -> f64 {
    (bytes as f64 / f64::from(1 << 20) * 100.0).floor() / 100.0
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let used: u64 = self.holders.iter().map(|holder| holder.bytes).sum();
        write!(out, "{} of {} MiB in use", mebibytes(used), mebibytes(self.capacity))?;
        for holder in self.holders.iter().filter(|holder| holder.bytes > 0).take(NAMED_HOLDERS) {
            let own = if holder.pid == std::process::id() { ", this process" } else { "" };
            write!(out, ", {} MiB by pid {} ({}{own})", mebibytes(holder.bytes), holder.pid, holder.name())?;
        }
        match used.saturating_add(self.requested).max(2 * self.capacity).div_ceil(1 << 30) {
            gibibytes @ ..=1024 => write!(out, ". Raise it with --set memory.size={}", Bytes(gibibytes << 30)),
            _ => write!(out, ". No value of memory.size is that large, so the request is likely a mistake"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_device_has_its_own_capacity_and_a_refusal_says_how_to_raise_it() {
        let budget = Budget::new(Arc::new(Ledger::private()), 1536 << 20);
        budget.reserve(1, (1536 << 20) - 1).unwrap();
        budget.reserve(0, 1536 << 20).unwrap();
        let refusal = budget.reserve(1, 2).unwrap_err().to_string();
        assert!(refusal.starts_with("1535.99 of 1536 MiB in use, 1535.99 MiB by pid "), "{refusal}");
        assert!(refusal.ends_with("--set memory.size=3GiB"), "{refusal}");
        budget.release(1, 1);
        budget.reserve(1, 2).unwrap();
        assert_eq!(budget.used(1), 1536 << 20);
        assert!(budget.reserve(2, u64::MAX).unwrap_err().to_string().contains("mistake"));
    }
}
