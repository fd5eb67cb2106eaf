//! Tables pasted from mails.

use std::fs;

use super::{fixture, import, point, points, sample, warnings};

fn mail(name: &str) -> String {
    fs::read_to_string(fixture(&format!("mails/{name}.txt"))).unwrap()
}

#[test]
fn headings_name_the_runs_of_a_quoted_mail() {
    let import = import(mail("kumar-2016"));
    let tps = points(&import, "tps");
    assert_eq!(tps.len(), 8);
    assert_eq!(tps[0], point("Head", 192, &[21206.245441]));
    assert_eq!(tps[7], point("Patch", 32, &[28291.586435]));
    let record = import.record();
    assert_eq!(record.settings["workload.scale"].as_number(), Some(1000.0));
    // The 3,961 lines without columns are no samples.
    let share = record.points[0].values("wait_share.LWLock.XactSLRU")[0];
    assert!((share - 310_489.0 / 687_873.0).abs() < 1e-9, "{share}");
}

#[test]
fn a_table_of_top_events_keeps_its_own_percentages() {
    let import = import(mail("vondra-2016"));
    let shares = points(&import, "wait_share.LWLock.XactSLRU");
    assert_eq!(shares.len(), 3);
    for ((_, clients, share), expected) in
        shares.iter().zip([(72, 0.0886), (108, 0.3395), (144, 0.1502)])
    {
        assert_eq!(*clients, expected.0);
        assert!((share[0] - expected.1).abs() < 0.0001, "{share:?}");
    }
}

#[test]
fn a_block_that_stands_twice_counts_once() {
    let import = import(mail("paquier-2014"));
    let expected = [
        point("Compression of FPW", 0, &[1775.614812]),
        point("No compression of FPW", 0, &[1870.36888]),
    ];
    assert_eq!(points(&import, "tps"), expected);
    let series = |at: usize| import.record().points[at].measurements().next().unwrap().series.len();
    assert_eq!((series(0), series(1)), (6, 19));
    assert!(points(&import, "tps_cv")[0].2.is_empty(), "an excerpt says nothing of the whole");
    assert!(warnings(&import).contains("counts once"));
}

#[test]
fn quote_marks_and_encodings_change_nothing() {
    let kinds = [
        "max_tries.txt",
        "progress.stderr.txt",
        "waits_watch.txt",
        "pg_waldump_stats.txt",
        "txlog.19398",
    ];
    for name in kinds {
        let clean = sample(&format!("pg18/{name}"));
        let quoted =
            |mark: &str| clean.lines().map(|line| format!("{mark}{line}\n")).collect::<String>();
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms: [Vec<u8>; 5] = [
            format!("Here is what I got.\n\n{}\nRegards\n", quoted("> > ")).into(),
            quoted(">>").into(),
            format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
            clean.replace(' ', "\u{a0}").into(),
            utf16,
        ];
        for (number, form) in forms.iter().enumerate() {
            assert_eq!(
                import(form).record().points,
                import(&clean).record().points,
                "{name}, {number}"
            );
        }
    }
}
