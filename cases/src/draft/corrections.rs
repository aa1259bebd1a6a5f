//! What a person said to bring an agent back from a wrong path.

use serde::{Deserialize, Serialize};

use crate::yaml::{self, Short, each_short, is_default, one_or_many};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Corrections {
    /// The cause that the person confirmed.
    pub root_cause: Option<String>,
    /// The class that it belongs to.
    pub class: Option<String>,
    #[serde(deserialize_with = "each_short")]
    pub corrections: Vec<Correction>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    #[serde(alias = "text")]
    pub said: String,
    /// What the agent had wrongly claimed.
    #[serde(skip_serializing_if = "is_default")]
    pub wrong_claim: Option<String>,
    /// Evidence references that it had overlooked.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub missed: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub changed_direction: Option<bool>,
}

impl Short for Correction {
    const MAIN: &str = "said";
}

impl Corrections {
    /// YAML or JSON: the whole mapping, or only its list.
    pub fn parse(text: &str) -> Result<Self, String> {
        match yaml::read(text)? {
            list @ serde_json::Value::Array(_) => {
                Ok(Self { corrections: each_short(list).map_err(|error| error.to_string())?, ..Self::default() })
            }
            _ => yaml::read(text),
        }
    }

    /// Plain text or Markdown, with a correction on each line that is no heading.
    pub fn from_prose(text: &str) -> Self {
        let lines = text.lines().map(|line| line.trim_start_matches(['-', '*', ' ']).trim_end());
        let said = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let corrections = said.map(|line| Correction { said: line.into(), ..Correction::default() });
        Self { corrections: corrections.collect(), ..Self::default() }
    }
}
