"""Render the traffic report as CSV or as a self-contained HTML file."""

from collections.abc import Mapping
from typing import Any, TextIO

from campuscrawl.csv_export import write_csv
from campuscrawl.logs.reports.charts import fill_empty_days
from campuscrawl.logs.reports.traffic import TABLES, TOTALS
from campuscrawl.templating import create_template_environment


def write_report(report: Mapping[str, Any], format: str, output: TextIO) -> None:
    """Write `report` to `output` in `format`, which is `csv` or `html`."""
    {"csv": _write_csv, "html": _write_html}[format](report, output)


def _write_csv(report: Mapping[str, Any], output: TextIO) -> None:
    """Write all tables as one, with the table name in the first column."""
    rows = [{"table": "totals", "name": name, "total": report[name]} for name in TOTALS]
    rows += [{"table": table, **row} for table in TABLES for row in report[table]]
    write_csv(output, ("table", "name", "requests", "page_views", "unique_ips", "site", "total"), rows)


def _write_html(report: Mapping[str, Any], output: TextIO) -> None:
    """Write a page that has no scripts or external resources."""
    template = create_template_environment("campuscrawl.logs").get_template("report.html")
    output.write(template.render(report=fill_empty_days(report), totals=TOTALS, tables=TABLES))
