"""The matplotlib figures of reports, notebooks and studies."""
