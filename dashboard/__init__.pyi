from . import figures as figures
from .application.notebook import app as app
