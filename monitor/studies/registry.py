"""Every study by name. A new study takes one module, which defines STUDY, and one line here."""

from importlib import import_module
from typing import TYPE_CHECKING

from driftkeel.core.names import require

if TYPE_CHECKING:
    from driftkeel.monitor.studies.run import Study

# Each paper's studies, whose modules lie in the folder of that name.
PAPERS = {
    "lyapunov": ("example", "distinctness", "properties", "detection"),
    "resampling": ("planted", "roster"),
}
NAMES = tuple(name for names in PAPERS.values() for name in names)
GROUPS = {name: (name,) for name in NAMES} | PAPERS | {"all": NAMES}


def resolve(name: str) -> str:
    """The entry of GROUPS that `name` spells."""
    return require(name, GROUPS, "study", "study")


def get_study(name: str) -> "Study":
    paper = next(paper for paper, names in PAPERS.items() if name in names)
    study: Study = import_module(f"{__package__}.{paper}.{name}").STUDY
    return study
