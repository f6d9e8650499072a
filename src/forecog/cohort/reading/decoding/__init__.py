"""One column's cells as the values of a measure or a role, with the fate of each cell entered in the account."""

from __future__ import annotations

from forecog.cohort.layouts import Field
from forecog.cohort.reading.decoding.dates import DateDecoder
from forecog.cohort.reading.decoding.decoder import Decoder, cell_type
from forecog.cohort.reading.decoding.numbers import NumberDecoder
from forecog.cohort.reading.decoding.words import WordDecoder
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import DateOrder
from forecog.cohort.table import Column


def decoder_for(column: Column, name: str, field: Field, roles: Roles, dates: DateOrder | None = None) -> Decoder:
    cells = cell_type(name, field)
    if cells.endswith("date"):
        decoder = DateDecoder(column, name, field, roles)
        decoder.order = dates
        return decoder
    is_coded = cells == "text" or name in ("event", "died") or field.codes
    return (WordDecoder if is_coded else NumberDecoder)(column, name, field, roles)
