"""Files and DataFrames as a header and columns of cells, before anything is known of what they mean."""

from forecog.cohort.sheets.cells import DecimalMark, decimal_mark, distinct, label_key, name_key, tidy_text, to_numbers
from forecog.cohort.sheets.dates import DateOrder, to_days
from forecog.cohort.sheets.delimited import text_encoding
from forecog.cohort.sheets.sheet import Cells, Sheet
from forecog.cohort.sheets.sources import Source, Sources, as_sources, open_sheet
