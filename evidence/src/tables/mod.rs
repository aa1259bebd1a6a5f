//! A cluster's state as Arrow tables, for SQL and for the files that keep older rows.

mod columns;
mod filter;
mod findings;
mod history;
mod records;
pub mod spans;
mod table;

pub(crate) use self::columns::Cells;
pub use self::filter::Filter;
pub use self::records::RecordTable;
pub use self::table::{Table, page, rows};
