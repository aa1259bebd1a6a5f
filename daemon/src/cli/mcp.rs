//! `sigtag mcp`: the daemon's tools for an agent that starts its servers as programs.

use std::sync::Arc;

use anyhow::{Context, Result};
use rmcp::ServiceExt;

use super::server::ServerArgs;
use crate::mcp;

/// Serve a running daemon's tools and skill pack by the Model Context Protocol, on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  sigtag mcp --url http://127.0.0.1:7411

The same in an agent's list of MCP servers:
  {"sigtag": {"command": "sigtag", "args": ["mcp", "--url", "http://127.0.0.1:7411"]}}

An agent that speaks MCP over HTTP needs only the daemon's /mcp."#)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args) -> Result<()> {
    // The client blocks, so it is made and dropped outside the runtime.
    let api = Arc::new(args.server.api()?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let serving = mcp::Server(api.clone()).serve(rmcp::transport::stdio()).await;
        serving.context("no MCP client spoke on stdin: see sigtag mcp --help")?.waiting().await?;
        Ok(())
    });
    runtime.shutdown_background();
    outcome
}
