"""Reports, from counts that are kept as things happen.

The ledger appends each change to `report_changes`, in the transaction that makes it. A few seconds later `folding`
moves it into the rows of `reports`: it deletes the change and adds to the rows in one transaction, under a lock, so any
number of nodes may do it. `reading` takes both tables from one snapshot, and so sees each change exactly once.
"""
