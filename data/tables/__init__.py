"""One table reader, and the reports, tracks and stations that are read with it.

`reader` finds the header and gives each cell as text. `cells`, `times` and `units` hold the rules
that turn the text into values, and those rules are the same for every table.
"""
