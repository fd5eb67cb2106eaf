//! Puts the text of scripts and set-up files into the values that name them.

use std::sync::Arc;

use flushlab_measure::InputError;
use flushlab_settings::Value;

use super::{Assignment, Files};

impl Files<'_> {
    /// Reads the files that these settings name.
    pub(crate) fn fill<'s>(
        &mut self,
        settings: impl IntoIterator<Item = &'s mut Arc<Assignment>>,
    ) -> Result<(), InputError> {
        for setting in settings {
            let Value::Files(mut files) = setting.value.clone() else { continue };
            for file in files.iter_mut().filter(|file| file.built_in().is_none()) {
                let read = self.open_script(&file.name, &setting.place)?;
                if let Some(flaw) = flaw(&read.text) {
                    return Err(setting.place.error(format!("cannot use {}: {flaw}", read.name)));
                }
                file.text = read.text[..].into();
            }
            Arc::make_mut(setting).value = Value::Files(files);
        }
        Ok(())
    }
}

fn flaw(text: &str) -> Option<String> {
    // pgbench and psql would ignore what follows a NUL. UTF-16 without its mark is full of them.
    match text.split_once('\0') {
        Some((before, _)) => {
            let line = before.split('\n').count();
            Some(format!("line {line} has a NUL byte; save the file as UTF-8"))
        }
        None => text.trim().is_empty().then(|| "it is empty".to_owned()),
    }
}
