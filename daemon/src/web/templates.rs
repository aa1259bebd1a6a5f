//! The HTML templates, and the filters that they use.

use std::sync::LazyLock;

use minijinja::value::ViaDeserialize;
use minijinja::{Environment, Value};
use sigtag_proto::{MINUTE, Millis, SECOND, Source, Timestamp, Unit};

use crate::render::source_name;

macro_rules! templates {
    ($($name:literal)+) => { [$(($name, include_str!(concat!("templates/", $name)))),+] };
}

/// Their names end in `.html`, so every value that they print is escaped.
static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_filter("anchor", anchor);
    environment
        .add_filter("until", |from: ViaDeserialize<Timestamp>, to: ViaDeserialize<Timestamp>| length(to.0 - from.0));
    environment.add_filter("source_title", source_title);
    environment.add_filter("amount", amount);
    let sources = templates!(
        "parts.html" "story.html" "layout.html" "file.html" "fleet.html" "incident.html" "incidents.html"
        "cluster.html" "signal.html" "sources.html" "silences.html" "sql.html" "error.html"
    );
    for (name, source) in sources {
        environment.add_template(name, source).expect("the built-in templates are valid");
    }
    environment
});

pub fn render(template: &str, context: Value) -> Result<String, minijinja::Error> {
    TEMPLATES.get_template(template)?.render(context)
}

fn source_title(source: ViaDeserialize<Source>) -> String {
    // Sources' names are ASCII, and never empty.
    let (first, rest) = source_name(&source).split_at(1);
    first.to_uppercase() + rest
}

/// Any name as an element's id and a URL's fragment.
fn anchor(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let written = |byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("-{byte:02x}") };
    name.bytes().map(written).collect()
}

fn amount(value: Option<f64>, unit: Option<ViaDeserialize<Unit>>) -> String {
    let unit = unit.map_or(Unit::None, |unit| unit.0);
    value.filter(|value| value.is_finite()).map_or("–".into(), |value| unit.format(value))
}

pub fn length(span: Millis) -> String {
    match span / MINUTE {
        ..1 => format!("{} s", span.max(0) / SECOND),
        minutes @ ..120 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h {} min", minutes / 60, minutes % 60),
        minutes => format!("{} days", minutes / 1440),
    }
}
