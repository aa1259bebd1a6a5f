//! Finds a CSV file's separator, its header row and the meaning of its columns.

use std::collections::BTreeSet;

use sigtag_proto::Rejection;

use super::number::{self, Number};
use super::rows::{Row, Rows};
use crate::rejection::malformed;
use crate::time::WrittenTime;

/// How many rows may stand above the data.
const SEARCHED_ROWS: usize = 50;
/// As in a spreadsheet.
const MAX_COLUMNS: usize = 16_384;

const TIME_NAMES: [&str; 12] =
    ["timestamp", "time", "datetime", "date", "ts", "epoch", "unixtime", "t", "ds", "时间", "时间戳", "日期"];
const VALUE_NAMES: [&str; 2] = ["value", "值"];
const METRIC_NAMES: [&str; 5] = ["metric", "metricname", "name", "signal", "指标"];
const INSTANCE_NAMES: [&str; 7] = ["instance", "pod", "node", "host", "hostname", "server", "series"];

const IGNORED_NAMES: [&str; 11] =
    ["#", "index", "row", "note", "notes", "comment", "comments", "remark", "remarks", "memo", "备注"];

pub(crate) struct Layout {
    pub(super) separator: u8,
    /// The number of rows up to and including the header.
    pub(super) leading_rows: usize,
    pub(super) header: Vec<String>,
    pub(super) time: usize,
    /// The column of the date, where `time` has only the clock time.
    pub(super) date: Option<usize>,
    /// The column that names each row's metric.
    pub(super) metric: Option<usize>,
    /// The columns that label each row, with the labels' names.
    pub(super) labels: Vec<(usize, String)>,
    pub(super) values: Vec<usize>,
    /// A long file has one column of values. In a wide file each column's heading tells its series.
    pub(super) wide: bool,
}

impl Layout {
    /// `head` is the start of the file. `None` when it has no header with a time column and a column of values.
    pub fn find(head: &[u8]) -> Option<Self> {
        let under = |&separator: &u8| {
            let (mut reader, mut row, mut rows) = (Rows::new(head, separator, head.len()), Row::default(), Vec::new());
            while rows.len() < SEARCHED_ROWS && reader.read(&mut row).ok()? {
                rows.push(row.cells().take(MAX_COLUMNS).map(str::to_owned).collect());
            }
            Self::in_rows(&rows, separator)
        };
        // A wrong separator can still split a header, when a heading holds it. It then finds fewer columns.
        b"|\t;,"
            .iter()
            .filter(|separator| head.contains(separator))
            .filter_map(under)
            .max_by_key(|layout| layout.header.len())
    }

    /// The header is the nearest row of headings above the first row that has a time where the header says.
    fn in_rows(rows: &[Vec<String>], separator: u8) -> Option<Self> {
        let filled = |row: &[String]| row.iter().filter(|cell| !cell.is_empty()).count();
        let named = |row: &[String]| filled(row) >= 2 && column(row, &TIME_NAMES).is_some();
        let is_data = |row: &[String], time: usize| row.get(time).is_some_and(|cell| WrittenTime::read(cell).is_some());
        let mut header: Option<(usize, usize, Option<usize>)> = None;
        for (index, row) in rows.iter().enumerate() {
            if let Some((at, time, date)) = header
                && (is_data(row, time) || date.is_some_and(|date| is_data(row, date)))
            {
                let date = if is_data(row, time) { None } else { date };
                return Self::with_header(rows, at, time, date, separator);
            }
            if named(row) {
                let time = column(row, &TIME_NAMES)?;
                header = Some((index, time, column(row, &["date", "日期"]).filter(|date| *date != time)));
            }
        }
        // Any heading will do over a first column of real dates, as pandas leaves it empty.
        let is_dated =
            |row: &Vec<String>| row.first().and_then(|cell| WrittenTime::read(cell)).is_some_and(WrittenTime::is_date);
        let Some(first) = rows.iter().position(is_dated) else {
            // With no readable time under a time heading, each row will say what is wrong with it.
            return header.and_then(|(at, time, _)| Self::with_header(rows, at, time, None, separator));
        };
        let at = rows[..first].iter().rposition(|row| row.iter().skip(1).any(|cell| !cell.is_empty()))?;
        Self::with_header(rows, at, 0, None, separator)
    }

    fn with_header(rows: &[Vec<String>], at: usize, time: usize, date: Option<usize>, separator: u8) -> Option<Self> {
        let (header, data) = (rows[at].clone(), &rows[at + 1..]);
        let cells = |index: usize| data.iter().filter_map(move |row| row.get(index)).filter(|cell| !cell.is_empty());
        let is_called = |index: usize, names: &[&str]| column(&header[index..=index], names).is_some();
        let holds_words = |index: usize| {
            let mut read = cells(index).map(|cell| number::read(cell));
            read.clone().any(|cell| cell.is_none()) && read.all(|cell| matches!(cell, None | Some(Number::Absent)))
        };
        // Row ids and second measurements differ in every row. Ids of nodes repeat once the time moves on.
        let is_unique = |index: usize| {
            let distinct = |index| cells(index).collect::<BTreeSet<_>>().len();
            !holds_words(index) && distinct(time) > 2 && distinct(index) == cells(index).count()
        };
        let value = column(&header, &VALUE_NAMES);
        // In a wide file `server` may be one of the series, as `client` is.
        let is_naming = |index: &usize| {
            value.is_some()
                || holds_words(*index)
                || (!is_unique(*index) && cells(*index).all(|cell| cell.parse::<u64>().is_ok()))
        };
        let [metric, instance] =
            [&METRIC_NAMES[..], &INSTANCE_NAMES].map(|names| column(&header, names).filter(is_naming));
        let others = (0..header.len()).filter(|&index| {
            let has_role = [Some(time), date, metric].contains(&Some(index)) || is_called(index, &TIME_NAMES[..4]);
            !has_role && !header[index].is_empty() && !is_called(index, &IGNORED_NAMES)
        });
        let (values, labels): (Vec<_>, Vec<_>) = others.partition(|&index| match value {
            Some(value) => index == value,
            None => Some(index) != instance && !holds_words(index),
        });
        let name = |index: usize| match Some(index) == instance {
            true => "instance".to_owned(),
            false => header[index].to_lowercase().replace([' ', '-'], "_"),
        };
        let labels = labels
            .into_iter()
            .filter(|&index| Some(index) == instance || cells(index).next().is_none() || !is_unique(index));
        let labels = labels.map(|index| (index, name(index))).collect();
        let (leading_rows, wide) = (at + 1, value.is_none());
        let layout = Self { separator, leading_rows, header, time, date, metric, labels, values, wide };
        (!layout.values.is_empty()).then_some(layout)
    }

    /// Columns of one heading would be read as one series.
    pub(super) fn check_headings(&self) -> Result<(), Rejection> {
        let mut seen = BTreeSet::new();
        let Some(repeat) = self.values.iter().find(|&&index| !seen.insert(&self.header[index])) else { return Ok(()) };
        let cause = format!("column {} has the heading of an earlier one; give each series its own name", repeat + 1);
        Err(malformed(cause))
    }

    /// The rows under other headings would be read as the first table's series.
    pub(super) fn check_same_table(&self, row: &Row) -> Result<(), Rejection> {
        let time = &self.header[self.time];
        let is_header = row.fault.is_none() && !time.is_empty() && row.cell(self.time) == time;
        let mut headings = self.header.iter().enumerate();
        if is_header && headings.any(|(index, heading)| row.cell(index).to_lowercase() != heading.to_lowercase()) {
            let cause = format!("line {}: another table begins; join the tables by time, or save each apart", row.line);
            return Err(malformed(cause));
        }
        Ok(())
    }

    pub(super) fn has_instance_column(&self) -> bool {
        self.labels.iter().any(|(_, name)| name == "instance")
    }
}

/// The column with the earliest of `names` as its heading, whatever its case, spacing and bracketed unit.
fn column(header: &[String], names: &[&str]) -> Option<usize> {
    let plain = |heading: &str| {
        let words = heading.split(['(', '[']).next().unwrap_or_default().to_lowercase();
        words.replace([' ', '_', '-', '/', '@', '*', ':'], "")
    };
    let headings: Vec<_> = header.iter().map(|heading| plain(heading)).collect();
    names.iter().map(|name| plain(name)).find_map(|name| headings.iter().position(|heading| *heading == name))
}
