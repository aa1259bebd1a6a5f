//! The closed sets of words that reports and manifests share.

/// Defines an enum whose variants are read and written as fixed lower-case words.
#[macro_export]
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }

            /// The variant that `word` spells, in any letter case.
            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.as_str().eq_ignore_ascii_case(word))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}

words!(Source {
    Metrics = "metrics",
    Logs = "logs",
    TopSql = "topsql",
    SlowQuery = "slow_query",
    Events = "events",
    ToolStatus = "tool_status",
});

words!(Component {
    Tidb = "tidb",
    Tikv = "tikv",
    Pd = "pd",
    Tiflash = "tiflash",
    Ticdc = "ticdc",
    Client = "client",
    Unknown = "unknown",
});

words!(Symptom {
    Saturation = "saturation",
    Stall = "stall",
    Error = "error",
    Skew = "skew",
    Regression = "regression",
    Missing = "missing",
});

words!(Locality {
    SingleNode = "single_node",
    NodeGroup = "node_group",
    ClusterWide = "cluster_wide",
    Unknown = "unknown",
});

words!(Direction { High = "high", Low = "low", Spike = "spike", Drop = "drop", Empty = "empty", Failed = "failed" });

words!(TagDuration {
    Instant = "instant",
    Sustained = "sustained",
    CorrelatedWindow = "correlated_window",
    Unknown = "unknown",
});

words!(TimeScope { CanonicalWindow = "canonical_window", Background = "background" });

words!(Severity { Minor = "minor", Major = "major", Critical = "critical" });

words!(SourceState {
    Available = "available",
    Partial = "partial",
    Missing = "missing",
    Failed = "failed",
    NotConfigured = "not_configured",
});

words!(Level { Debug = "debug", Info = "info", Warn = "warn", Error = "error", Fatal = "fatal" });

words!(
    /// How a collection from another tool ended.
    Outcome { Ok = "ok", Partial = "partial", Failed = "failed", Empty = "empty" }
);

impl Component {
    /// The components that run as processes of a cluster.
    pub const SERVERS: [Self; 5] = [Self::Tidb, Self::Tikv, Self::Pd, Self::Tiflash, Self::Ticdc];

    /// The component that a job, pod or file is named after: `prod-tikv-0`, `tikv0.log`, `tiflash_proxy`.
    ///
    /// The last such word wins, because cluster names come first and often hold `tidb` themselves.
    pub fn named_in(name: &str) -> Option<Self> {
        words_backwards(name).find_map(Self::server)
    }

    /// Like [`named_in`](Self::named_in), but only for a name's last word: `tidb_port_probe` is no TiDB.
    pub fn ending(name: &str) -> Option<Self> {
        words_backwards(name).find(|word| *word != "proxy").and_then(Self::server)
    }

    fn server(word: &str) -> Option<Self> {
        let server = Self::SERVERS.into_iter().find(|server| server.as_str().eq_ignore_ascii_case(word));
        server.or(word.eq_ignore_ascii_case("cdc").then_some(Self::Ticdc))
    }
}

fn words_backwards(name: &str) -> impl Iterator<Item = &str> {
    name.rsplit(|letter: char| !letter.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Component;

    #[test]
    fn the_last_component_word_names_the_component() {
        assert_eq!(Component::named_in("tidb-cluster-basic-tikv-2"), Some(Component::Tikv));
        assert_eq!(Component::named_in("PD0.log"), Some(Component::Pd));
        assert_eq!(Component::named_in("ns-main-tiflash-proxy"), Some(Component::Tiflash));
        assert_eq!(Component::named_in("updater-0"), None);
    }
}
