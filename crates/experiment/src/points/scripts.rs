//! `workload.script` and `workload.files` both say what runs, so the later layer's wins.

use std::cmp::Ordering;
use std::sync::Arc;

use flushlab_measure::{InputError, Place};
use flushlab_settings::Value;

use super::layers::Resolved;
use crate::input::Assignment;

const SCRIPT: &str = "workload.script";
const FILES: &str = "workload.files";
/// The script of a point that runs `workload.files`.
const CUSTOM: &str = "custom";
const SCALE_VARIABLE: &str = "workload.variables.scale";

/// Whether setting one of these keys would override the other.
pub(crate) fn overlap(one: &str, other: &str) -> bool {
    one == other || [one, other] == [SCRIPT, FILES] || [one, other] == [FILES, SCRIPT]
}

/// Leaves the point with either the script `custom` and some files, or another script and none.
pub(super) fn choose(resolved: &mut Resolved) -> Result<(), InputError> {
    if let Some((_, scale)) = resolved.slot(SCALE_VARIABLE) {
        let error = scale.place.error("the variable `scale` is always `workload.scale`");
        return Err(error.with_help("set that key instead"));
    }
    let slots = resolved.slot(SCRIPT).cloned().zip(resolved.slot(FILES).cloned());
    let Some(((script_layer, script), (files_layer, files))) = slots else { return Ok(()) };
    let is_custom = script.value.as_text() == Some(CUSTOM);
    let has_files = !files.value.as_files().is_empty();
    if is_custom && !has_files {
        let error = script.place.error(format!("the script `{CUSTOM}` needs `{FILES}`"));
        return Err(error.with_help("name pgbench script files there"));
    }
    if is_custom || !has_files {
        return Ok(());
    }
    let (layer, replacement) = match files_layer.cmp(&script_layer) {
        Ordering::Greater => {
            (files_layer, Assignment::new(SCRIPT, Value::Text(CUSTOM.to_owned()), &files.place))
        }
        Ordering::Less => {
            (script_layer, Assignment::new(FILES, Value::Files(Vec::new()), &Place::Nowhere))
        }
        Ordering::Equal => {
            let error = files.place.error(format!("`{FILES}` and `{SCRIPT}` both say what runs"));
            return Err(error.with_help(format!(
                "remove the one at {}; to mix them, list `builtin:NAME` among the files",
                script.place
            )));
        }
    };
    resolved.offer(layer, &Arc::new(replacement));
    Ok(())
}
