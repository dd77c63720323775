"""A table of results in; statistics, tables, figures and pages out."""

REPORT_FILES = ("report.html", "report.md", "results.csv", "tuning.csv", "horizons.csv", "differences.csv")
KEPT_FILE = "best.safetensors"
REPORT_FOLDERS = ("figures", "tables")
