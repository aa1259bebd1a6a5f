//! Settings that may be kept in a file or a variable, so that the configuration file need hold no secret.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

/// Text that is given in place, or kept in a file or a variable. It has no `Debug`, and no error quotes it.
#[derive(Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text, {file: PATH} or {env: NAME}")]
pub enum Value {
    Text(String),
    Number(i64),
    Flag(bool),
    File { file: PathBuf },
    Env { env: String },
}

impl Value {
    /// Reads a file anew each time, so that a rotated secret needs no restart.
    pub fn read(&self) -> Result<String> {
        let text = match self {
            Self::Text(text) => return Ok(text.clone()),
            Self::Number(number) => return Ok(number.to_string()),
            Self::Flag(flag) => return Ok(flag.to_string()),
            Self::File { file } => {
                std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?
            }
            // The error of a variable that is not Unicode would show its value.
            Self::Env { env } => std::env::var(env).map_err(|_| anyhow!("the variable {env} is not set"))?,
        };
        Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
    }

    /// As [`Self::read`], for what must not stand in the configuration file.
    pub fn read_secret(&self) -> Result<String> {
        ensure!(
            !self.is_inline(),
            "a secret may not stand in the configuration: write {{file: PATH}} or {{env: NAME}}"
        );
        self.read()
    }

    /// Whether it stands in the configuration file itself.
    pub fn is_inline(&self) -> bool {
        !matches!(self, Self::File { .. } | Self::Env { .. })
    }
}
