//! Parses the expressions of `\set` and `\if`, by precedence climbing.

use flushlab_schema::Value;

use super::functions;
use crate::Expr;
use crate::error::{Refusal, Result, excerpt, mistake, over_limit};
use crate::expr::{Cast, Function, Kind, Typed};
use crate::limits::DEEPEST_NESTING;
use crate::variables::{Variables, name_at};

// How tightly operators bind. OR is 1, and AND is 2.
const NOT: u8 = 3;
const IS: u8 = 4;
const COMPARISON: u8 = 5;
const BITWISE: u8 = 6;
const SIGN: u8 = 9;

pub(super) fn parse(text: &str, variables: &mut Variables) -> Result<Typed> {
    let mut parser = Parser { rest: text.trim_ascii_start(), variables, nesting: 0 };
    let (typed, _) = parser.expression(0)?;
    if parser.rest.is_empty() { Ok(typed) } else { Err(parser.unexpected()) }
}

/// A variable, as an expression reads it.
pub(super) fn variable(name: &str, variables: &mut Variables) -> Result<Typed> {
    let Typed { expr, kind } = variables.read(name);
    match kind {
        Kind::Timestamp => Err(mistake(format_args!("`{name}` holds a timestamp, not a number"))),
        Kind::Text | Kind::Mixed => Ok(match expr.cast(Cast::ParseVariable) {
            Expr::Constant(value) => literal(value),
            expr => Kind::Mixed.of(expr),
        }),
        _ => Ok(kind.of(expr)),
    }
}

fn literal(value: Value) -> Typed {
    let typed = Typed::constant(value);
    match typed.kind {
        Kind::BigInt => Kind::Integer.of(typed.expr),
        Kind::Numeric => Kind::Double.of(typed.expr),
        _ => typed,
    }
}

struct Parser<'a> {
    rest: &'a str,
    variables: &'a mut Variables,
    nesting: usize,
}

/// An expression, and the depth of its tree.
type Parsed = (Typed, usize);

impl<'a> Parser<'a> {
    /// Takes the operators that bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Parsed> {
        self.nesting = checked(self.nesting + 1)?;
        let (mut left, mut depth) = self.operand()?;
        let mut previous = 0;
        loop {
            checked(depth)?;
            let operator = self.peek().to_ascii_lowercase();
            let precedence = match operator.as_str() {
                "or" => 1,
                "and" => 2,
                "is" | "isnull" | "notnull" => IS,
                "=" | "<>" | "!=" | "<" | "<=" | ">" | ">=" => COMPARISON,
                "|" | "#" | "&" | "<<" | ">>" => BITWISE,
                "+" | "-" => 7,
                "*" | "/" | "%" => 8,
                _ => break,
            };
            if precedence <= floor {
                break;
            }
            if precedence == COMPARISON && previous == COMPARISON {
                return Err(self.unexpected());
            }
            previous = precedence;
            self.advance();
            if precedence == IS {
                left = self.test(&operator, left)?;
            } else {
                let (right, right_depth) = self.expression(precedence)?;
                left = functions::binary(&operator, left, right)?;
                depth = depth.max(right_depth);
            }
            depth += 1;
        }
        self.nesting -= 1;
        Ok((left, depth))
    }

    fn test(&mut self, operator: &str, operand: Typed) -> Result<Typed> {
        let is_negated = operator == "notnull" || operator == "is" && self.accept("not");
        let wanted = match operator {
            "isnull" | "notnull" => None,
            _ if self.accept("null") => None,
            _ if self.accept("true") => Some(true),
            _ => self.expect("false").map(|()| Some(false))?,
        };
        Ok(Kind::Boolean.of(operand.expr.is(wanted).negated_if(is_negated)))
    }

    fn operand(&mut self) -> Result<Parsed> {
        let before = self.rest;
        let token = self.advance();
        let leaf = |value| Ok((literal(value), 1));
        match token.to_ascii_lowercase().as_str() {
            "null" => leaf(Value::Null),
            "true" => leaf(Value::Boolean(true)),
            "false" => leaf(Value::Boolean(false)),
            // Its magnitude alone is no bigint.
            "-" if self.accept("9223372036854775808") => leaf(Value::Integer(i64::MIN)),
            "+" => self.expression(SIGN),
            "-" => self.prefixed(SIGN, |it| functions::binary("-", literal(Value::Integer(0)), it)),
            "~" => {
                self.prefixed(BITWISE, |it| functions::binary("#", literal(Value::Integer(-1)), it))
            }
            "not" => self.prefixed(NOT, |operand| {
                let operand = functions::boolean(operand)?;
                Ok(Kind::Boolean.of(Expr::call(Function::Not, [operand])))
            }),
            "(" => {
                let inner = self.expression(0)?;
                self.expect(")").map(|()| inner)
            }
            "case" => self.case(),
            _ if token.len() > 1 && token.starts_with(':') => {
                Ok((variable(&token[1..], self.variables)?, 1))
            }
            _ if number_length(token) > 0 => leaf(number(token)?),
            name if !name_at(name).is_empty() && self.accept("(") => self.call(name),
            _ => {
                self.rest = before;
                Err(self.unexpected())
            }
        }
    }

    fn prefixed(&mut self, floor: u8, apply: fn(Typed) -> Result<Typed>) -> Result<Parsed> {
        let (operand, depth) = self.expression(floor)?;
        Ok((apply(operand)?, depth + 1))
    }

    /// A whole expression inside another, whose depth it raises.
    fn part(&mut self, depth: &mut usize) -> Result<Typed> {
        let (part, own_depth) = self.expression(0)?;
        *depth = (*depth).max(own_depth + 1);
        Ok(part)
    }

    fn case(&mut self) -> Result<Parsed> {
        let mut parts = Vec::new();
        let mut kind = Kind::Unknown;
        let mut depth = 1;
        self.expect("when")?;
        loop {
            parts.push(self.part(&mut depth)?.expr);
            self.expect("then")?;
            let result = self.part(&mut depth)?;
            kind = kind.either(result.kind);
            parts.push(result.expr);
            if !self.accept("when") {
                break;
            }
        }
        if self.accept("else") {
            let result = self.part(&mut depth)?;
            kind = kind.either(result.kind);
            parts.push(result.expr);
        }
        self.expect("end")?;
        Ok((kind.of(Expr::Case(parts.into()).folded()), depth))
    }

    fn call(&mut self, name: &str) -> Result<Parsed> {
        let mut arguments = Vec::new();
        let mut depth = 1;
        while !self.accept(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.part(&mut depth)?);
        }
        Ok((functions::call(name, arguments, self.variables)?, depth))
    }

    /// The next token, which is empty at the end.
    fn peek(&self) -> &'a str {
        let rest = self.rest;
        let length = match rest.as_bytes() {
            [] => 0,
            [b':', ..] => 1 + name_at(&rest[1..]).len(),
            [b'<', b'=' | b'>' | b'<', ..] | [b'>', b'=' | b'>', ..] | [b'!', b'=', ..] => 2,
            _ => number_length(rest).max(name_at(rest).len()).max(1),
        };
        &rest[..length]
    }

    fn advance(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_ascii_start();
        token
    }

    fn accept(&mut self, wanted: &str) -> bool {
        let is_next = self.peek().eq_ignore_ascii_case(wanted);
        if is_next {
            self.advance();
        }
        is_next
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.accept(wanted) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Refusal {
        match self.rest.trim_end() {
            "" => mistake("syntax error: the expression ends too early"),
            rest => mistake(format_args!("syntax error at {}", excerpt(rest))),
        }
    }
}

fn checked(depth: usize) -> Result<usize> {
    if depth > DEEPEST_NESTING {
        return Err(over_limit(DEEPEST_NESTING, "levels in an expression"));
    }
    Ok(depth)
}

/// The length of the number that starts this text, or 0.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let digits =
        |from: usize| from + bytes[from..].iter().take_while(|it| it.is_ascii_digit()).count();
    let whole = digits(0);
    let mantissa = if bytes.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
    match bytes[mantissa..] {
        _ if whole == 0 && mantissa <= 1 => 0,
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
            digits(mantissa + 2)
        }
        _ => mantissa,
    }
}

fn number(token: &str) -> Result<Value> {
    let value = if token.contains(['.', 'e', 'E']) {
        token.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
    } else {
        token.parse().ok().map(Value::Integer)
    };
    value.ok_or_else(|| mistake(format_args!("the number {} is out of range", excerpt(token))))
}
