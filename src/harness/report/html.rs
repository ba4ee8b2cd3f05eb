//! The report as one web page, with no script and nothing to fetch.

use super::chart::Chart;
use super::{Table, charts, extra_tables, scenario_table};
use crate::harness::results::{Report, Run, grouped};

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn element(tag: &str, class: &str, text: &str) -> String {
    format!("<{tag} class=\"{class}\">{}</{tag}>\n", escape(text))
}

fn list(class: &str, items: &[String]) -> String {
    format!("<ul>{}</ul>\n", items.iter().map(|item| element("li", class, item)).collect::<String>())
}

fn table(table: &Table) -> String {
    let cell =
        |tag, column, text: &str| element(tag, if column < table.text_columns { "text" } else { "figure" }, text);
    let header: String = table.header.iter().enumerate().map(|(column, name)| cell("th", column, name)).collect();
    let row = |row: &Vec<String>| {
        format!(
            "<tr>{}</tr>",
            row.iter().enumerate().map(|(column, text)| cell("td", column, text)).collect::<String>()
        )
    };
    let rows: String = table.rows.iter().map(row).collect();
    format!(
        "{}<div class=\"table\"><table><tr>{header}</tr>{rows}</table></div>{}",
        element("h3", "title", &table.title),
        list("note", &table.notes)
    )
}

fn section(title: &str, charts: &[Chart]) -> String {
    let drawn: String = charts.iter().filter_map(Chart::to_svg).collect();
    if drawn.is_empty() { drawn } else { format!("<h2>{title}</h2><div class=\"charts\">{drawn}</div>\n") }
}

pub fn page(report: &Report) -> String {
    let extras = &report.extras;
    let scenarios = grouped(&report.runs, Run::scenario).into_iter().map(|(_, runs)| scenario_table(&runs));
    [
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">",
        "<title>Ringmill benchmark</title><style>",
        include_str!("page.css"),
        "</style>\n<h1>Persistent kernel or a launch per batch?</h1>\n",
        &element("p", if report.device.software { "warning" } else { "device" }, &format!("{}.", report.device.describe())),
        &list("warning", &extras.warnings),
        &list("verdict", &extras.verdicts),
        &section("By batch size", &charts::by_size(report)),
        &section("By offered load", &charts::by_rate(report)),
        &section("Across a switch", &charts::timelines(report)),
        &section("By percentile", &charts::by_percentile(report)),
        "<h2>The figures</h2>\n",
        &element("p", "key", super::KEY),
        &scenarios.chain(extra_tables(report)).map(|figures| table(&figures)).collect::<String>(),
        &element("p", "origin", &format!("ringmill {}, run as: ringmill {}", extras.version, extras.options.join(" "))),
        "</html>\n",
    ]
    .concat()
}

/// The first chart by batch size, alone, for a README or a slide. It names the device, having no page to.
pub fn headline_svg(report: &Report) -> Option<String> {
    let chart = charts::by_size(report).into_iter().next()?;
    let kind = if report.device.software { "a software driver, not a GPU" } else { &report.device.name };
    Chart { subtitle: format!("{}, on {kind}", chart.subtitle), ..chart }.to_svg()
}
