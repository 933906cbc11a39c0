//! Parses Mongo shell syntax and Extended JSON, straight to raw BSON.
//!
//! One grammar covers both. Each rule appends a value's bytes and returns its type, which is then
//! patched into the field's header. A `{"$oid": …}` wrapper or a constructor's arguments are first
//! parsed like any other document, and then replaced by the value that they stand for.

mod constructors;
mod dates;
mod extended;
mod hints;
mod literals;
mod scalars;

use chrono::{DateTime, Utc};

pub use dates::parse as date;

use super::{Doc, Kind, MAX_DEPTH, OwnedValue, build};

/// What `Today()`, `Ago()` and `new Date()` are relative to.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub now: DateTime<Utc>,
    pub zone: chrono_tz::Tz,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{what}; {fix}")]
pub struct SyntaxError {
    /// In bytes from the start of the text, on a character boundary.
    pub offset: usize,
    pub what: String,
    pub fix: String,
}

/// Parses a text that is one value. A `clock` marks it as a query: relative dates work, and
/// `{"$regex": …, "$options": …}` stays an operator.
pub fn value(text: &str, clock: Option<Clock>) -> Result<OwnedValue, SyntaxError> {
    let mut bytes = Vec::new();
    let kind = Parser::new(text, &mut bytes, clock).whole().map_err(|error| *error)?;
    Ok(OwnedValue { kind, bytes })
}

/// Appends the one value that `text` holds. On an error, `out` is as it was.
pub fn value_into(out: &mut Vec<u8>, text: &str) -> Result<Kind, SyntaxError> {
    let start = out.len();
    Parser::new(text, out, None)
        .whole()
        .map_err(|error| *error)
        .inspect_err(|_| out.truncate(start))
}

/// Appends the document that `text` starts with, and returns its length there.
pub fn first_document(out: &mut Vec<u8>, text: &str) -> Result<usize, SyntaxError> {
    let (start, mut parser) = (out.len(), Parser::new(text, out, None));
    let error = match parser.value() {
        Ok(Kind::EmbeddedDocument) => return Ok(parser.at),
        Ok(_) => problem("this value is not a document", r#"write one, such as {"name": 1}"#).at(0),
        Err(error) => error,
    };
    out.truncate(start);
    Err(*error)
}

/// Appends a decimal, if one holds this number exactly.
pub fn decimal_into(out: &mut Vec<u8>, text: &str) -> Option<Kind> {
    scalars::decimal(out, text).ok()
}

/// The error is boxed so that success, which is all that matters for speed, fits in registers.
type Parsed<T> = Result<T, Box<SyntaxError>>;

/// An error that does not know its place yet.
struct Problem {
    what: String,
    fix: String,
}

#[cold]
fn problem(what: impl Into<String>, fix: impl Into<String>) -> Problem {
    Problem { what: what.into(), fix: fix.into() }
}

impl Problem {
    #[cold]
    fn at(self, offset: usize) -> Box<SyntaxError> {
        Box::new(SyntaxError { offset, what: self.what, fix: self.fix })
    }
}

struct Parser<'a> {
    text: &'a str,
    /// Always on a character boundary.
    at: usize,
    out: &'a mut Vec<u8>,
    /// Holds a wrapper or arguments while their value takes their place in `out`.
    scratch: Vec<u8>,
    clock: Option<Clock>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, out: &'a mut Vec<u8>, clock: Option<Clock>) -> Self {
        Self { text, at: 0, out, scratch: Vec::new(), clock, depth: 0 }
    }

    fn whole(mut self) -> Parsed<Kind> {
        let kind = self.value()?;
        self.eat(b';');
        match self.next_token() {
            None => Ok(kind),
            Some(_) => Err(self.unexpected("the end of the text")),
        }
    }

    fn value(&mut self) -> Parsed<Kind> {
        match self.next_token() {
            Some(quote @ (b'"' | b'\'')) => {
                let start = self.open_length();
                self.string(quote)?;
                self.close_string(start);
                Ok(Kind::String)
            }
            Some(b'0'..=b'9' | b'-' | b'+' | b'.') => self.number(),
            Some(b'{') => self.document(),
            Some(b'[') => self.list(b']', Self::value).map(|()| Kind::Array),
            Some(b'/') if !self.rest().starts_with("/*") => self.regex(),
            _ => self.word_value(),
        }
    }

    fn document(&mut self) -> Parsed<Kind> {
        let (offset, start) = (self.at, self.out.len());
        let mut maybe_wrapper = false;
        self.sequence(b'}', |parser| {
            let name = parser.out.len();
            parser.key()?;
            maybe_wrapper |= parser.out[name] == b'$';
            if !parser.eat(b':') {
                return Err(parser.unexpected("`:`"));
            }
            parser.value()
        })?;
        if maybe_wrapper
            && let Some(wrapper) = extended::find(Doc::new(&self.out[start..]), self.clock)
        {
            return self.replace(start, offset, |out, doc| wrapper.convert(out, doc));
        }
        Ok(Kind::EmbeddedDocument)
    }

    /// Parses an array, or arguments as an array.
    fn list(&mut self, close: u8, item: impl Fn(&mut Self) -> Parsed<Kind>) -> Parsed<()> {
        let mut index = 0u32;
        self.sequence(close, |parser| {
            parser.out.extend_from_slice(itoa::Buffer::new().format(index).as_bytes());
            parser.out.push(0);
            index += 1;
            item(parser)
        })
    }

    /// Parses from an opening bracket through `close`. `field` appends each name and value.
    fn sequence(
        &mut self,
        close: u8,
        mut field: impl FnMut(&mut Self) -> Parsed<Kind>,
    ) -> Parsed<()> {
        if self.depth == MAX_DEPTH {
            let what = format!("this is nested deeper than the limit of {MAX_DEPTH} levels");
            return Err(problem(what, "flatten it").at(self.at));
        }
        self.depth += 1;
        self.at += 1;
        let start = self.open_length();
        while !self.eat(close) {
            let header = self.out.len();
            self.out.push(0);
            self.out[header] = field(self)? as u8;
            if !self.eat(b',') && self.peek() != Some(close) {
                return Err(self.unexpected(&format!("`,` or `{}`", char::from(close))));
            }
        }
        self.out.push(0);
        self.set_length(start, self.out.len() - start);
        self.depth -= 1;
        Ok(())
    }

    #[inline]
    fn key(&mut self) -> Parsed<()> {
        if let Some(quote @ (b'"' | b'\'')) = self.peek() {
            self.quoted_name(quote)?;
        } else {
            let word = self.word();
            if word.is_empty() {
                return Err(self.unexpected("a field name"));
            }
            self.out.extend_from_slice(word.as_bytes());
        }
        self.out.push(0);
        Ok(())
    }

    /// Parses a keyword or a constructor call.
    fn word_value(&mut self) -> Parsed<Kind> {
        let offset = self.at;
        match self.word() {
            "" => Err(self.unexpected("a value")),
            "true" => Ok(build::put(self.out, Kind::Boolean, [1])),
            "false" => Ok(build::put(self.out, Kind::Boolean, [0])),
            "null" => Ok(Kind::Null),
            "undefined" => Ok(Kind::Undefined),
            "NaN" => Ok(scalars::double(self.out, f64::NAN)),
            "Infinity" => Ok(scalars::double(self.out, f64::INFINITY)),
            "new" => {
                self.next_token();
                let name = self.word();
                self.call(name, offset)
            }
            name => self.call(name, offset),
        }
    }

    fn call(&mut self, name: &str, offset: usize) -> Parsed<Kind> {
        if self.next_token() != Some(b'(') {
            return match name {
                "MinKey" => Ok(Kind::MinKey),
                "MaxKey" => Ok(Kind::MaxKey),
                _ => Err(hints::bare_word(&self.text[offset..]).at(offset)),
            };
        }
        let constructor = constructors::find(name).map_err(|problem| problem.at(offset))?;
        let (start, clock) = (self.out.len(), self.clock);
        let argument = if constructor.takes_digits() { Self::digits } else { Self::value };
        self.list(b')', argument)?;
        self.replace(start, offset, |out, arguments| constructor.call(out, arguments, clock))
    }

    /// Replaces the document at `start` in the output with the value that `convert` makes of it.
    fn replace(
        &mut self,
        start: usize,
        offset: usize,
        convert: impl FnOnce(&mut Vec<u8>, Doc) -> Result<Kind, Problem>,
    ) -> Parsed<Kind> {
        self.scratch.clear();
        self.scratch.extend_from_slice(&self.out[start..]);
        self.out.truncate(start);
        convert(self.out, Doc::new(&self.scratch)).map_err(|problem| problem.at(offset))
    }

    /// Leaves room for a length that is not known yet.
    fn open_length(&mut self) -> usize {
        self.out.extend_from_slice(&[0; 4]);
        self.out.len() - 4
    }

    fn set_length(&mut self, start: usize, length: usize) {
        self.out[start..start + 4].copy_from_slice(&(length as u32).to_le_bytes());
    }

    fn close_string(&mut self, start: usize) {
        self.out.push(0);
        self.set_length(start, self.out.len() - start - 4);
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// Takes a name, which may be dotted, or empty.
    fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let word = &rest[..rest.find(|letter| !is_word(letter)).unwrap_or(rest.len())];
        self.at += word.len();
        word
    }

    /// Takes the next token if it is `wanted`.
    #[inline]
    fn eat(&mut self, wanted: u8) -> bool {
        let found = self.next_token() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    /// Skips blanks and comments, and returns the first byte after them.
    #[inline]
    fn next_token(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                b'/' | 0x80.. if self.skip_comment_or_wide_blank() => {}
                byte => return Some(byte),
            }
        }
    }

    /// Text pasted from a web page or saved on Windows holds no-break spaces and byte-order marks.
    #[cold]
    fn skip_comment_or_wide_blank(&mut self) -> bool {
        let rest = self.rest();
        let after = if rest.starts_with("//") {
            rest.split_once('\n').unwrap_or_default().1
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.split_once("*/").map_or(rest, |(_, after)| after)
        } else {
            rest.trim_start_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}".contains(c))
        };
        self.at += rest.len() - after.len();
        after.len() < rest.len()
    }

    #[cold]
    fn unexpected(&self, wanted: &str) -> Box<SyntaxError> {
        hints::unexpected(self.rest(), wanted).at(self.at)
    }
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$' | '.')
}

#[cfg(test)]
mod tests;
