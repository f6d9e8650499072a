"""Files and DataFrames as a header, columns of cells and what the file states about each column.

Nothing here knows what a column means: that is the map's business.
"""

from forecog.cohort.sheets.bids import open_bids
from forecog.cohort.sheets.cells import DecimalMark, decimal_mark, distinct, label_key, name_key, tidy_text, to_numbers
from forecog.cohort.sheets.dates import DateOrder, counted_days, date_margins, parse_date, to_days
from forecog.cohort.sheets.delimited import text_encoding
from forecog.cohort.sheets.redcap import with_redcap_dictionary
from forecog.cohort.sheets.sheet import Cells, Facts, Sheet, check_size, header_score
from forecog.cohort.sheets.sources import Source, Sources, as_sources, open_sheet, open_sheets
