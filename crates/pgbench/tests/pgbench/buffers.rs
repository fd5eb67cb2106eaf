//! Tables that outgrow the pool, and who writes their pages.

use crate::{assert_near, simulate};

/// 3,279 pages of accounts and 551 of their index, on 512 buffers.
const CROWDED: &str = "workload.script=simple-update workload.protocol=prepared workload.scale=2 workload.clients=2 \
    workload.table_state=aged buffers.size=4MiB wal.full_page_writes=off run.shrink=1 run.warmup=100ms run.duration=400ms \
    bgwriter.delay=10ms";

#[test]
fn the_sweep_keeps_what_is_used_often() {
    let reads =
        |pool| simulate(&format!("{CROWDED} buffers.size={pool}")).metrics["buffer_reads_per_txn"];
    // Nearly every heap page misses. A leaf is used six times as often, and more of them stay.
    assert!((1.3..1.75).contains(&reads("4MiB")), "{}", reads("4MiB"));
    assert!((0.4..0.75).contains(&reads("16MiB")), "{}", reads("16MiB"));
}

#[test]
fn a_taken_buffer_wakes_the_background_writer() {
    // Most rounds see no transaction, so it hibernates again and again.
    let counters = simulate(&format!(
        "{CROWDED} buffers.size=512KiB workload.rate=40 run.warmup=5s run.duration=20s"
    ))
    .counters;
    let [by_it, left] =
        ["bgwriter", "backends"].map(|who| counters[&format!("buffer_writes_by_{who}")]);
    assert!(by_it > 2 * left, "{by_it} against {left}");
}

#[test]
fn the_background_writer_spares_the_backends_as_far_as_it_may() {
    let writes = |most| {
        let counters = simulate(&format!("{CROWDED} bgwriter.lru_maxpages={most}")).counters;
        ["bgwriter", "backends"].map(|who| counters[&format!("buffer_writes_by_{who}")] as f64)
    };
    let ([never, all], [limited, _], [_, left]) = (writes(0), writes(10), writes(1000));
    assert!(never == 0.0 && all > 2000.0, "{never} and {all}");
    assert_near(limited, 40.0 * 10.0, 0.08);
    assert!(left < all / 2.0, "{left} of {all}");
}
