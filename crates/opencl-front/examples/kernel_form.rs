//! Prints the kernel form of an OpenCL C file: `kernel_form FILE [BUILD OPTION]...`.

use std::error::Error;
use std::process::ExitCode;

fn main() -> ExitCode {
    if let Err(error) = print_kernel_form() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn print_kernel_form() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let file = args.next().ok_or("usage: kernel_form FILE [BUILD OPTION]...")?;
    let mut options = opencl_front::Options::default();
    options.apply_words(args)?;
    let program = opencl_front::compile(&file, std::fs::read(&file)?, &options)?;
    for name in program.kernel_names() {
        println!("; kernel {}", program.kernel(name)?.signature());
    }
    print!("{}", program.to_module()?);
    Ok(())
}
