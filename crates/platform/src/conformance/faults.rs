//! The page faults that mappings take.
//!
//! Page and folio sizes differ between hosts, so the cases touch spots too far apart for one fault
//! to serve two. A real thread also faults on its own code and heap now and then, so they tell
//! "every spot" from "none" and no finer.

use std::io;
use std::sync::Arc;

use super::{Backing, Runner, check_in_folder, create};
use crate::{
    Directory, File, Join, MapOptions, Mapping, OpenOptions, Platform, Source, ThreadSpec, Usage,
};

/// The largest folio on x86-64.
const STRIDE: usize = 2 << 20;
const SPOTS: usize = 12;
const SIZE: usize = SPOTS * STRIDE;

/// A file whose pages are all cached and clean.
fn warm_file<P: Platform>(folder: &P::Directory) -> io::Result<P::File> {
    let file = create(folder, "segment", b"")?;
    for offset in (0..SIZE as u64).step_by(8_192) {
        file.write_at(offset, Source::Slice(&[1; 8_192]))?;
    }
    file.sync_data()?;
    Ok(file)
}

fn touch<P: Platform>(access: impl FnMut(usize)) -> Usage {
    let before = P::usage();
    (0..SIZE).step_by(STRIDE).for_each(access);
    P::usage().since(&before)
}

fn load<P: Platform>(mapping: &P::Mapping) -> Usage {
    touch::<P>(|offset| mapping.load(offset, &mut [0; 8]))
}

fn store<P: Platform>(mapping: &P::Mapping) -> Usage {
    touch::<P>(|offset| mapping.store(offset, &[2; 8]))
}

#[track_caller]
fn assert_every_spot_faults(usage: Usage) {
    let minor = usage.minor_faults as usize;
    assert!((SPOTS..3 * SPOTS).contains(&minor), "{minor} minor faults on {SPOTS} spots");
}

#[track_caller]
fn assert_no_spot_faults(usage: Usage) {
    let faults = (usage.minor_faults + usage.major_faults) as usize;
    assert!(faults < SPOTS / 2, "{faults} faults on {SPOTS} spots");
}

/// For stores to pages that are mapped and clean.
#[track_caller]
fn assert_write_protected(backing: Backing, usage: Usage) {
    match backing {
        Backing::Device => assert_every_spot_faults(usage),
        Backing::Memory => assert_no_spot_faults(usage),
        Backing::Unknown => {}
    }
}

pub(super) fn only_the_first_touch_faults<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let file = warm_file::<P>(&folder)?;
        // The second mapping also shows that dropping the first one unmapped its pages.
        for access in [load::<P>, store::<P>] {
            let mapping = file.map(MapOptions::default())?;
            assert_every_spot_faults(access(&mapping));
            assert_no_spot_faults(access(&mapping));
        }
        Ok(())
    });
}

pub(super) fn populate_takes_only_the_read_faults<P: Platform>(runner: &impl Runner<P>) {
    let backing = runner.backing();
    check_in_folder(runner, move |folder| {
        let mapping = warm_file::<P>(&folder)?.map(MapOptions::default().populate(true))?;
        assert_no_spot_faults(load::<P>(&mapping));
        assert_write_protected(backing, store::<P>(&mapping));
        Ok(())
    });
}

pub(super) fn a_sync_protects_the_pages_again<P: Platform>(runner: &impl Runner<P>) {
    let backing = runner.backing();
    check_in_folder(runner, move |folder| {
        let file = warm_file::<P>(&folder)?;
        let mapping = file.map(MapOptions::default())?;
        store::<P>(&mapping);
        mapping.sync(0..SIZE)?;
        assert_no_spot_faults(load::<P>(&mapping));
        assert_write_protected(backing, store::<P>(&mapping));
        file.sync_data()?;
        assert_write_protected(backing, store::<P>(&mapping));
        Ok(())
    });
}

pub(super) fn each_process_faults_for_itself<P: Platform>(runner: &impl Runner<P>) {
    let backing = runner.backing();
    check_in_folder(runner, move |folder| {
        let file = warm_file::<P>(&folder)?;
        let own = file.map(MapOptions::default())?;
        store::<P>(&own);
        let backend = P::spawn(ThreadSpec::new("backend").own_process(true), move || {
            let mapping = file.map(MapOptions::default())?;
            assert_every_spot_faults(store::<P>(&mapping));
            mapping.sync(0..SIZE)
        });
        let before = P::usage();
        backend.join()?;
        assert_no_spot_faults(P::usage().since(&before));
        // The other process's sync cleaned the pages that this one had dirtied.
        assert_write_protected(backing, store::<P>(&own));
        Ok(())
    });
}

pub(super) fn threads_of_a_process_share_a_mapping<P: Platform>(runner: &impl Runner<P>) {
    check_in_folder(runner, |folder| {
        let mapping = warm_file::<P>(&folder)?.map(MapOptions::default())?;
        load::<P>(&mapping);
        assert_no_spot_faults(super::spawn::<P, _>(move || load::<P>(&mapping)).join());
        Ok(())
    });
}

pub(super) fn uncached_pages_take_major_faults<P: Platform>(runner: &impl Runner<P>) {
    let backing = runner.backing();
    check_in_folder(runner, move |folder| {
        folder.preload("table", SIZE as u64, Arc::new(|_, page| page.fill(1)))?;
        let preloaded = folder.open("table", OpenOptions::default())?;
        let dropped = warm_file::<P>(&folder)?;
        dropped.drop_cache()?;
        for file in [preloaded, dropped] {
            let usage = load::<P>(&file.map(MapOptions::default())?);
            // Read-ahead may reach the later spots first, which makes their faults minor.
            assert!(usage.minor_faults + usage.major_faults >= SPOTS as u64, "{usage:?}");
            assert!(backing != Backing::Device || usage.major_faults > 0, "{usage:?}");
        }
        Ok(())
    });
}
