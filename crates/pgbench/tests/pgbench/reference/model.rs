//! Random statements, each as SQL and as its effect on a map of rows.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Random;

const KEYS: i64 = 400;
const BUCKETS: i64 = 7;
pub(super) const COUNTERS: usize = 3;

/// Clients share the pages of `things`, and each changes only its own rows. All add to `counters`.
pub(super) fn setup(clients: usize, options: &str) -> String {
    format!(
        "CREATE TABLE things (id int, owner smallint, bucket int, amount bigint, note text, PRIMARY KEY (id, owner)) {options};
         CREATE INDEX ON things (note);
         INSERT INTO things SELECT n / {clients}, n % {clients}, n / {clients} % {BUCKETS}, 0, NULL
             FROM generate_series(0, {last}) n;
         CREATE INDEX ON things (owner, bucket);
         CREATE TABLE counters (id int PRIMARY KEY, total bigint);
         INSERT INTO counters SELECT n, 0 FROM generate_series(0, {COUNTERS} - 1) n;
         CREATE TABLE answers (number serial PRIMARY KEY, owner int, answer bigint);",
        last = clients as i64 * KEYS / 2 - 1,
    )
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Thing {
    pub bucket: i64,
    pub amount: i64,
    pub note: Option<String>,
}

/// What one client's transactions have left.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct State {
    pub things: BTreeMap<i64, Thing>,
    pub added: [i64; COUNTERS],
    /// What its queries returned, in order.
    pub answers: Vec<Option<i64>>,
}

impl State {
    pub(super) fn loaded() -> Self {
        let thing = |id| (id, Thing { bucket: id % BUCKETS, amount: 0, note: None });
        Self { things: (0..KEYS / 2).map(thing).collect(), ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Refill(RangeInclusive<i64>, usize),
    Delete(RangeInclusive<i64>),
    Add(RangeInclusive<i64>, i64),
    Annotate(RangeInclusive<i64>, Option<usize>),
    /// Moves a bucket's rows on, in the index that finds them.
    Rebucket(i64),
    /// Deletes the rows with the least keys.
    Dequeue(usize),
    Count(usize),
    Sum(RangeInclusive<i64>),
    CountBuckets(i64),
    /// Asks for the greatest key below this.
    Before(i64),
    Lock(RangeInclusive<i64>),
    /// A sub-transaction, and whether it is rolled back.
    Nested(Vec<Step>, bool),
}

fn note(id: i64, length: usize) -> String {
    format!("{:04}{}", id % 50, "n".repeat(length))
}

impl Step {
    pub(super) fn draw(random: &mut Random, depth: u32) -> Self {
        let first = random.random_range(0..KEYS);
        let range =
            first..=first + random.random_range(0..if random.clone().random() { 3 } else { 60 });
        match random.random_range(0..if depth < 2 { 14 } else { 12 }) {
            0 | 1 => Self::Refill(range, random.random_range(0..300)),
            2 => Self::Delete(range),
            3 => Self::Add(range, random.random_range(-9..=9)),
            4 => Self::Annotate(
                range,
                random.random_ratio(3, 4).then(|| random.random_range(0..300)),
            ),
            5 => Self::Rebucket(random.random_range(0..BUCKETS)),
            6 => Self::Dequeue(random.random_range(1..20)),
            7 => Self::Count(random.random_range(0..COUNTERS)),
            8 => Self::Sum(range),
            9 => Self::CountBuckets(random.random_range(0..BUCKETS)),
            10 => Self::Before(first),
            11 => Self::Lock(range),
            _ => Self::Nested(
                (0..3).map(|_| Self::draw(random, depth + 1)).collect(),
                random.random(),
            ),
        }
    }

    pub(super) fn sql(&self, owner: usize) -> String {
        let own = |range: &RangeInclusive<i64>| {
            format!("id BETWEEN {} AND {} AND owner + 0 = {owner}", range.start(), range.end())
        };
        let note =
            |id: &str, length| format!("lpad(({id} % 50)::text, 4, '0') || repeat('n', {length})");
        let answer = |query: String| {
            format!(
                "{query} \\gset\nINSERT INTO answers (owner, answer) VALUES ({owner}, :answer);"
            )
        };
        match self {
            Self::Refill(range, length) => format!(
                "DELETE FROM things WHERE {};\nINSERT INTO things SELECT n, {owner}, n % {BUCKETS}, 1, {} \
                 FROM generate_series({}, {}) n;",
                own(range),
                note("n", length),
                range.start(),
                range.end()
            ),
            Self::Delete(range) => format!("DELETE FROM things WHERE {};", own(range)),
            Self::Add(range, by) => {
                format!("UPDATE things SET amount = amount + {by} WHERE {};", own(range))
            }
            Self::Annotate(range, length) => {
                let value = length.as_ref().map_or("NULL".to_owned(), |length| note("id", length));
                format!("UPDATE things SET note = {value} WHERE {};", own(range))
            }
            Self::Rebucket(from) => format!(
                "UPDATE things SET bucket = (bucket + 1) % {BUCKETS} WHERE owner = {owner} AND bucket >= {from};"
            ),
            Self::Dequeue(count) => format!(
                "DELETE FROM things WHERE owner + 0 = {owner} AND id IN \
                 (SELECT id FROM things WHERE owner + 0 = {owner} ORDER BY id LIMIT {count} FOR UPDATE SKIP LOCKED);"
            ),
            Self::Count(counter) => {
                format!("UPDATE counters SET total = total + 1 WHERE id = {counter};")
            }
            Self::Sum(range) => {
                answer(format!("SELECT sum(amount) AS answer FROM things WHERE {}", own(range)))
            }
            Self::CountBuckets(below) => answer(format!(
                "SELECT count(*) AS answer FROM things WHERE owner = {owner} AND bucket < {below}"
            )),
            Self::Before(key) => format!(
                "\\set answer -1\nSELECT id AS answer FROM things WHERE id < {key} AND owner + 0 = {owner} \
                 ORDER BY id DESC LIMIT 1 \\aset\nINSERT INTO answers (owner, answer) VALUES ({owner}, :answer);"
            ),
            Self::Lock(range) => {
                format!("SELECT amount FROM things WHERE {} FOR UPDATE;", own(range))
            }
            Self::Nested(steps, rolls_back) => {
                let inner = Vec::from_iter(steps.iter().map(|step| step.sql(owner))).join("\n");
                let undo = if *rolls_back { "ROLLBACK TO inner_part;\n" } else { "" };
                format!("SAVEPOINT inner_part;\n{inner}\n{undo}RELEASE inner_part;")
            }
        }
    }

    pub(super) fn apply(&self, state: &mut State) {
        let things = &mut state.things;
        match self.clone() {
            Self::Refill(range, length) => things.extend(range.map(|id| {
                (id, Thing { bucket: id % BUCKETS, amount: 1, note: Some(note(id, length)) })
            })),
            Self::Delete(range) => things.retain(|id, _| !range.contains(id)),
            Self::Add(range, by) => {
                things.range_mut(range).for_each(|(_, thing)| thing.amount += by)
            }
            Self::Annotate(range, length) => {
                things
                    .range_mut(range)
                    .for_each(|(&id, thing)| thing.note = length.map(|it| note(id, it)));
            }
            Self::Rebucket(from) => {
                let moved = things.values_mut().filter(|thing| thing.bucket >= from);
                moved.for_each(|thing| thing.bucket = (thing.bucket + 1) % BUCKETS);
            }
            Self::Dequeue(count) => (0..count).for_each(|_| _ = things.pop_first()),
            Self::Count(counter) => state.added[counter] += 1,
            Self::Sum(range) => state
                .answers
                .push(things.range(range).map(|(_, it)| it.amount).reduce(|a, b| a + b)),
            Self::CountBuckets(below) => {
                state.answers.push(Some(
                    things.values().filter(|thing| thing.bucket < below).count() as i64,
                ));
            }
            Self::Before(key) => {
                state.answers.push(Some(things.range(..key).next_back().map_or(-1, |(&id, _)| id)))
            }
            Self::Lock(_) | Self::Nested(_, true) => {}
            Self::Nested(steps, false) => steps.iter().for_each(|step| step.apply(state)),
        }
    }
}
