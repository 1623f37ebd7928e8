"""How values are to be read, where the data cannot settle it."""

from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, PrivateAttr, field_validator

DecimalMark = Literal[".", ","]
ProvenMarks = dict[str, frozenset[DecimalMark]]  # by a text's delimiter, followed by a column's folded name
TimeNumbers = Literal["epoch", "excel", "digits"]


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    missing: tuple[str | float, ...] = ()
    not_missing: tuple[str, ...] = ()
    day_first: bool | None = None
    timezone: str = "UTC"
    time_numbers: TimeNumbers | None = None
    decimal: DecimalMark | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    feature_names: tuple[str, ...] = ()  # for a logged request's values, where it names none

    _proven_marks: ProvenMarks | None = PrivateAttr(None)

    @property
    def proven_marks(self) -> ProvenMarks:
        return {} if self._proven_marks is None else self._proven_marks

    def remembering(self, marks: ProvenMarks) -> Self:
        """For all the files and requests of one stream. Readers consult `marks`, and add to it."""
        options = self.model_copy()
        options._proven_marks = marks
        return options

    def once_respelled(self) -> Self:
        """For text whose numbers are plain by now, in which the 1.234 that was 1,234 must stay a fraction."""
        return self.model_copy(update={"decimal": None})

    @field_validator("missing", "not_missing", mode="before")
    @classmethod
    def _one_or_many(cls, codes: object) -> object:
        return (codes,) if isinstance(codes, str | int | float) else codes

    @field_validator("feature_names", mode="before")
    @classmethod
    def _as_in_a_header(cls, names: object) -> object:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @field_validator("feature_names")
    @classmethod
    def _distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(names)) < len(names):
            raise ValueError("must not repeat a name")
        return names

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("must be a time zone such as UTC or Europe/Rome") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter in ("\\t", "tab"):
            return "\t"
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
            raise ValueError("must be one ASCII character other than a quote, or 'tab'")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except (LookupError, UnicodeError):
            raise ValueError("must be a text encoding such as utf-8, cp1252 or shift_jis") from None
        return name
