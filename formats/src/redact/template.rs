//! What a catalogue knows of one message: where its value stands.

use serde::Deserialize;

/// The few words of a message around a value, as in `entry {value} for key {name}`, or a phrase that holds none.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    pub(super) opening: String,
    /// The words after the value, if there is one. They are empty if it runs to the end of the message.
    pub(super) closing: Option<String>,
    pub(super) name_follows: bool,
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let start = text.strip_suffix("{name}").unwrap_or(&text);
        let (opening, closing) = start.split_once("{value}").map_or((start, None), |(start, end)| (start, Some(end)));
        let has_other_slot = opening.contains('{') || closing.is_some_and(|closing| closing.contains('{'));
        if has_other_slot || !opening.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return Err(
                "a template begins with a word, has at most one {value}, may end with {name}, and has no other {",
            );
        }
        Ok(Self { opening: opening.into(), closing: closing.map(String::from), name_follows: start.len() < text.len() })
    }
}

impl Template {
    pub(super) fn begins(&self, text: &str) -> bool {
        text.get(..self.opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(&self.opening))
    }
}
