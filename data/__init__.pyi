from .bundled import default_archive as default_archive
from .bundled import teaching_model as teaching_model
from .samples import fetch_sample as fetch_sample
from .simulator.archive import simulate_storms as simulate_storms
from .soundings.read import read_sounding as read_sounding
from .store import open_storms as open_storms
from .store import save_storms as save_storms
from .studies.read import read_study as read_study
