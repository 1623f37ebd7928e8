"""Numbers that are written in several ways, such as 250ms and 1.2s, and so are not on one scale."""

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.columns.derived.part import Part, sample
from driftkeel.core.columns.quantities import read_numerals, split_quantities
from driftkeel.core.columns.values import Column, as_text

MOST_FORMS = 4


class Units(msgspec.Struct, frozen=True, tag=True):
    forms: tuple[str, ...]  # the commonest, with # for the number

    @property
    def parts(self) -> tuple[Part, ...]:
        return Part("unit", "categorical"), *(Part(f"values written as {form}") for form in self.forms)

    def derive(self, column: Column) -> list[pa.Array]:
        numerals, forms = split_quantities(as_text(column))
        numbers = read_numerals(numerals)
        return [forms, *(pc.if_else(pc.equal(forms, form), numbers, None) for form in self.forms)]


def learn_units(column: Column) -> Units:
    forms, counts = split_quantities(as_text(sample(column)))[1].drop_null().value_counts().flatten()
    return Units(tuple(forms.take(np.argsort(-counts.to_numpy(), kind="stable")[:MOST_FORMS]).to_pylist()))
