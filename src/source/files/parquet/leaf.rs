//! One column of a Parquet file: its levels and values, and what each value is in BSON.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType, Int96};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::Type;

use crate::batch::ByteList;
use crate::table::{DAY_MILLIS, Type as ColumnType};
use crate::value::build::put;
use crate::value::{Kind, exact, parse, text};

const NANOS_PER_MILLI: i128 = 1_000_000;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

/// What the schema says that a column's numbers or bytes stand for.
#[derive(Clone, Copy)]
pub enum Meaning {
    Plain,
    Unsigned,
    Decimal {
        scale: u8,
    },
    /// In units of this many nanoseconds. `is_cut` drops what is past the millisecond.
    Instant {
        unit: i128,
        is_cut: bool,
    },
    TimeOfDay {
        unit: i128,
    },
    Text,
    Json,
    Uuid,
    Half,
    ObjectId,
    DecimalText,
}

impl Meaning {
    pub fn of(field: &Type, original: Option<&ColumnType>, is_cut: bool) -> Self {
        let nanos = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => NANOS_PER_MILLI,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        let instant = |unit: i128| Self::Instant { unit, is_cut };
        let info = field.get_basic_info();
        match (original, info.logical_type_ref(), info.converted_type()) {
            (Some(ColumnType::ObjectId), ..) => Self::ObjectId,
            (Some(ColumnType::Numeric), ..) => Self::DecimalText,
            (_, Some(LogicalType::Timestamp(kind)), _) => instant(nanos(&kind.unit)),
            (_, Some(LogicalType::Time(kind)), _) => Self::TimeOfDay { unit: nanos(&kind.unit) },
            (_, Some(LogicalType::Uuid), _) => Self::Uuid,
            (_, Some(LogicalType::Float16), _) => Self::Half,
            (.., ConvertedType::UTF8 | ConvertedType::ENUM) => Self::Text,
            (.., ConvertedType::JSON) => Self::Json,
            (.., ConvertedType::DECIMAL) => {
                Self::Decimal { scale: field.get_scale().clamp(0, 255) as u8 }
            }
            (.., ConvertedType::DATE) => instant(i128::from(DAY_MILLIS) * NANOS_PER_MILLI),
            (.., ConvertedType::TIMESTAMP_MILLIS) => instant(NANOS_PER_MILLI),
            (.., ConvertedType::TIMESTAMP_MICROS) => instant(1_000),
            (.., ConvertedType::TIME_MILLIS) => Self::TimeOfDay { unit: NANOS_PER_MILLI },
            (.., ConvertedType::TIME_MICROS) => Self::TimeOfDay { unit: 1_000 },
            (.., ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ if field.get_physical_type() == parquet::basic::Type::INT96 => instant(1),
            _ => Self::Plain,
        }
    }

    fn number(self, number: i128, out: &mut Vec<u8>) -> Kind {
        match (self, i64::try_from(number)) {
            (Self::Decimal { scale }, _) => exact::scaled_decimal(out, number, scale),
            (Self::Instant { unit: NANOS_PER_MILLI, .. }, Ok(millis)) => {
                put(out, Kind::DateTime, millis.to_le_bytes())
            }
            (Self::Instant { unit, is_cut }, _) => {
                let nanos = number * unit;
                exact::instant(
                    out,
                    nanos - if is_cut { nanos.rem_euclid(NANOS_PER_MILLI) } else { 0 },
                )
            }
            (Self::TimeOfDay { unit }, _) => {
                let (seconds, nanos) =
                    (number * unit / 1_000_000_000, number * unit % 1_000_000_000);
                let time = format!(
                    "{:02}:{:02}:{:02}.{nanos:09}",
                    seconds / 3600,
                    seconds / 60 % 60,
                    seconds % 60
                );
                exact::string(out, time.trim_end_matches('0').trim_end_matches('.').as_bytes())
            }
            (_, Ok(number)) => put(out, Kind::Int64, number.to_le_bytes()),
            (_, Err(_)) => exact::scaled_decimal(out, number, 0),
        }
    }

    fn bytes(self, bytes: &[u8], out: &mut Vec<u8>) -> Option<Kind> {
        let text = || simdutf8::basic::from_utf8(bytes).ok();
        Some(match self {
            Self::Text => exact::string(out, bytes),
            Self::Json => text()
                .and_then(|json| parse::value_into(out, json).ok())
                .unwrap_or_else(|| exact::string(out, bytes)),
            Self::Uuid => exact::uuid(out, bytes),
            Self::Half => float(half::f16::from_le_bytes(bytes.try_into().ok()?).to_f32(), out),
            Self::ObjectId => put(out, Kind::ObjectId, text::parse_object_id(bytes)?),
            Self::DecimalText => exact::decimal(out, text()?),
            Self::Decimal { .. } => {
                let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
                let append = |sum: i128, &byte: &u8| sum.checked_mul(256)?.checked_add(byte.into());
                self.number(bytes.iter().try_fold(sign, append)?, out)
            }
            _ => exact::binary(out, bytes),
        })
    }
}

/// By its shortest digits, so that 1.1 stays 1.1.
fn float(number: f32, out: &mut Vec<u8>) -> Kind {
    let double = zmij::Buffer::new().format(number).parse().unwrap_or(f64::from(number));
    put(out, Kind::Double, f64::to_le_bytes(double))
}

/// Some whole rows of a column. A list of levels is empty if all of them are 0.
#[derive(Default)]
pub struct Column {
    pub definitions: Vec<i16>,
    pub repetitions: Vec<i16>,
    values: Values,
}

#[derive(Default)]
enum Values {
    #[default]
    None,
    Bool(Vec<bool>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Int96(Vec<Int96>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Bytes(ByteList),
}

impl Values {
    /// The library's values count references to their page, which threads would fight over.
    fn copied<T: AsBytes>(values: Vec<T>) -> Self {
        let mut list = ByteList::default();
        list.reserve(values.iter().map(|value| value.as_bytes().len()).sum());
        values.into_iter().for_each(|value| list.push(value.as_bytes()));
        Self::Bytes(list)
    }
}

impl Column {
    pub fn bytes(&self, at: usize) -> Option<&[u8]> {
        match &self.values {
            Values::Bytes(values) if at < values.len() => Some(values.get(at)),
            _ => None,
        }
    }

    /// Appends a value. `None` if it is missing, or is not what it is said to be.
    #[inline]
    pub fn write(&self, at: usize, meaning: Meaning, out: &mut Vec<u8>) -> Option<Kind> {
        Some(match (&self.values, meaning) {
            (Values::None, _) => return None,
            (Values::Bool(values), _) => put(out, Kind::Boolean, [u8::from(*values.get(at)?)]),
            (Values::Int32(values), Meaning::Plain) => {
                put(out, Kind::Int32, values.get(at)?.to_le_bytes())
            }
            (Values::Int32(values), Meaning::Unsigned) => {
                meaning.number(values.get(at)?.cast_unsigned().into(), out)
            }
            (Values::Int64(values), Meaning::Unsigned) => {
                meaning.number(values.get(at)?.cast_unsigned().into(), out)
            }
            (Values::Int32(values), _) => meaning.number((*values.get(at)?).into(), out),
            (Values::Int64(values), _) => meaning.number((*values.get(at)?).into(), out),
            (Values::Int96(values), _) => {
                let &[low, high, day] = values.get(at)?.data() else { return None };
                let of_day = (u64::from(high) << 32 | u64::from(low)).cast_signed();
                let days = i128::from(day.cast_signed()) - JULIAN_DAY_OF_1970;
                // Spark counts microseconds in 64 bits, and lets them wrap both ways.
                let micros =
                    (days * i128::from(DAY_MILLIS) * 1_000 + i128::from(of_day / 1_000)) as i64;
                meaning.number(i128::from(micros) * 1_000 + i128::from(of_day % 1_000), out)
            }
            (Values::Float(values), _) => float(*values.get(at)?, out),
            (Values::Double(values), _) => put(out, Kind::Double, values.get(at)?.to_le_bytes()),
            (Values::Bytes(_), _) => return meaning.bytes(self.bytes(at)?, out),
        })
    }
}

/// Gathers rows of one column, without copying their bytes until they are taken.
pub trait LeafReader: Send {
    /// Reads `row_count` more rows. Returns how many levels they have, and the bytes of their values.
    fn read_rows(&mut self, row_count: usize) -> Result<(usize, usize)>;

    /// All the rows that were read since the last call.
    fn take_column(&mut self) -> Column;
}

struct TypedReader<T: DataType> {
    reader: ColumnReaderImpl<T>,
    levels: Column,
    values: Vec<T::T>,
    wrap: fn(Vec<T::T>) -> Values,
}

pub fn open_leaf(reader: ColumnReader, skipped_rows: usize) -> Result<Box<dyn LeafReader>> {
    fn open<T: DataType>(
        mut reader: ColumnReaderImpl<T>,
        skipped_rows: usize,
        wrap: fn(Vec<T::T>) -> Values,
    ) -> Result<Box<dyn LeafReader>> {
        reader.skip_records(skipped_rows)?;
        Ok(Box::new(TypedReader { reader, levels: Column::default(), values: Vec::new(), wrap }))
    }
    match reader {
        ColumnReader::BoolColumnReader(reader) => open(reader, skipped_rows, Values::Bool),
        ColumnReader::Int32ColumnReader(reader) => open(reader, skipped_rows, Values::Int32),
        ColumnReader::Int64ColumnReader(reader) => open(reader, skipped_rows, Values::Int64),
        ColumnReader::Int96ColumnReader(reader) => open(reader, skipped_rows, Values::Int96),
        ColumnReader::FloatColumnReader(reader) => open(reader, skipped_rows, Values::Float),
        ColumnReader::DoubleColumnReader(reader) => open(reader, skipped_rows, Values::Double),
        ColumnReader::ByteArrayColumnReader(reader) => open(reader, skipped_rows, Values::copied),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            open(reader, skipped_rows, Values::copied)
        }
    }
}

impl<T: DataType> LeafReader for TypedReader<T> {
    fn read_rows(&mut self, row_count: usize) -> Result<(usize, usize)> {
        let (first_value, Column { definitions, repetitions, .. }) =
            (self.values.len(), &mut self.levels);
        let (rows_read, _, level_count) = self.reader.read_records(
            row_count,
            Some(definitions),
            Some(repetitions),
            &mut self.values,
        )?;
        if rows_read != row_count {
            return Err(ParquetError::General(
                "a column has fewer rows than its row group".to_owned(),
            ));
        }
        let value_bytes = self.values[first_value..].iter().map(|value| value.as_bytes().len());
        Ok((level_count, value_bytes.sum()))
    }

    fn take_column(&mut self) -> Column {
        let next_values = Vec::with_capacity(self.values.len());
        let values = (self.wrap)(std::mem::replace(&mut self.values, next_values));
        Column { values, ..std::mem::take(&mut self.levels) }
    }
}
