from . import figures as figures
from .notebook import app as app
