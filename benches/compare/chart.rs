//! Draws the leads in `docs/performance.md`, so that the chart has no figures of its own.

use std::fmt::Write;
use std::path::Path;

use crate::Result;

const GOAL: f64 = 2.0;
const ROW: usize = 18;
const WIDTH: usize = 820;
/// Where a lead of 1× stands, and how far each doubling reaches.
const ORIGIN: f64 = 430.0;
const DOUBLING: f64 = 60.0;

enum Row<'a> {
    Heading(&'a str),
    Case(&'a str, f64),
}

pub fn draw() -> Result<()> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let page = std::fs::read_to_string(docs.join("performance.md"))?;
    Ok(std::fs::write(docs.join("performance.svg"), svg(&rows(&page))?)?)
}

/// The rows of every table that has a "Lead" column, each table under its heading.
fn rows(page: &str) -> Vec<Row<'_>> {
    let (mut rows, mut heading, mut column) = (Vec::new(), "", None);
    for line in page.lines() {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        if let Some(title) = line.strip_prefix("## ") {
            (heading, column) = (title.split(" (").next().unwrap_or(title), None);
        } else if let Some(place) = cells.iter().position(|cell| cell.starts_with("Lead")) {
            column = Some(place);
            rows.push(Row::Heading(heading));
        } else if let Some(lead) = column.and_then(|place| cells.get(place)?.strip_suffix('×')) {
            rows.extend(lead.parse().map(|lead| Row::Case(cells[1], lead)));
        }
    }
    rows
}

fn svg(rows: &[Row]) -> Result<String> {
    let (height, x) = ((rows.len() + 4) * ROW, |lead: f64| ORIGIN + lead.log2() * DOUBLING);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="20" font-size="14" font-weight="bold">The fastest peer's time, divided by exporter's. The goal is {GOAL}×.</text>
"##
    );
    for lead in [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0] {
        let (x, bottom, colour) = (x(lead), height - 8, if lead == GOAL { "#555" } else { "#ddd" });
        writeln!(svg, r#"<path d="M{x} 48V{bottom}" stroke="{colour}"/>"#)?;
        writeln!(svg, r#"<text x="{x}" y="43" text-anchor="middle">{lead}×</text>"#)?;
    }
    for (row, y) in rows.iter().zip((3 * ROW + 8..).step_by(ROW)) {
        let text = |text: &str| text.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
        match *row {
            Row::Heading(title) => {
                writeln!(svg, r#"<text x="10" y="{y}" font-weight="bold">{}</text>"#, text(title))?
            }
            Row::Case(name, lead) => {
                let (end, label) = (x(lead), x(lead).max(ORIGIN) + 4.0);
                let colour = if lead >= GOAL { "#2a7ab0" } else { "#d9822b" };
                writeln!(
                    svg,
                    r#"<text x="20" y="{y}">{}</text><path d="M{ORIGIN} {}H{end:.0}" stroke="{colour}" stroke-width="12"/><text x="{label:.0}" y="{y}">{lead}×</text>"#,
                    text(name),
                    y - 4,
                )?
            }
        }
    }
    Ok(svg + "</svg>\n")
}
