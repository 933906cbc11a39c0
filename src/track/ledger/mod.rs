//! The ledger: the set of identities that have been exported.
//!
//! It is a list of immutable segments, each a sorted run of compressed blocks, so resume points
//! share it at no cost. It is read a block at a time and never loaded whole.

mod block;
mod merge;
mod writer;

use serde::{Deserialize, Serialize};

pub use merge::compact;
pub use writer::SegmentWriter;

use crate::batch::ByteList;
use crate::error::Result;
use crate::identity::as_base64;
use crate::state::{SegmentId, State};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    pub id: SegmentId,
    pub count: u64,
    #[serde(with = "as_base64")]
    first: Vec<u8>,
    #[serde(with = "as_base64")]
    last: Vec<u8>,
}

impl Segment {
    pub fn ends(&self) -> [&[u8]; 2] {
        [&self.first, &self.last]
    }
}

/// For each identity, whether one of the segments holds it.
pub fn holds(state: &State, segments: &[Segment], identities: &ByteList) -> Result<Vec<bool>> {
    let mut held = vec![false; identities.len()];
    // In order, so that each block is unpacked once.
    let mut probes: Vec<(&[u8], usize)> = identities.iter().zip(0..).collect();
    probes.sort_unstable();
    for segment in segments {
        let start = probes.partition_point(|(probe, _)| *probe < segment.first.as_slice());
        let end = probes.partition_point(|(probe, _)| *probe <= segment.last.as_slice());
        let mut probes = probes[start..end].iter().peekable();
        while let Some((lowest, _)) = probes.peek() {
            let block =
                read_block(state, segment.id, lowest)?.filter(|block| block.last() >= Some(lowest));
            let block = block.ok_or_else(|| state.damaged("a block of the ledger is missing"))?;
            for identity in block.iter() {
                while let Some((probe, index)) = probes.next_if(|(probe, _)| *probe <= identity) {
                    held[*index] |= *probe == identity;
                }
            }
        }
    }
    Ok(held)
}

/// The identities that none of the segments holds.
pub fn lacking(state: &State, segments: &[Segment], identities: &ByteList) -> Result<ByteList> {
    let held = holds(state, segments, identities)?;
    Ok(identities
        .iter()
        .zip(held)
        .filter(|(_, held)| !held)
        .map(|(identity, _)| identity)
        .collect())
}

/// All the identities in these segments, a block at a time.
pub fn blocks(
    state: &State,
    segments: Vec<SegmentId>,
) -> impl Iterator<Item = Result<ByteList>> + Send {
    segments.into_iter().flat_map(move |id| {
        let mut segment = SegmentReader::new(state, id);
        std::iter::from_fn(move || segment.next_block().transpose())
    })
}

pub fn ids(segments: &[Segment]) -> Vec<SegmentId> {
    segments.iter().map(|segment| segment.id).collect()
}

/// Reads one segment from start to end.
struct SegmentReader<'a> {
    state: &'a State,
    id: SegmentId,
    /// The lowest byte string above everything read so far.
    next: Vec<u8>,
}

impl<'a> SegmentReader<'a> {
    pub fn new(state: &'a State, id: SegmentId) -> Self {
        Self { state, id, next: vec![0] }
    }

    pub fn next_block(&mut self) -> Result<Option<ByteList>> {
        let block = read_block(self.state, self.id, &self.next)?;
        if let Some(last) = block.as_ref().and_then(ByteList::last) {
            self.next = [last, &[0]].concat();
        }
        Ok(block)
    }
}

fn read_block(state: &State, segment: SegmentId, from: &[u8]) -> Result<Option<ByteList>> {
    let unpack = |data: Vec<u8>| {
        block::unpack(&data)
            .ok_or_else(|| state.damaged("a block of the ledger fails its checksum"))
    };
    state.block(segment, from)?.map(|block| unpack(block.data)).transpose()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn write(state: &State, identities: impl IntoIterator<Item = Vec<u8>>) -> Vec<Segment> {
        let mut writer = SegmentWriter::default();
        identities.into_iter().for_each(|identity| writer.add(state, &identity).unwrap());
        writer.finish(state).unwrap()
    }

    #[test]
    fn ledgers_hold_exactly_what_was_added_through_any_merges() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut identity =
            move || (0..random.usize(1..6)).map(|_| random.u8(..7)).collect::<Vec<u8>>();
        let state = State::scratch().unwrap();
        let (mut current, mut model) = (Vec::new(), BTreeSet::new());
        let (mut older, mut older_model) = (Vec::new(), BTreeSet::new());
        for round in 0..200 {
            let added: Vec<_> = (0..round % 40 + 1).map(|_| identity()).collect();
            model.extend(added.clone());
            current.extend(write(&state, added));
            if round == 120 {
                (older, older_model) = (current.clone(), model.clone());
            }
            compact(&state, &mut [&mut current, &mut older]).unwrap();
        }
        assert!(current.len() < 40, "{} segments are left", current.len());
        let probes: Vec<_> = (0..5_000).map(|_| identity()).collect();
        let list = probes.iter().map(Vec::as_slice).collect();
        for (ledger, model) in [(current, model), (older, older_model)] {
            let expected: Vec<bool> = probes.iter().map(|probe| model.contains(probe)).collect();
            assert_eq!(holds(&state, &ledger, &list).unwrap(), expected);
        }
    }

    #[test]
    fn nearly_sorted_input_of_any_size_makes_one_segment() {
        let state = State::scratch().unwrap();
        let segments = write(&state, (0..400_000_u64).map(|n| (n ^ 63).to_be_bytes().to_vec()));
        assert_eq!(segments.iter().map(|segment| segment.count).collect::<Vec<_>>(), [400_000]);
        let probes = [0_u64, 123_456, 399_999, 400_000].map(u64::to_be_bytes);
        let probes = probes.iter().map(|probe| probe.as_slice()).collect();
        assert_eq!(holds(&state, &segments, &probes).unwrap(), [true, true, true, false]);
    }

    #[test]
    fn a_changed_byte_in_a_block_is_noticed() {
        let mut packed = block::Packer::new().unwrap().pack(&[b"ab", b"ac"]).unwrap();
        assert_eq!(block::unpack(&packed).unwrap().last(), Some(b"ac".as_slice()));
        packed[3] ^= 1;
        assert!(block::unpack(&packed).is_none());
    }
}
