//! Markdown tables, and the table of targets that ends a run.

use std::fmt::Display;

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub struct Summary(Vec<String>);

impl Summary {
    pub fn add(&mut self, what: impl Display, beside: &str, measured: f64, bound: Bound, unit: &str) {
        let (holds, words, limit) = match bound {
            Bound::AtLeast(limit) => (measured >= limit, "at least", limit),
            Bound::AtMost(limit) => (measured <= limit, "at most", limit),
        };
        let (digits, verdict) = (if measured < 10.0 { 2 } else { usize::from(measured < 20.0) }, ["**no**", "yes"]);
        let verdict = verdict[usize::from(holds)];
        self.0.push(format!("| {what} | {beside} | {measured:.digits$}{unit} | {words} {limit}{unit} | {verdict} |"));
    }

    pub fn print(&self) {
        if !self.0.is_empty() {
            heading("Targets", &["Path", "Beside", "Measured", "Target", "Met"]);
            self.0.iter().for_each(|row| println!("{row}"));
        }
    }
}

/// Starts a Markdown table.
pub fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
