//! Generates shell completions and man pages from the command-line definition.

use std::{fs, path::Path};

use cas_api::Error;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{args::Args, console, wiring::file_error};

pub fn completions(shell: Shell) -> Result<(), Error> {
    // Generate into a buffer, because the generator panics on a write error such as a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "cas", &mut script);
    console::print_exact(&String::from_utf8_lossy(&script))
}

pub fn pages(directory: &Path) -> Result<(), Error> {
    fs::create_dir_all(directory)
        .and_then(|()| clap_mangen::generate_to(Args::command(), directory))
        .map_err(|cause| file_error("write in", directory, cause))
}
