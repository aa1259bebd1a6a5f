//! The README and the manual: their shell commands work as written, and their links lead somewhere.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use sigtag_evidence::verify::Conclusion;
use sigtag_simulator::{Cluster, ClusterSpec, Sources, WireOutput};
use walkdir::WalkDir;

use crate::support::feed::{ago, log_line};
use crate::support::kafka::brokers;
use crate::support::metrics_server::MetricsServer;
use crate::support::{finish, repository, sigtag, stdout};

fn pages() -> Vec<(PathBuf, String)> {
    let docs =
        WalkDir::new(repository().join("docs")).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let paths = ["README.md", "CHANGELOG.md"].map(|name| repository().join(name)).into_iter().chain(docs);
    let paths = paths.filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The files that the manual takes its reader to have.
fn write_examples(folder: &Path) {
    let simulate = "simulate --scenario pd_disk_stall --cluster prod-1 --history 10m --duration 8m --out diag-prod-1";
    stdout(sigtag().current_dir(folder).args(simulate.split(' ')));
    fs::create_dir(folder.join("my-rules")).unwrap();
    let (_, manifests) = pages().into_iter().find(|(path, _)| path.ends_with("manifests.md")).unwrap();
    let files = [
        ("my-rules/own.yaml", blocks(&manifests, "yaml")[0].to_owned()),
        ("tikv0.log", log_line(ago(1), "ERROR", "[oops]")),
        ("pd0.log", log_line(ago(1), "ERROR", "[oops]")),
        ("latency.csv", "time,a,b\n2026-05-21 10:00,1,2\n2026-05-21 10:01,1,2\n".to_owned()),
    ];
    files.into_iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    stdout(Command::new("gzip").arg(folder.join("pd0.log")));
    ["examples", "evidence", "tidb", "deploy"]
        .iter()
        .for_each(|name| symlink(repository().join(name), folder.join(name)).unwrap());
}

fn loaded_prometheus() -> MetricsServer {
    let (server, mut output) = (MetricsServer::prometheus(), WireOutput::default());
    let spec = ClusterSpec { sources: Sources::METRICS, scrape_seconds: 30, ..ClusterSpec::new("prod-1", 1) };
    // It goes on past the present, so that it is still fresh when its page's turn comes.
    Cluster::new(spec, ago(15)).advance(ago(-9), &mut output);
    server.load(&output.bodies);
    server
}

/// `http` and `sql` are a running demo's addresses.
pub fn commands_work(http: &str, sql: &str) {
    let root = tempfile::tempdir().unwrap();
    let examples = root.path().join("examples");
    fs::create_dir(&examples).unwrap();
    write_examples(&examples);
    let (prometheus, kafka_state) = (loaded_prometheus(), root.path().join("kafka-state").display().to_string());

    let replacements = [
        ("127.0.0.1:7411", http),
        ("127.0.0.1:7432", sql),
        ("http://prometheus:9090", &prometheus.url),
        ("kafka-1:9092", brokers()),
        ("s3://bucket/dir", &kafka_state),
        ("# exits 1", "&& exit 9 || [ $? = 1 ]"),
    ];
    let binary = Path::new(env!("CARGO_BIN_EXE_sigtag"));
    let (mut ran, mut failures) = (0, Vec::new());
    for (number, (path, page)) in pages().into_iter().enumerate() {
        let commands =
            replacements.iter().fold(blocks(&page, "sh").concat(), |text, (from, to)| text.replace(from, to));
        let mut urls = commands.split_whitespace().filter(|word| word.contains("://"));
        let is_local = urls.all(|url| url.contains("127.0.0.1") || url.contains("file://"));
        assert!(is_local, "{} names a server that the test has not started", path.display());
        if commands.is_empty() {
            continue;
        }
        let folder = root.path().join(number.to_string());
        stdout(Command::new("cp").arg("-R").args([&examples, &folder]));
        let mut shell = Command::new("timeout");
        shell.args(["200", "bash", "-c", &format!("{}\n{commands}", include_str!("manual.sh"))]).current_dir(&folder);
        shell.env_clear().env("HOME", &folder).env("REPOSITORY", repository()).env("KAFKA_STATE", &kafka_state);
        shell.env("PATH", format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap()));
        shell.env("SIGTAG_URL", format!("http://{http}")).env("SIGTAG_BINARY", binary);
        shell.envs(["SIGTAG_LISTEN", "SIGTAG_SQL_LISTEN"].map(|name| (name, "127.0.0.1:0")));
        let finished = finish(&mut shell);
        failures.extend((finished.code != Some(0)).then(|| format!("{}:\n{}", path.display(), finished.stderr)));
        ran += 1;
    }
    assert!(ran >= 8 && failures.is_empty(), "{}", failures.join("\n"));
}

/// `sigtag check` on the example, in a folder that has the files and variables which the example names.
fn check(option: &str, example: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let (path, secret) = (folder.path(), "0123456789abcdef0123456789abcdef");
    stdout(Command::new(repository().join("scripts/certificate")).arg(path));
    fs::write(path.join("secret"), secret).unwrap();
    let own_file = |word: &str| match word.rsplit_once('.') {
        Some((_, "crt" | "pem")) => Some("server.pem"),
        Some((_, "key")) => Some("key.pem"),
        _ => ["/etc/", "/run/"].iter().any(|root| word.starts_with(root)).then_some("secret"),
    };
    let words = example.split([' ', '\n', ',', '}']);
    let text = words.fold(example.to_owned(), |text, word| match own_file(word) {
        Some(name) => text.replace(word, name),
        None => text,
    });
    fs::write(path.join("example.yaml"), text).unwrap();
    let variables =
        example.split("{env: ").skip(1).map(|rest| (rest.split('}').next().unwrap(), secret.to_uppercase()));
    accepts(sigtag().current_dir(path).envs(variables).args(["check", "--offline", option, "example.yaml"]))
}

fn check_case(example: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("case.yaml"), example).unwrap();
    fs::write(folder.path().join("expected.md"), "One store is hot.").unwrap();
    accepts(sigtag().current_dir(&folder).args(["eval", "."]))
}

fn accepts(command: &mut Command) -> Result<(), String> {
    let finished = finish(command);
    if finished.code == Some(0) { Ok(()) } else { Err(finished.stderr + &finished.stdout) }
}

/// The settings with the lines that are commented out in force.
fn uncommented(settings: &str) -> String {
    let has_commented_items = |line: &str| settings.contains(&format!("{line}\n#  - "));
    let lines = settings.lines().map(|line| match line.strip_prefix('#') {
        Some(rest) => rest.strip_prefix(' ').unwrap_or(rest),
        None if has_commented_items(line) => line.trim_end_matches("[]"),
        None => line,
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn every_yaml_example_is_accepted_as_what_it_is() {
    let (mut checked, mut refused) = (0, Vec::new());
    for (path, page) in pages() {
        for example in blocks(&page, "yaml") {
            let first_key = example.split(':').next().unwrap();
            let outcome = match (path.file_name().unwrap().to_str().unwrap(), first_key) {
                // `the_documented_queries_can_be_asked` asks each of a daemon, and scripts/check-chart.py renders these.
                ("queries.md", _) | ("operations.md", "mode") => continue,
                ("agents.md", "cluster") => Conclusion::parse(example).map(drop).map_err(|error| error.to_string()),
                ("cases.md", _) => check_case(example),
                ("manifests.md", _) | (_, "guards") => check("--manifest", example),
                _ if uncommented(example) == example.trim_end() => check("--config", example),
                _ => check("--config", example).and(check("--config", &uncommented(example))),
            };
            refused.extend(outcome.err().map(|cause| format!("{}, at `{first_key}`: {cause}", path.display())));
            checked += 1;
        }
    }
    assert!(checked >= 15 && refused.is_empty(), "{}", refused.join("\n"));
}

/// A heading as the fragment of a link to it.
fn anchor(heading: &str) -> String {
    let kept = heading
        .trim_start_matches('#')
        .trim()
        .chars()
        .filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_heading() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, fragment) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == fragment);
            let is_whole =
                if fragment.is_empty() { file.exists() } else { fs::read_to_string(file).is_ok_and(has_heading) };
            broken.extend((!is_whole).then(|| format!("{}: {target}", path.display())));
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_page_that_a_message_names_exists() {
    let sources = ["daemon", "evidence", "formats", "sql", "tagger", "tidb", "proto", "deploy"]
        .into_iter()
        .flat_map(|folder| WalkDir::new(repository().join(folder)));
    let texts = sources.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok()).collect::<String>();
    let is_in_name = |letter: &char| letter.is_ascii_lowercase() || "/-.".contains(*letter);
    let names = texts.split(" docs/").skip(1).map(|rest| rest.chars().take_while(is_in_name).collect::<String>());
    let names: Vec<_> = names.filter_map(|name| Some(format!("docs/{}.md", name.split_once(".md")?.0))).collect();
    assert!(!names.is_empty());
    assert_eq!(names.iter().find(|name| !repository().join(name).exists()), None);
}
