"""How Sphinx builds the manual. The site fetches nothing, so it works from a folder with no network."""

from docutils import nodes
from latex2mathml.converter import convert

from forecog import __version__

project = "forecog"
release = __version__
copyright = "the forecog contributors, under the Apache License 2.0"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4

autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
default_role = "literal"
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"forecog {release}"
html_math_renderer = "mathml"
html_copy_source = False
html_show_search_summary = False  # A browser will not fetch the excerpts from a folder.


def _write_mathml(translator, node):
    """Browsers draw MathML by themselves, whereas Sphinx's usual MathJax is loaded from the internet."""
    if isinstance(node, nodes.math_block):
        translator.body.append(f'<div class="math">{convert(node.astext(), display="block")}</div>')
    else:
        translator.body.append(convert(node.astext()))
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (_write_mathml, None), (_write_mathml, None))
