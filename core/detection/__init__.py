"""Series of numbers in, alarms out. Nothing here knows a check, a kind of column or a wording."""
