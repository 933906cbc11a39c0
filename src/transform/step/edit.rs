//! Drops, renames and masks fields where they stand, in one pass that copies the rest in bulk.

use super::mask::Masker;
use super::path::{each_document, taken};
use crate::error::{Fault, Result};
use crate::job::{Mask, MaskKey};
use crate::value::{Doc, Value, build};

/// What happens to the fields of one document.
#[derive(Default)]
pub struct Edits {
    fields: Vec<(String, Edit)>,
    /// A bit for each name in `fields`, which rules out most others without a search.
    sieve: u64,
    /// A bit for the first byte of each name that a dotted name can continue.
    initials: u64,
}

#[derive(Default)]
struct Edit {
    drop: bool,
    mask: Option<Masker>,
    new_name: Option<String>,
    below: Edits,
}

impl Edits {
    pub fn ignoring(paths: &[String]) -> Self {
        let mut edits = Self::default();
        for path in paths {
            edits.insert_path(path).drop = true;
        }
        edits
    }

    pub fn masking(masks: &[(String, Mask)], key: &MaskKey) -> Result<Self> {
        let mut edits = Self::default();
        for (path, mask) in masks {
            edits.insert_path(path).mask = Some(Masker::new(*mask, key)?);
        }
        Ok(edits)
    }

    /// Returns false, and adds nothing, if the field would get another parent.
    pub fn rename(&mut self, old: &str, new: &str) -> bool {
        let (parent, old) = old.rsplit_once('.').unwrap_or(("", old));
        let (new_parent, new) = new.rsplit_once('.').unwrap_or(("", new));
        if parent != new_parent {
            return false;
        }
        let edits =
            parent.split_terminator('.').fold(self, |edits, name| &mut edits.entry(name).below);
        edits.entry(old).new_name = Some(new.to_owned());
        // Only fields with an entry are checked for a clash.
        edits.entry(new);
        true
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub fn is_apart_from(&self, other: &Self) -> bool {
        other.fields.iter().all(|(name, _)| self.find(name.as_bytes()).is_none())
    }

    pub fn absorb(&mut self, other: Self) {
        self.sieve |= other.sieve;
        self.initials |= other.initials;
        self.fields.extend(other.fields);
    }

    pub fn apply(&self, doc: Doc, out: &mut Vec<u8>, masked: &mut u32) -> Result<(), Fault> {
        let bytes = doc.bytes();
        build::document(out, |out| {
            // The bytes from `copied` to `end` are untouched fields that are still to be written.
            let (mut copied, mut end) = (4, 4);
            for (name, value) in doc.fields() {
                let start = end;
                end += name.len() + value.bytes.len() + 2;
                let Some((name, edit)) = self.find(name) else {
                    if self.initials & initial_bit(name) != 0 && name.contains(&b'.') {
                        out.extend_from_slice(&bytes[copied..start]);
                        copied = end;
                        self.apply_to_dotted(doc, name, value, out, masked)?;
                    }
                    continue;
                };
                out.extend_from_slice(&bytes[copied..start]);
                copied = end;
                if edit.drop {
                    continue;
                }
                let new_name = edit.new_name.as_ref().unwrap_or(name);
                self.check_free(doc, name, new_name)?;
                edit.write_field(new_name.as_bytes(), value, out, masked)
                    .map_err(|fault| fault.within(name))?;
            }
            out.extend_from_slice(bytes.get(copied..end).unwrap_or_default());
            Ok(())
        })
    }

    /// A name may itself hold dots. It is edited as the path that it spells, so that it cannot slip
    /// past `ignore` or `mask`.
    #[cold]
    fn apply_to_dotted(
        &self,
        doc: Doc,
        name: &[u8],
        value: Value,
        out: &mut Vec<u8>,
        masked: &mut u32,
    ) -> Result<(), Fault> {
        let mut parts: Vec<&[u8]> = name.split(|&byte| byte == b'.').collect();
        let (mut edits, mut effective) = (self, None);
        for part in &mut parts {
            effective = edits.find(part).map(|(_, edit)| edit);
            let Some(edit) = effective else { break };
            if edit.drop {
                return Ok(());
            }
            *part = edit.new_name.as_ref().map_or(*part, String::as_bytes);
            if edit.mask.is_some() {
                break;
            }
            edits = &edit.below;
        }
        let new_name = parts.join(&b'.');
        let [old_text, new_text] = [name, &new_name].map(String::from_utf8_lossy);
        if new_name != name && doc.get(&new_name).is_some() {
            return Err(taken(&old_text, &new_text));
        }
        let written =
            effective.unwrap_or(&Edit::default()).write_field(&new_name, value, out, masked);
        written.map_err(|fault| fault.within(&old_text))
    }

    /// Fails if another field of `doc` is also renamed to `new_name`.
    fn check_free(&self, doc: Doc, name: &str, new_name: &str) -> Result<(), Fault> {
        let rival = self.fields.iter().find(|(other, edit)| {
            edit.new_name.as_deref() == Some(new_name) && other != name && doc.get(other).is_some()
        });
        rival.map_or(Ok(()), |(other, _)| Err(taken(other, new_name)))
    }

    #[inline]
    fn find(&self, name: &[u8]) -> Option<&(String, Edit)> {
        if self.sieve & bit(name) == 0 {
            return None;
        }
        self.fields.iter().find(|(known, _)| known.as_bytes() == name)
    }

    fn insert_path(&mut self, path: &str) -> &mut Edit {
        match path.split_once('.') {
            Some((name, rest)) => self.entry(name).below.insert_path(rest),
            None => self.entry(path),
        }
    }

    fn entry(&mut self, name: &str) -> &mut Edit {
        let at = self.fields.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.sieve |= bit(name.as_bytes());
            self.initials |= initial_bit(name.as_bytes());
            self.fields.push((name.to_owned(), Edit::default()));
            self.fields.len() - 1
        });
        &mut self.fields[at].1
    }
}

impl Edit {
    #[inline]
    fn write_field(
        &self,
        name: &[u8],
        value: Value,
        out: &mut Vec<u8>,
        masked: &mut u32,
    ) -> Result<(), Fault> {
        if let Some(masker) = &self.mask {
            masker.field(out, name, value, masked);
        } else if self.below.is_empty() {
            build::field(out, name, value);
        } else {
            build::header(out, name, value.kind);
            each_document(value, out, &mut |doc, out| self.below.apply(doc, out, masked))?;
        }
        Ok(())
    }
}

#[inline]
fn initial_bit(name: &[u8]) -> u64 {
    1 << (name.first().copied().unwrap_or_default() % 64)
}

#[inline]
fn bit(name: &[u8]) -> u64 {
    1 << ((name.len() * 7 + usize::from(name.first().copied().unwrap_or_default())) % 64)
}
