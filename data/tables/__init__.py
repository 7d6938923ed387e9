"""One table reader, and the reports, tracks and stations that are read with it."""
