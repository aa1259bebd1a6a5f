//! Reads JSON without copying it. One scanner serves two ways of walking a text.
//!
//! A `Cursor` reads in order and keeps nothing, for formats whose shape is known and whose size has no bound.
//! A [`Tape`] notes where every value lies, for objects whose kind shows only in keys that come in any order.

mod cursor;
mod tape;
mod values;

pub(crate) use self::cursor::{Cursor, unescape};
pub use self::tape::{Json, Tape};
pub use self::values::{each, name, string, time};
