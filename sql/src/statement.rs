//! The text of a query, cut into statements that are short enough to plan.

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use sigtag_evidence::tables::Table;

use super::Error;

const SQL_BYTES: usize = 16 << 10;
/// Planning cannot be interrupted, and its time grows with the square of the length of a chain of operators.
const MOST_OPERATORS: usize = 1000;

/// Never empty.
#[derive(Debug, Clone)]
pub struct Statement(Vec<TokenWithSpan>);

impl Statement {
    pub fn split(sql: &str) -> Result<Vec<Self>, Error> {
        if sql.len() > SQL_BYTES {
            return Err(Error::TooComplex);
        }
        let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql.trim_start_matches('\u{feff}')).tokenize_with_location();
        let mut tokens = tokens.map_err(|error| Error::Syntax(error.to_string()))?;
        tokens.retain(|item| !matches!(item.token, Token::Whitespace(_)));
        // Long lists of constants cost little.
        let is_listed =
            |token: &Token| matches!(token, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_));
        if tokens.iter().filter(|item| !is_listed(&item.token)).count() > MOST_OPERATORS {
            return Err(Error::TooComplex);
        }
        let statements = tokens.split(|item| item.token == Token::SemiColon).filter(|tokens| !tokens.is_empty());
        Ok(statements.map(|tokens| Self(tokens.to_vec())).collect())
    }

    pub fn single(sql: &str) -> Result<Self, Error> {
        let [statement] = Self::split(sql)?.try_into().map_err(|_| Error::NotSingle)?;
        Ok(statement)
    }

    /// Its words, in lower case, and its signs and constants, all without their quotes.
    pub fn words(&self) -> Vec<String> {
        let text = |item: &TokenWithSpan| match &item.token {
            Token::Word(word) => word.value.to_lowercase(),
            Token::SingleQuotedString(text) => text.clone(),
            other => other.to_string(),
        };
        self.0.iter().map(text).collect()
    }

    /// Whether a keyword or a name, in lower case, passes `test`.
    pub(super) fn mentions(&self, test: impl Fn(&str) -> bool) -> bool {
        self.0.iter().any(|item| matches!(&item.token, Token::Word(word) if test(&word.value.to_lowercase())))
    }

    /// The highest `$n` in it.
    pub fn parameters(&self) -> usize {
        let number = |item: &TokenWithSpan| match &item.token {
            Token::Placeholder(name) => Some(position(name)? + 1),
            _ => None,
        };
        self.0.iter().filter_map(number).max().unwrap_or(0)
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..]) + self.words().iter().map(String::len).sum::<usize>()
    }

    /// A query, or the explanation of one. Listings of tables and columns become queries.
    pub(super) fn parse(&self, tables: &[Table]) -> Result<ast::Statement, Error> {
        let words = self.words();
        let listing = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["show", "tables"] => "SELECT table_name, description FROM information_schema.tables".to_owned(),
            ["show", "columns", "from" | "in", .., table] | ["describe" | "desc", .., table] => {
                let unknown = || Error::Invalid(format!("table '{table}' not found: SHOW TABLES lists them"));
                let table = tables.iter().find(|known| known.name().eq_ignore_ascii_case(table)).ok_or_else(unknown)?;
                let columns = "SELECT column_name, data_type, description FROM information_schema.columns";
                format!("{columns} WHERE table_name = '{table}' ORDER BY ordinal_position")
            }
            [first, ..] if WRITING.split(' ').any(|verb| verb == first) => return Err(Error::NotReadOnly),
            _ => return self.parse_query(),
        };
        Self::single(&listing)?.parse_query()
    }

    pub(super) fn parse_query(&self) -> Result<ast::Statement, Error> {
        let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens_with_locations(self.0.clone());
        let parsed = parser.parse_statement().and_then(|parsed| parser.expect_token(&Token::EOF).map(|_| parsed));
        let statement = parsed.map_err(|error| match error {
            ParserError::RecursionLimitExceeded => Error::TooComplex,
            ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => Error::Syntax(cause),
        })?;
        let explained = match &statement {
            ast::Statement::Explain { statement, .. } => statement,
            other => other,
        };
        if matches!(explained, ast::Statement::Query(_)) { Ok(statement) } else { Err(Error::NotReadOnly) }
    }
}

/// Only for the message: these get the same refusal whether or not the rest of them parses.
const WRITING: &str = "alter copy create delete drop grant insert merge reset set truncate update vacuum";

/// 0 for `$1`.
pub(super) fn position(name: &str) -> Option<usize> {
    usize::from(name.strip_prefix('$')?.parse::<u16>().ok()?).checked_sub(1)
}
