//! `nvidia-smi` inside a run: the simulated devices, and the processes that use them.

mod query;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use sim_core::config::Config;
use sim_core::runtime::cuda::device_uuid;
use sim_core::session::{Holder, Run};

use crate::print;

pub const NAME: &str = "nvidia-smi";

/// The first driver of the newest CUDA release that warpsim stands in for.
const DRIVER_VERSION: &str = "580.65.06";
const CUDA_VERSION: &str = "13.0";

/// What the real tool exits with when a device is not found.
const NO_SUCH_DEVICE: u8 = 6;

/// Shows the GPUs that warpsim simulates in this run
#[derive(Parser)]
#[command(name = NAME)]
struct Options {
    /// List the devices
    #[arg(short = 'L', long, group = "view")]
    list_gpus: bool,
    /// Only these devices, by index, UUID or bus id
    #[arg(short, long, value_delimiter = ',')]
    id: Vec<String>,
    /// Print these fields of each device
    #[arg(long, group = "view", value_delimiter = ',', value_name = "FIELDS")]
    query_gpu: Vec<String>,
    /// Print these fields of each process
    #[arg(long, group = "view", value_delimiter = ',', value_name = "FIELDS")]
    query_compute_apps: Vec<String>,
    /// The form of a query's answer
    #[arg(long, value_delimiter = ',', value_parser = ["csv", "noheader", "nounits"])]
    format: Vec<String>,
}

struct Device<'a> {
    index: u32,
    count: u32,
    config: &'a Config,
    holders: Vec<Holder>,
}

impl Device<'_> {
    fn uuid(&self) -> String {
        let digits = format!("{:032x}", u128::from_be_bytes(device_uuid(self.index)));
        format!("GPU-{}", [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-"))
    }

    fn bus_id(&self) -> String {
        format!("00000000:{:02X}:00.0", self.index + 1)
    }

    fn used_mib(&self) -> u64 {
        mebibytes(self.holders.iter().map(|holder| holder.bytes).sum()).min(self.total_mib())
    }

    fn total_mib(&self) -> u64 {
        mebibytes(self.config.memory.size.0)
    }

    fn is_called(&self, id: &str) -> bool {
        [self.index.to_string(), self.uuid(), self.bus_id()].iter().any(|name| name.eq_ignore_ascii_case(id.trim()))
    }
}

fn mebibytes(bytes: u64) -> u64 {
    bytes.div_ceil(1 << 20)
}

pub fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let (settings, budget) = Run::observe().context("this nvidia-smi works only inside `warpsim run`")??;
    let device =
        |index| Device { index, count: settings.devices, config: &settings.config, holders: budget.holders(index) };
    let mut devices: Vec<Device> = (0..settings.devices).map(device).collect();
    if !options.id.iter().all(|id| devices.iter().any(|device| device.is_called(id))) {
        return print("No devices were found\n").map(|_| NO_SUCH_DEVICE.into());
    }
    devices.retain(|device| options.id.is_empty() || options.id.iter().any(|id| device.is_called(id)));
    let lines = if options.list_gpus {
        let line =
            |device: &Device| format!("GPU {}: {} (UUID: {})", device.index, device.config.device.name, device.uuid());
        devices.iter().map(line).collect()
    } else if !options.query_gpu.is_empty() {
        query::devices(&options.query_gpu, &options.format, &devices)?
    } else if !options.query_compute_apps.is_empty() {
        query::processes(&options.query_compute_apps, &options.format, &devices)?
    } else {
        overview(&devices)
    };
    print(lines.iter().flat_map(|line| [line, "\n"]).collect::<String>())
}

/// The usual boxes, column for column, since scripts cut them up. What is not simulated reads `N/A`.
fn overview(devices: &[Device]) -> Vec<String> {
    let rule = |end: char, fill: &str| format!("{end}{}{end}", fill.repeat(89));
    let split_rule =
        |end: char, fill: &str| format!("{end}{}{end}", [41, 24, 22].map(|width| fill.repeat(width)).join("+"));
    let wide = |text: &str| format!("| {text:<87} |");
    let cells = |left: &str, middle: &str, right: &str| format!("| {left:<39} | {middle:>22} | {right:>20} |");
    let mut lines = vec![
        rule('+', "-"),
        wide(&format!(
            "NVIDIA-SMI {:<22} Driver Version: {DRIVER_VERSION:<14} CUDA Version: {CUDA_VERSION}",
            "(warpsim)"
        )),
        split_rule('+', "-"),
        cells("GPU  Name                 Persistence-M", "Bus-Id          Disp.A", "Volatile Uncorr. ECC"),
        cells("Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M."),
        cells("", "", "MIG M."),
        split_rule('|', "="),
    ];
    for device in devices {
        let name = format!("{:>3}  {:<30.30} Off", device.index, device.config.device.name);
        let memory = format!("{}MiB / {:>6}MiB", device.used_mib(), device.total_mib());
        lines.extend([
            cells(&name, &format!("{} Off", device.bus_id()), "N/A"),
            cells("N/A   N/A    P0             N/A  /  N/A", &memory, "N/A      Default"),
            cells("", "", "N/A"),
            split_rule('+', "-"),
        ]);
    }
    lines.extend([
        String::new(),
        rule('+', "-"),
        wide("Processes:"),
        wide(&format!(" GPU   GI   CI {:>16}   Type   {:<35} GPU Memory", "PID", "Process name")),
        wide(&format!("{:<77}Usage", "       ID   ID")),
        rule('|', "="),
    ]);
    for (device, holder) in devices.iter().flat_map(|device| device.holders.iter().map(move |holder| (device, holder)))
    {
        let (index, pid, name, used) = (device.index, holder.pid, holder.name(), mebibytes(holder.bytes));
        lines.push(wide(&format!("{index:>4}   N/A  N/A {pid:>15}      C   {name:<35} {used:>7}MiB")));
    }
    if devices.iter().all(|device| device.holders.is_empty()) {
        lines.push(wide(" No running processes found"));
    }
    lines.push(rule('+', "-"));
    lines
}
