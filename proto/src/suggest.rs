//! Helps with a mistyped name.

/// "; did you mean `x`?" for the known name nearest to `wrong`, or nothing when none is near.
pub fn suggestion<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    let scored = known.into_iter().map(|name| (strsim::normalized_damerau_levenshtein(wrong, name.as_ref()), name));
    let nearest = scored.filter(|(similarity, _)| *similarity >= 0.5).max_by(|left, right| left.0.total_cmp(&right.0));
    nearest.map(|(_, name)| format!("; did you mean `{}`?", name.as_ref())).unwrap_or_default()
}
