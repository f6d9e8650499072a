"""Kinds of chart. They know nothing of dementia: numbers and labels go in, and a panel comes out."""

from forecog.report.charts.curves import Series, curves, key
from forecog.report.charts.diagrams import confusion, flow
from forecog.report.charts.layout import HALF, THIRD, WIDE, Scale, panel_width
from forecog.report.charts.marks import GUIDE, MOST_PENS, Panel, Pen, pen
from forecog.report.charts.rows import bars, boxes, forest, meta_forest
