//! `[[published]]`: somebody else's figures, with their credit.

use std::path::Path;

use flushlab_measure::waits::EventSet;
use flushlab_measure::{Credit, InputError, Place, metrics, same_name};

use super::{Names, Profile, Selector, profile, recorded};
use crate::input::{Fields, FileKind, Files, Node};

pub(crate) const TABLE_FIELDS: &[&str] =
    &["title", "author", "list", "date", "subject", "note", "blank", "rows"];

#[derive(Debug)]
pub struct Published {
    pub credit: Credit,
    /// The points that the table may be about.
    pub scope: Selector,
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Row {
    pub place: Place,
    pub selector: Selector,
    pub figures: Vec<(String, f64)>,
    /// Its shares are among the figures too.
    pub profile: Option<Profile>,
    /// Why the row is not to be believed.
    pub disputed: Option<String>,
}

impl Published {
    pub(super) fn read(
        node: &Node,
        files: &mut Files<'_>,
        names: &Names<'_>,
    ) -> Result<Self, InputError> {
        let fields = Fields::open(node)?;
        let scope = fields.read("where", |n| Selector::read(n, names))?.unwrap_or_default();
        let Some(table) = fields.get("table") else {
            let known = [TABLE_FIELDS, &["where", "table"]].concat();
            return Self::read_table(node.fields("[[published]]", &known)?, scope, names);
        };
        node.fields("[[published]] with a `table`", &["table", "where"])?;
        let convert =
            |path: &Path| recorded::is_results(path).then(|| recorded::table(path, names));
        let file = files.open_as(FileKind::Published, table.text()?, &table.place, convert)?;
        let document = Node::parse(&file)?;
        let names = Names { lenient: true, ..names.clone() };
        Self::read_table(document.fields("a published table", TABLE_FIELDS)?, scope, &names)
    }

    fn read_table(
        fields: Fields<'_>,
        scope: Selector,
        names: &Names<'_>,
    ) -> Result<Self, InputError> {
        fields.require("author")?;
        let text = |name| fields.prose(name).map(Option::unwrap_or_default);
        let credit = Credit {
            author: text("author")?,
            list: text("list")?,
            date: text("date")?,
            subject: text("subject")?,
            note: text("note")?,
        };
        let blank = names.vocabulary.events(fields.items("blank"), EventSet::blank())?;
        let rows = fields.require("rows")?.items().iter().map(|n| Row::read(n, &blank, names));
        Ok(Self { credit, scope, rows: rows.collect::<Result<_, _>>()? })
    }
}

impl Row {
    fn read(node: &Node, blank: &EventSet, names: &Names<'_>) -> Result<Self, InputError> {
        let (mut conditions, mut figures, mut disputed) = (Vec::new(), Vec::new(), None);
        let mut words = vec!["variant", "case", "disputed", profile::SAMPLES, profile::PERCENT];
        words.extend(names.vocabulary.metrics().iter().map(String::as_str));
        let (sampled, entries): (Vec<_>, _) =
            node.flatten(&|_| false)?.into_iter().partition(Profile::owns);
        for entry in entries {
            if same_name(&entry.name, "disputed") {
                disputed = match entry.node.boolean() {
                    Ok(flag) => flag.then(|| "no reason given".to_owned()),
                    Err(_) => Some(entry.node.text()?.to_owned()),
                };
            } else if let Some(metric) = names.vocabulary.as_metric(&entry.name, &entry.place) {
                let (metric, figure) = (metric?, entry.node.number()?);
                if metrics::ratio_of(&metric).is_some() && figure <= 0.0 {
                    let error = entry.node.place.error("a ratio must be above zero");
                    return Err(error.with_help("20% more is 1.2, and 20% less is 0.8"));
                }
                figures.push((metric, figure));
            } else {
                if !words.iter().any(|word| same_name(word, &entry.name)) {
                    names.vocabulary.key_or(&entry.name, &entry.place, &words)?;
                }
                conditions.push(entry);
            }
        }
        let profile = Profile::read(&sampled, blank, names.vocabulary)?;
        figures.extend(profile.iter().flat_map(|profile| profile.shares.clone()));
        if figures.is_empty() {
            return Err(node.place.error("this row has no figure, such as `tps = 30900`"));
        }
        let selector = Selector::from_entries(&conditions, names)?;
        Ok(Self { place: node.place.clone(), selector, figures, profile, disputed })
    }
}
