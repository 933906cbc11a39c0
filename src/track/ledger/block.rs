//! Packs sorted identities into a block, and back.
//!
//! Each identity is stored as what it shares with the one before, the step at its first different
//! byte, and the rest. Counters and clocks then repeat, and zstd removes the repetition. The three
//! parts are compressed apart, so that random bytes do not blur the regular ones.

use std::io;

use zstd::bulk::Compressor;

use crate::batch::ByteList;

/// Before packing. A look-up unpacks a whole block.
pub const BLOCK_BYTES: usize = 64 << 10;

pub struct Packer(Compressor<'static>);

impl Packer {
    pub fn new() -> io::Result<Self> {
        Compressor::new(1).map(Self)
    }

    /// The identities must be strictly ascending.
    pub fn pack(&mut self, identities: &[&[u8]]) -> io::Result<Vec<u8>> {
        let (mut lengths, mut steps, mut rests) = (Vec::new(), Vec::new(), Vec::new());
        let mut previous: &[u8] = &[];
        for &identity in identities {
            let shared = previous.iter().zip(identity).take_while(|(a, b)| a == b).count();
            let (&byte, rest) =
                identity[shared..].split_first().ok_or(io::ErrorKind::InvalidInput)?;
            put_number(&mut lengths, shared);
            put_number(&mut lengths, rest.len());
            steps.push(byte.wrapping_sub(previous.get(shared).copied().unwrap_or(0)));
            rests.extend_from_slice(rest);
            previous = identity;
        }
        let mut block = Vec::new();
        for part in [lengths, steps, rests] {
            let compressed = self.0.compress(&part)?;
            // A frame's own overhead would outweigh a small run's identities.
            let is_compressed = compressed.len() < part.len();
            let stored = if is_compressed { compressed } else { part };
            put_number(&mut block, stored.len() << 1 | usize::from(is_compressed));
            block.extend_from_slice(&stored);
        }
        block.extend_from_slice(&checksum(&block));
        Ok(block)
    }
}

/// `None` if the block is damaged.
pub fn unpack(block: &[u8]) -> Option<ByteList> {
    let (mut block, _) = block.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum)?;
    let mut part = || {
        let header = take_number(&mut block)?;
        let stored = block.split_off(..header >> 1)?;
        if header & 1 == 1 { zstd::decode_all(stored).ok() } else { Some(stored.to_vec()) }
    };
    let (lengths, steps, rests) = (part()?, part()?, part()?);
    let (mut lengths, mut rests) = (lengths.as_slice(), rests.as_slice());
    let (mut identities, mut identity) = (ByteList::default(), Vec::<u8>::new());
    for step in steps {
        let (shared, rest) = (take_number(&mut lengths)?, take_number(&mut lengths)?);
        let byte = identity.get(shared).copied().unwrap_or(0).wrapping_add(step);
        identity.truncate(shared);
        identity.push(byte);
        identity.extend_from_slice(rests.split_off(..rest)?);
        identities.push(&identity);
    }
    Some(identities)
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// Seven bits to a byte, lowest first.
#[inline]
fn put_number(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn take_number(input: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_matches_the_golden_file() {
        let identities: [&[u8]; 3] = [b"ab", b"abc", b"b"];
        let block = Packer::new().unwrap().pack(&identities).unwrap();
        assert_eq!(unpack(&block), Some(identities.into_iter().collect()));
        crate::golden::assert_encodings("ledger-blocks.txt", [block]);
    }

    /// Another zstd release may compress differently, so this block is only read.
    #[test]
    fn compressed_block_of_the_golden_file_unpacks() {
        let block =
            include_bytes!("../../../tests/fixtures/state-format-1/variants/ledger-block.bin");
        let expected = Vec::from_iter((0..5_000_u64).map(|number| (number * 3).to_be_bytes()));
        assert!(unpack(block) == Some(expected.iter().map(|identity| &identity[..]).collect()));
    }

    #[test]
    fn fuzz_ledger_blocks() {
        let pack_numbers = |count: u64| {
            let identities =
                Vec::from_iter((0..count).map(|number| (number * number).to_be_bytes()));
            let identities = Vec::from_iter(identities.iter().map(|identity| &identity[..]));
            let mut block = Packer::new().unwrap().pack(&identities).unwrap();
            block.truncate(block.len() - 4);
            block
        };
        // The checksum is always right, or it would reject nearly every input.
        crate::fuzz::run_target(&[1, 5, 300].map(pack_numbers), |body| {
            let Some(identities) = unpack(&[body, &checksum(body)].concat()) else { return false };
            identities
                .iter()
                .for_each(|identity| _ = crate::identity::Identity::decode(identity).to_string());
            true
        });
    }
}
