"""What people look at: Grafana, alert rules, the web page, reports and figures."""
