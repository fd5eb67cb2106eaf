//! The `cost.clog.*` keys. Their values are in this crate's `costs.toml`.

use flushlab_settings::condition::{is, on};
use flushlab_settings::{CostFile, section};

static COSTS: CostFile = CostFile::new(include_str!("../costs.toml"));

section! {
    #[derive(Copy)]
    pub(crate) struct Costs in "cost.clog" {
        when on(["sim"]);

        /// The cycles for each buffer that the search for a page passes.
        scan_cycles: u32 = COSTS, within "0" to "10000";
        /// The cycles for each buffer that the choice of a victim passes.
        victim_cycles: u32 = COSTS, within "0" to "10000";
        /// The cycles to change a status under a shared lock.
        compare_and_swap_cycles: u32 = COSTS, within "0" to "10000",
            when is("clog.locking", ["granular", "atomic"]);
    }
}
