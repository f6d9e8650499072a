"""A run's shareable files: one HTML page, its figures and its tables. It draws results, and estimates nothing.

`answers` judges the results, `sections` makes the figures and tables, and `templates/` holds every sentence.
"""

from forecog.report.content import Content, Design, External, PooledContent, Published
from forecog.report.outline import POOLED_FILES, findings, plot_figure, render, warnings_of
