"""The daemon's pages and the HTML reports, filled from dashboards/templates."""
