//! The kinds of data that a cluster sends.

use crate::name::{Name, spelt_as_word};

/// The engine itself knows what metrics, logs, events and tools' statuses mean. A catalogue declares the rest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, schemars::JsonSchema)]
#[schemars(with = "String", inline, description = "")]
pub enum Source {
    Metrics,
    Logs,
    Declared(Name),
    Events,
    ToolStatus,
}

spelt_as_word!(Source, "source");

impl Source {
    /// For constants. It fails to compile if `name` breaks [`Name::RULE`].
    pub const fn declared(name: &str) -> Self {
        Self::Declared(Name::new(name).expect("a valid name"))
    }

    /// Any well-formed name is a source. Whether a catalogue declares it is for the caller to check.
    pub fn parse(word: &str) -> Option<Self> {
        let built_in = [Self::Metrics, Self::Logs, Self::Events, Self::ToolStatus];
        built_in.into_iter().find(|source| source.as_str() == word).or_else(|| Name::new(word).map(Self::Declared))
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        match self {
            Self::Metrics => "metrics",
            Self::Logs => "logs",
            Self::Declared(name) => name.as_str(),
            Self::Events => "events",
            Self::ToolStatus => "tool_status",
        }
    }
}
