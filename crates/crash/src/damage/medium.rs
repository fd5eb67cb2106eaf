//! The log's stored bytes, reached as the manual describes them and without the log's own code.

use std::collections::BTreeMap;
use std::io;

use flushlab_nvme::{Durability, Namespace};
use flushlab_platform::{Directory, File, OpenOptions, Platform, Source, Volumes};
use flushlab_sim::Sim;

pub(super) type Folder = <Sim as Platform>::Directory;

/// The room of a namespace's label, after which its slots begin.
const LABEL_SIZE: u64 = 64 << 10;

#[derive(Clone)]
pub(super) struct Medium {
    pub folder: Folder,
    pub segment_size: u64,
    pub is_namespace: bool,
}

impl Medium {
    /// Lets `change` at a segment's bytes, and stores what it leaves. Only a file can get shorter.
    pub(super) fn rewrite(
        &self,
        segment: u64,
        change: impl FnOnce(&mut Vec<u8>),
    ) -> io::Result<()> {
        let mut bytes = self.read(segment)?;
        change(&mut bytes);
        if self.is_namespace {
            let namespace = self.namespace()?;
            let fill = |at, piece: &mut [u8]| piece.copy_from_slice(&bytes[at..][..piece.len()]);
            let offset = self.slot_offset(&namespace, segment);
            return namespace.write(offset, bytes.len(), Durability::Forced, fill);
        }
        self.remove(segment)?;
        let file = self.folder.open(&file_name(segment), OpenOptions::default().create(true))?;
        file.write_at(0, Source::Slice(&bytes))?;
        file.sync_all()?;
        self.folder.sync()
    }

    pub(super) fn remove(&self, segment: u64) -> io::Result<()> {
        self.folder.remove(&file_name(segment))?;
        self.folder.sync()
    }

    /// Every file on both devices, and on a namespace the label and the slots of `segments`.
    pub(super) fn snapshot(
        &self,
        volumes: &Volumes<Folder>,
        segments: impl Iterator<Item = u64>,
    ) -> io::Result<BTreeMap<String, Vec<u8>>> {
        let mut all = BTreeMap::new();
        for (prefix, folder) in [("data", &volumes.data), ("wal", &volumes.wal)] {
            for name in folder.list()? {
                all.insert(format!("{prefix}/{name}"), read_file(folder, &name)?);
            }
        }
        if self.is_namespace {
            let mut label = vec![0; LABEL_SIZE as usize];
            self.namespace()?.read(0, &mut label)?;
            all.insert("label".to_owned(), label);
            for segment in segments {
                all.insert(format!("segment {segment}"), self.read(segment)?);
            }
        }
        Ok(all)
    }

    pub(super) fn read(&self, segment: u64) -> io::Result<Vec<u8>> {
        if !self.is_namespace {
            return read_file(&self.folder, &file_name(segment));
        }
        let namespace = self.namespace()?;
        let mut bytes = vec![0; self.segment_size as usize];
        namespace.read(self.slot_offset(&namespace, segment), &mut bytes)?;
        Ok(bytes)
    }

    fn namespace(&self) -> io::Result<Namespace<Sim>> {
        Namespace::open(self.folder.controller(None)?, &flushlab_nvme::Options::default())
    }

    fn slot_offset(&self, namespace: &Namespace<Sim>, segment: u64) -> u64 {
        let slots = (namespace.size() - LABEL_SIZE) / self.segment_size;
        LABEL_SIZE + (segment - 1) % slots * self.segment_size
    }
}

pub(super) fn read_file(folder: &Folder, name: &str) -> io::Result<Vec<u8>> {
    let file = folder.open(name, OpenOptions::default())?;
    let mut bytes = vec![0; file.size()? as usize];
    file.read_at(0, &mut bytes)?;
    Ok(bytes)
}

fn file_name(segment: u64) -> String {
    format!("{segment:016X}.wal")
}
