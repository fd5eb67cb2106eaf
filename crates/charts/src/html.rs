//! Fills the report's template. The template escapes everything but the figures' SVG.

use minijinja::{Environment, UndefinedBehavior, Value, context};

use crate::canvas::text::printable;
use crate::{ChartError, Claim, Link, Medium, Report, ReportFigure, Section, Table, Verdict};

/// What a phone has room for, in pixels, if a figure shrinks a little.
const NARROW_WIDTH: f64 = 380.0;

const VERDICTS: [Verdict; 6] = [
    Verdict::Pass,
    Verdict::Fail,
    Verdict::Miss,
    Verdict::Observed,
    Verdict::NotObserved,
    Verdict::Skipped,
];

pub(crate) fn html(report: &Report) -> Result<String, ChartError> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // The name's extension turns escaping on.
    environment
        .add_template("report.html", include_str!("../templates/report.html"))
        .map_err(ChartError::render)?;
    let sections = report.sections.iter().enumerate().map(|(index, each)| section(index + 1, each));
    let page = context! {
        title => printable(&report.title),
        subtitle => printable(&report.subtitle),
        style => Value::from_safe_string(include_str!("../templates/report.css").to_owned()),
        tally => tally(report.sections.iter().flat_map(|section| &section.claims)),
        sections => sections.collect::<Result<Vec<_>, _>>()?,
    };
    environment
        .get_template("report.html")
        .and_then(|template| template.render(page))
        .map_err(ChartError::render)
}

/// How many claims got each verdict that any got.
fn tally<'a>(claims: impl Iterator<Item = &'a Claim> + Clone) -> Vec<Value> {
    let counts = VERDICTS.map(|kind| (kind, claims.clone().filter(|c| c.verdict == kind).count()));
    let given = counts.into_iter().filter(|(_, count)| *count > 0);
    list(given, |(kind, count)| context! { verdict => verdict(kind), count })
}

fn section(number: usize, section: &Section) -> Result<Value, ChartError> {
    let slug: String =
        section.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    let is_missed = |claim: &&Claim| matches!(claim.verdict, Verdict::Fail | Verdict::Miss);
    Ok(context! {
        anchor => format!("{number}-{slug}"),
        name => printable(&section.name),
        title => printable(if section.title.is_empty() { &section.name } else { &section.title }),
        source => section.source.name(),
        question => printable(&section.question),
        credit => texts(&section.credit),
        notes => texts(&section.notes),
        warnings => texts(&section.warnings),
        claims => list(&section.claims, claim),
        tally => tally(section.claims.iter()),
        misses => list(section.claims.iter().filter(is_missed), claim),
        figures => section.figures.iter().map(figure).collect::<Result<Vec<_>, _>>()?,
        tables => list(&section.tables, table),
        fitted => section.fitted.as_ref().map(table),
        assumptions => texts(&section.assumptions),
        command => printable(&section.command),
        files => list(&section.files, link),
    })
}

fn claim(claim: &Claim) -> Value {
    context! {
        id => printable(&claim.id),
        text => printable(&claim.text),
        verdict => verdict(claim.verdict),
        value => printable(&claim.value),
        bound => printable(&claim.bound),
        note => printable(&claim.note),
    }
}

fn verdict(verdict: Verdict) -> Value {
    let (word, sign, meaning) = match verdict {
        Verdict::Pass => ("PASS", "✓", "within the bound"),
        Verdict::Fail => ("FAIL", "✗", "outside the bound"),
        Verdict::Miss => ("MISS", "△", "outside the bound, and declared as a known miss"),
        Verdict::Skipped => ("SKIPPED", "–", "not judged"),
        Verdict::Observed => ("OBSERVED", "●", "a question: within the bound"),
        Verdict::NotObserved => ("NOT OBSERVED", "○", "a question: outside the bound"),
    };
    context! { word, sign, meaning }
}

fn figure(ReportFigure { figure, files }: &ReportFigure) -> Result<Value, ChartError> {
    // On the page the caption is real text under the picture, so that it reflows.
    let canvas = crate::draw::draw(&figure.clone().caption("").medium(Medium::Screen))?;
    // A narrow screen gets a second drawing, in one column, if the figure can be that narrow.
    let narrow = crate::draw::draw(&figure.clone().medium(Medium::Column))?;
    let fits = f64::from(narrow.size.0) * narrow.zoom <= NARROW_WIDTH;
    Ok(context! {
        title => printable(&figure.title),
        narrow => fits.then(|| narrow.svg(&figure.title)).transpose()?.map(Value::from_safe_string),
        svg => Value::from_safe_string(canvas.svg(&figure.title)?),
        // Shrunk any further its text would be unreadable, so it scrolls instead.
        min_width => canvas.size.0 * 7 / 10,
        caption => printable(&figure.caption),
        files => list(files, link),
    })
}

fn table(table: &Table) -> Value {
    let columns = table.rows.iter().map(Vec::len).fold(table.header.len(), usize::max);
    let is_numeric = |column: usize| {
        let cells = table.rows.iter().filter_map(|row| row.get(column));
        let mut telling =
            cells.filter(|cell| cell.contains(char::is_alphanumeric) && *cell != "n/a").peekable();
        telling.peek().is_some() && telling.all(|cell| looks_like_a_number(cell))
    };
    let numeric: Vec<_> = (0..columns).map(is_numeric).collect();
    let row = |cells: &Vec<String>| {
        list(0..columns, |column| {
            context! { text => printable(cells.get(column).map_or("", String::as_str)), numeric => numeric[column] }
        })
    };
    context! {
        caption => printable(&table.caption),
        header => if table.header.is_empty() { Vec::new() } else { row(&table.header) },
        rows => list(&table.rows, |cells| row(cells).into()),
        note => printable(&table.note),
        collapsed => table.collapsed,
    }
}

/// Allows for a sign, a unit or an interval, but not for a sentence that starts with a digit.
fn looks_like_a_number(cell: &str) -> bool {
    let digits = cell.trim_start_matches(['+', '-', '−', '±', '≥', '≤', '<', '>', '×', '~', ' ']);
    digits.starts_with(|c: char| c.is_ascii_digit())
        && cell.chars().filter(|c| c.is_alphabetic()).count() <= 8
}

/// Encodes all but plain characters, so that no path is read as a scheme, a host or a query.
fn link(link: &Link) -> Value {
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'_' | b'.' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    let path: String = link.path.bytes().map(encode).collect();
    let href = if path.starts_with('/') { format!(".{path}") } else { path };
    context! { label => printable(&link.label), href => Value::from_safe_string(href) }
}

fn texts(texts: &[String]) -> Vec<Value> {
    list(texts, |text| printable(text).into())
}

fn list<T>(items: impl IntoIterator<Item = T>, convert: impl FnMut(T) -> Value) -> Vec<Value> {
    items.into_iter().map(convert).collect()
}
