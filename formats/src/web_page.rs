//! Recognises the page that a proxy or a server sends in place of data.

use sigtag_proto::Rejection;

use crate::pattern::Pattern;
use crate::rejection::malformed;

static BEGINNING: Pattern = Pattern::new(&[r"(?i-u)^\s*(<(!doctype|html|head|body|h1|\?xml|error)|HTTP/[0-9.]+ [45])"]);
static ERROR: Pattern = Pattern::new(&[
    r"(?i-u)^\s*(HTTP/|<error)|<(title|h1)>\s*([45][0-9]{2}|error)\b",
    r"|bad gateway|gateway time|service (temporarily )?unavailable|internal server error",
]);

/// Whether the text begins as a page does, or as one of its first lines.
pub fn begins(text: &str) -> bool {
    BEGINNING.is_match(text)
}

pub fn states_error(page: &str) -> bool {
    ERROR.is_match(page)
}

/// For a file that has a page where more of its data should be.
pub fn in_place_of_the_rest() -> Rejection {
    malformed("a web page stands in place of some of its data")
}
