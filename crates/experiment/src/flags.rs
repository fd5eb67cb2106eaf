//! Settings from `--set` flags alone, for a command that runs no experiment.

use flushlab_measure::InputError;
use flushlab_settings::{Settings, Value};

use crate::definition::Axis;
use crate::input::Files;
use crate::library::Library;
use crate::options::{Request, flag_entry};
use crate::study::Study;

/// Stands in for the experiment's file.
const BLANK: &str = "(no experiment)";

impl Library {
    /// The key and the values of each `KEY=VALUE[,VALUE…]`, under the key's own spelling.
    pub fn flag_values(&self, set: &[String]) -> Result<Vec<(String, Vec<Value>)>, InputError> {
        let Study { request, experiment, .. } = self.blank_study(set)?;
        let axes = request.overrides(&experiment.names(&self.vocabulary))?.set.into_iter();
        Ok(axes
            .map(|axis| (axis.key, axis.values.iter().map(|set| set.value.clone()).collect()))
            .collect())
    }

    /// Every key's value under these flags, with the machine's and the devices' files applied.
    /// Where a flag has several values, the first counts.
    pub fn flag_settings(&self, set: &[String]) -> Result<Settings, InputError> {
        Ok(self.blank_study(set)?.points.list[0].settings())
    }

    /// The scripts and set-ups in these flags. A bad flag is left for the study to refuse.
    pub(crate) fn files_named_by(&self, set: &[String]) -> Vec<String> {
        let axes = set.iter().filter_map(|flag| {
            let entry = flag_entry("--set", flag).ok()?;
            Axis::read(self.vocabulary.find(&entry.name)?, &entry.node).ok()
        });
        let settings = Vec::from_iter(axes.flat_map(|axis| axis.values));
        let files = settings.iter().flat_map(|setting| setting.value.as_files());
        files.map(|file| file.name.clone()).collect()
    }

    fn blank_study(&self, set: &[String]) -> Result<Study, InputError> {
        let files = Files::new(&self.bundled, [(BLANK.to_owned(), String::new())].into());
        Study::load(Request { set: set.to_vec(), ..Request::new(BLANK) }, files, &self.vocabulary)
    }
}
