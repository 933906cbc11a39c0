//! Writes raw BSON, and owns values that must outlive the batch they came from.

use super::{Doc, Kind, Value};

/// Appends a document to `out`, with the fields that `fill` adds.
#[inline]
pub fn document<T>(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let result = fill(out);
    out.push(0);
    let length = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    result
}

/// Appends a field's type and name; its value must follow. The name holds no zero byte.
#[inline]
pub fn header(out: &mut Vec<u8>, name: impl AsRef<[u8]>, kind: Kind) {
    out.push(kind as u8);
    out.extend_from_slice(name.as_ref());
    out.push(0);
}

#[inline]
pub fn field(out: &mut Vec<u8>, name: impl AsRef<[u8]>, value: Value) {
    header(out, name, value.kind);
    out.extend_from_slice(value.bytes);
}

/// Appends a field whose value, and so its type, `write` decides.
#[inline]
pub fn field_with(
    out: &mut Vec<u8>,
    name: impl AsRef<[u8]>,
    write: impl FnOnce(&mut Vec<u8>) -> Kind,
) {
    let start = out.len();
    header(out, name, Kind::Null);
    out[start] = write(out) as u8;
}

/// Appends the bytes of a value of fixed size, and returns its type.
#[inline]
pub fn put<const N: usize>(out: &mut Vec<u8>, kind: Kind, bytes: [u8; N]) -> Kind {
    out.extend_from_slice(&bytes);
    kind
}

/// Appends the bytes of a string value.
#[inline]
pub fn string(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(&(text.len() as u32 + 1).to_le_bytes());
    out.extend_from_slice(text);
    out.push(0);
}

/// A value that owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedValue {
    pub kind: Kind,
    pub bytes: Vec<u8>,
}

impl std::hash::Hash for OwnedValue {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        (self.kind as u8, &self.bytes).hash(hasher);
    }
}

impl OwnedValue {
    pub fn value(&self) -> Value<'_> {
        Value { kind: self.kind, bytes: &self.bytes }
    }

    pub fn array<V: Into<OwnedValue>>(items: impl IntoIterator<Item = V>) -> Self {
        let mut bytes = Vec::new();
        document(&mut bytes, |out| {
            for (index, item) in items.into_iter().enumerate() {
                field(out, itoa::Buffer::new().format(index), item.into().value());
            }
        });
        Self { kind: Kind::Array, bytes }
    }
}

/// A document that owns its bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnedDoc(Vec<u8>);

impl OwnedDoc {
    pub fn new() -> Self {
        Doc::EMPTY.into()
    }

    /// A document of the fields that `fill` appends.
    pub fn build(fill: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut bytes = Vec::new();
        document(&mut bytes, fill);
        Self(bytes)
    }

    /// A document of one field.
    pub fn of(name: impl AsRef<[u8]>, value: impl Into<OwnedValue>) -> Self {
        Self::new().with(name, value)
    }

    /// This document with one more field at its end.
    pub fn with(mut self, name: impl AsRef<[u8]>, value: impl Into<OwnedValue>) -> Self {
        self.0.pop();
        field(&mut self.0, name, value.into().value());
        self.0.push(0);
        let length = self.0.len() as u32;
        self.0[..4].copy_from_slice(&length.to_le_bytes());
        self
    }

    /// Like [`Self::with`], but leaves the field out when there is no value.
    pub fn with_optional(self, name: &str, value: Option<impl Into<OwnedValue>>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    pub fn doc(&self) -> Doc<'_> {
        Doc::new(&self.0)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

impl Default for OwnedDoc {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Doc<'_>> for OwnedDoc {
    fn from(doc: Doc) -> Self {
        Self(doc.bytes().to_vec())
    }
}

impl From<Value<'_>> for OwnedValue {
    fn from(value: Value) -> Self {
        Self { kind: value.kind, bytes: value.bytes.to_vec() }
    }
}

impl From<OwnedDoc> for OwnedValue {
    fn from(doc: OwnedDoc) -> Self {
        Self { kind: Kind::EmbeddedDocument, bytes: doc.0 }
    }
}

impl From<&str> for OwnedValue {
    fn from(text: &str) -> Self {
        let mut bytes = Vec::new();
        string(&mut bytes, text.as_bytes());
        Self { kind: Kind::String, bytes }
    }
}

impl From<bool> for OwnedValue {
    fn from(flag: bool) -> Self {
        Self { kind: Kind::Boolean, bytes: vec![flag.into()] }
    }
}

impl From<i32> for OwnedValue {
    fn from(number: i32) -> Self {
        Self { kind: Kind::Int32, bytes: number.to_le_bytes().to_vec() }
    }
}

impl From<i64> for OwnedValue {
    fn from(number: i64) -> Self {
        Self { kind: Kind::Int64, bytes: number.to_le_bytes().to_vec() }
    }
}

impl From<f64> for OwnedValue {
    fn from(number: f64) -> Self {
        Self { kind: Kind::Double, bytes: number.to_le_bytes().to_vec() }
    }
}
