//! The files that one figure is saved as.

use flushlab_charts::{ChartError, Figure, Link, MissingFont};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FigureFile {
    Svg,
    Png,
    Pdf,
    Csv,
    Caption,
}

impl FigureFile {
    pub(crate) const ALL: [Self; 5] = [Self::Svg, Self::Png, Self::Pdf, Self::Csv, Self::Caption];

    /// The names and the contents of these files of a figure, or why it cannot be drawn.
    pub(crate) fn render(
        files: &[Self],
        name: &str,
        figure: &Figure,
    ) -> Result<Vec<(String, Vec<u8>)>, String> {
        let rendered = files.iter().map(|file| Ok((file.link(name).path, file.contents(figure)?)));
        let rendered: Result<_, ChartError> = rendered.collect();
        rendered.map_err(|error| format!("The figure `{name}` was not drawn: {error}."))
    }

    /// The warning if these files of `figures` show boxes for some characters.
    pub(crate) fn font_warning<'a>(
        files: &[Self],
        figures: impl Iterator<Item = &'a Figure>,
    ) -> Option<String> {
        // An SVG is drawn in its viewer's fonts.
        if !files.iter().any(|file| matches!(file, Self::Png | Self::Pdf)) {
            return None;
        }
        // A figure that cannot be laid out has its own warning, from `render`.
        let missing = figures.filter_map(|figure| figure.missing_font().ok()?);
        MissingFont::merge(missing).map(|missing| missing.to_string())
    }

    /// What a report calls this file of the figure `name`, and what the folder does.
    pub(crate) fn link(self, name: &str) -> Link {
        let (label, ending) = match self {
            Self::Svg => ("SVG", "svg"),
            Self::Png => ("PNG", "png"),
            Self::Pdf => ("PDF", "pdf"),
            Self::Csv => ("CSV", "csv"),
            Self::Caption => ("Caption", "caption.txt"),
        };
        Link::new(label, format!("{name}.{ending}"))
    }

    fn contents(self, figure: &Figure) -> Result<Vec<u8>, ChartError> {
        Ok(match self {
            Self::Svg => figure.svg()?.into(),
            Self::Png => figure.png()?,
            Self::Pdf => figure.pdf()?,
            Self::Csv => figure.csv()?.into(),
            Self::Caption => format!("{}\n{}\n", figure.title, figure.caption).into(),
        })
    }
}
