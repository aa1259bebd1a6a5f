//! Checks an agent's conclusion against the evidence. The same inputs give the same verdict, with every reason.

mod citations;
mod classes;
mod conclusion;
mod conform;
mod document;
mod guards;
mod review;
mod tags;
mod verdict;
mod verifier;
mod wording;

pub use self::conclusion::{ChosenClass, Citation, Classification, Conclusion, ListedTag, Word};
pub use self::document::{MAX_CONCLUSION_BYTES, ReadError};
pub use self::verdict::{Failure, Rule, Verdict};
pub use self::verifier::{verify, verify_live};
