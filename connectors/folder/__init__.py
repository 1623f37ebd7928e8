"""The watched folder: a source that reads each row of a folder's files once.

`scanner` lists the files, and `tracking` follows them through renames and rotations. `deduplication` leaves
out the rows that other files have had, as `duplicates` and `matching` decide. `ledger` stores the progress.
"""
