//! `kernelsmith devices`

use anyhow::Result;

use crate::output::Console;

/// Lists the devices that this machine can run kernels on.
#[derive(clap::Args)]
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
