"""A resampling profile as a frame, a figure, a page and a JSON document."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from driftkeel.core.errors import InputError
from driftkeel.core.profile.result import CUTOFFS, Profile, ProfileReport

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class ProfileResult(ProfileReport):
    """`profiles` has one entry for each selector and budget."""

    def to_frame(self) -> "pd.DataFrame":
        """A row for each selector and budget."""
        import pandas as pd

        return pd.DataFrame([profile.headline() for profile in self.profiles])

    def frequencies(self) -> "pd.DataFrame":
        """A row for each feature ever selected, and a column for each selector and budget."""
        import pandas as pd

        frame = pd.DataFrame({(each.selector, each.k): each.frequency for each in self.profiles}).fillna(0.0)
        order = frame.sum(axis=1).sort_values(ascending=False, kind="stable").index
        return frame.loc[order].rename_axis(index="feature", columns=["selector", "k"])

    def plot(self, k: int | None = None) -> "Figure":
        """Frequencies, the cutoff sweep and score beside stability, by default at the budget nearest 10."""
        from driftkeel.dashboards.figures.profile import summary_panels

        if k is not None and k not in self.budgets:
            raise InputError(f"k: {k!r} was not profiled. Choose from: {', '.join(map(str, self.budgets))}")
        return summary_panels(self, k or self.principal_k).figure()

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        from driftkeel.dashboards.web.profile_page import render_profile

        return render_profile(self)

    def to_dict(self) -> dict[str, Any]:
        """The document that `driftkeel profile --json` prints."""
        return {key: value for key, value in vars(self).items() if key != "source"} | {
            "profiles": [_entry(profile) for profile in self.profiles],
            "skipped": [vars(skipped) for skipped in self.skipped],
        }

    def __repr__(self) -> str:
        shown = self.to_frame()[["selector", "k", "score", "jaccard", "kuncheva", "adjusted"]]
        heading = (
            f"Resampling profile: {self.rows:,} rows, {self.features:,} features, {self.resamples} resamples"
        )
        table = shown.rename(columns={"score": self.score_label}).round(3).to_string(index=False)
        return "\n".join([heading, table, *self.remarks])

    def _repr_html_(self) -> str:
        from driftkeel.dashboards.web.profile_page import render_notebook_view

        return render_notebook_view(self)


def _entry(profile: Profile) -> dict[str, Any]:
    return {field.name: getattr(profile, field.name) for field in fields(profile) if field.repr} | {
        "frequency": profile.frequency,
        "recurrent": {str(cutoff): profile.recurrent(cutoff) for cutoff in CUTOFFS},
        "groups": [vars(group) for group in profile.groups],
    }
