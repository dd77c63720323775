"""The manual: `sphinx-build docs build/manual`. Building it runs every lesson."""

project = html_title = "seqlab"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = False
html_static_path, html_css_files = ["static"], ["wide.css"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"

nb_execution_mode = "cache"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300
nb_output_stderr = "remove"  # progress
nb_code_prompt_show, nb_code_prompt_hide = "Show a solution", "Hide the solution"
nb_merge_streams = True
