//! The columns of a row or of an index's key, laid out as PostgreSQL lays them out.
//!
//! A null takes no room. A value of fixed width is aligned to that width. Text follows a length of
//! one byte, or if it is long, an aligned length of four.

use std::cmp::Ordering;

use flushlab_schema::{Type, Value};
use smallvec::SmallVec;

const LONGEST_SHORT_TEXT: usize = 126;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// The columns' bytes, and zeros up to a whole word.
    words: SmallVec<[[u8; 8]; 13]>,
    size: usize,
    /// A bit for each column that is null.
    pub(crate) nulls: u64,
}

impl Row {
    /// `size` bytes of zeros.
    #[inline]
    pub(crate) fn zeroed(size: usize, nulls: u64) -> Self {
        let count = size.div_ceil(8);
        let words = match count {
            ..=13 => SmallVec::from_buf_and_len([[0; 8]; _], count),
            _ => SmallVec::from_elem([0; 8], count),
        };
        Self { words, size, nulls }
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8], nulls: u64) -> Self {
        let mut row = Self::zeroed(bytes.len(), nulls);
        row.padded_mut()[..bytes.len()].copy_from_slice(bytes);
        row
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.padded()[..self.size]
    }

    #[inline]
    pub(crate) fn padded(&self) -> &[u8] {
        self.words.as_flattened()
    }

    #[inline]
    pub(crate) fn padded_mut(&mut self) -> &mut [u8] {
        self.words.as_flattened_mut()
    }

    /// A copy, which is quicker than `clone`.
    #[inline]
    pub fn copy(&self) -> Self {
        Self { words: SmallVec::from_slice(&self.words), ..*self }
    }

    #[inline]
    fn append(&mut self, alignment: usize, bytes: &[u8]) {
        let at = self.size.next_multiple_of(alignment);
        self.size = at + bytes.len();
        while self.words.len() * 8 < self.size {
            self.words.push([0; 8]);
        }
        self.padded_mut()[at..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// A stored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Datum<'r> {
    Integer(i64),
    Text(&'r [u8]),
    /// Last, as it is in an index.
    Null,
}

impl<'v> Datum<'v> {
    #[inline]
    pub(crate) fn of(value: &'v Value) -> Self {
        match value {
            Value::Text(text) => Self::Text(text.as_bytes()),
            _ => value.as_integer().map_or(Self::Null, Self::Integer),
        }
    }
}

/// Where a column lies in every row that has no null up to it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub at: usize,
    pub width: usize,
    /// A bit for it and for each column before it.
    pub columns: u64,
}

/// The types of a row's columns.
#[derive(Clone, Debug)]
pub struct Format {
    types: Box<[Type]>,
    /// Those of the columns before the first text.
    places: Box<[Place]>,
    /// A bit for each column of text.
    texts: u64,
}

impl Format {
    pub(crate) fn new(types: impl IntoIterator<Item = Type>) -> Self {
        let types: Box<[Type]> = types.into_iter().collect();
        let mut end = 0_usize;
        let place = |(column, kind): (usize, &Type)| {
            let width = kind.width()?;
            let at = end.next_multiple_of(width);
            end = at + width;
            Some(Place { at, width, columns: u64::MAX >> (63 - column) })
        };
        let places = types.iter().enumerate().map_while(place).collect();
        let bit = |(column, kind): (usize, &Type)| u64::from(kind.width().is_none()) << column;
        Self { texts: types.iter().enumerate().map(bit).sum(), places, types }
    }

    #[inline]
    pub(crate) fn columns(&self) -> usize {
        self.types.len()
    }

    #[inline]
    pub(crate) fn place(&self, column: usize) -> Option<Place> {
        self.places.get(column).copied()
    }

    #[inline]
    pub(crate) fn has_text(&self, row: &Row) -> bool {
        self.texts & !row.nulls != 0
    }

    /// The values must suit the columns.
    #[inline]
    pub fn form(&self, values: &[Value]) -> Row {
        self.form_datums(values.iter().map(Datum::of))
    }

    #[inline]
    pub(crate) fn form_datums<'d>(&self, datums: impl Iterator<Item = Datum<'d>>) -> Row {
        let mut row = Row::default();
        for (column, (datum, kind)) in datums.zip(&self.types).enumerate() {
            match (datum, kind.width()) {
                (Datum::Integer(integer), Some(width)) => {
                    row.append(width, &integer.to_le_bytes()[..width]);
                }
                (Datum::Text(text), None) => {
                    match text.len() {
                        length @ ..=LONGEST_SHORT_TEXT => row.append(1, &[length as u8 * 2 + 3]),
                        length => row.append(4, &((length as u32 + 4) << 2).to_le_bytes()),
                    }
                    row.append(1, text);
                }
                _ => row.nulls |= 1 << column,
            }
        }
        row
    }

    /// Gives a column another value, which must suit it.
    #[inline]
    pub fn assign(&self, row: &mut Row, column: usize, value: &Value) {
        if let (Some(place), Some(integer)) = (self.place_in(row, column), value.as_integer()) {
            return write_integer(&mut row.padded_mut()[place.at..], place.width, integer);
        }
        let replace = |(at, datum)| if at == column { Datum::of(value) } else { datum };
        *row = self.form_datums(self.datums(row).enumerate().map(replace));
    }

    #[inline]
    pub fn value(&self, row: &Row, column: usize) -> Value {
        match self.datum(row, column) {
            Datum::Null => Value::Null,
            Datum::Integer(bit) if self.types[column] == Type::Boolean => Value::Boolean(bit != 0),
            Datum::Integer(integer) => Value::Integer(integer),
            Datum::Text(text) => Value::Text(String::from_utf8_lossy(text).into()),
        }
    }

    #[inline]
    pub(crate) fn datum<'r>(&self, row: &'r Row, column: usize) -> Datum<'r> {
        match self.place_in(row, column) {
            Some(place) => Datum::Integer(read_integer(&row.padded()[place.at..], place.width)),
            None => self.datums(row).nth(column).unwrap_or(Datum::Null),
        }
    }

    /// Compares a row's first columns with `values`.
    pub(crate) fn compare(&self, row: &Row, values: &[Value]) -> Ordering {
        self.datums(row).take(values.len()).cmp(values.iter().map(Datum::of))
    }

    /// A column that a damaged row has no bytes for is null.
    pub(crate) fn datums<'r>(&self, row: &'r Row) -> impl Iterator<Item = Datum<'r>> {
        let mut at = 0;
        self.types.iter().enumerate().map(move |(column, kind)| {
            let is_null = row.nulls >> column & 1 == 1;
            let datum = if is_null { None } else { read_datum(row.bytes(), &mut at, *kind) };
            datum.unwrap_or(Datum::Null)
        })
    }

    #[inline]
    fn place_in(&self, row: &Row, column: usize) -> Option<Place> {
        let is_there = |place: &Place| row.nulls & place.columns == 0 && place.at < row.size;
        self.place(column).filter(is_there)
    }
}

/// Reads the value that starts at `at` or at the next aligned place, and moves `at` past it.
fn read_datum<'r>(bytes: &'r [u8], at: &mut usize, kind: Type) -> Option<Datum<'r>> {
    if let Some(width) = kind.width() {
        let start = at.next_multiple_of(width);
        *at = start + width;
        return Some(Datum::Integer(read_integer(bytes.get(start..*at)?, width)));
    }
    let (start, header, length) = match *bytes.get(*at)? {
        short if short & 1 == 1 => (*at, 1, usize::from(short >> 1)),
        _ => {
            let start = at.next_multiple_of(4);
            (start, 4, read_integer(bytes.get(start..start + 4)?, 4) as u32 as usize >> 2)
        }
    };
    *at = start + length;
    bytes.get(start + header..*at).map(Datum::Text)
}

#[inline]
fn read_integer(bytes: &[u8], width: usize) -> i64 {
    const THERE: &str = "the value's bytes are there";
    match width {
        4 => i32::from_le_bytes(*bytes.first_chunk().expect(THERE)).into(),
        8 => i64::from_le_bytes(*bytes.first_chunk().expect(THERE)),
        2 => i16::from_le_bytes(*bytes.first_chunk().expect(THERE)).into(),
        _ => bytes[0].into(),
    }
}

#[inline]
fn write_integer(bytes: &mut [u8], width: usize, integer: i64) {
    match width {
        4 => bytes[..4].copy_from_slice(&(integer as i32).to_le_bytes()),
        _ => bytes[..width].copy_from_slice(&integer.to_le_bytes()[..width]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_have_postgresqls_sizes_and_read_back() {
        let format =
            Format::new([Type::SmallInt, Type::Text(None), Type::Text(None), Type::BigInt]);
        let text = |length| Value::Text("x".repeat(length).into());
        let cases = [
            ([Value::Integer(-2), text(0), text(3), Value::Integer(-9)], 16),
            ([Value::Null, text(126), text(127), Value::Null], 259),
            ([Value::Integer(1), Value::Null, Value::Null, Value::Integer(1 << 40)], 16),
        ];
        for (values, size) in cases {
            let mut row = format.form(&values);
            assert_eq!(row.bytes().len(), size);
            assert_eq!([0, 1, 2, 3].map(|column| format.value(&row, column)), values);
            format.assign(&mut row, 0, &Value::Integer(7));
            format.assign(&mut row, 1, &text(200));
            let expected = [Value::Integer(7), text(200), values[2].clone(), values[3].clone()];
            assert_eq!(row, format.form(&expected));
        }
    }
}
