//! Cells as bytes, for targets whose library takes values: workers pack, and the writer unpacks.

use super::Cell;

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn pack(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.push(0),
            Self::Bool(flag) => put(out, 1, [flag.into()]),
            Self::Integer(number) => put(out, 2, number.to_le_bytes()),
            Self::Double(number) => put(out, 3, number.to_le_bytes()),
            Self::Decimal { scaled, scale } => {
                put(out, 4, scaled.to_le_bytes());
                out.push(scale);
            }
            Self::Text(bytes) => put_sized(out, 5, bytes),
            Self::Uuid(bytes) => put(out, 6, bytes),
            Self::Binary(bytes) => put_sized(out, 7, bytes),
            Self::Timestamp(millis) => put(out, 8, millis.to_le_bytes()),
            Self::Start => out.push(9),
            Self::End => out.push(10),
        }
    }

    /// Packs the text that `write` appends.
    #[inline]
    pub fn pack_text(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        Cell::Text(&[]).pack(out);
        let start = out.len();
        write(out);
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    /// Takes the first cell off `bytes`.
    #[inline(always)]
    pub fn unpack(bytes: &mut &'a [u8]) -> Option<Self> {
        Some(match *bytes.split_off_first()? {
            0 => Self::Null,
            1 => Self::Bool(take(bytes)? != [0]),
            2 => Self::Integer(i64::from_le_bytes(take(bytes)?)),
            3 => Self::Double(f64::from_le_bytes(take(bytes)?)),
            4 => Self::Decimal {
                scaled: i128::from_le_bytes(take(bytes)?),
                scale: *bytes.split_off_first()?,
            },
            5 => Self::Text(take_sized(bytes)?),
            6 => Self::Uuid(take(bytes)?),
            7 => Self::Binary(take_sized(bytes)?),
            8 => Self::Timestamp(i64::from_le_bytes(take(bytes)?)),
            9 => Self::Start,
            _ => Self::End,
        })
    }
}

#[inline(always)]
fn put<const N: usize>(out: &mut Vec<u8>, tag: u8, bytes: [u8; N]) {
    out.push(tag);
    out.extend_from_slice(&bytes);
}

#[inline(always)]
fn put_sized(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    put(out, tag, (bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[inline]
fn take_sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(take(bytes)?);
    bytes.split_off(..length as usize)
}
