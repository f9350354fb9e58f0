"""Configures Sphinx, which `scripts/docs` runs. The pages are Markdown, and the reference is made of docstrings."""

import warpfold

project = "warpfold"
version = release = warpfold.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = f"warpfold {version}"
html_show_copyright = False
html_static_path = ["style"]
html_css_files = ["wide.css"]
myst_heading_anchors = 3

# A name in single backticks links to its entry, and `nitpicky` fails the build if there is none.
default_role = "py:obj"
nitpicky = True
autodoc_member_order = "bysource"
autodoc_typehints = "none"
# The site builds without PyTorch, which is a large download.
autodoc_mock_imports = ["torch", "warpfold._integrations._torch"]
