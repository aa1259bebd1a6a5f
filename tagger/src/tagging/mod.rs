//! Finds the tags whose conditions hold at a step, in the detector's episodes and in what is known about the input.

mod facts;
mod from_episodes;
