//! `sigtag silence`: keeps tags from opening an incident for a time.

use anyhow::Result;
use sigtag_evidence::api::{DaemonApi, NewSilence, ShownSilence};
use sigtag_evidence::query::Time;

use super::Output;
use super::origin::chosen_cluster;
use super::server::ServerArgs;

/// Keep tags from opening an incident for a time. They stay visible in reports
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sigtag silence add --cluster prod-1 --for 2h --comment 'rolling upgrade'")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// What to print
    #[arg(long, short, default_value = "text", global = true)]
    output: Output,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a silence
    #[command(after_help = "Example:\n  sigtag silence add --cluster prod-1 --for 2h --tag 'tikv_*' --instance tikv-2")]
    Add {
        /// Needed when the daemon has several clusters
        #[arg(long, env = "SIGTAG_CLUSTER", value_name = "ID")]
        cluster: Option<String>,
        /// How long it lasts, such as 30m or 2h
        #[arg(long = "for", alias = "duration", value_name = "SPAN", value_parser = span, required_unless_present = "end")]
        duration: Option<String>,
        /// When it begins [default: now]
        #[arg(long, value_name = "TIME")]
        start: Option<Time>,
        /// When it ends, in place of --for
        #[arg(long, value_name = "TIME", conflicts_with = "duration")]
        end: Option<Time>,
        /// A tag id or a pattern with *; repeat it for more [default: all]
        #[arg(long = "tag", value_name = "PATTERN")]
        tags: Vec<String>,
        /// An instance or a pattern with *; repeat it for more [default: all]
        #[arg(long = "instance", value_name = "PATTERN")]
        instances: Vec<String>,
        /// Why, for whoever finds it later
        #[arg(long, value_name = "TEXT")]
        comment: Option<String>,
    },
    /// List the silences
    #[command(after_help = "Example:\n  sigtag silence list --output json")]
    List,
    /// End a silence now
    #[command(after_help = "Example:\n  sigtag silence expire 3f9a1c07b2e4")]
    Expire {
        /// As `add` and `list` show it
        id: String,
    },
}

fn span(text: &str) -> Result<String, String> {
    sigtag_formats::time::span_with_unit(text).map(|_| text.to_owned())
}

pub fn run(args: Args) -> Result<()> {
    let api = args.server.api()?;
    let silences = match args.action {
        Action::Add { cluster, duration, start, end, tags, instances, comment } => {
            let (cluster, comment) = (chosen_cluster(&api, cluster)?, comment.unwrap_or_default());
            vec![api.add_silence(NewSilence { cluster, start, end, duration, tags, instances, comment })?]
        }
        Action::List => api.silences()?,
        Action::Expire { id } => vec![api.expire_silence(&id)?],
    };
    if args.output == Output::Json {
        return silences.iter().try_for_each(super::print_json);
    }
    let patterns = |patterns: Vec<String>| if patterns.is_empty() { "*".to_owned() } else { patterns.join(", ") };
    let rows = silences.into_iter().map(|ShownSilence { id, cluster, state, start, end, tags, instances, comment }| {
        let (cluster, state) = (cluster.to_string(), state.to_string());
        vec![id, cluster, state, start.to_string(), end.to_string(), patterns(tags), patterns(instances), comment]
    });
    Ok(super::print_table(&["id", "cluster", "state", "start", "end", "tags", "instances", "comment"], rows)?)
}
