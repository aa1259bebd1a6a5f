//! Replaces each `${name}` in an expression by the selector, or the other signal's expression, of that name.

use sigtag_proto::suggestion;

use super::read::Draft;
use crate::promql::Query;

/// Far more than an expression may have. It stops references that double at each level before they fill the memory.
const MAX_BYTES: usize = 1 << 16;

/// `path` is the chain of names that led to `text`, which begins with the signal's own.
pub(super) fn expand<'a>(text: &'a str, draft: &'a Draft, path: &mut Vec<&'a str>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, inside)| Some((before, inside.split_once('}')?)))
    {
        expanded.push_str(before);
        // In `label_replace`, the same notation stands for a group of the regular expression.
        let is_group = name.bytes().all(|byte| byte.is_ascii_digit()) || text.contains(&format!("<{name}>"));
        expanded.push_str(&if is_group { format!("${{{name}}}") } else { resolve(name, draft, path)? });
        if expanded.len() > MAX_BYTES {
            return Err(format!("with its references filled in, the expression is longer than {MAX_BYTES} bytes"));
        }
        rest = after;
    }
    Ok(expanded + rest)
}

fn resolve<'a>(name: &'a str, draft: &'a Draft, path: &mut Vec<&'a str>) -> Result<String, String> {
    if path.contains(&name) {
        return Err(format!("it refers to itself: {} -> {name}", path.join(" -> ")));
    }
    let (text, is_signal) = match (draft.selectors.get(name), draft.signals.get(name)) {
        (Some((_, selector)), _) => (selector.as_ref(), false),
        (None, Some((_, signal))) => (signal.as_ref().and_then(|signal| signal.expr.as_ref()), true),
        (None, None) => {
            let known = draft.selectors.keys().chain(draft.signals.keys());
            return Err(format!("there is no selector or signal `{name}`{}", suggestion(name, known)));
        }
    };
    let text = text.ok_or_else(|| format!("`{name}` has no PromQL that could stand in its place"))?;
    path.push(name);
    let mut expanded = expand(text.trim_end(), draft, path)?;
    path.pop();
    // A comment runs to the end of its line, and must not swallow what follows the reference.
    if expanded.rsplit('\n').next().is_some_and(|last_line| last_line.contains('#')) {
        expanded.push('\n');
    }
    // Without parentheses, the operators around the reference could bind more tightly than the one inside it.
    let has_operator = is_signal && Query::parse(&expanded).is_ok_and(|query| query.is_operation());
    Ok(if has_operator { format!("({expanded})") } else { expanded })
}
