//! Samples in CSV: long, with a row per sample, or wide, with a column per instance.
//!
//! `01/02/2026` and `1,234` each have two readings. Rows with such a cell wait until another cell of the file
//! proves which is meant, and a file that never does is refused.

mod layout;
mod number;
mod rows;

use std::io::Read;

use hashbrown::HashMap;
use jiff::SignedDuration;
use sigtag_proto::{Labels, Millis, NAME_LABEL, Reason, Rejection, Sink};

pub(crate) use self::layout::Layout;
use self::number::{Mark, Number};
use self::rows::{Row, Rows};
use super::{Identity, Pairs, exposition, series};
use crate::limits::Limits;
use crate::options::Options;
use crate::rejection::unreadable;
use crate::time::{DateOrder, TimeError, WrittenTime};
use crate::web_page;

/// How many samples are compared, to tell whether the columns keep the series apart.
const COMPARED_SAMPLES: usize = 4096;

/// `unnamed` is the metric's name where no column gives one.
pub(crate) fn read(
    input: impl Read,
    layout: &Layout,
    unnamed: &str,
    options: &Options,
    sink: &mut dyn Sink,
) -> Result<(), Rejection> {
    let limits = &options.limits;
    layout.check_headings()?;
    let mut table = Table {
        layout,
        unnamed,
        options,
        file: Identity::new(b'c').with(unnamed.as_bytes()).with(layout.header.join("\0").as_bytes()),
        order: None,
        mark: None,
        day_serials: None,
        last_time: (String::new(), None),
        values: Vec::new(),
        first_samples: Some(HashMap::new()),
    };
    let (mut rows, mut row, mut seen) = (Rows::new(input, layout.separator, limits.line_bytes), Row::default(), 0);
    let (mut waiting, mut waiting_bytes, mut doubt) = (Vec::new(), 0, None);
    let mut has_web_page = false;
    while waiting_bytes <= limits.document_bytes && rows.read(&mut row).map_err(unreadable)? {
        seen += 1;
        if seen <= layout.leading_rows {
            continue;
        }
        has_web_page |= row.cell(0).starts_with(['<', 'H']) && web_page::begins(row.cell(0));
        layout.check_same_table(&row)?;
        let known = (table.order, table.mark);
        if let Err(rejection) = table.row(&row, sink) {
            doubt.get_or_insert(rejection);
            waiting_bytes += row.size();
            waiting.push(row.clone());
        }
        if known != (table.order, table.mark) {
            doubt = None;
            waiting.retain(|row| table.row(row, sink).map_err(|rejection| doubt.get_or_insert(rejection)).is_err());
            waiting_bytes = waiting.iter().map(Row::size).sum();
        }
    }
    doubt.or_else(|| has_web_page.then(web_page::in_place_of_the_rest)).map_or(Ok(()), Err)
}

struct Table<'a> {
    layout: &'a Layout,
    unnamed: &'a str,
    options: &'a Options,
    file: Identity,
    order: Option<DateOrder>,
    mark: Option<Mark>,
    /// Whether the times count days since 1900, as a spreadsheet's unformatted dates do. The first row decides.
    day_serials: Option<bool>,
    /// The previous row's time, as written and as read. Rows of one time come in runs.
    last_time: (String, Option<Millis>),
    values: Vec<Result<Option<f64>, Rejection>>,
    /// The value of each series and time, until there are enough or two have differed.
    first_samples: Option<HashMap<(u32, Millis), f64>>,
}

impl Table<'_> {
    /// Passes a row's samples and faults to `sink`. An error means that it passed nothing, because a cell has two
    /// readings.
    fn row(&mut self, row: &Row, sink: &mut dyn Sink) -> Result<(), Rejection> {
        let layout = self.layout;
        if let Some(fault) = &row.fault {
            self.reject_row(row, Rejection::new(fault.reason, format_args!("line {}: {fault}", row.line)), sink);
            return Ok(());
        }
        let cell = |index: usize| row.cell(index);
        let fault = |reason, index: usize, problem: &dyn std::fmt::Display| {
            let line = row.line;
            let shown: String = cell(index).chars().take(40).collect();
            Rejection::new(reason, format_args!("line {line}, column {}: {shown:?}: {problem}", index + 1))
        };
        let is_remark = cell(0).starts_with('#') || row.cells().all(str::is_empty);
        // Files that were joined end to end repeat their header.
        if is_remark || cell(layout.time) == layout.header[layout.time] && row.cells().eq(&layout.header) {
            return Ok(());
        }
        if let Some(extra) = (layout.header.len()..row.cells().len()).find(|&index| !cell(index).is_empty()) {
            let problem = "the row has more cells than the header; quote cells that hold the separator";
            self.reject_row(row, fault(Reason::Malformed, extra, &problem), sink);
            return Ok(());
        }
        let at = match layout.date {
            Some(date) => self.time(&format!("{} {}", cell(date), cell(layout.time))),
            None => self.time(cell(layout.time)),
        };
        if at == Err(TimeError::Unreadable) {
            self.reject_row(row, fault(Reason::BadTime, layout.time, &TimeError::Unreadable), sink);
            return Ok(());
        }
        // Spreadsheets leave out the empty cells at the end of a wide row, but a long one is there for its value.
        if !layout.wide && layout.values.iter().any(|index| *index >= row.cells().len()) {
            let problem = "the row ends before its value";
            self.reject_row(row, fault(Reason::Malformed, row.cells().len() - 1, &problem), sink);
            return Ok(());
        }
        let mut doubt = None;
        self.values.clear();
        for &index in &layout.values {
            self.values.push(match number::read(cell(index)) {
                None => Err(fault(Reason::BadValue, index, &"expected a number")),
                Some(Number::Absent) => Ok(None),
                Some(Number::Known(value, mark)) => {
                    self.mark = self.mark.or(mark);
                    Ok(Some(value))
                }
                Some(Number::Either { point, comma, shown }) => match (self.mark, shown, layout.separator) {
                    (Some(Mark::Comma), ..) => Ok(Some(comma)),
                    // Only the locales that write decimal commas separate cells by semicolons.
                    (Some(Mark::Point), ..) | (None, Mark::Point, b',' | b'\t' | b'|') => Ok(Some(point)),
                    _ => {
                        let problem = format!("it could be {point} or {comma}; save the file with decimal points, commas between cells and no thousands separators");
                        doubt.get_or_insert_with(|| fault(Reason::BadValue, index, &problem));
                        Ok(None)
                    }
                },
            });
        }
        let at = at.map_err(|error| fault(Reason::BadTime, layout.date.unwrap_or(layout.time), &error))?;
        doubt.map_or(Ok(()), Err)?;

        let metric = layout.metric.map(cell);
        let identity =
            layout.labels.iter().fold(self.file, |identity, (index, _)| identity.with(cell(*index).as_bytes()));
        let identity = identity.with(metric.unwrap_or_default().as_bytes());
        for (&index, value) in layout.values.iter().zip(self.values.drain(..)) {
            let heading = layout.wide.then(|| layout.header[index].as_str());
            let name = metric_name(layout, metric, heading).unwrap_or(self.unnamed);
            let emitted = value.and_then(|value| {
                let Some(value) = value else { return Ok(()) };
                if name.is_empty() {
                    return Err(fault(Reason::Malformed, layout.metric.unwrap_or(index), &"expected a metric name"));
                }
                if sink.wants(name.as_bytes()) {
                    let key = heading.map_or(identity, |heading| identity.with(heading.as_bytes())).key();
                    let slot = series(sink, &key, || pairs(layout, row, name, heading, &self.options.limits));
                    let slot = slot.map_err(|rejection| fault(rejection.reason, index, &rejection))?;
                    sink.sample(slot, at, value);
                    if let Some(known) = &mut self.first_samples {
                        let differs = known.insert((slot.0, at), value).is_some_and(|earlier| earlier != value);
                        if differs || known.len() == COMPARED_SAMPLES {
                            self.first_samples = None;
                        }
                        if differs {
                            let problem = "an earlier row has another value for this series and time, and only one is kept; name each row's series in an `instance` column";
                            return Err(fault(Reason::BadValue, index, &problem));
                        }
                    }
                }
                Ok(())
            });
            if let Err(rejection) = emitted {
                let labels = pairs(layout, row, name, heading, &self.options.limits).ok().map(Pairs::into_labels);
                sink.reject(rejection.of_series(labels));
            }
        }
        Ok(())
    }

    /// Refuses all samples of a row, and names their metric if only one can matter.
    #[cold]
    fn reject_row(&self, row: &Row, rejection: Rejection, sink: &mut dyn Sink) {
        let layout = self.layout;
        // In a row of another width, the cell of the metric may hold anything.
        let is_aligned = row.cells().len() == layout.header.len();
        let metric = layout.metric.map(|index| if is_aligned { row.cell(index) } else { "" });
        let name = |index: &usize| {
            metric_name(layout, metric, layout.wide.then(|| layout.header[*index].as_str())).unwrap_or(self.unnamed)
        };
        let first = layout.values.first().map_or("", name);
        let mut others = layout.values.iter().map(name).filter(|name| *name != first);
        let is_only = !others.any(|name| sink.wants(name.as_bytes()));
        sink.reject(rejection.of_series(is_only.then(|| Labels::new([(NAME_LABEL, first)]))));
    }

    fn time(&mut self, text: &str) -> Result<Millis, TimeError> {
        let (last_text, last) = &mut self.last_time;
        if text == last_text
            && let Some(at) = *last
        {
            return Ok(at);
        }
        let mut written = WrittenTime::read(text).ok_or(TimeError::Unreadable)?;
        let serial = matches!(written, WrittenTime::Instant(36_526_000..73_051_000));
        if *self.day_serials.get_or_insert(serial) {
            written = serial.then(|| day_serial(text)).flatten().ok_or(TimeError::Unreadable)?;
        }
        self.order = self.order.or(written.order());
        let at = written.resolve(&self.options.zone, self.order, *last)?;
        text.clone_into(last_text);
        *last = Some(at);
        Ok(at)
    }
}

fn day_serial(text: &str) -> Option<WrittenTime> {
    let days: f64 = text.replace(',', ".").parse().ok()?;
    let seconds = SignedDuration::from_secs((days * 86_400.0).round() as i64);
    jiff::civil::date(1899, 12, 30).at(0, 0, 0, 0).checked_add(seconds).ok().map(WrittenTime::local)
}

/// Grafana's default heading for a series is its selector: `up{instance="db-0"}`.
fn selector(heading: &str) -> Option<(&str, &str)> {
    heading.ends_with("\"}").then(|| heading.split_once('{'))?
}

/// A wide file's headings are instances, unless a column names the instance: then they are metrics.
fn metric_name<'a>(layout: &Layout, metric: Option<&'a str>, heading: Option<&'a str>) -> Option<&'a str> {
    let from_heading = |heading: &'a str| match selector(heading) {
        Some(("", labels)) => labels.strip_prefix("__name__=\"")?.split('"').next(),
        Some((name, _)) => Some(name),
        None => layout.has_instance_column().then_some(heading),
    };
    metric.or_else(|| heading.and_then(from_heading))
}

fn pairs<'a>(
    layout: &'a Layout,
    row: &'a Row,
    name: &'a str,
    heading: Option<&'a str>,
    limits: &Limits,
) -> Result<Pairs<'a>, Rejection> {
    let mut pairs = Pairs::new(limits);
    match heading {
        Some(heading) if selector(heading).is_some() => pairs = exposition::pairs(heading.as_bytes(), limits)?,
        Some(heading) if !layout.has_instance_column() => pairs.push("instance", heading)?,
        Some(heading) if heading != name => pairs.push("column", heading)?,
        _ => {}
    }
    for (index, label) in &layout.labels {
        pairs.push(label, row.cell(*index))?;
    }
    pairs.push(NAME_LABEL, name)?;
    Ok(pairs)
}
