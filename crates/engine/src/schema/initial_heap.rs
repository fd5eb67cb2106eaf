//! Which of a table's initial rows lie on which page.

use std::ops::Range;

use flushlab_clog::Xid;
use flushlab_schema::{Fill, Rows, Value};
use smallvec::SmallVec;

use super::TableDescriptor;
use crate::page::heap::{Author, MOST_SLOTS, Origin, Shape};
use crate::page::index::room;
use crate::page::{HEAP_CAPACITY, Page, Slot, Tid};
use crate::row::{Place, Row};

/// How many rows a guess looks at, and how many are tried where no pass is needed.
const GUESSED_FROM: u64 = 256;
const TRIED: u64 = 2000;
/// As in `pgbench -i`, whose one transaction loads the accounts in its seventh statement.
const LOADER: Author = Author { xid: Xid::FROZEN, command: 6 };

#[derive(Debug)]
pub(super) enum InitialHeap {
    Uniform {
        rows: u64,
        per_page: u32,
    },
    /// `starts` has the place of each page's first row among the table's own, and then their count.
    /// A partition lists which rows those are.
    Listed {
        starts: Vec<u32>,
        numbers: Option<Vec<u32>>,
    },
}

/// Sets what a descriptor says of its rows' sizes, from a sample.
pub(super) fn measure(table: &mut TableDescriptor, rows_per_page: Option<u32>) {
    let Rows { count, fills, filter } = &table.definition.rows;
    let varies = |fill: &Fill| matches!(fill, Fill::Computed { length: None, .. });
    let is_uniform = filter.is_none() && !fills.iter().any(varies);
    let sample = Vec::from_iter(spread(*count, if is_uniform { 1 } else { GUESSED_FROM }));
    let is_own = |number: &&u64| filter.as_ref().is_none_or(|filter| filter.0(**number));
    let own = sample.iter().filter(is_own).count() as f64 / sample.len().max(1) as f64;
    let rows = sample.iter().filter_map(|&number| row(table, number).ok());
    let rooms = Vec::from_iter(rows.map(|row| room_of(table, &row)));
    // An empty table's rows are taken to have 16 bytes of each text.
    let widths = table.definition.columns.iter().map(|column| column.kind.width().unwrap_or(16));
    let by_types = room(24 + widths.sum::<usize>().next_multiple_of(8));
    let row_bytes = rooms.iter().sum::<usize>().checked_div(rooms.len()).unwrap_or(by_types);
    let fitting = ((HEAP_CAPACITY - table.reserved) / row_bytes).clamp(1, MOST_SLOTS.into()) as u32;
    let per_page = rows_per_page.unwrap_or(fitting);
    table.heap_pages = ((*count as f64 * own) as u64).div_ceil(per_page.into());
    table.rows_per_page = is_uniform.then_some(per_page);
    table.row_bytes = row_bytes;
}

/// At most `size` numbers, evenly spread from the first to the last.
pub(super) fn spread(count: u64, size: u64) -> impl Iterator<Item = u64> {
    let size = size.min(count);
    (0..size).map(move |step| step * (count - 1) / (size - 1).max(1))
}

pub(super) fn row(table: &TableDescriptor, number: u64) -> Result<Row, String> {
    let values = table.definition.rows.fills.iter().map(|fill| fill.value(number));
    let row = table.format.form(&values.collect::<Result<SmallVec<[Value; 8]>, _>>()?);
    table.shape_of(&row).map(|_| row)
}

fn room_of(table: &TableDescriptor, row: &Row) -> usize {
    room(Shape::of(&table.format, row).width(row.bytes().len()))
}

impl InitialHeap {
    pub(super) fn new(table: &TableDescriptor) -> Result<Self, String> {
        let Rows { count, filter, fills } = &table.definition.rows;
        if let Some(per_page) = table.rows_per_page {
            let computes = fills.iter().any(|fill| matches!(fill, Fill::Computed { .. }));
            let mut tried = spread(*count, if computes { TRIED } else { 1 });
            tried.try_for_each(|number| row(table, number).map(drop))?;
            return Ok(Self::Uniform { rows: *count, per_page });
        }
        let (mut starts, mut numbers) = (Vec::new(), filter.as_ref().map(|_| Vec::new()));
        let (mut place, mut free) = (0, 0);
        for number in (0..*count).filter(|&number| filter.as_ref().is_none_or(|it| it.0(number))) {
            let room = room_of(table, &row(table, number)?);
            let is_full = starts.last().is_none_or(|start| place - start == u32::from(MOST_SLOTS));
            if is_full || free < room + table.reserved {
                starts.push(place);
                free = HEAP_CAPACITY;
            }
            free -= room;
            place += 1;
            numbers.iter_mut().for_each(|numbers| numbers.push(number as u32));
        }
        starts.push(place);
        Ok(Self::Listed { starts, numbers })
    }

    pub(super) fn pages(&self) -> u32 {
        match self {
            Self::Uniform { rows, per_page } => rows.div_ceil((*per_page).into()) as u32,
            Self::Listed { starts, .. } => starts.len() as u32 - 1,
        }
    }

    pub(super) fn rows(&self) -> u64 {
        match self {
            Self::Uniform { rows, .. } => *rows,
            Self::Listed { starts, .. } => starts[starts.len() - 1].into(),
        }
    }

    /// The address and the number of each row on a page.
    pub(super) fn rows_on(&self, block: u32) -> impl Iterator<Item = (Tid, u64)> {
        let (places, numbers): (Range<u64>, _) = match self {
            Self::Uniform { rows, per_page } => {
                let first = u64::from(block) * u64::from(*per_page);
                (first..(*rows).min(first + u64::from(*per_page)), None)
            }
            Self::Listed { starts, numbers } => {
                (starts[block as usize].into()..starts[block as usize + 1].into(), numbers.as_ref())
            }
        };
        let number = move |place| numbers.map_or(place, |numbers| numbers[place as usize].into());
        (1..).map(move |slot: Slot| Tid { block, slot }).zip(places.map(number))
    }

    /// The rows are frozen, and the page is all-visible.
    pub(super) fn generate(
        &self,
        table: &TableDescriptor,
        block: u32,
        page: &mut Page,
    ) -> Result<(), String> {
        page.initialise(0);
        let mut stepping = None::<Stepping>;
        for (tid, number) in self.rows_on(block) {
            if let Some(columns) = &stepping {
                let steps = |run| if run == 1 { number } else { number / run };
                let value = |&(place, first, step, run): &(Place, i64, i64, u64)| {
                    (place, first + step * steps(run) as i64)
                };
                page.repeat_version(columns.iter().map(value));
                continue;
            }
            let row = row(table, number)?;
            page.add_version(tid, LOADER, &row, Shape::of(&table.format, &row), Origin::Load);
            stepping = stepping_columns(table, &row);
        }
        page.mark_all_visible(true);
        Ok(())
    }
}

type Stepping = SmallVec<[(Place, i64, i64, u64); 4]>;

/// The columns that differ between rows, if they are all integers that can be changed in place.
fn stepping_columns(table: &TableDescriptor, first_row: &Row) -> Option<Stepping> {
    let mut columns = Stepping::new();
    for (column, fill) in table.definition.rows.fills.iter().enumerate() {
        match *fill {
            Fill::Constant(_) => {}
            Fill::Steps { first, step, run } => {
                let place = table.format.place(column);
                let place = place.filter(|place| first_row.nulls & place.columns == 0)?;
                columns.push((place, first, step, run));
            }
            Fill::Computed { .. } => return None,
        }
    }
    Some(columns)
}
