"""The points of every figure about the models: curves on fixed grids, and means of bins."""

from forecog.evaluation.figures.tables import figure_tables

__all__ = ["figure_tables"]
