//! Fills the reports' templates, which escape everything but the figures' SVG.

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

/// The names' extension turns escaping on.
const TEMPLATES: [(&str, &str); 4] = [
    ("page.html", include_str!("../templates/page.html")),
    ("parts.html", include_str!("../templates/parts.html")),
    ("overview.html", include_str!("../templates/overview.html")),
    ("experiment.html", include_str!("../templates/experiment.html")),
];

pub(crate) fn overview(report: &Report) -> Result<String, ChartError> {
    let is_any_featured = report.sections.iter().any(|section| section.is_featured);
    let sections = report.sections.iter().zip(1..).map(|(own, number)| {
        let is_featured = own.is_featured || !is_any_featured;
        Ok(context! { is_featured, ..section(number, own, usize::from(is_featured))? })
    });
    let contents = context! {
        tally => tally(report.sections.iter().flat_map(|section| &section.claims)),
        sections => sections.collect::<Result<Vec<_>, ChartError>>()?,
    };
    page("overview.html", &report.title, &report.subtitle, contents)
}

pub(crate) fn experiment(own: &Section, subtitle: &str) -> Result<String, ChartError> {
    let contents = context! { section => section(1, own, own.figures.len())? };
    page("experiment.html", title(own), subtitle, contents)
}

fn page(name: &str, title: &str, subtitle: &str, contents: Value) -> Result<String, ChartError> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, text) in TEMPLATES {
        environment.add_template(name, text).map_err(ChartError::render)?;
    }
    let page = context! {
        title => printable(title),
        subtitle => printable(subtitle),
        style => Value::from_safe_string(include_str!("../templates/report.css").to_owned()),
        ..contents
    };
    let template = environment.get_template(name);
    template.and_then(|template| template.render(page)).map_err(ChartError::render)
}

fn title(section: &Section) -> &str {
    if section.title.is_empty() { &section.name } else { &section.title }
}

/// How many claims got each verdict that any got.
fn tally<'a>(claims: impl Iterator<Item = &'a Claim> + Clone) -> Vec<Value> {
    let counts = VERDICTS.map(|kind| (kind, claims.clone().filter(|c| c.verdict == kind).count()));
    let given = counts.into_iter().filter(|(_, count)| *count > 0);
    list(given, |(kind, count)| context! { verdict => verdict(kind), count })
}

/// It draws so many of the `figures`.
fn section(number: usize, section: &Section, figures: usize) -> Result<Value, ChartError> {
    let slug: String =
        section.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    let is_missed = |claim: &&Claim| matches!(claim.verdict, Verdict::Fail | Verdict::Miss);
    Ok(context! {
        anchor => format!("{number}-{slug}"),
        name => printable(&section.name),
        title => printable(title(section)),
        source => section.source.name(),
        question => printable(&section.question),
        answer => printable(&section.answer),
        no_answer => printable(&section.no_answer),
        page => section.page.as_deref().map(href),
        home => section.home.as_ref().map(link),
        credit => texts(&section.credit),
        notes => texts(&section.notes),
        warnings => texts(&section.warnings),
        claims => list(&section.claims, claim),
        tally => tally(section.claims.iter()),
        misses => list(section.claims.iter().filter(is_missed), claim),
        figures => section.figures.iter().take(figures).map(figure).collect::<Result<Vec<_>, _>>()?,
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
        footnote => printable(&figure.footnote),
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

fn link(link: &Link) -> Value {
    context! { label => printable(&link.label), href => href(&link.path) }
}

/// Encodes all but plain characters, so that no path is read as a scheme, a host or a query.
fn href(path: &str) -> Value {
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'_' | b'.' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    let path: String = path.bytes().map(encode).collect();
    Value::from_safe_string(if path.starts_with('/') { format!(".{path}") } else { path })
}

fn texts(texts: &[String]) -> Vec<Value> {
    list(texts, |text| printable(text).into())
}

fn list<T>(items: impl IntoIterator<Item = T>, convert: impl FnMut(T) -> Value) -> Vec<Value> {
    items.into_iter().map(convert).collect()
}
