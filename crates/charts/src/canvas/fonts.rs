//! The bundled font, and the host's fonts for what it lacks.
//!
//! The host's fonts are not looked at until a word needs them, so a figure that the bundled font
//! covers is the same on every host.

#![expect(clippy::disallowed_types, reason = "figures are drawn outside the simulator")]

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use resvg::usvg::fontdb::{Database, FaceInfo, ID, Language, Source, Stretch, Style, Weight};
use rustybuzz::{Face, UnicodeBuffer};

pub(super) static FONTS: LazyLock<Fonts> =
    LazyLock::new(|| Fonts::new(Database::load_system_fonts));

pub(super) struct Fonts {
    regular: Typeface,
    bold: Typeface,
    load_host: fn(&mut Database),
    host: OnceLock<Host>,
}

impl Fonts {
    pub(super) fn new(load_host: fn(&mut Database)) -> Self {
        let bundled = |data| Typeface::new(data, 0).expect("the bundled font is valid");
        Self {
            regular: bundled(dejavu::sans::regular()),
            bold: bundled(dejavu::sans::bold()),
            load_host,
            host: OnceLock::new(),
        }
    }

    pub(super) fn bundled(&self, bold: bool) -> &Typeface {
        if bold { &self.bold } else { &self.regular }
    }

    /// The typeface that draws all of `word`, if there is one.
    pub(super) fn covering(&self, word: &str, bold: bool) -> Option<&Typeface> {
        let bundled = self.bundled(bold);
        if covers(&bundled.face, word) {
            return Some(bundled);
        }
        // The bundled bold lacks a few of the regular's characters.
        if bold && covers(&self.regular.face, word) {
            return Some(&self.regular);
        }
        self.host.get_or_init(|| Host::new(self.load_host)).covering(word, bold)
    }
}

/// One face of a font file.
pub(super) struct Typeface {
    pub(super) face: Face<'static>,
    data: &'static [u8],
    /// Its place in a file that holds several.
    index: u32,
}

impl Typeface {
    fn new(data: &'static [u8], index: u32) -> Option<Self> {
        Some(Self { face: Face::from_slice(data, index)?, data, index })
    }

    /// Adds it to `database` as the only face of `family`.
    pub(super) fn register(&self, database: &mut Database, family: String) {
        database.push_face_info(FaceInfo {
            id: ID::dummy(),
            source: Source::Binary(Arc::new(self.data)),
            index: self.index,
            post_script_name: family.clone(),
            families: vec![(family, Language::English_UnitedStates)],
            style: Style::Normal,
            weight: Weight::NORMAL,
            stretch: Stretch::Normal,
            monospaced: false,
        });
    }
}

impl PartialEq for Typeface {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

struct Host {
    database: Database,
    /// Each face is read when it is first chosen, and kept until the program ends.
    typefaces: BTreeMap<ID, OnceLock<Option<Typeface>>>,
    /// By word and boldness. A search may open every font file, and a layout measures a word often.
    choices: Mutex<BTreeMap<(String, bool), Option<ID>>>,
}

impl Host {
    fn new(load: fn(&mut Database)) -> Self {
        let mut database = Database::new();
        load(&mut database);
        let typefaces = database.faces().map(|face| (face.id, OnceLock::new())).collect();
        Self { database, typefaces, choices: Mutex::default() }
    }

    fn covering(&self, word: &str, bold: bool) -> Option<&Typeface> {
        let mut choices = self.choices.lock().unwrap_or_else(PoisonError::into_inner);
        let id =
            (*choices.entry((word.to_owned(), bold)).or_insert_with(|| self.search(word, bold)))?;
        let read = |data: &[u8], index| Typeface::new(data.to_vec().leak(), index);
        self.typefaces[&id].get_or_init(|| self.database.with_face_data(id, read)?).as_ref()
    }

    fn search(&self, word: &str, bold: bool) -> Option<ID> {
        let first = word.chars().next()?;
        let fits = |data: &[u8], index| {
            Face::from_slice(data, index)
                .is_some_and(|face| face.glyph_index(first).is_some() && covers(&face, word))
        };
        // macOS's LastResort claims every character, and draws each as a box.
        let faces =
            self.database.faces().filter(|face| !face.post_script_name.contains("LastResort"));
        let mut faces = Vec::from_iter(faces);
        faces.sort_by_cached_key(|face| rank(face, bold));
        let mut ids = faces.iter().map(|face| face.id);
        ids.find(|&id| self.database.with_face_data(id, fits) == Some(true))
    }
}

/// Faces that look most like the bundled one come first. Names break ties, since the order in which
/// a directory lists its files differs between hosts.
fn rank(face: &FaceInfo, bold: bool) -> impl Ord + use<> {
    let weight = if bold { Weight::BOLD } else { Weight::NORMAL };
    let is_sans = ["Sans", "Gothic"].iter().any(|word| face.post_script_name.contains(word));
    (
        face.style != Style::Normal,
        !is_sans,
        face.weight.0.abs_diff(weight.0),
        face.stretch != Stretch::Normal,
        face.index,
        face.post_script_name.clone(),
    )
}

fn covers(face: &Face, word: &str) -> bool {
    if word.chars().all(|character| face.glyph_index(character).is_some()) {
        return true;
    }
    // Shaping can do without some glyphs: it hides joiners, and builds letters from accents.
    let mut buffer = UnicodeBuffer::new();
    buffer.push_str(word);
    rustybuzz::shape(face, &[], buffer).glyph_infos().iter().all(|glyph| glyph.glyph_id != 0)
}
