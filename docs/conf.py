"""The manual: `sphinx-build docs build/manual`. Building it runs every lesson."""

import json
from pathlib import Path

from seqlab.teaching.notebooks import notebooks

# The students' edition, with its homework left undone.
for name, notebook in notebooks(solutions=False).items():
    for cell in notebook["cells"]:
        if "nbgrader" in cell["metadata"]:
            cell["metadata"] = {"tags": ["skip-execution"]}
    (Path(__file__).with_name("lessons") / name).write_text(json.dumps(notebook), "utf-8")

project = html_title = "seqlab"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["wide.css"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"

nb_execution_mode = "cache"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300
nb_output_stderr = "remove"  # progress
nb_merge_streams = True
smartquotes_action = "qe"  # no dashes, which would turn --set into –set
