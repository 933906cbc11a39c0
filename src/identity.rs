//! Keys, and the identity that a document is known by: its key, then its `_id` if that differs.
//!
//! An identity is a byte string. For the common types its order follows the key's, which keeps the
//! ledger compact and its look-ups local. Nothing depends on that order for being right: only the
//! source decides how keys compare.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::{Error, Result};
use crate::value::{Doc, Kind, OwnedValue, Typed, Value, build, json, shell};

const SIGN: u64 = 1 << 63;
/// Stands for a value that a mask covers, in messages and reports.
pub const MASKED: &str = "<masked>";

pub fn format_key(key: Value, is_hidden: bool) -> String {
    if is_hidden { MASKED.to_owned() } else { shell::display(key) }
}

/// A value of the tracked field, as typed BSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Key(pub OwnedValue);

impl Key {
    /// The key in an identity.
    pub fn of(identity: &[u8]) -> Self {
        Self(Identity::decode(identity).key)
    }

    /// Stands for a position that a mask covers.
    pub fn masked() -> Self {
        Self(MASKED.into())
    }

    pub fn value(&self) -> Value<'_> {
        self.0.value()
    }

    /// Relaxed Extended JSON. A key that JSON cannot hold is given as text.
    pub fn to_json(&self) -> Box<serde_json::value::RawValue> {
        let mut text = Vec::new();
        if json::write(&mut text, self.value(), json::Flavor::Relaxed).is_err() {
            text.clear();
            json::write_string(&mut text, &self.to_string());
        }
        serde_json::from_slice(&text).unwrap_or_default()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&shell::display(self.value()))
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        as_base64::serialize(&[&[self.0.kind as u8], self.0.bytes.as_slice()].concat(), serializer)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = as_base64::deserialize(deserializer)?;
        bytes
            .split_first()
            .and_then(|(&tag, rest)| Value::split(Kind::from(tag)?, rest))
            .map(|(value, _)| Self(value.into()))
            .ok_or_else(|| de::Error::custom("not a BSON value"))
    }
}

/// Stores bytes in JSON.
pub mod as_base64 {
    use super::*;

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&base64_simd::STANDARD.encode_to_string(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        let text = String::deserialize(deserializer)?;
        base64_simd::STANDARD.decode_to_vec(text).map_err(de::Error::custom)
    }
}

/// The tracked field: a dotted path.
#[derive(Clone, Debug)]
pub struct TrackedField {
    path: String,
    parts: Vec<String>,
    /// Whether errors leave out a document's `_id`.
    pub hides_ids: bool,
}

impl TrackedField {
    pub fn new(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            parts: path.split('.').map(str::to_owned).collect(),
            hides_ids: false,
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    #[inline]
    pub fn is_id(&self) -> bool {
        self.path == "_id"
    }

    /// The field's value in `doc`, or the array that its path runs into.
    #[inline]
    pub fn find<'a>(&self, doc: Doc<'a>) -> Option<Value<'a>> {
        let mut value = doc.as_value();
        for part in &self.parts {
            if value.kind == Kind::Array {
                break;
            }
            value = value.as_document()?.get(part)?;
        }
        Some(value)
    }

    /// Replaces `identity` with that of a document that has this key and `_id`.
    #[inline]
    pub fn identify(
        &self,
        key: Option<Value>,
        id: Option<Value>,
        identity: &mut Vec<u8>,
    ) -> Result<()> {
        let key = key.unwrap_or(Value::NULL);
        if key.kind == Kind::Array {
            return Err(self.holds_an_array(id));
        }
        identity.clear();
        encode(key, identity);
        if let Some(id) = id.filter(|_| !self.is_id()) {
            encode(id, identity);
        }
        Ok(())
    }

    #[cold]
    fn holds_an_array(&self, id: Option<Value>) -> Error {
        let id = id.map_or_else(|| "none".to_owned(), |id| format_key(id, self.hides_ids));
        Error::failed(format!("the tracked field `{}` holds an array", self.path))
            .at(format!("the document with _id {id}"))
            .fix("give that document a single value, exclude it in `query`, or track another field")
    }
}

/// An identity, taken apart.
pub struct Identity {
    pub key: OwnedValue,
    /// Absent when the key is `_id` itself, or the document has none.
    pub id: Option<OwnedValue>,
}

impl Identity {
    pub fn decode(mut bytes: &[u8]) -> Self {
        let key = decode(&mut bytes).unwrap_or_else(|| Value::NULL.into());
        Self { key, id: decode(&mut bytes) }
    }

    /// The document's `_id`. One that has none is known by its key.
    pub fn into_id(self) -> OwnedValue {
        self.id.unwrap_or(self.key)
    }
}

/// The identity of a document that is tracked by its `_id`.
pub fn of_id(id: Value) -> Vec<u8> {
    let mut identity = Vec::new();
    encode(id, &mut identity);
    identity
}

/// Appends the identity of a record that is known by both a key and an id.
#[inline]
pub fn append(identity: &mut Vec<u8>, key: Value, id: Value) {
    encode(key, identity);
    encode(id, identity);
}

/// What happened to a document. A change is known by its token, its document's `_id`, and this.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Insert,
    Update,
    Delete,
}

impl Change {
    pub fn identity(self, token: Value, id: Value) -> Vec<u8> {
        [of_id(token), of_id(id), vec![self as u8]].concat()
    }

    /// Makes `identity`, of any change, that of this one.
    pub fn overwrite(self, identity: &mut Vec<u8>) {
        identity.pop();
        identity.push(self as u8);
    }

    pub fn of(identity: &[u8]) -> Self {
        [Self::Insert, Self::Update]
            .into_iter()
            .find(|change| identity.last() == Some(&(*change as u8)))
            .unwrap_or(Self::Delete)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let key = shell::display(self.key.value());
        match &self.id {
            Some(id) => write!(f, "{key} (_id {})", shell::display(id.value())),
            None => f.write_str(&key),
        }
    }
}

#[inline]
fn encode(value: Value, out: &mut Vec<u8>) {
    let mut fixed = |kind: Kind, bits: u64| {
        out.push(kind as u8);
        out.extend_from_slice(&bits.to_be_bytes());
    };
    // A client that rewrites a document may change 5 from one number type to another.
    if let Some(number) = value.as_whole_number() {
        return fixed(Kind::Int64, number as u64 ^ SIGN);
    }
    match value.typed() {
        Typed::Date(millis) => fixed(value.kind, millis as u64 ^ SIGN),
        Typed::Timestamp { seconds, counter } => {
            fixed(value.kind, u64::from(seconds) << 32 | u64::from(counter));
        }
        Typed::Double(number) => {
            // An index keeps only one NaN.
            let bits = if number.is_nan() { f64::NAN } else { number }.to_bits();
            fixed(value.kind, if bits & SIGN == 0 { bits ^ SIGN } else { !bits });
        }
        Typed::String(text) => {
            out.push(value.kind as u8);
            for (index, piece) in text.split(|&byte| byte == 0).enumerate() {
                if index > 0 {
                    out.extend_from_slice(&[0, 1]);
                }
                out.extend_from_slice(piece);
            }
            out.extend_from_slice(&[0, 0]);
        }
        Typed::Undefined => out.push(Kind::Null as u8),
        _ => {
            out.push(value.kind as u8);
            out.extend_from_slice(value.bytes);
        }
    }
}

fn decode(input: &mut &[u8]) -> Option<OwnedValue> {
    let kind = Kind::from(*input.split_off_first()?)?;
    let mut fixed = |restore: fn(u64) -> u64| {
        let bits = u64::from_be_bytes(input.split_off(..8)?.try_into().ok()?);
        Some(restore(bits).to_le_bytes().to_vec())
    };
    let bytes = match kind {
        Kind::Int64 | Kind::DateTime => fixed(|bits| bits ^ SIGN)?,
        Kind::Timestamp => fixed(|bits| bits)?,
        Kind::Double => fixed(|bits| if bits & SIGN == 0 { !bits } else { bits ^ SIGN })?,
        Kind::String => {
            let mut text = Vec::new();
            loop {
                text.extend_from_slice(input.split_off(..memchr::memchr(0, input)?)?);
                match input.split_off(..2)? {
                    [0, 0] => break,
                    _ => text.push(0),
                }
            }
            let mut bytes = Vec::new();
            build::string(&mut bytes, &text);
            bytes
        }
        _ => {
            let (value, rest) = Value::split(kind, input)?;
            *input = rest;
            value.bytes.to_vec()
        }
    };
    Some(OwnedValue { kind, bytes })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{order, parse};

    fn identity(key: &str, id: &str) -> Vec<u8> {
        let [key, id] = [key, id].map(|text| parse::value(text, None).unwrap());
        let mut identity = Vec::new();
        let field = TrackedField::new("k");
        field.identify(Some(key.value()), Some(id.value()), &mut identity).unwrap();
        identity
    }

    #[test]
    fn an_identity_gives_back_its_key_and_id() {
        let values = [
            "null",
            "-7",
            "2.5",
            "-2.5",
            "NaN",
            r#""a\u0000b""#,
            r#""""#,
            "{a: [1]}",
            "true",
            "/a/i",
            "MaxKey",
            "Timestamp(5, 6)",
            r#"ISODate("1960-01-01")"#,
            r#"NumberDecimal("1.50")"#,
            r#"ObjectId("65f000000000000000000001")"#,
        ];
        for key in values {
            for id in values {
                let decoded = Identity::decode(&identity(key, id));
                for (found, text) in [(decoded.key, key), (decoded.id.unwrap(), id)] {
                    let expected = parse::value(text, None).unwrap();
                    assert!(order::compare(found.value(), expected.value()).is_eq(), "{text}");
                }
            }
        }
    }

    #[test]
    fn a_whole_number_has_one_identity_in_every_binary_type() {
        assert_eq!(identity("5", "1"), identity("5.0", r#"NumberLong("1")"#));
        assert_ne!(identity("5", "1"), identity(r#""5""#, "1"));
    }

    #[test]
    fn identities_sort_as_their_keys_do() {
        for keys in
            [["-9", "0", "300"], ["-2.5", "-0.5", "1.5"], [r#""a""#, r#""a\u0000""#, r#""ab""#]]
        {
            assert!(keys.map(|key| identity(key, "1")).is_sorted(), "{keys:?}");
        }
    }

    #[test]
    fn encodings_match_the_golden_file() {
        let keys = r#"[null, undefined, MinKey(), MaxKey(), true, -7, NumberLong("9007199254740993"),
            -1.5, 2.5, NaN, NumberDecimal("1.10"), "a\u0000b", { a: [1] }, BinData(0, "AQI="), /a/i,
            ObjectId("000102030405060708090a0b"), ISODate("2026-01-02"), Timestamp(1, 2)]"#;
        let keys = crate::value::parse::value(keys, None).unwrap();
        let keys = Vec::from_iter(keys.value().as_array().unwrap().values());
        let changes = [Change::Insert, Change::Update, Change::Delete];
        let of_changes = changes.map(|change| change.identity(keys[12], keys[5]));
        crate::golden::assert_encodings(
            "identities.txt",
            keys.into_iter().map(of_id).chain(of_changes),
        );
    }
}
