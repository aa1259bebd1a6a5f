//! What the web page and `replay --html` show: models made from the tables, and the templates that print them.
//!
//! Nothing here knows where rows come from. `http/pages` reads them from the fleet, and [`Album`] from a replay.

mod album;
pub mod assets;
pub mod cards;
mod clock_doubt;
pub mod fleet;
pub mod incident;
pub mod plot;
mod recipe;
pub mod rows;

use std::sync::LazyLock;

use anyhow::Result;
use minijinja::{Environment, Value};
use sigtag_proto::Millis;
use sigtag_tagger::Unit;

pub use self::album::Album;
pub use self::clock_doubt::ClockDoubt;
use crate::clock::{MINUTE, SECOND};

macro_rules! templates {
    ($($name:literal)+) => { [$(($name, include_str!(concat!("templates/", $name)))),+] };
}

/// Their names end in `.html`, so every value that they print is escaped.
static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_filter("anchor", anchor);
    environment.add_filter("until", |from: &str, to: &str| length(millis(to) - millis(from)));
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

pub fn render(template: &str, context: Value) -> Result<String> {
    Ok(TEMPLATES.get_template(template)?.render(context)?)
}

/// Reads a time that sigtag wrote itself.
pub fn millis(time: &str) -> Millis {
    crate::clock::millis(time).unwrap_or(0)
}

/// Any name as an element's id and a URL's fragment.
fn anchor(name: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    name.bytes().map(|byte| if plain(byte) { char::from(byte).to_string() } else { format!("-{byte:02x}") }).collect()
}

fn amount(value: Option<f64>, unit: Option<&str>) -> String {
    let unit = unit.and_then(Unit::parse).unwrap_or(Unit::None);
    value.filter(|value| value.is_finite()).map_or("–".into(), |value| unit.format(value))
}

fn length(span: Millis) -> String {
    match span / MINUTE {
        ..1 => format!("{} s", span.max(0) / SECOND),
        minutes @ ..120 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h {} min", minutes / 60, minutes % 60),
        minutes => format!("{} days", minutes / 1440),
    }
}
