"""From radar files to storms.

Each volume is surveyed once, on its own: read, cleaned, searched for storms, and gridded north-up
around each. The surveys are then assembled: tracked, rotated to the motion, given soundings and
labelled.
"""

import os

os.environ.setdefault("PYART_QUIET", "1")  # or Py-ART prints a banner to standard output
