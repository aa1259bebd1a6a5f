//! What a person said to bring an agent back from a wrong path.

use serde::{Deserialize, Serialize};
use serde_with::de::DeserializeAsWrap;
use serde_with::serde_as;
use sigtag_proto::ClassId;

use crate::yaml::{self, HasMainField, Items, Names, is_default};

#[serde_as]
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Corrections {
    /// The cause that the person confirmed.
    pub root_cause: Option<String>,
    /// The class that it belongs to.
    pub class: Option<ClassId>,
    #[serde_as(as = "Items<Correction>")]
    pub corrections: Vec<Correction>,
}

#[serde_as]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    #[serde(alias = "text")]
    pub said: String,
    /// What the agent had wrongly claimed.
    #[serde(skip_serializing_if = "is_default")]
    pub wrong_claim: Option<String>,
    /// Evidence references that it had overlooked.
    #[serde_as(as = "Names")]
    #[serde(default, skip_serializing_if = "is_default")]
    pub missed: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub changed_direction: Option<bool>,
}

impl HasMainField for Correction {
    const MAIN_FIELD: &str = "said";
}

impl Corrections {
    /// YAML or JSON: the whole mapping, or only its list.
    pub fn parse(text: &str) -> Result<Self, String> {
        if !yaml::read::<serde_json::Value>(text)?.is_array() {
            return yaml::read(text);
        }
        let list: DeserializeAsWrap<_, Items<Correction>> = yaml::read(text)?;
        Ok(Self { corrections: list.into_inner(), ..Self::default() })
    }

    /// Plain text or Markdown, with a correction on each line that is no heading.
    pub fn from_prose(text: &str) -> Self {
        let lines = text.lines().map(|line| line.trim_start_matches(['-', '*', ' ']).trim_end());
        let said = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let corrections = said.map(|said| Correction { said: said.into(), ..Correction::default() }).collect();
        Self { corrections, ..Self::default() }
    }
}
