//! `sigtag completions`: a script that completes sigtag's commands and flags in a shell.

use std::io::Write;

use clap_complete::Shell;

/// Print a script that completes commands and flags in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag completions bash > ~/.local/share/bash-completion/completions/sigtag
  sigtag completions zsh > ~/.zfunc/_sigtag
  sigtag completions fish > ~/.config/fish/completions/sigtag.fish")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> anyhow::Result<()> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "sigtag", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
