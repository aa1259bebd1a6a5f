//! The functions that a query may call. It is a list of what is allowed, so that a new DataFusion adds nothing unseen.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::compute::{cast, concat};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::{
    AggregateUDF, ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    SimpleScalarUDF, TypeSignature, Volatility,
};

use super::{Error, stopping, work};

/// The largest text or list that a function may build.
pub const VALUE_BYTES: usize = 64 << 10;
/// What an item of a list counts for at least.
pub const ITEM_BYTES: usize = 16;

/// Their result is no larger than their largest argument, give or take a small constant.
const SHRINKING: &str = "abs acos asin atan atan2 cbrt ceil cos degrees exp floor gcd isnan iszero lcm ln log log10 log2 \
    nanvl pi power radians random round signum sin sqrt tan trunc \
    arrow_typeof coalesce get_field greatest least nullif nvl nvl2 \
    current_date current_time date_bin date_part date_trunc from_unixtime make_date now to_date to_local_time \
    to_timestamp to_timestamp_micros to_timestamp_millis to_timestamp_nanos to_timestamp_seconds to_unixtime \
    ascii btrim character_length chr contains ends_with initcap left lower ltrim md5 octet_length regexp_count \
    regexp_like reverse right rtrim split_part starts_with strpos substr substr_index to_hex upper \
    array_distinct array_element array_has array_has_all array_has_any array_length array_max array_min \
    array_position array_remove array_slice array_sort cardinality empty";
/// PostgreSQL's names for some of them.
const ALIASES: [(&str, &str); 2] = [("ceil", "ceiling"), ("signum", "sign")];

/// Their result is about as large as their arguments together.
pub const JOINING: [&str; 6] = ["array_append", "array_concat", "array_prepend", "concat", "make_array", "overlay"];

const AGGREGATES: &str = "approx_distinct approx_median array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count \
    covar_pop covar_samp first_value grouping last_value max median min percentile_cont regr_avgx regr_avgy regr_count \
    regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy stddev stddev_pop string_agg sum var var_pop";

/// For a function whose result can be of any size: an upper bound on it, from its arguments as text.
pub fn estimate(name: &str) -> Option<fn(&[&str]) -> usize> {
    fn count(text: &str) -> usize {
        text.parse().unwrap_or(0)
    }
    fn longest(arguments: &[&str]) -> usize {
        arguments.iter().map(|argument| argument.len()).max().unwrap_or(0)
    }
    Some(match name {
        "repeat" => |args| args[0].len().saturating_mul(count(args[1])),
        "lpad" | "rpad" => |args| count(args[1]).saturating_mul(4),
        "replace" => |args| args[0].len() + args[0].matches(args[1]).count() * args[2].len(),
        "regexp_replace" => |args| {
            let places = if args.get(3).is_some_and(|flags| flags.contains('g')) { args[0].len() + 1 } else { 1 };
            args[0].len() * (1 + args[2].matches(['\\', '$']).count()) + places * args[2].len()
        },
        "regexp_match" => |args| (args[0].len() + ITEM_BYTES) * args[1].matches('(').count().max(1),
        "string_to_array" => |args| args[0].len() + args[0].split(args[1]).count() * ITEM_BYTES,
        "array_to_string" => |args| args[0].len() + args[0].split(',').count() * 2 * longest(&args[1..]),
        "concat_ws" => |args| args.iter().map(|part| part.len() + args[0].len()).sum(),
        "translate" | "quote_ident" => |args| args[0].len() * 4,
        // Two characters of a format can stand for a whole date.
        "to_char" => |args| args[1].len() * 20,
        _ => return None,
    })
}

pub fn scalar_functions() -> Vec<Arc<ScalarUDF>> {
    let mut functions = Vec::new();
    for function in SessionStateDefaults::default_scalar_functions() {
        if let Some((_, alias)) = ALIASES.iter().find(|(name, _)| *name == function.name()) {
            functions.push(Arc::new((*function).clone().with_aliases([*alias])));
        } else if estimate(function.name()).is_some() || work::SEARCHING.contains(&function.name()) {
            functions.push(Arc::new(capped(function)));
        } else if SHRINKING.split(' ').chain(JOINING).any(|name| name == function.name()) {
            functions.push(function);
        }
    }
    functions
}

pub fn aggregate_functions() -> Vec<Arc<AggregateUDF>> {
    let mut functions = SessionStateDefaults::default_aggregate_functions();
    functions.retain(|function| AGGREGATES.split(' ').any(|name| name == function.name()));
    functions
}

/// `function`, refusing what would be over [`VALUE_BYTES`] before it builds it, and stopping when its client has gone.
pub fn capped(function: Arc<ScalarUDF>) -> ScalarUDF {
    Capped(function).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Capped(Arc<ScalarUDF>);

impl ScalarUDFImpl for Capped {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        stopping::check()?;
        let (estimate, steps) = (estimate(self.name()), work::of_function(self.name()));
        let rows = each_row(&call.args, |row| (estimate.map_or(0, |bytes| bytes(row)), steps(row)))?;
        if rows.iter().any(|(bytes, _)| *bytes > VALUE_BYTES) {
            return Err(Error::HugeValues.into());
        }
        let length = work::rows_between_checks(rows.iter().map(|(_, steps)| *steps))?;
        if length >= rows.len() {
            return self.0.invoke_with_args(call);
        }
        let part = |start| {
            stopping::check()?;
            let number_rows = length.min(rows.len() - start);
            let sliced = |argument: &ColumnarValue| match argument {
                ColumnarValue::Array(column) => ColumnarValue::Array(column.slice(start, number_rows)),
                constant => constant.clone(),
            };
            let args = call.args.iter().map(sliced).collect();
            self.0.invoke_with_args(ScalarFunctionArgs { args, number_rows, ..call.clone() })?.into_array(number_rows)
        };
        let parts = (0..rows.len()).step_by(length).map(part).collect::<Result<Vec<_>>>()?;
        Ok(ColumnarValue::Array(concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?))
    }
}

/// Calls `of` with each row's arguments as text. A null is empty, and constants alone make one row.
fn each_row<T>(arguments: &[ColumnarValue], of: impl Fn(&[&str]) -> T) -> Result<Vec<T>> {
    let columns = ColumnarValue::values_to_arrays(arguments)?;
    let columns = columns.iter().map(|column| cast(column, &DataType::Utf8)).collect::<Result<Vec<_>, _>>()?;
    let mut cells: Vec<_> = columns.iter().map(|column| column.as_string::<i32>().iter()).collect();
    let mut row = Vec::new();
    let next = |_| {
        row.clear();
        row.extend(cells.iter_mut().map(|column| column.next().flatten().unwrap_or_default()));
        of(&row)
    };
    Ok((0..columns.first().map_or(1, |column| column.len())).map(next).collect())
}

/// A function of any arguments that gives a short text or null.
pub fn lookup(name: &str, answer: impl Fn(&[&str]) -> Option<String> + Send + Sync + 'static) -> ScalarUDF {
    let call = move |arguments: &[ColumnarValue]| {
        let mut answers = each_row(arguments, &answer)?;
        if arguments.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            return Ok(ColumnarValue::Scalar(ScalarValue::Utf8(answers.remove(0))));
        }
        Ok(ColumnarValue::Array(Arc::new(StringArray::from(answers))))
    };
    let signature = Signature::one_of(vec![TypeSignature::Nullary, TypeSignature::VariadicAny], Volatility::Stable);
    SimpleScalarUDF::new_with_signature(name, signature, DataType::Utf8, Arc::new(call)).into()
}
