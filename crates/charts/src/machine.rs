//! A picture of a machine, which shows how busy each of its parts was.

use crate::{ChartError, Medium, csv_text_cell};

/// Sockets with their cores, and below them the devices. Every share is from 0 to 1.
#[derive(Debug, Clone, PartialEq)]
pub struct MachineMap {
    /// Above the picture.
    pub title: String,
    /// Below it; may be empty.
    pub caption: String,
    /// What it is sized for. A slide gets the picture for a screen.
    pub medium: Medium,
    /// For each socket, the busy share of each hardware thread. A core's threads are side by side.
    pub sockets: Vec<Vec<f64>>,
    /// How many hardware threads make a core.
    pub threads_per_core: usize,
    /// Each is a box that is wired to the sockets.
    pub devices: Vec<GaugeGroup>,
    /// What is no hardware, such as locks.
    pub software: Vec<GaugeGroup>,
}

/// A box of gauges.
#[derive(Debug, Clone, PartialEq)]
pub struct GaugeGroup {
    /// Its heading.
    pub name: String,
    /// From the top.
    pub gauges: Vec<Gauge>,
}

/// How much of one thing's capacity was used.
#[derive(Debug, Clone, PartialEq)]
pub struct Gauge {
    /// What it measures.
    pub name: String,
    /// From 0 to 1.
    pub busy: f64,
}

impl MachineMap {
    /// The picture as an SVG document.
    pub fn svg(&self) -> Result<String, ChartError> {
        crate::draw::machine::draw(self).svg(&self.title)
    }

    /// As [`MachineMap::svg`], with each share in a `data-tooltip` attribute.
    pub fn svg_with_tooltips(&self) -> Result<String, ChartError> {
        crate::draw::machine::draw(self).svg_with_tooltips(&self.title)
    }

    /// A row for each hardware thread and each gauge, under the header `part,name,source,busy_percent`.
    pub fn csv(&self) -> Result<String, ChartError> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut write = |row: [&str; 4]| writer.write_record(row).map_err(ChartError::render);
        write(["part", "name", "source", "busy_percent"])?;
        let threads = self.sockets.iter().enumerate().flat_map(|(socket, threads)| {
            let threads = threads.iter().enumerate();
            threads
                .map(move |(nth, &busy)| (format!("Socket {socket}"), self.thread_name(nth), busy))
        });
        let gauges = self.devices.iter().chain(&self.software).flat_map(|group| {
            group.gauges.iter().map(|gauge| (group.name.clone(), gauge.name.clone(), gauge.busy))
        });
        for (part, name, busy) in threads.chain(gauges) {
            let percent = format!("{:.1}", busy * 100.0);
            write([&csv_text_cell(&part), &csv_text_cell(&name), "simulated", &percent])?;
        }
        String::from_utf8(writer.into_inner().map_err(ChartError::render)?)
            .map_err(ChartError::render)
    }

    /// Names the `nth` hardware thread of a socket.
    pub(crate) fn thread_name(&self, nth: usize) -> String {
        match self.threads_per_core {
            0 | 1 => format!("Core {nth}"),
            threads => format!("Core {}, thread {}", nth / threads, nth % threads),
        }
    }
}
