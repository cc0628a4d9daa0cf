//! `kernelsmith devices`

use anyhow::Result;

use crate::console::Console;

/// Lists the devices that this machine can run kernels on.
#[derive(clap::Args)]
#[command(after_help = "\
A GPU is listed only if its driver is installed. `kernelsmith run --device cuda`, and so on, says
what is missing.

Examples:
  kernelsmith devices
  kernelsmith devices --json > devices.json")]
pub(crate) struct Devices {
    /// Print a JSON array, with each device's limits and features
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub(crate) fn execute(self) -> Result<()> {
        let devices = kernelsmith::devices();
        let infos: Vec<_> = devices.iter().map(kernelsmith::Device::info).collect();
        if self.json {
            return Console::Stdout.print_line(serde_json::to_string_pretty(&infos)?);
        }
        let width = infos.iter().map(|info| info.name.len()).max().unwrap_or(0);
        infos.iter().try_for_each(|info| {
            Console::Stdout.print_line(format_args!("{:width$}  {}", info.name, info.description))
        })
    }
}
