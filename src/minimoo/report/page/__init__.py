"""The report, a self-contained HTML file."""

from minimoo.report.page.content import build_content
from minimoo.report.page.writing import check_report_path, write_report

__all__ = ["build_content", "check_report_path", "write_report"]
