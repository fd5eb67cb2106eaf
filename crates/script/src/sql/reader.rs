//! One statement's tokens, read through `sqlparser`.

use sqlparser::ast;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::Context;
use super::substitute::substitute;
use crate::error::{Refusal, Result, excerpt, mistake, over_limit, unsupported};
use crate::limits::{DEEPEST_NESTING, LONGEST_CLAUSE};
use crate::pgbench::Sql;

/// The words that PostgreSQL's statements start with. Any other is a slip of the pen.
const COMMANDS: &str = "abort alter analyse analyze begin call checkpoint close cluster comment commit \
    copy create deallocate declare delete discard do drop end execute explain fetch grant import \
    insert listen load lock merge move notify prepare reassign refresh reindex release reset revoke \
    rollback savepoint security select set show start table truncate unlisten update vacuum values \
    with (";

/// PostgreSQL cuts longer names short.
const LONGEST_NAME: usize = 63;

pub(crate) struct Reader {
    parser: Parser<'static>,
    /// In tokens.
    length: usize,
    line: u32,
}

impl Reader {
    pub(crate) fn new(sql: Sql<'_>, context: &mut Context<'_>) -> Result<Self> {
        let text = substitute(sql.text, context)?;
        context.budget.spend(text.len())?;
        let mut tokens = Tokenizer::new(&PostgreSqlDialect {}, &text)
            .tokenize_with_location()
            .map_err(|error| syntax_error(&error.to_string(), sql.line))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        check_shape(&tokens)?;
        let length = tokens.len();
        let parser = Parser::new(&PostgreSqlDialect {})
            .with_recursion_limit(2 * DEEPEST_NESTING)
            .with_tokens_with_locations(tokens);
        Ok(Self { parser, length, line: sql.line })
    }

    /// Whether these words and symbols, which spaces separate, come next.
    pub(crate) fn is_at(&self, phrase: &str) -> bool {
        self.has_at(self.parser.index(), phrase)
    }

    fn has_at(&self, start: usize, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(place, wanted)| {
            match &self.parser.token_at(start + place).token {
                Token::Word(word) => {
                    word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted)
                }
                Token::LParen => wanted == "(",
                Token::RParen => wanted == ")",
                Token::Comma => wanted == ",",
                Token::Eq => wanted == "=",
                _ => false,
            }
        })
    }

    pub(crate) fn accept(&mut self, phrase: &str) -> bool {
        let is_present = self.is_at(phrase);
        if is_present {
            phrase.split(' ').for_each(|_| self.parser.advance_token());
        }
        is_present
    }

    pub(crate) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.accept(phrase) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.parser.peek_token_ref().token == Token::EOF
    }

    pub(crate) fn finish(&self) -> Result<()> {
        if self.is_finished() { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Reads a part of the statement with one of the parser's own methods.
    pub(crate) fn parse<T>(
        &mut self,
        part: impl FnOnce(&mut Parser<'static>) -> Result<T, ParserError>,
    ) -> Result<T> {
        part(&mut self.parser).map_err(|error| match error {
            ParserError::RecursionLimitExceeded => too_deep(),
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
                syntax_error(&message, self.line)
            }
        })
    }

    pub(crate) fn statement(&mut self) -> Result<ast::Statement> {
        // The parser does not know these, and would call them syntax errors.
        for phrase in ["FOR NO KEY UPDATE", "FOR KEY SHARE", "BETWEEN SYMMETRIC"] {
            if (0..self.length).any(|place| self.has_at(place, phrase)) {
                return Err(unsupported(phrase));
            }
        }
        let statement = self.parse(Parser::parse_statement)?;
        if !self.is_finished() {
            let cause = format_args!("syntax error at {}", self.upcoming());
            return Err(mistake(cause).at(self.next_line()));
        }
        Ok(statement)
    }

    pub(crate) fn name(&mut self) -> Result<String> {
        identifier(&self.parse(Parser::parse_identifier)?)
    }

    pub(crate) fn table_name(&mut self) -> Result<String> {
        table_name(&self.parse(|parser| parser.parse_object_name(false))?)
    }

    /// Items between parentheses, with commas between them.
    pub(crate) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        loop {
            let line = self.next_line();
            items.push(item(self).map_err(|refusal| refusal.at(line))?);
            if !self.accept(",") {
                return self.expect(")").map(|()| items);
            }
        }
    }

    pub(crate) fn unknown_statement(&self) -> Refusal {
        if COMMANDS.split(' ').any(|command| self.is_at(command)) {
            return unsupported(self.upcoming());
        }
        mistake(format_args!("syntax error at {}", self.upcoming()))
    }

    /// A word that was not expected is most likely a clause outside the subset.
    pub(crate) fn unexpected(&self) -> Refusal {
        let refusal = match self.parser.peek_token_ref().token {
            Token::EOF => return mistake("syntax error: the statement ends too early"),
            Token::Word(_) | Token::LParen => unsupported(self.upcoming()),
            _ => mistake(format_args!("syntax error at {}", self.upcoming())),
        };
        refusal.at(self.next_line())
    }

    fn next_line(&self) -> u32 {
        self.line + self.parser.peek_token_ref().span.start.line.saturating_sub(1) as u32
    }

    /// The next token, and the few words after it.
    fn upcoming(&self) -> String {
        let tokens = (0..4).map(|place| (place, &self.parser.peek_nth_token_ref(place).token));
        let words =
            tokens.take_while(|(place, token)| *place == 0 || matches!(token, Token::Word(_)));
        excerpt(words.map(|(_, token)| token.to_string()).collect::<Vec<_>>().join(" "))
    }
}

/// The parser ends its messages with a place in the statement.
fn syntax_error(message: &str, first_line: u32) -> Refusal {
    let (message, place) = message.rsplit_once(" at Line: ").unwrap_or((message, "1"));
    let line = place.split(',').next().and_then(|line| line.parse::<u32>().ok()).unwrap_or(1);
    let message = message.replacen("Expected: ", "expected ", 1).replacen("found: ", "found ", 1);
    let message: String = message.replace("found EOF", "found its end").chars().take(200).collect();
    mistake(format_args!("syntax error: {message}")).at(first_line.saturating_add(line.max(1) - 1))
}

pub(super) fn too_deep() -> Refusal {
    over_limit(DEEPEST_NESTING, "levels in an expression")
}

/// Bounds the depth of the tree before it is built. The parser limits its own recursion, but builds
/// a chain of operators in a loop, and dropping or printing such a chain recurses.
fn check_shape(tokens: &[TokenWithSpan]) -> Result<()> {
    /// The present item of a list in parentheses, and the longest item of that list so far.
    #[derive(Default)]
    struct Level {
        tokens: usize,
        longest_inner: usize,
        longest: usize,
    }
    let mut outer: Vec<Level> = Vec::new();
    let mut level = Level::default();
    for TokenWithSpan { token, .. } in tokens {
        match token {
            Token::LParen if outer.len() == DEEPEST_NESTING => return Err(too_deep()),
            Token::LParen => outer.push(std::mem::take(&mut level)),
            Token::RParen => {
                let inner = level.longest;
                level = outer.pop().ok_or_else(|| mistake("syntax error at `)`"))?;
                level.tokens += 1;
                level.longest_inner = level.longest_inner.max(inner);
            }
            Token::Comma => level = Level { longest: level.longest, ..Level::default() },
            // These form chains across commas.
            Token::LBracket | Token::LBrace => return Err(unsupported("arrays")),
            Token::Word(word) if word.quote_style.is_none() && is_set_operator(&word.value) => {
                return Err(unsupported(word.value.to_ascii_uppercase()));
            }
            _ => level.tokens += 1,
        }
        level.longest = level.longest.max(level.tokens + level.longest_inner);
        if level.longest > LONGEST_CLAUSE {
            return Err(over_limit(LONGEST_CLAUSE, "tokens between two commas"));
        }
    }
    if outer.is_empty() {
        Ok(())
    } else {
        Err(mistake("syntax error: a parenthesis is never closed"))
    }
}

fn is_set_operator(word: &str) -> bool {
    ["union", "intersect", "except", "minus"].iter().any(|it| word.eq_ignore_ascii_case(it))
}

/// A name in PostgreSQL's spelling: in lower case, unless it is quoted.
pub(crate) fn identifier(ident: &ast::Ident) -> Result<String> {
    let ast::Ident { value, quote_style, span: _ } = ident;
    if value.len() > LONGEST_NAME {
        return Err(over_limit(LONGEST_NAME, "bytes in a name"));
    }
    match quote_style {
        None => Ok(value.to_ascii_lowercase()),
        Some('"') if !value.is_empty() => Ok(value.clone()),
        Some(_) => Err(mistake(format_args!("syntax error at {}", excerpt(value)))),
    }
}

pub(super) fn name_parts(name: &ast::ObjectName) -> Result<Vec<String>> {
    let part = |part: &ast::ObjectNamePart| match part {
        ast::ObjectNamePart::Identifier(ident) => identifier(ident),
        ast::ObjectNamePart::Function(_) => Err(unsupported("a computed name")),
    };
    name.0.iter().map(part).collect()
}

/// A name that stands alone or in this schema.
pub(super) fn name_within(schema: &str, name: &ast::ObjectName) -> Result<String> {
    match &name_parts(name)?[..] {
        [name] => Ok(name.clone()),
        [given, name] if given == schema => Ok(name.clone()),
        parts => Err(unsupported(format_args!("the qualified name {}", excerpt(parts.join("."))))),
    }
}

pub(super) fn table_name(name: &ast::ObjectName) -> Result<String> {
    name_within("public", name)
}
