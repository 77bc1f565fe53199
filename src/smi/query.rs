//! `--query-gpu` and `--query-compute-apps`: chosen fields as lines of CSV.

use anyhow::{Context, Result};
use sim_core::session::Holder;

use super::{DRIVER_VERSION, Device, mebibytes};

/// A field's names, of which the first is its title; its unit; and its value, unless that is not simulated.
type Field<Read> = (&'static [&'static str], &'static str, Option<Read>);
type OfDevice = fn(&Device) -> String;
type OfProcess = fn(&Device, &Holder) -> String;

const DEVICE_FIELDS: &[Field<OfDevice>] = &[
    (&["index"], "", Some(|device| device.index.to_string())),
    (&["count"], "", Some(|device| device.count.to_string())),
    (&["name", "gpu_name"], "", Some(|device| device.config.device.name.clone())),
    (&["uuid", "gpu_uuid"], "", Some(|device| device.uuid())),
    (&["pci.bus_id", "gpu_bus_id"], "", Some(|device| device.bus_id())),
    (&["driver_version"], "", Some(|_| DRIVER_VERSION.into())),
    (&["compute_mode"], "", Some(|_| "Default".into())),
    (
        &["compute_cap"],
        "",
        Some(|device| device.config.device.capability.unwrap_or(device.config.device.architecture).to_string()),
    ),
    (&["memory.total"], "MiB", Some(|device| device.total_mib().to_string())),
    (&["memory.used"], "MiB", Some(|device| device.used_mib().to_string())),
    (&["memory.free"], "MiB", Some(|device| (device.total_mib() - device.used_mib()).to_string())),
    (&["memory.reserved"], "MiB", Some(|_| "0".into())),
    (&["clocks.current.sm", "clocks.sm"], "MHz", Some(core_clock)),
    (&["clocks.max.sm"], "MHz", Some(core_clock)),
    (&["pstate"], "", Some(|_| "P0".into())),
    (&["utilization.gpu"], "%", None),
    (&["utilization.memory"], "%", None),
    (&["fan.speed"], "%", None),
    (&["power.draw"], "W", None),
    (&["power.limit"], "W", None),
    (&["temperature.gpu"], "", None),
    (&["serial", "gpu_serial"], "", None),
    (&["display_active"], "", None),
    (&["display_mode"], "", None),
];

const PROCESS_FIELDS: &[Field<OfProcess>] = &[
    (&["pid"], "", Some(|_, holder| holder.pid.to_string())),
    (&["process_name", "name"], "", Some(|_, holder| holder.name())),
    (&["used_gpu_memory", "used_memory"], "MiB", Some(|_, holder| mebibytes(holder.bytes).to_string())),
    (&["gpu_name"], "", Some(|device, _| device.config.device.name.clone())),
    (&["gpu_uuid"], "", Some(|device, _| device.uuid())),
    (&["gpu_bus_id"], "", Some(|device, _| device.bus_id())),
    (&["gpu_serial"], "", None),
];

fn core_clock(device: &Device) -> String {
    (device.config.clock.core.0 / 1_000_000).to_string()
}

pub(super) fn devices(names: &[String], format: &[String], devices: &[Device]) -> Result<Vec<String>> {
    answer(DEVICE_FIELDS, names, format, devices.iter().map(|device| move |read: &OfDevice| read(device)))
}

pub(super) fn processes(names: &[String], format: &[String], devices: &[Device]) -> Result<Vec<String>> {
    let rows = devices.iter().flat_map(|device| device.holders.iter().map(move |holder| (device, holder)));
    answer(PROCESS_FIELDS, names, format, rows.map(|(device, holder)| move |read: &OfProcess| read(device, holder)))
}

fn answer<Read>(
    known: &[Field<Read>],
    names: &[String],
    format: &[String],
    rows: impl Iterator<Item = impl Fn(&Read) -> String>,
) -> Result<Vec<String>> {
    let find = |name: &String| {
        known.iter().find(|(names, ..)| names.iter().any(|known| known.eq_ignore_ascii_case(name.trim()))).with_context(
            || {
                let known: Vec<_> = known.iter().map(|(names, ..)| names[0]).collect();
                format!("nvidia-smi has no field `{name}` here; it has {}", known.join(", "))
            },
        )
    };
    let fields = names.iter().map(find).collect::<Result<Vec<_>>>()?;
    let has = |option: &str| format.iter().any(|given| given == option);
    let titles = fields.iter().map(|(names, unit, _)| match *unit {
        "" => names[0].to_owned(),
        unit => format!("{} [{unit}]", names[0]),
    });
    let lines = rows.map(|row| {
        let cells = fields.iter().map(|(_, unit, read)| match read {
            None => "[N/A]".to_owned(),
            Some(read) if unit.is_empty() || has("nounits") => row(read),
            Some(read) => format!("{} {unit}", row(read)),
        });
        cells.collect::<Vec<_>>().join(", ")
    });
    Ok((!has("noheader")).then(|| titles.collect::<Vec<_>>().join(", ")).into_iter().chain(lines).collect())
}
