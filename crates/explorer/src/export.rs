//! The lessons and the report as a static site, which opens from a folder or from any web host.
//!
//! `LESSON/N.js` holds the messages of a lesson's Nth set-up, and `LESSON/N-P.js` those of its Pth
//! point. They are scripts, since a page that is opened from a folder may not fetch files.

use std::cell::RefCell;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use flushlab_measure::{Control, InputError};
use flushlab_report::Reproductions;

use crate::catalog::Grids;
use crate::exploration::{Exploration, Sweep};
use crate::lessons::Lesson;
use crate::messages::Message;
use crate::setup::{Changes, Setup};
use crate::watchdog::Stop;
use crate::{Explorer, page};

const LESSONS: &str = "lessons";
const COMPRESSION_LEVEL: u8 = 6;

/// The files of one folder, by name.
pub type Files = Vec<(String, Vec<u8>)>;

pub struct Export<'a> {
    explorer: &'a Explorer,
    grids: Grids<'a>,
}

impl<'a> Export<'a> {
    pub fn new(explorer: &'a Explorer) -> Self {
        let lessons = explorer.subjects.lessons.iter();
        let grids =
            lessons.map(|lesson| (&lesson.name[..], grid(lesson, explorer.is_quick))).collect();
        Self { explorer, grids }
    }

    /// How many set-ups there are to simulate.
    pub fn setups(&self) -> u64 {
        self.grids.values().map(|grid| grid.len() as u64).sum()
    }

    /// The site's top folder. The page is of no use until the others are there.
    pub fn page(&self) -> Files {
        let catalog = (page::CATALOG.to_owned(), self.explorer.catalog(Some(&self.grids)).into());
        page::files()
            .map(|(name, bytes)| (name.to_owned(), bytes.to_vec()))
            .chain([catalog])
            .collect()
    }

    /// The report's folders, by their paths.
    pub fn report(&self, report: &Reproductions) -> BTreeMap<String, Files> {
        let mut folders = BTreeMap::<_, Files>::new();
        for (path, bytes) in report.files(&self.explorer.library) {
            let path = format!("{}/{path}", page::REPORT);
            let (folder, name) = path.rsplit_once('/').expect("it was just put in a folder");
            folders.entry(folder.to_owned()).or_default().push((name.to_owned(), bytes));
        }
        folders
    }

    /// Each lesson's folder with its path, simulated as it is asked for. `on_setup` is called as each ends.
    pub fn lessons(
        &self,
        on_setup: &'a dyn Fn(),
    ) -> impl Iterator<Item = Result<(String, Files), InputError>> {
        self.grids.iter().map(move |(name, grid)| {
            let files = self.lesson(name, grid, on_setup).map_err(|stop| match stop {
                Stop::Refused(error) => error,
                Stop::Cancelled => unreachable!("only a refusal cancels an export"),
            });
            Ok((format!("{LESSONS}/{name}"), files?))
        })
    }

    /// Each set-up is compared with the first, which is the lesson's own.
    fn lesson(&self, name: &str, grid: &[Changes], on_setup: &dyn Fn()) -> Result<Files, Stop> {
        let (control, messages) = (Control::default(), RefCell::new(Vec::new()));
        let send = |message| {
            if !matches!(message, Message::Progress { .. }) {
                messages.borrow_mut().push(message);
            }
        };
        let (mut files, mut start) = (Files::new(), None::<Sweep>);
        let mut save = |stem: String| {
            let script = script(&format!("{LESSONS}/{name}/{stem}"), &messages.take());
            files.push((format!("{stem}.js"), script));
        };
        for (number, set) in grid.iter().enumerate() {
            let exploration = Exploration::new(self.explorer, &control, &send);
            let mut sweep = exploration.sweep(&Setup::of_lesson(name, set.clone()), None)?;
            start.iter().for_each(|start| send(sweep.overlay(start)));
            save(number.to_string());
            for point in 0..sweep.views.study().points.list.len() {
                sweep = exploration.close_up(sweep, point)?;
                start.iter().for_each(|start| send(sweep.against(point, start)));
                save(format!("{number}-{point}"));
            }
            start.get_or_insert(sweep);
            on_setup();
        }
        Ok(files)
    }
}

/// Every combination of the controls' values, and the exercises. A quick grid has no combinations, and
/// only the second value of the first control.
fn grid(lesson: &Lesson, is_quick: bool) -> Vec<Changes> {
    let (mut grid, most) = (vec![Changes::new()], if is_quick { 1 } else { usize::MAX });
    for control in lesson.controls.iter().take(most) {
        let others = grid.clone();
        for value in control.values.iter().skip(1).take(most) {
            let with = |set: &Changes| {
                set.clone().into_iter().chain([(control.key.clone(), value.clone())]).collect()
            };
            grid.extend(others.iter().map(with));
        }
    }
    for exercise in &lesson.exercises {
        grid.extend((!grid.contains(&exercise.set)).then(|| exercise.set.clone()));
    }
    grid
}

/// Figures compress to a tenth, and the browser has the means to unpack them.
fn script(path: &str, messages: &[Message]) -> Vec<u8> {
    let json = serde_json::to_vec(messages).expect("messages are JSON");
    let packed = miniz_oxide::deflate::compress_to_vec_zlib(&json, COMPRESSION_LEVEL);
    format!("receiveExported({path:?}, \"{}\");\n", BASE64_STANDARD.encode(packed)).into()
}
