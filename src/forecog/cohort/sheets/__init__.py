"""Files and DataFrames as a header and columns of cells, before anything is known of what they mean."""

from forecog.cohort.sheets.dates import DateOrder, to_days
from forecog.cohort.sheets.numbers import DecimalMark, decimal_mark, to_numbers
from forecog.cohort.sheets.sheet import Cells, Sheet
from forecog.cohort.sheets.sources import Source, Sources, as_sources, open_sheet
from forecog.cohort.sheets.text import distinct, label_key, name_key, tidy_text
