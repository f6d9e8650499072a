"""A formula as others meet it: its file, a table for a paper, and a calculator."""

from forecog.report.publication.pages import render_publication
