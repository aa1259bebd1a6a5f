//! Signal tags and candidate fault classes for TiDB fleets: the command line, and all input and output.

mod access;
mod address;
mod backfill;
mod check;
mod cli;
mod client;
mod clock;
mod config;
mod daemon;
mod fleet;
mod history;
mod http;
mod ingest;
mod journal;
mod kafka;
mod mcp;
mod postgres;
mod pull;
mod remote;
mod render;
mod replay;
mod reports;
mod secret;
mod service;
mod state;
mod storage;
mod telemetry;
mod usage;
mod web;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Logs and slow queries are many small strings. With the system's allocator they take a third longer.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Says what is abnormal in a TiDB fleet, compared with what, and what could not be checked.
#[derive(Parser)]
#[command(name = "sigtag", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  sigtag demo
  sigtag run --prometheus http://127.0.0.1:9090
  sigtag replay diag-prod-1/

Exit status: 0 done, 1 failed or a check did not hold, 2 wrong usage.";

#[derive(Subcommand)]
enum Command {
    Demo(cli::demo::Args),
    Run(cli::run::Args),
    Replay(replay::Args),
    Tail(cli::tail::Args),
    Sql(cli::sql::Args),
    Explain(cli::explain::Args),
    Evidence(cli::evidence::Args),
    Query(cli::query::Args),
    Schema(cli::evidence::SchemaArgs),
    Verify(cli::verify::Args),
    Skill(cli::skill::Args),
    Mcp(cli::mcp::Args),
    Silence(cli::silence::Args),
    Eval(cli::cases::eval::Args),
    Case(cli::cases::case::Args),
    Try(cli::cases::trial::Args),
    Check(check::Args),
    Backfill(backfill::Args),
    Simulate(cli::simulate::Args),
    Completions(cli::completions::Args),
}

fn io_kind(error: &anyhow::Error) -> Option<ErrorKind> {
    error.downcast_ref().map(std::io::Error::kind)
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    telemetry::start_logging(if matches!(command, Command::Demo(_)) { "warn" } else { "info" });
    let outcome = match command {
        Command::Demo(args) => cli::demo::run(args),
        Command::Run(args) => cli::run::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Tail(args) => cli::tail::run(args),
        Command::Sql(args) => cli::sql::run(args),
        Command::Explain(args) => cli::explain::run(args),
        Command::Evidence(args) => cli::evidence::run(args),
        Command::Query(args) => cli::query::run(args),
        Command::Schema(args) => cli::evidence::schema(args),
        Command::Verify(args) => cli::verify::run(args),
        Command::Mcp(args) => cli::mcp::run(args),
        Command::Skill(args) => cli::skill::run(args),
        Command::Silence(args) => cli::silence::run(args),
        Command::Eval(args) => cli::cases::eval::run(args),
        Command::Case(args) => cli::cases::case::run(args),
        Command::Try(args) => cli::cases::trial::run(args),
        Command::Check(args) => check::run(args),
        Command::Backfill(args) => backfill::run(args),
        Command::Simulate(args) => cli::simulate::run(args),
        Command::Completions(args) => cli::completions::run(args, Cli::command()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader of our output, such as `head`, has seen enough.
        Err(error) if io_kind(&error) == Some(ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            let lines: Vec<_> = format!("{error:#}").lines().map(render::printable).collect();
            eprintln!("sigtag: {}", lines.join("\n"));
            if let (Some(ErrorKind::NotFound), Ok(folder)) = (io_kind(&error), std::env::current_dir()) {
                eprintln!("Check the path. A relative one starts at {}", render::printable(&folder.to_string_lossy()));
            }
            ExitCode::from(if error.is::<usage::Usage>() { 2 } else { 1 })
        }
    }
}
