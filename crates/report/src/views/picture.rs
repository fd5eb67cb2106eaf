//! A drawing in the forms that a web page shows and offers.

use flushlab_charts::{ChartError, Figure, MachineMap, Medium, Timeline};
use serde::Serialize;

const ONE_RUN: &str = "Simulated; the first repeat alone.";

/// A figure for a page. Only `wide` and `narrow` are markup.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Picture {
    /// What its files are called, without their extensions.
    pub name: String,
    pub title: String,
    /// What its first y axis shows, which tells apart figures that have one title.
    pub quantity: String,
    /// The gist of the caption.
    pub footnote: String,
    pub caption: String,
    /// SVG with tooltips, and without the title and the caption, which the page sets as text.
    pub wide: String,
    /// The same for a phone.
    pub narrow: String,
    /// The SVG file, with its title and caption. A draft has none.
    pub svg: String,
    /// The CSV file. A draft has none.
    pub csv: String,
}

/// What all kinds of drawing can do.
pub(super) trait Drawable {
    /// Its title, footnote and caption.
    fn words(&self) -> [&str; 3];
    fn on_page(&self, medium: Medium) -> Result<String, ChartError>;
    /// Its SVG and its CSV.
    fn files(&self) -> Result<[String; 2], ChartError>;
}

impl Picture {
    /// Of results that are still coming in, which are not worth saving.
    pub(super) fn draft(name: &str, drawing: &impl Drawable) -> Result<Self, ChartError> {
        Ok(Self {
            name: name.to_owned(),
            title: drawing.words()[0].to_owned(),
            wide: drawing.on_page(Medium::Paper)?,
            narrow: drawing.on_page(Medium::Column)?,
            ..Self::default()
        })
    }

    pub(super) fn of_figure(name: &str, figure: &Figure) -> Result<Self, ChartError> {
        let quantity = figure.panels.first().map(|panel| panel.y.label.clone());
        Ok(Self { quantity: quantity.unwrap_or_default(), ..Self::new(name, figure)? })
    }

    pub(super) fn new(name: &str, drawing: &impl Drawable) -> Result<Self, ChartError> {
        let ([_, footnote, caption], [svg, csv]) =
            (drawing.words().map(str::to_owned), drawing.files()?);
        Ok(Self { footnote, caption, svg, csv, ..Self::draft(name, drawing)? })
    }
}

impl Drawable for Figure {
    fn words(&self) -> [&str; 3] {
        [&self.title, &self.footnote, &self.caption]
    }

    fn on_page(&self, medium: Medium) -> Result<String, ChartError> {
        self.clone().medium(medium).svg_with_tooltips()
    }

    fn files(&self) -> Result<[String; 2], ChartError> {
        Ok([self.svg()?, self.csv()?])
    }
}

impl Drawable for Timeline {
    fn words(&self) -> [&str; 3] {
        [&self.title, ONE_RUN, &self.caption]
    }

    fn on_page(&self, medium: Medium) -> Result<String, ChartError> {
        Self { medium, ..self.clone() }.svg_with_tooltips()
    }

    fn files(&self) -> Result<[String; 2], ChartError> {
        Ok([self.svg()?, self.csv()?])
    }
}

impl Drawable for MachineMap {
    fn words(&self) -> [&str; 3] {
        [&self.title, ONE_RUN, &self.caption]
    }

    fn on_page(&self, medium: Medium) -> Result<String, ChartError> {
        Self { medium, ..self.clone() }.svg_with_tooltips()
    }

    fn files(&self) -> Result<[String; 2], ChartError> {
        Ok([self.svg()?, self.csv()?])
    }
}
