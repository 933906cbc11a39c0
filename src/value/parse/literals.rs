//! Reads the tokens that spell out a value: strings, numbers and `/regex/` literals.

use super::{Parsed, Parser, hints, is_word, problem, scalars};
use crate::value::search::{append_start, first_of};
use crate::value::{Kind, build};

impl Parser<'_> {
    /// Appends the text between the quotes, unescaped.
    #[inline(always)]
    pub(super) fn string(&mut self, quote: u8) -> Parsed<()> {
        let opening = self.at;
        self.at += 1;
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            let Some(stop) = first_of([quote, b'\\'], rest) else {
                return Err(hints::unclosed_string(&self.text[opening..]).at(opening));
            };
            append_start(self.out, rest, stop);
            self.at += stop + 1;
            if rest[stop] == quote {
                return Ok(());
            }
            self.escape()?;
        }
    }

    /// Appends a quoted name, which may hold no zero byte.
    #[inline(always)]
    pub(super) fn quoted_name(&mut self, quote: u8) -> Parsed<()> {
        let rest = &self.text.as_bytes()[self.at + 1..];
        let Some(length) = first_of([quote, b'\\', 0], rest).filter(|&stop| rest[stop] == quote)
        else {
            return self.escaped_name(quote);
        };
        append_start(self.out, rest, length);
        self.at += length + 2;
        Ok(())
    }

    #[cold]
    fn escaped_name(&mut self, quote: u8) -> Parsed<()> {
        let (offset, start) = (self.at, self.out.len());
        self.string(quote)?;
        if self.out[start..].contains(&0) {
            let what = "a field name cannot hold a zero byte";
            return Err(problem(what, r"remove the \u0000 from it").at(offset));
        }
        Ok(())
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Parsed<()> {
        let backslash = self.at - 1;
        let Some(letter) = self.rest().chars().next() else { return Ok(()) };
        self.at += letter.len_utf8();
        let code = match letter {
            '"' | '\'' | '\\' | '/' => Some(letter.into()),
            '0' => Some(0),
            'b' => Some(8),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            'x' => self.hex_digits(2),
            'u' => self.unicode_escape(),
            _ => None,
        };
        let escape = &self.text[backslash..self.at];
        let problem = match code.map(char::from_u32) {
            Some(Some(letter)) => {
                self.out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
                return Ok(());
            }
            Some(None) => problem(
                format!("`{escape}` is a lone surrogate: half of a character"),
                "add its other half, or remove it",
            ),
            // JavaScript drops the backslash, which would quietly turn the pattern "\d" into "d".
            None => problem(
                format!("`{escape}` is not a valid escape"),
                r"write `\\` for a backslash, or `\u00e9` for a character by its code",
            ),
        };
        Err(problem.at(backslash))
    }

    /// Reads `00e9`, `{1F680}` or the surrogate pair `d83d\ude80`.
    fn unicode_escape(&mut self) -> Option<u32> {
        if let Some(braced) = self.rest().strip_prefix('{') {
            let length = braced.bytes().take(7).position(|byte| byte == b'}')?;
            let code = hex(&braced[..length]).filter(|&code| code <= char::MAX.into())?;
            self.at += length + 2;
            return Some(code);
        }
        let first = self.hex_digits(4)?;
        if (0xd800..0xdc00).contains(&first)
            && let Some(next) = self.rest().strip_prefix(r"\u")
            && let Some(second @ 0xdc00..0xe000) = next.get(..4).and_then(hex)
        {
            self.at += 6;
            return Some(0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00));
        }
        Some(first)
    }

    fn hex_digits(&mut self, count: usize) -> Option<u32> {
        let code = hex(self.rest().get(..count)?)?;
        self.at += count;
        Some(code)
    }

    pub(super) fn number(&mut self) -> Parsed<Kind> {
        let (offset, rest) = (self.at, self.rest());
        let (token, integer) = number_token(rest);
        self.at += token.len();
        let unsigned = token.strip_prefix(['-', '+']).unwrap_or(token);
        let problem = match unsigned.as_bytes() {
            // Octal in JavaScript, and more often an id or a postcode.
            [b'0', b'0'..=b'9', ..] => hints::bare_word(rest),
            [b'0'] if token == "-0" => return Ok(scalars::double(self.out, -0.0)),
            [_, ..] if integer => match token.parse() {
                Ok(number) => return Ok(scalars::integer(self.out, number)),
                Err(_) => return scalars::decimal(self.out, token).map_err(|p| p.at(offset)),
            },
            [b'0', b'x' | b'X', b'0'..=b'f', ..] => match i64::from_str_radix(&unsigned[2..], 16) {
                Ok(size) if token.starts_with('-') => {
                    return Ok(scalars::integer(self.out, -size));
                }
                Ok(size) => return Ok(scalars::integer(self.out, size)),
                Err(_) => hints::bare_word(rest),
            },
            _ => match token.parse::<f64>() {
                Ok(number) if number.is_finite() || unsigned == "Infinity" => {
                    return Ok(scalars::double(self.out, number));
                }
                _ => hints::bare_word(rest),
            },
        };
        Err(problem.at(offset))
    }

    /// Like `value`, but gives a number as its text, before a double can round it.
    pub(super) fn digits(&mut self) -> Parsed<Kind> {
        if !matches!(self.next_token(), Some(b'0'..=b'9' | b'-' | b'+' | b'.')) {
            return self.value();
        }
        let (token, _) = number_token(self.rest());
        self.at += token.len();
        build::string(self.out, token.as_bytes());
        Ok(Kind::String)
    }

    pub(super) fn regex(&mut self) -> Parsed<Kind> {
        let offset = self.at;
        let body = &self.rest()[1..];
        let (mut escaped, mut in_class) = (false, false);
        let end = body.bytes().take_while(|&byte| byte != b'\n').position(|byte| {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'[' => in_class = true,
                b']' => in_class = false,
                b'/' => return !in_class,
                _ => {}
            }
            false
        });
        let Some(end) = end else {
            let what = "this regular expression is never closed";
            return Err(problem(what, "end it with `/`, or put text in quotes").at(offset));
        };
        self.at += end + 2;
        let flags = self.word();
        scalars::javascript_regex(self.out, &body[..end], flags).map_err(|p| p.at(offset))
    }
}

/// The token that `text` starts with, and whether it is only digits after its sign. It takes in
/// whatever is stuck to the number, so that `2026-01-01` and `5kg` fail as a whole.
#[inline]
fn number_token(text: &str) -> (&str, bool) {
    let bytes = text.as_bytes();
    let sign = usize::from(matches!(bytes.first(), Some(b'-' | b'+')));
    let digits = sign + bytes[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let stuck = |byte: &&u8| matches!(byte, b'-' | b'+') || byte.is_ascii() && is_word(**byte as _);
    let more = bytes[digits..].iter().take_while(stuck).count();
    (&text[..digits + more], more == 0)
}

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}
