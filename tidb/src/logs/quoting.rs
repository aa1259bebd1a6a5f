//! Follows a statement's quotes from line to line, since a line within a literal may look like anything.

const ARGUMENTS: &str = "[arguments: ";

/// Where the text of a statement so far has ended.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Quoting {
    #[default]
    Outside,
    /// Within this kind of quotes.
    Quoted(u8),
    Comment,
    /// The arguments of a prepared statement, which are not quoted as SQL.
    Arguments,
}

impl Quoting {
    /// Reads one more line. Returns false if a word comes straight after a closing quote, as it does when the quotes
    /// of two statements are paired with each other. Only a statement that `is_previous` may end without a `;`.
    pub fn read(&mut self, line: &str, is_previous: bool) -> bool {
        let (mut rest, mut is_plausible) = (line.as_bytes(), true);
        while let Some(after) = self.next_change(rest) {
            is_plausible &= *self != Self::Outside || !after.first().is_some_and(u8::is_ascii_alphanumeric);
            rest = after;
        }
        let ends_list = line.ends_with("];") || (is_previous && line.ends_with(']'));
        let ends_arguments = || ends_list && (*self == Self::Arguments || line.contains(ARGUMENTS));
        if *self != Self::Outside && (is_cut(line) || ends_arguments()) {
            *self = Self::Outside;
        }
        is_plausible
    }

    /// Moves on to the next state, and gives the text from there.
    fn next_change<'a>(&mut self, mut rest: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            let at = match *self {
                Self::Outside => {
                    rest.iter().position(|byte| matches!(byte, b'\'' | b'"' | b'`' | b'/' | b'-' | b'#' | b'['))?
                }
                Self::Quoted(b'`') => memchr::memchr(b'`', rest)?,
                Self::Quoted(quote) => memchr::memchr2(quote, b'\\', rest)?,
                Self::Comment => memchr::memchr(b'*', rest)?,
                Self::Arguments => return None,
            };
            let (state, length) = match (*self, &rest[at..]) {
                (Self::Outside, [b'#', ..] | [b'-', b'-'] | [b'-', b'-', b' ' | b'\t', ..]) => return None,
                (Self::Outside, [quote @ (b'\'' | b'"' | b'`'), ..]) => (Self::Quoted(*quote), 1),
                (Self::Outside, [b'/', b'*', ..]) => (Self::Comment, 2),
                (Self::Outside, text) if text.starts_with(ARGUMENTS.as_bytes()) => (Self::Arguments, 1),
                (Self::Quoted(_), [b'\\', ..]) => (*self, 2),
                (Self::Quoted(_), _) => (Self::Outside, 1),
                (Self::Comment, [b'*', b'/', ..]) => (Self::Outside, 2),
                _ => (*self, 1),
            };
            rest = rest.get(at + length..)?;
            if std::mem::replace(self, state) != state {
                return Some(rest);
            }
        }
    }
}

/// Whether the line ends with `(len:5000)`, which TiDB puts where it cuts a statement.
pub fn is_cut(line: &str) -> bool {
    let length = line.strip_suffix(';').unwrap_or(line).strip_suffix(')');
    length.is_some_and(|length| length.trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with("(len:"))
}
