//! Turns packed rows into one row group's encoded columns, by Parquet's rules for nesting.

use std::ops::Range;

use bytes::Bytes;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::Result;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

use super::packed_row::RowCursor;
use crate::batch::ByteList;
use crate::table::{Cell, Column, DAY_MILLIS, Type};

/// Values go to the column writers after about this much, while they are still in the cache.
const STEP_BYTES: usize = 256 << 10;

/// An open column writer has its own compressor and dictionary, so a wide table takes several passes.
const LEAVES_PER_PASS: usize = 128;

/// Each column's bytes and description.
pub type RowGroup = Vec<(Bytes, ColumnCloseResult)>;

pub struct PackedRows {
    bytes: Bytes,
    lengths: Vec<u32>,
}

impl PackedRows {
    pub fn copy_from(rows: &ByteList, records: Range<usize>) -> Self {
        let lengths = records.clone().map(|record| rows.get(record).len() as u32).collect();
        Self { bytes: Bytes::copy_from_slice(rows.span(records)), lengths }
    }

    /// Includes the cursor that each row gets while it is encoded.
    pub fn memory_size(&self) -> usize {
        self.bytes.len() + self.lengths.len() * (size_of::<u32>() + size_of::<RowCursor>())
    }

    fn create_cursors(&self) -> Vec<RowCursor<'_>> {
        let mut rest = &self.bytes[..];
        let rows = self.lengths.iter().map(|&length| rest.split_off(..length as usize));
        rows.map(|row| RowCursor::new(row.unwrap_or_default())).collect()
    }
}

pub fn encode(
    chunks: &[PackedRows],
    columns: &[Column],
    schema: &SchemaDescriptor,
    properties: &WriterPropertiesPtr,
) -> Result<RowGroup> {
    let mut chunks = Vec::from_iter(chunks.iter().map(|rows| (&rows.bytes, rows.create_cursors())));
    let (mut group, mut remaining_columns) = (RowGroup::new(), columns);
    while !remaining_columns.is_empty() {
        let (mut nodes, mut leaf_count) = (Vec::new(), 0);
        while leaf_count < LEAVES_PER_PASS
            && let Some(column) = remaining_columns.split_off(..1)
        {
            nodes.extend(Node::of(column, &mut leaf_count));
        }
        let descriptors = &schema.columns()[group.len()..][..leaf_count];
        group.extend(encode_columns(&mut chunks, &nodes, descriptors, properties)?);
    }
    Ok(group)
}

/// Takes the cells of `nodes` from the start of each row.
fn encode_columns(
    chunks: &mut [(&Bytes, Vec<RowCursor>)],
    nodes: &[Node],
    descriptors: &[ColumnDescPtr],
    properties: &WriterPropertiesPtr,
) -> Result<RowGroup> {
    let mut sinks: Vec<_> = descriptors.iter().map(|_| TrackedWrite::new(Vec::new())).collect();
    let leaves = descriptors.iter().zip(&mut sinks).map(|(column, sink)| {
        Leaf::new(get_column_writer(
            column.clone(),
            properties.clone(),
            Box::new(SerializedPageWriter::new(sink)),
        ))
    });
    let mut leaves: Vec<Leaf> = leaves.collect();
    let mut step_bytes = 0;
    for (owner, rows) in chunks {
        for row in rows {
            let mut shredder = Shredder { owner, cells: *row, leaves: &mut leaves };
            nodes.iter().for_each(|node| shredder.next(node, Levels::default()));
            step_bytes +=
                row.remaining_bytes() - shredder.cells.remaining_bytes() + descriptors.len();
            *row = shredder.cells;
            if step_bytes >= STEP_BYTES {
                leaves.iter_mut().try_for_each(Leaf::flush)?;
                step_bytes = 0;
            }
        }
    }
    leaves.iter_mut().try_for_each(Leaf::flush)?;
    let closed: Vec<_> =
        leaves.into_iter().map(|leaf| leaf.writer.close()).collect::<Result<_>>()?;
    sinks
        .into_iter()
        .zip(closed)
        .map(|(sink, closed)| Ok((sink.into_inner()?.into(), closed)))
        .collect()
}

/// A column, with the leaves that are under it.
struct Node {
    leaves: Range<usize>,
    inner: Vec<Node>,
    is_list: bool,
}

impl Node {
    fn of(columns: &[Column], next_leaf: &mut usize) -> Vec<Node> {
        let node = |column: &Column| {
            let first = *next_leaf;
            let inner = match &column.kind {
                Type::Struct(fields) => Self::of(fields, next_leaf),
                Type::List(item) => Self::of(std::slice::from_ref(item), next_leaf),
                _ => {
                    *next_leaf += 1;
                    Vec::new()
                }
            };
            Node { leaves: first..*next_leaf, inner, is_list: matches!(column.kind, Type::List(_)) }
        };
        columns.iter().map(node).collect()
    }
}

#[derive(Clone, Copy, Default)]
struct Levels {
    /// How many of the enclosing levels are present.
    definition: i16,
    /// The list that the next value adds an item to. 0 starts a row.
    repetition: i16,
    lists: i16,
}

struct Shredder<'a, 'b, 'c> {
    owner: &'c Bytes,
    cells: RowCursor<'a>,
    leaves: &'c mut [Leaf<'b>],
}

impl<'a> Shredder<'a, '_, '_> {
    #[inline]
    fn next(&mut self, node: &Node, levels: Levels) {
        let cell = self.cells.next_cell().unwrap_or(Cell::Null);
        self.shred(cell, node, levels);
    }

    fn shred(&mut self, cell: Cell<'a>, node: &Node, levels: Levels) {
        let present = Levels { definition: levels.definition + 1, ..levels };
        match cell {
            Cell::Null | Cell::End => {
                self.leaves[node.leaves.clone()].iter_mut().for_each(|leaf| leaf.mark(levels))
            }
            Cell::Start if node.is_list => {
                let mut item = Levels {
                    definition: present.definition + 1,
                    lists: levels.lists + 1,
                    ..levels
                };
                let mut is_empty = true;
                while let Some(cell) =
                    self.cells.next_cell().filter(|cell| !matches!(cell, Cell::End))
                {
                    self.shred(cell, &node.inner[0], item);
                    (item.repetition, is_empty) = (item.lists, false);
                }
                if is_empty {
                    self.shred(Cell::Null, node, present);
                }
            }
            Cell::Start => node.inner.iter().for_each(|field| self.next(field, present)),
            value => self.leaves[node.leaves.start].push(value, present, self.owner),
        }
    }
}

/// One Parquet column. Only the list of values for its own physical type is used.
struct Leaf<'a> {
    writer: ColumnWriter<'a>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    bools: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    doubles: Vec<f64>,
    strings: Vec<ByteArray>,
    /// Sixteen bytes a value.
    fixed: Vec<u8>,
}

impl<'a> Leaf<'a> {
    fn new(writer: ColumnWriter<'a>) -> Self {
        let (definitions, repetitions, bools, ints, longs, doubles, strings, fixed) =
            Default::default();
        Self { writer, definitions, repetitions, bools, ints, longs, doubles, strings, fixed }
    }

    #[inline]
    fn mark(&mut self, levels: Levels) {
        self.definitions.push(levels.definition);
        self.repetitions.push(levels.repetition);
    }

    /// The cell has been fitted to the column, so each narrowing here is exact.
    #[inline]
    fn push(&mut self, cell: Cell, levels: Levels, owner: &Bytes) {
        self.mark(levels);
        match (cell, &self.writer) {
            (Cell::Bool(flag), _) => self.bools.push(flag),
            (Cell::Integer(number), ColumnWriter::Int32ColumnWriter(_)) => {
                self.ints.push(number as i32)
            }
            (Cell::Timestamp(millis), ColumnWriter::Int32ColumnWriter(_)) => {
                self.ints.push((millis / DAY_MILLIS) as i32)
            }
            (Cell::Integer(number) | Cell::Timestamp(number), _) => self.longs.push(number),
            (Cell::Double(number), _) => self.doubles.push(number),
            (Cell::Decimal { scaled, .. }, ColumnWriter::Int64ColumnWriter(_)) => {
                self.longs.push(scaled as i64)
            }
            (Cell::Decimal { scaled, .. }, _) => {
                self.fixed.extend_from_slice(&scaled.to_be_bytes())
            }
            (Cell::Uuid(bytes), _) => self.fixed.extend_from_slice(&bytes),
            (Cell::Text(bytes) | Cell::Binary(bytes), _) => {
                self.strings.push(owner.slice_ref(bytes).into())
            }
            (Cell::Null | Cell::Start | Cell::End, _) => {}
        }
    }

    fn flush(&mut self) -> Result<()> {
        let (definitions, repetitions) =
            (Some(self.definitions.as_slice()), Some(self.repetitions.as_slice()));
        match &mut self.writer {
            ColumnWriter::BoolColumnWriter(writer) => {
                writer.write_batch(&self.bools, definitions, repetitions)
            }
            ColumnWriter::Int32ColumnWriter(writer) => {
                writer.write_batch(&self.ints, definitions, repetitions)
            }
            ColumnWriter::Int64ColumnWriter(writer) => {
                writer.write_batch(&self.longs, definitions, repetitions)
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                writer.write_batch(&self.doubles, definitions, repetitions)
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                writer.write_batch(&self.strings, definitions, repetitions)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                let all = Bytes::from(std::mem::take(&mut self.fixed));
                let values = all
                    .chunks(16)
                    .map(|value| FixedLenByteArray::from(ByteArray::from(all.slice_ref(value))));
                writer.write_batch(&values.collect::<Vec<_>>(), definitions, repetitions)
            }
            ColumnWriter::Int96ColumnWriter(_) | ColumnWriter::FloatColumnWriter(_) => Ok(0),
        }?;
        self.definitions.clear();
        self.repetitions.clear();
        self.bools.clear();
        self.ints.clear();
        self.longs.clear();
        self.doubles.clear();
        self.strings.clear();
        Ok(())
    }
}
