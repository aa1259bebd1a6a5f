//! Execution plans: the slow log's two encodings, and the table that TiDB prints for them.

use std::sync::LazyLock;

use base64::Engine;
use prost::Message;
use sigtag_formats::rejection::malformed;
use sigtag_formats::scan;
use sigtag_formats::utf8::utf8;
use sigtag_proto::{PlanOperator, Reason, Rejection};

/// Above the size at which TiDB itself discards a plan.
const MAX_BYTES: usize = 2 << 20;
const MAX_OPERATORS: usize = 256;

/// Operator types by the number that the text encoding gives them, from 1.
const TYPES: &str = "Selection Set Projection Aggregation StreamAgg HashAgg Show Join Union TableScan MemTableScan \
    UnionScan IndexScan Sort TopN Limit HashJoin MergeJoin IndexJoin IndexMergeJoin IndexHashJoin Apply MaxOneRow \
    Exists TableDual SelectLock Insert Update Delete IndexLookUp TableReader IndexReader Window TiKVSingleGather \
    IndexMerge Point_Get ShowDDLJobs Batch_Point_Get ClusterMemTableReader DataSource LoadData TableSample \
    TableFullScan TableRangeScan TableRowIDScan IndexFullScan IndexRangeScan ExchangeReceiver ExchangeSender \
    CTEFullScan CTE CTETable PartitionUnion Shuffle ShuffleReceiver Foreign_Key_Check Foreign_Key_Cascade Expand \
    ImportInto ScalarSubQuery LocalIndexLookUp IndexOnlyJoin";

/// Reads a plan in any of its forms. One that TiDB discarded, or in a form that we do not know, has no operators.
pub fn decode(value: &str) -> Result<Vec<PlanOperator>, Rejection> {
    let argument = |function: &str| Some(value.strip_prefix(function)?.trim_matches(['(', ')', '\'']));
    if let Some(encoded) = argument("tidb_decode_plan") {
        let text = decompress(encoded)?;
        Ok(utf8(&text).lines().filter_map(encoded_row).take(MAX_OPERATORS).collect())
    } else if let Some(encoded) = argument("tidb_decode_binary_plan") {
        // prost bounds the depth of the tree.
        let plan = ExplainData::decode(decompress(encoded)?.as_slice()).map_err(|_| damaged())?;
        let mut operators = Vec::new();
        for root in plan.main.into_iter().chain(plan.ctes).chain(plan.subqueries) {
            flatten(root, 0, plan.with_runtime_stats, &mut operators);
        }
        Ok(operators)
    } else {
        Ok(value.lines().filter_map(printed_row).take(MAX_OPERATORS).collect())
    }
}

fn damaged() -> Rejection {
    malformed("a slow query's plan is damaged; the rest of the entry was kept")
}

fn decompress(encoded: &str) -> Result<Vec<u8>, Rejection> {
    if encoded == "[discard]" || encoded.is_empty() {
        return Ok(Vec::new());
    }
    let compressed = base64::engine::general_purpose::STANDARD.decode(encoded).map_err(|_| damaged())?;
    if snap::raw::decompress_len(&compressed).map_err(|_| damaged())? > MAX_BYTES {
        let cause = format_args!("a slow query's plan is larger than the limit of {MAX_BYTES} bytes");
        return Err(Rejection::new(Reason::OverLimit, cause));
    }
    snap::raw::Decoder::new().decompress_vec(&compressed).map_err(|_| damaged())
}

/// As `split('\t')`, which is slow for cells as short as these.
fn cells(row: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(row);
    std::iter::from_fn(move || {
        let text = rest?;
        let split = scan::split_near(b'\t', text);
        rest = split.map(|(_, after)| after);
        Some(split.map_or(text, |(cell, _)| cell))
    })
}

fn encoded_row(row: &str) -> Option<PlanOperator> {
    static NUMBERED: LazyLock<Vec<&str>> = LazyLock::new(|| TYPES.split(' ').collect());
    let mut cells = cells(row);
    let depth = cells.next()?.parse().ok()?;
    let number: usize = cells.next()?.split('_').next()?.parse().ok()?;
    let operator = number.checked_sub(1).and_then(|index| NUMBERED.get(index).copied()).unwrap_or("Unknown");
    let task = match cells.next()? {
        "0" => "root",
        "1_0" => "cop[tikv]",
        "1_1" => "cop[tiflash]",
        "1_2" => "cop[tidb]",
        _ => "cop",
    };
    Some(with_cells(depth, operator, task, cells))
}

fn printed_row(row: &str) -> Option<PlanOperator> {
    let mut cells = cells(row.strip_prefix('\t').unwrap_or(row));
    let name = cells.next()?;
    let (tree, name) = name.split_at(name.find(|letter: char| letter.is_ascii_uppercase())?);
    let task = cells.next()?.trim_ascii();
    Some(with_cells(tree.chars().count() as u32 / 2, without_id(name), task, cells))
}

/// `cells` are the estimated rows, the operator info and, if the statement ran, the actual rows.
fn with_cells<'a>(depth: u32, operator: &str, task: &str, cells: impl Iterator<Item = &'a str>) -> PlanOperator {
    let mut cells = cells.map(str::trim_ascii);
    let rows = |cell: Option<&str>| cell?.parse().ok().filter(|rows: &f64| rows.is_finite());
    let (estimated_rows, info, actual_rows) =
        (rows(cells.next()), cells.next().unwrap_or_default(), rows(cells.next()));
    PlanOperator { depth, operator: operator.into(), task: task.into(), estimated_rows, actual_rows, info: info.into() }
}

/// `IndexRangeScan` for `IndexRangeScan_8(Build)`.
fn without_id(name: &str) -> &str {
    let end = name.find(|letter: char| !letter.is_ascii_alphabetic() && letter != '_').unwrap_or(name.len());
    name[..end].trim_end_matches('_')
}

fn flatten(node: Operator, depth: u32, ran: bool, operators: &mut Vec<PlanOperator>) {
    if operators.len() == MAX_OPERATORS {
        return;
    }
    let mut info = Vec::new();
    for scan in node.access_objects.into_iter().filter_map(|object| object.scan) {
        info.push(format!("table:{}", scan.table));
        info.extend((!scan.partitions.is_empty()).then(|| format!("partition:{}", scan.partitions.join(","))));
        info.extend(scan.indexes.iter().map(|index| format!("index:{}({})", index.name, index.columns.join(", "))));
    }
    info.extend((!node.info.is_empty()).then(|| String::from_utf8_lossy(&node.info).into_owned()));
    let word = |words: [&'static str; 3], index: i32| words.get(index as usize).copied().unwrap_or("unknown");
    let task = match node.task_type {
        ..=1 => "root".into(),
        task => {
            let store = word(["tidb", "tikv", "tiflash"], node.store_type.saturating_sub(1));
            format!("{}[{store}]", word(["cop", "batchCop", "mpp"], task - 2)).into()
        }
    };
    operators.push(PlanOperator {
        depth,
        operator: without_id(&node.name).into(),
        task,
        estimated_rows: Some(node.estimated_rows).filter(|rows| rows.is_finite()),
        actual_rows: ran.then_some(node.actual_rows as f64),
        info: info.join(", "),
    });
    for child in node.children {
        flatten(child, depth + 1, ran, operators);
    }
}

/// The parts of `tipb.ExplainData` that we read.
#[derive(Message)]
struct ExplainData {
    #[prost(message, optional, tag = "1")]
    main: Option<Operator>,
    #[prost(message, repeated, tag = "2")]
    ctes: Vec<Operator>,
    #[prost(bool, tag = "3")]
    with_runtime_stats: bool,
    #[prost(message, repeated, tag = "5")]
    subqueries: Vec<Operator>,
}

#[derive(Message)]
struct Operator {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    children: Vec<Operator>,
    #[prost(double, tag = "5")]
    estimated_rows: f64,
    #[prost(uint64, tag = "6")]
    actual_rows: u64,
    #[prost(int32, tag = "7")]
    task_type: i32,
    #[prost(int32, tag = "8")]
    store_type: i32,
    #[prost(message, repeated, tag = "9")]
    access_objects: Vec<AccessObject>,
    /// Not a string, because it quotes binary literals as they are.
    #[prost(bytes = "vec", tag = "10")]
    info: Vec<u8>,
}

#[derive(Message)]
struct AccessObject {
    #[prost(message, optional, tag = "1")]
    scan: Option<Scan>,
}

#[derive(Message)]
struct Scan {
    #[prost(string, tag = "2")]
    table: String,
    #[prost(message, repeated, tag = "3")]
    indexes: Vec<Index>,
    #[prost(string, repeated, tag = "4")]
    partitions: Vec<String>,
}

#[derive(Message)]
struct Index {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, repeated, tag = "2")]
    columns: Vec<String>,
}
