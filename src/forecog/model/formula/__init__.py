"""A model as a short file that a person can read, or type from a paper."""

from forecog.model.formula.file import formula_text, read_formula
from forecog.model.formula.formula import Formula
from forecog.model.formula.from_cox import formula_of
from forecog.model.formula.inputs import YEARS_FOLLOWED, FormulaInput
from forecog.model.formula.kinds import Survival
from forecog.model.formula.model import FormulaModel
from forecog.model.formula.terms import inputs_of
