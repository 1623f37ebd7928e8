"""The base class of every source's settings."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class SourceSettings(BaseModel):
    """A subclass adds a field `kind`, a literal that names it in the config, and its own fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    # The Source, as "module:Class". It is imported when opened, and built as Class(settings, context).
    source_class: ClassVar[str | None] = None
    # The optional module that it needs, which comes with the extra named after the kind
    driver: ClassVar[str | None] = None
