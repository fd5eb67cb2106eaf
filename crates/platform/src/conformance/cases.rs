//! The list of cases. They are private, so the compiler warns of one that is missing from it.

use super::Runner;
use crate::Platform;

/// Makes a `#[test]` of every conformance case, given an expression for a
/// [`Runner`](crate::conformance::Runner). Each topic becomes a module.
#[macro_export]
macro_rules! conformance_tests {
    ($runner:expr) => {
        $crate::with_conformance_cases!($crate::conformance_tests, $runner);
    };
    ($runner:expr; $($topic:ident { $($case:ident)* })*) => {$(
        mod $topic {
            use super::*;
            $(
                #[test]
                fn $case() {
                    $crate::conformance::run_case(&$runner, stringify!($topic), stringify!($case));
                }
            )*
        }
    )*};
}

/// Calls a macro with an argument and the list.
#[doc(hidden)]
#[macro_export]
macro_rules! with_conformance_cases {
    ($callback:path, $argument:expr) => {
        $callback! {
            $argument;
            atomics {
                operations_return_the_old_value
                arithmetic_wraps
                compare_exchange_changes_only_a_match
                contended_additions_lose_nothing
                a_lock_made_of_one_word_excludes
                spinning_heeds_the_mask_and_the_limit
                spinning_ends_when_the_bits_clear
            }
            semaphores {
                posts_are_counted_from_zero
                clones_are_one_semaphore
                a_post_happens_before_its_wait
                a_post_wakes_one_sleeper
                a_timeout_passes_in_full_and_takes_nothing
                a_post_ends_even_the_longest_timeout
                timeouts_racing_with_posts_lose_none
                each_thread_has_its_own
            }
            threads {
                join_waits_for_the_result
                a_dropped_handle_leaves_the_thread_running
                threads_may_outnumber_processors
                every_placement_runs
                time_never_goes_back
                sleep_lasts_and_gives_up_the_processor
                compute_uses_the_callers_processor_time
                compute_takes_longer_on_a_shared_processor
                the_seed_decides_each_threads_numbers
            }
            waits {
                set_wait_returns_the_event_it_replaces
                time_goes_to_the_innermost_event
                time_under_no_event_goes_to_cpu
                an_open_event_counts_up_to_the_reading
                every_nanosecond_is_booked_once
                each_thread_keeps_its_own_account
            }
            halting {
                the_end_of_the_run_unwinds_every_thread
                halt_unwinds_every_thread
                any_thread_may_halt
                a_panic_halts_the_run
                a_panic_that_nobody_joins_is_named
                a_thread_that_has_not_begun_is_dropped
                destructors_may_use_the_platform
                the_next_run_starts_afresh
            }
            files {
                writes_read_back_across_pages
                reads_stop_at_the_end
                a_write_past_the_end_leaves_zeros
                an_empty_write_changes_nothing
                any_range_of_shared_bytes_is_written
                handles_share_one_file
                syncs_and_hints_keep_the_contents
                part_of_an_uncached_page_can_be_written
                threads_write_and_sync_side_by_side
            }
            folders {
                the_volumes_are_empty_and_separate
                a_missing_file_is_not_found
                create_keeps_an_existing_file
                names_that_are_paths_are_refused
                names_are_listed_in_order
                rename_replaces_and_handles_stay_valid
                remove_frees_the_name_and_handles_stay_valid
                a_preloaded_file_is_an_ordinary_one
                the_load_counts_what_is_synced
            }
            mappings {
                a_mapping_holds_the_whole_file
                stores_and_writes_see_each_other
                processes_see_each_others_stores
                stores_outlast_syncs_and_unmapping
                a_mapping_outlasts_its_handle_and_name
                only_whole_words_are_mapped
                access_outside_whole_words_panics
            }
            bypass {
                direct_and_cached_writes_see_each_other
                direct_writes_are_aligned_or_refused
                a_ring_writes_its_buffer_and_syncs
                a_polled_ring_writes_and_takes_no_sync
                persistent_memory_is_durable_or_says_not
                each_instruction_stores_the_same_bytes
            }
            queues {
                each_slot_reads_and_writes_its_own_block
                a_short_read_or_an_impossible_request_fails
                dropping_a_queue_waits_for_its_writes
            }
            faults {
                only_the_first_touch_faults
                populate_takes_only_the_read_faults
                a_sync_protects_the_pages_again
                each_process_faults_for_itself
                threads_of_a_process_share_a_mapping
                uncached_pages_take_major_faults
            }
        }
    };
}

/// Runs one case, and panics if it fails.
pub fn run_case<P: Platform>(runner: &impl Runner<P>, topic: &str, case: &str) {
    macro_rules! dispatch {
        ($runner:expr; $($topic:ident { $($case:ident)* })*) => {
            match (topic, case) {
                $($((stringify!($topic), stringify!($case)) => super::$topic::$case($runner),)*)*
                _ => panic!("there is no case {topic}::{case}"),
            }
        };
    }
    with_conformance_cases!(dispatch, runner);
}
