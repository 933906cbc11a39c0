//! Walks raw BSON without allocating. Every encoder, matcher and key reader uses this one walker.
//!
//! Invariant: the bytes are well formed, because a server or [`super::build`] made them, or they
//! passed [`is_well_formed`]. On
//! anything else the walker ends early; it never panics or reads out of bounds. Text stays bytes,
//! since real collections hold invalid UTF-8.

pub use bson::spec::ElementType as Kind;

/// A BSON document or array: length, fields and closing zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doc<'a>(&'a [u8]);

/// One BSON value, as its type and the bytes that follow a field's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value<'a> {
    pub kind: Kind,
    pub bytes: &'a [u8],
}

/// A value, decoded as far as that is free.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed<'a> {
    Double(f64),
    String(&'a [u8]),
    Document(Doc<'a>),
    Array(Doc<'a>),
    Binary {
        subtype: u8,
        bytes: &'a [u8],
    },
    Undefined,
    ObjectId([u8; 12]),
    Bool(bool),
    /// Milliseconds since 1970.
    Date(i64),
    Null,
    Regex {
        pattern: &'a [u8],
        flags: &'a [u8],
    },
    DbPointer {
        namespace: &'a [u8],
        id: [u8; 12],
    },
    Code(&'a [u8]),
    Symbol(&'a [u8]),
    CodeWithScope {
        code: &'a [u8],
        scope: Doc<'a>,
    },
    Int32(i32),
    Timestamp {
        seconds: u32,
        counter: u32,
    },
    Int64(i64),
    Decimal(bson::Decimal128),
    MinKey,
    MaxKey,
}

/// The binary subtype that repeats its length inside the payload.
pub const OLD_BINARY: u8 = 2;

impl<'a> Doc<'a> {
    pub const EMPTY: Doc<'static> = Doc(&[5, 0, 0, 0, 0]);

    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The documents in `bytes`, which holds them one after another.
    pub fn sequence(mut bytes: &'a [u8]) -> impl Iterator<Item = Doc<'a>> {
        std::iter::from_fn(move || {
            let (doc, rest) = bytes.split_at_checked(length(bytes)?.max(1))?;
            bytes = rest;
            Some(Doc(doc))
        })
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.len() <= Doc::EMPTY.0.len()
    }

    #[inline]
    pub fn fields(self) -> Fields<'a> {
        Fields(self.0.get(4..).unwrap_or_default())
    }

    /// The items of an array.
    #[inline]
    pub fn values(self) -> impl Iterator<Item = Value<'a>> {
        self.fields().map(|(_, value)| value)
    }

    #[inline]
    pub fn get(self, name: impl AsRef<[u8]>) -> Option<Value<'a>> {
        let name = name.as_ref();
        self.fields().find(|(key, _)| super::search::is_same(key, name)).map(|(_, value)| value)
    }

    /// Its `_id`. Null is none: a database would keep only one of the records that have it.
    #[inline]
    pub fn own_id(self) -> Option<Value<'a>> {
        self.get("_id").filter(|id| id.kind != Kind::Null)
    }

    /// The value at a dotted path. A number picks an item of an array.
    pub fn find(self, path: &str) -> Option<Value<'a>> {
        path.split('.').try_fold(self.as_value(), |value, name| {
            value.as_document().or(value.as_array())?.get(name)
        })
    }

    pub fn as_value(self) -> Value<'a> {
        Value { kind: Kind::EmbeddedDocument, bytes: self.0 }
    }
}

/// The names and values of a document, in stored order.
#[derive(Clone)]
pub struct Fields<'a>(&'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a [u8], Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (&tag, rest) = self.0.split_first()?;
        let kind = Kind::from(tag)?;
        let (name, rest) = c_string(rest)?;
        let (value, rest) = Value::split(kind, rest)?;
        self.0 = rest;
        Some((name, value))
    }
}

impl<'a> Value<'a> {
    pub const NULL: Value<'static> = Value { kind: Kind::Null, bytes: &[] };

    /// Takes one value of type `kind` off the front of `bytes`.
    #[inline(always)]
    pub fn split(kind: Kind, bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let size = match kind {
            Kind::Null | Kind::Undefined | Kind::MinKey | Kind::MaxKey => 0,
            Kind::Boolean => 1,
            Kind::Int32 => 4,
            Kind::Double | Kind::DateTime | Kind::Timestamp | Kind::Int64 => 8,
            Kind::ObjectId => 12,
            Kind::Decimal128 => 16,
            Kind::String | Kind::JavaScriptCode | Kind::Symbol => length(bytes)? + 4,
            Kind::EmbeddedDocument | Kind::Array | Kind::JavaScriptCodeWithScope => length(bytes)?,
            Kind::Binary => length(bytes)? + 5,
            Kind::DbPointer => length(bytes)? + 16,
            Kind::RegularExpression => bytes.len() - c_string(c_string(bytes)?.1)?.1.len(),
        };
        let (bytes, rest) = bytes.split_at_checked(size)?;
        Some((Self { kind, bytes }, rest))
    }

    #[inline(always)]
    pub fn typed(self) -> Typed<'a> {
        let bytes = self.bytes;
        match self.kind {
            Kind::Double => Typed::Double(f64::from_le_bytes(first(bytes))),
            Kind::String => Typed::String(string(bytes).0),
            Kind::EmbeddedDocument => Typed::Document(Doc(bytes)),
            Kind::Array => Typed::Array(Doc(bytes)),
            Kind::Binary => {
                let subtype = bytes.get(4).copied().unwrap_or_default();
                let header = if subtype == OLD_BINARY && repeats_its_length(bytes) { 9 } else { 5 };
                Typed::Binary { subtype, bytes: bytes.get(header..).unwrap_or_default() }
            }
            Kind::Undefined => Typed::Undefined,
            Kind::ObjectId => Typed::ObjectId(first(bytes)),
            Kind::Boolean => Typed::Bool(first(bytes) != [0]),
            Kind::DateTime => Typed::Date(i64::from_le_bytes(first(bytes))),
            Kind::Null => Typed::Null,
            Kind::RegularExpression => {
                let (pattern, rest) = c_string(bytes).unwrap_or_default();
                Typed::Regex { pattern, flags: c_string(rest).unwrap_or_default().0 }
            }
            Kind::DbPointer => {
                let (namespace, rest) = string(bytes);
                Typed::DbPointer { namespace, id: first(rest) }
            }
            Kind::JavaScriptCode => Typed::Code(string(bytes).0),
            Kind::Symbol => Typed::Symbol(string(bytes).0),
            Kind::JavaScriptCodeWithScope => {
                let (code, scope) = string(bytes.get(4..).unwrap_or_default());
                Typed::CodeWithScope { code, scope: Doc(scope) }
            }
            Kind::Int32 => Typed::Int32(i32::from_le_bytes(first(bytes))),
            Kind::Timestamp => {
                let both = u64::from_le_bytes(first(bytes));
                Typed::Timestamp { seconds: (both >> 32) as u32, counter: both as u32 }
            }
            Kind::Int64 => Typed::Int64(i64::from_le_bytes(first(bytes))),
            Kind::Decimal128 => Typed::Decimal(bson::Decimal128::from_bytes(first(bytes))),
            Kind::MinKey => Typed::MinKey,
            Kind::MaxKey => Typed::MaxKey,
        }
    }

    pub fn as_document(self) -> Option<Doc<'a>> {
        (self.kind == Kind::EmbeddedDocument).then_some(Doc(self.bytes))
    }

    pub fn as_array(self) -> Option<Doc<'a>> {
        (self.kind == Kind::Array).then_some(Doc(self.bytes))
    }

    pub fn as_str(self) -> Option<&'a str> {
        match self.typed() {
            Typed::String(text) => std::str::from_utf8(text).ok(),
            _ => None,
        }
    }

    /// The value as an integer, if it is an integer or a double that holds one exactly.
    #[inline]
    pub fn as_whole_number(self) -> Option<i64> {
        const LIMIT: f64 = -(i64::MIN as f64);
        match self.typed() {
            Typed::Int32(number) => Some(number.into()),
            Typed::Int64(number) => Some(number),
            Typed::Double(number) if number.fract() == 0.0 && (-LIMIT..LIMIT).contains(&number) => {
                Some(number as i64)
            }
            _ => None,
        }
    }
}

/// Whether bytes from outside are one document that the walker reads whole, nested within the limit.
pub fn is_well_formed(bytes: &[u8]) -> bool {
    is_document(bytes, super::MAX_DEPTH)
}

fn is_document(bytes: &[u8], levels: usize) -> bool {
    let is_string = |bytes: &[u8]| bytes.len() > 4 && bytes.ends_with(&[0]);
    let is_sound = |Value { kind, bytes }: Value| match kind {
        Kind::EmbeddedDocument | Kind::Array => is_document(bytes, levels - 1),
        Kind::String | Kind::JavaScriptCode | Kind::Symbol => is_string(bytes),
        Kind::DbPointer => is_string(&bytes[..bytes.len() - 12]),
        Kind::Boolean => bytes[0] <= 1,
        Kind::JavaScriptCodeWithScope => {
            Value::split(Kind::String, bytes.get(4..).unwrap_or_default()).is_some_and(
                |(code, scope)| is_string(code.bytes) && is_document(scope, levels - 1),
            )
        }
        _ => true,
    };
    let mut fields = Doc(bytes).fields();
    levels > 0
        && length(bytes) == Some(bytes.len())
        && fields.all(|(_, value)| is_sound(value))
        && fields.0 == [0]
}

#[inline(always)]
fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}

#[inline(always)]
fn length(bytes: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

fn repeats_its_length(binary: &[u8]) -> bool {
    binary.get(5..).and_then(length).is_some_and(|inner| inner + 9 == binary.len())
}

/// Splits a length-prefixed string from what follows it.
#[inline(always)]
fn string(bytes: &[u8]) -> (&[u8], &[u8]) {
    let end = length(bytes).unwrap_or_default() + 4;
    (bytes.get(4..end - 1).unwrap_or_default(), bytes.get(end..).unwrap_or_default())
}

/// Splits a zero-terminated string from what follows it. Names are short, so a plain loop wins.
#[inline(always)]
fn c_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|&byte| byte == 0)?;
    Some((&bytes[..end], &bytes[end + 1..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::samples::{any_value, raw, seeded};
    use crate::value::{json, order, shell};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_walker_finds_the_fields_that_the_bson_crate_wrote(a in any_value(), b in any_value()) {
            let bytes = bson::doc! { "a": &a, "": &b }.to_vec().unwrap();
            let (a, b) = (raw(&a), raw(&b));
            let found: Vec<_> = Doc::new(&bytes).fields().collect();
            prop_assert_eq!(found, [(&b"a"[..], a.value()), (b"", b.value())]);
            prop_assert_eq!(bytes.len(), a.bytes.len() + b.bytes.len() + 10);
        }

        #[test]
        fn damaged_bytes_cause_no_panic(value in any_value(), at: usize, byte: u8) {
            let mut bytes = bson::doc! { "a": value }.to_vec().unwrap();
            let at = at % bytes.len();
            bytes[at] = byte;
            let value = Doc::new(&bytes).as_value();
            let _ = json::write(&mut Vec::new(), value, json::Flavor::Plain);
            shell::display(value);
            prop_assert!(order::compare(value, value).is_eq());
        }
    }
}
