"""The command that opens the dashboard."""

import os
from pathlib import Path
from secrets import token_urlsafe
from typing import Annotated

from cyclopts import Parameter

from hookecho import core, data
from hookecho.cli.options import Flag, Paths, between, read_profile

Names = Annotated[tuple[str, ...], Parameter(negative="")]


def serve(
    *storms: Path,
    model: Names = ("teaching",),
    sounding: Path | None = None,
    sounding_time: str | None = None,
    reports: Path | None = None,
    study: Paths = (),
    reviews: Path | None = None,
    lessons: Path | None = None,
    port: Annotated[int | None, between(0, 65535)] = None,
    browser: bool = True,
    share: Flag = False,
    password: Annotated[str | None, Parameter(env_var="HOOKECHO_PASSWORD")] = None,
    leader_password: Annotated[str | None, Parameter(env_var="HOOKECHO_LEADER_PASSWORD")] = None,
    host: str | None = None,
    origin: Names = (),
) -> None:
    """Open the dashboard, on this computer only unless it is shared.

    Parameters
    ----------
    storms
        Storm stores, or the first paper's example files. The default is simulated storms.
    model
        A model's folder or .toml spec, or ai2es. Repeat the option to open several.
    sounding
        A sounding file, used for every storm in place of its own.
    sounding_time
        Which sounding of a file that has several, such as 2018-12-19T06:00 (UTC).
    reports
        An SPC or Storm Events table of tornadoes, to draw on the map.
    study
        The folder of a finished variant study. Repeat the option to open several.
    reviews
        The SQLite file for reviews. The default is in your data folder.
    lessons
        A folder of your own lessons.
    port
        The default is 5006, or any free port if that is taken.
    browser
        Open a browser tab.
    share
        Listen on the network, behind a password.
    password
        The password for --share. One is made up if none is given.
    leader_password
        The password of whoever presents and makes decks. One is made up if none is given.
    host
        The address that --share listens on. Behind a reverse proxy, use 127.0.0.1.
    origin
        With --share, another name that browsers reach this server by, such as storms.example.org.
    """
    from hookecho.core.model.inputs import model_window
    from hookecho.core.support.errors import naming
    from hookecho.dashboard.application.server import Sharing, run
    from hookecho.dashboard.state.library import Library, named
    from hookecho.dashboard.state.stores import SIMULATED, Store, simulated

    if (host or origin) and not share:
        raise core.HookechoError("--host and --origin go with --share, which asks for a password")
    passwords = {"password": password, "leader-password": leader_password}
    for name, given in passwords.items():
        if (
            given
            and not share
            and given != os.environ.get(f"HOOKECHO_{name.upper().replace('-', '_')}")
        ):
            raise core.HookechoError(
                f"--{name} goes with --share; add it, or leave the password out"
            )
    if share and password and password == leader_password:
        raise core.HookechoError("--leader-password is the same as --password; choose another")
    if reports and not storms:
        raise core.HookechoError("--reports needs real storms to be drawn with; give a store")
    profile = read_profile(sounding, sounding_time)
    table = data.read_reports(reports) if reports else None
    stores = named(
        (p.resolve().name, Store(data.open_storms(p), profile, reports=table)) for p in storms
    )
    stores = stores or {SIMULATED: simulated()._replace(profile=profile)}
    models = named((opened.spec.name, opened) for opened in map(data.open_model, model))
    for name, store in stores.items():
        for title, each in models.items():
            with naming(f"{name}, with {title}" if len(models) > 1 else name):
                model_window(each.spec, store.placed(each))
    studies = named((path.resolve().name, core.load_study(path)) for path in study)
    library = Library(stores, models, studies, reviews, lessons)
    view = "?page=variants" if study and not storms else ""
    sharing = Sharing(
        password or token_urlsafe(9), leader_password or token_urlsafe(9), host, origin
    )
    announcements = []
    if share and not password:
        announcements.append(f"The password is {sharing.password}")
    if share and not leader_password:
        announcements.append(f"The leader's password is {sharing.leader_password}")
    run(library, port, browser, sharing if share else None, view, announcements)
