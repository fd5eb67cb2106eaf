//! A canvas's SVG, converted to PNG by resvg and to PDF by krilla.

use std::sync::Arc;

use krilla::configure::{ConfigurationBuilder, PdfVersion};
use krilla::metadata::Metadata;
use krilla::page::PageSettings;
use krilla::{Document, SerializeSettings};
use krilla_svg::{SurfaceExt, SvgSettings};
use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::{ImageHrefResolver, Options, Tree};

use super::Canvas;
use super::fonts::{FONTS, Fonts};
use super::text::printable;
use crate::ChartError;

const METERS_PER_INCH: f64 = 0.0254;
const POINTS_PER_INCH: f64 = 72.0;

impl Canvas {
    pub(crate) fn png(&self) -> Result<Vec<u8>, ChartError> {
        let tree = self.tree(&FONTS)?;
        let (width, height) = self.extent(self.dots_per_inch);
        let mut pixmap = Pixmap::new(width.round() as u32, height.round() as u32)
            .ok_or_else(|| ChartError::render("the picture has no area"))?;
        // The picture may end within the last row of dots, which would then be translucent.
        pixmap.fill(Color::WHITE);
        let scale = width as f32 / tree.size().width();
        resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixmap.as_mut());
        encode(&pixmap, self.dots_per_inch).map_err(ChartError::render)
    }

    /// The file has no date and no random id, so equal input gives equal bytes.
    pub(crate) fn pdf(&self, title: &str) -> Result<Vec<u8>, ChartError> {
        let tree = self.tree(&FONTS)?;
        let (width, height) = self.extent(POINTS_PER_INCH);
        let size = krilla::geom::Size::from_wh(width as f32, height as f32)
            .ok_or_else(|| ChartError::render("the picture has no area"))?;
        // The oldest version with transparency, which pdfLaTeX includes without a warning.
        let configuration = ConfigurationBuilder::new().with_version(PdfVersion::Pdf14).finish();
        let mut document = Document::new_with(SerializeSettings {
            configuration: configuration.expect("only a validator can conflict with a version"),
            xmp_metadata: false,
            enable_tagging: false,
            ..SerializeSettings::default()
        });
        document.set_metadata(Metadata::new().title(printable(title)).producer("flushlab".into()));
        let mut page = document.start_page_with(PageSettings::new(size));
        let mut surface = page.surface();
        surface
            .draw_svg(&tree, size, SvgSettings::default())
            .ok_or_else(|| ChartError::render("the SVG could not be converted to PDF"))?;
        surface.finish();
        page.finish();
        document.finish().map_err(ChartError::render)
    }

    pub(super) fn tree(&self, fonts: &Fonts) -> Result<Tree, ChartError> {
        let (svg, database) = self.typeset_svg(fonts)?;
        let options = Options {
            fontdb: Arc::new(database),
            // A figure has no images, and usvg's own resolver would read any file that one named.
            image_href_resolver: ImageHrefResolver {
                resolve_data: Box::new(|_, _, _| None),
                resolve_string: Box::new(|_, _| None),
            },
            ..Options::default()
        };
        Tree::from_str(&svg, &options).map_err(ChartError::render)
    }
}

/// The file records its resolution, so that a word processor shows it at the intended size.
fn encode(pixmap: &Pixmap, dots_per_inch: f64) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixmap.width(), pixmap.height());
    encoder.set_color(png::ColorType::Rgba);
    // The default level takes longer than a short simulation does.
    encoder.set_deflate_compression(png::DeflateCompression::Level(2));
    encoder.set_filter(png::Filter::Up);
    let dots = (dots_per_inch / METERS_PER_INCH).round() as u32;
    let unit = png::Unit::Meter;
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: dots, yppu: dots, unit }));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixmap.data())?;
    writer.finish()?;
    Ok(file)
}
