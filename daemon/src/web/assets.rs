//! The script and the style sheet, and the policies that let a browser run those and nothing else.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

macro_rules! joined {
    ($($name:literal)+) => { concat!($(include_str!(concat!("assets/", $name)), "\n"),+) };
}

/// uPlot's licence asks to travel with each copy, and a saved report is one.
pub const PLOTS: &str =
    concat!("/* uPlot: ", joined!("vendor/uPlot.LICENSE"), "*/\n", joined!("vendor/uPlot.iife.min.js" "plots.js"));
pub const LIVE: &str = joined!("vendor/idiomorph.min.js" "live.js");
pub const STYLE: &str = joined!("vendor/uPlot.min.css" "page.css");

/// Changes with the assets, so that a browser may keep them for good.
pub static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{:x}", xxhash_rust::xxh3::xxh3_64([PLOTS, LIVE, STYLE].concat().as_bytes())));

pub const SERVED_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The content type and the content.
pub fn named(name: &str) -> Option<(&'static str, &'static str)> {
    match name {
        "plots.js" => Some(("text/javascript; charset=utf-8", PLOTS)),
        "live.js" => Some(("text/javascript; charset=utf-8", LIVE)),
        "page.css" => Some(("text/css; charset=utf-8", STYLE)),
        "icon.svg" => Some(("image/svg+xml", include_str!("assets/icon.svg"))),
        _ => None,
    }
}

/// For a file that holds [`PLOTS`] and [`STYLE`] itself.
pub fn file_policy() -> String {
    let [script, style] = [PLOTS, STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; form-action 'none'; base-uri 'none'"
    )
}
