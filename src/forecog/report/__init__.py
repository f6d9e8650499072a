"""A run's shareable files: one HTML page, its figures and its tables. It draws results, and estimates nothing."""

from forecog.report.answers import findings, warnings_of
from forecog.report.content import Content, Design, External, Published
from forecog.report.rendering import plot_figure, render
