//! What a device says about itself, and which devices a process sees.

use super::{Api, Error, Result};
use crate::config::Capability;

/// What a client that compiles at run time is told at least, as current toolkits support nothing older.
const RUN_TIME_CAPABILITY: Capability = Capability { major: 7, minor: 5 };
/// The highest attribute number of CUDA 13.0.
const LAST_ATTRIBUTE: u32 = 147;

/// The facts about a device that are not 32-bit attributes.
pub struct Identity {
    pub name: String,
    pub uuid: [u8; 16],
    pub memory: u64,
    pub pci_bus: u32,
}

/// The UUID of the device with this number in the machine.
pub fn device_uuid(index: u32) -> [u8; 16] {
    let mut bytes = *b"warpsim-gpu\0\0\0\0\0";
    bytes[12..].copy_from_slice(&index.to_be_bytes());
    bytes
}

/// Reads `CUDA_VISIBLE_DEVICES`: numbers or UUID prefixes, up to the first that names no device. A repeat hides all.
pub(super) fn visible_devices(list: Option<&str>, count: u32) -> Vec<u32> {
    let Some(list) = list else { return (0..count).collect() };
    let find = |word: &str| match word.strip_prefix("GPU-") {
        None => word.parse().ok().filter(|&index| index < count),
        Some(prefix) => {
            let prefix = prefix.replace('-', "").to_ascii_lowercase();
            let named = |&index: &u32| format!("{:032x}", u128::from_be_bytes(device_uuid(index))).starts_with(&prefix);
            let mut found = (0..count).filter(named);
            found.next().filter(|_| found.next().is_none())
        }
    };
    let visible: Vec<u32> = list.split(',').map_while(|word| find(word.trim())).collect();
    let repeats = visible.iter().enumerate().any(|(at, index)| visible[..at].contains(index));
    if repeats { Vec::new() } else { visible }
}

impl Api<'_> {
    /// The compute capability that devices report. It is fixed at the first call.
    pub(super) fn capability(&mut self) -> Capability {
        let (model, programs) = (self.config().device.architecture, &self.runtime.programs);
        *self.state.capability.get_or_insert_with(|| {
            let of_target = |target: u32| Capability { major: target / 10, minor: target % 10 };
            model.max(programs.highest_target().map_or(RUN_TIME_CAPABILITY, of_target))
        })
    }

    pub(super) fn max_grid(&mut self) -> [u32; 3] {
        let major = self.capability().major;
        [if major >= 3 { i32::MAX as u32 } else { 65535 }, 65535, 65535]
    }

    pub fn identity(&self, device: usize) -> Identity {
        let (config, index) = (self.config(), self.state.devices[device].index);
        Identity {
            name: config.device.name.clone(),
            uuid: device_uuid(index),
            memory: config.memory.size.0,
            pci_bus: index + 1,
        }
    }

    /// A device attribute by its number in `cudaDeviceAttr`, which `CUdevice_attribute` shares.
    pub fn attribute(&mut self, device: usize, attribute: u32) -> Result<i32> {
        let config = &*self.runtime.config;
        let (limits, sm) = (&config.device, &config.sm);
        let value: u64 = match attribute {
            1..=3 => limits.threads_per_block.into(),
            4 => 64,
            5..=7 => self.max_grid()[attribute as usize - 5].into(),
            8 => limits.shared_per_block.0,
            9 => limits.constant_memory.0,
            10 => 32,
            11 => i32::MAX as u64,
            12 => limits.registers_per_block.into(),
            13 => config.clock.core.0 / 1000,
            14 | 30 => super::texture::ALIGNMENT,
            16 => sm.count.into(),
            31 => (limits.concurrent_kernels > 1).into(),
            33 => self.identity(device).pci_bus.into(),
            // Drivers give the clock at which two transfers a cycle make the bus's bandwidth.
            36 => config.clock.dram.0 * u64::from(config.dram.transfers_per_cycle) / 2000,
            37 => config.dram_bus_bits().into(),
            38 => config.l2.size.0,
            39 => u64::from(sm.max_warps) * 32,
            40 => config.copy.engines.into(),
            51 => super::texture::PITCH_ALIGNMENT,
            75 => self.capability().major.into(),
            76 => self.capability().minor.into(),
            81 => sm.shared_memory.0,
            82 => sm.registers.into(),
            87 => 2,
            97 => limits.shared_per_block_opt_in.0,
            106 => sm.max_blocks.into(),
            111 => sm.shared_reserve.0,
            // Copy overlap, mapped memory, unified addressing, gather, priorities, L1 for globals and locals, managed
            // memory and its concurrent use, host pointers, cooperative launch, registration, virtual memory and
            // its sharing by descriptor, pools and theirs, sync domains.
            15 | 19 | 41 | 44 | 78..=80 | 83 | 89 | 91 | 95 | 99 | 102 | 103 | 115 | 119 | 126 => 1,
            // No NUMA node.
            131 | 134 => return Ok(-1),
            _ if (1..=LAST_ATTRIBUTE).contains(&attribute) => image_limit(attribute),
            _ => return Err(Error::InvalidValue),
        };
        Ok(value.min(i32::MAX as u64) as i32)
    }
}

/// The largest textures and surfaces, as on every GPU since Pascal. Any other attribute is a feature that is absent.
fn image_limit(attribute: u32) -> u64 {
    match attribute {
        21 | 22 | 56 | 70 => 131072,
        23 | 57 => 65536,
        24..=26 | 58..=60 => 16384,
        27 | 28 | 42 | 45 | 46 | 49 | 52 | 53 | 55 | 61 | 63 | 64 | 66 | 67 | 73 | 74 | 77 => 32768,
        29 | 43 | 62 | 65 => 2048,
        47 | 48 => 8192,
        54 | 68 => 2046,
        69 => super::texture::MAX_LINEAR_TEXELS,
        71 => 65000,
        72 => 2097120,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::visible_devices;

    #[test]
    fn the_list_ends_at_the_first_unknown_device() {
        let visible = |list| visible_devices(Some(list), 4);
        assert_eq!(visible_devices(None, 2), [0, 1]);
        assert_eq!(visible("2, 0"), [2, 0]);
        assert_eq!(visible("0,2,-1,1"), [0, 2]);
        assert_eq!(visible("GPU-77617270-7369-6d2d-6770-750000000003,1"), [3, 1]);
        for nothing in ["", "4", "1,1", "GPU-7761"] {
            assert!(visible(nothing).is_empty(), "{nothing}");
        }
    }
}
