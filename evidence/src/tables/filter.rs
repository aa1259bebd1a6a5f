//! Narrows the rows that a table builds.

use sigtag_proto::{Baseline, Timestamp, Window};

/// Says which rows the caller needs. A table may return others too.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Filter {
    pub signal: Option<String>,
    pub instance: Option<String>,
    pub baseline: Option<Baseline>,
    /// Bounds on the `time` column, both inside.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// The signal and instance with which the page before ended.
    pub after: Option<(String, String)>,
}

impl Filter {
    pub fn within(window: Window) -> Self {
        Self { from: Some(window.start), to: Some(window.end), ..Self::default() }
    }

    pub fn window(&self) -> Window {
        let Window { start, end } = Window::PLAUSIBLE;
        Window::new(self.from.unwrap_or(start).clamp(start, end), self.to.unwrap_or(end).clamp(start, end))
    }

    pub(super) fn admits_signal(&self, name: &str) -> bool {
        self.signal.as_deref().is_none_or(|wanted| wanted == name)
    }
}
