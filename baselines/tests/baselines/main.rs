//! The detector's behaviour, as stories on simulated time.

mod episodes;
mod peers;
mod seasons;
mod storage;
mod support;
