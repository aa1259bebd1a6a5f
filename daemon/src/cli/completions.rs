//! `sigtag completions`: a script that completes sigtag's commands and flags in a shell.

use std::io::Write;

use clap::builder::PossibleValuesParser;
use clap_complete::Shell;
use sigtag_simulator::Scenario;

/// Print a script that completes commands and flags in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo 'source <(sigtag completions bash)' >> ~/.bashrc
  echo 'source <(sigtag completions zsh)' >> ~/.zshrc    # after compinit
  sigtag completions fish > ~/.config/fish/completions/sigtag.fish")]
pub struct Args {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(args: Args, command: clap::Command) -> anyhow::Result<()> {
    // They are too many for the flag's help to list.
    let scenarios = PossibleValuesParser::new(Scenario::ALL.iter().map(|scenario| scenario.name()));
    let mut command =
        command.mut_subcommand("simulate", |simulate| simulate.mut_arg("scenario", |arg| arg.value_parser(scenarios)));
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "sigtag", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
