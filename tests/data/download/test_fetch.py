import hashlib
import re
from pathlib import Path

import pytest

from hookecho import core, data
from hookecho.data.download import archives, samples
from tests.data.radar.helpers import write_gridrad

KEYS = [
    "1999/05/03/KINX/KINX19990503_235500.gz",
    "1999/05/03/KTLX/KTLX19990503_234000.gz",
    "1999/05/03/KTLX/KTLX19990503_235123.gz",
    "1999/05/03/KTLX/KTLX19990503_235123_V06_MDM",
    "1999/05/03/KTLX/KTLX19990503_235621_V06",
    "1999/05/03/KTLX/NWS_NEXRAD_NXL2LG_KTLX_19990503230000_19990503235959.tar",
    "1999/05/04/KTLX/KTLX19990504_000120_V03.gz",
    "1999/05/04/KTLX/KTLX19990504_000620.gz",
]
WANTED = [KEYS[2], KEYS[4], KEYS[6]]
RANGE = ("--site", "ktlx", "--start", "1999-05-03T23:50", "--end", "1999-05-04T00:05")


def error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>...</Message></Error>".encode()


def bucket(path, query):
    """S3, with two keys to a page."""
    if path != "/":
        return (200, path.encode()) if path[1:] in KEYS else error(404, "NoSuchKey")
    if query.get("list-type") != "2":
        return error(400, "InvalidArgument")
    keys = [key for key in KEYS if key.startswith(query["prefix"])]
    at = int(query.get("continuation-token", "+/=0").removeprefix("+/="))
    more = at + 2 < len(keys)
    body = f"<IsTruncated>{str(more).lower()}</IsTruncated>"
    body += f"<NextContinuationToken>+/={at + 2}</NextContinuationToken>" * more
    body += "".join(f"<Contents><Key>{key}</Key></Contents>" for key in keys[at : at + 2])
    namespace = "http://s3.amazonaws.com/doc/2006-03-01/"
    return 200, f'<ListBucketResult xmlns="{namespace}">{body}</ListBucketResult>'.encode()


@pytest.fixture
def fetch(command, server, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_RETRY", archives._RETRY.new(backoff_factor=0))
    return lambda *options: command(
        "fetch", *options, "--url", server.url, "--out", tmp_path / "out"
    )


def test_level2_is_listed_across_pages_and_midnight_and_fetched_once(fetch, server, tmp_path):
    server.answer = bucket
    paths = [tmp_path / "out" / key.rpartition("/")[2] for key in WANTED]
    for _ in range(2):
        assert fetch(*RANGE) == (0, "".join(f"{path}\n" for path in paths))
    assert [path.read_text() for path in paths] == [f"/{key}" for key in WANTED]
    assert [path[1:] for path in server.asked if path != "/"] == WANTED


def test_a_busy_server_is_asked_again(fetch, server):
    server.answer = lambda *asked: (
        bucket(*asked) if len(server.asked) % 2 == 0 else error(503, "SlowDown")
    )
    assert fetch(*RANGE)[0] == 0


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (error(403, "AccessDenied"), "403 AccessDenied"),
        (error(503, "SlowDown"), "503 SlowDown"),
        ((200, b"Sign in to continue"), "no complete answer"),
        ((200, b"<ListBucketResult/>"), "no volume of KTLX"),
    ],
)
def test_a_failed_listing_gets_one_line(fetch, server, answer, message):
    server.answer = lambda *_: answer
    status, said = fetch(*RANGE)
    assert (status, said.count("\n"), message in said) == (1, 1, True)


def test_a_broken_download_leaves_no_part_file_and_resumes(fetch, server, tmp_path):
    cut = 200, b"half", {"Content-Length": 100}
    server.answer = lambda path, query: cut if path[1:] == WANTED[1] else bucket(path, query)
    assert fetch(*RANGE)[0] == 1
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["KTLX19990503_235123.gz"]
    server.answer = bucket
    assert fetch(*RANGE)[0] == 0
    assert len(list((tmp_path / "out").iterdir())) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (RANGE[:4], "add --start and --end"),
        ((*RANGE[:5], "1999-05-01"), "after the start"),
        ((*RANGE[:5], "3/5/99"), "can't read the time"),
        (("--site", "../x", *RANGE[2:]), "four letters"),
        ((*RANGE, "--gridrad", "2011-04-27"), "separate downloads"),
    ],
)
def test_mistakes_are_caught_before_any_request(fetch, server, options, message):
    status, said = fetch(*options)
    assert (status, message in said, server.asked) == (1, True, [])


def test_a_gridrad_severe_day_is_fetched_and_imports(fetch, server, tmp_path):
    rows = "Storm Number,Time,Longitude,Latitude\n"
    rows += "1,2011-04-27 20:00:00Z,270,27\n1,2011-04-28 00:04:00Z,272,27\n"
    volume = "/volumes/2011/20110427/nexrad_3d_v4_2_{}00Z.nc".format
    files = {"/tracks/2011/20110427.csv": rows.encode(), volume("20110428T0005"): b"late"}
    files[volume("20110427T2000")] = write_gridrad(tmp_path / "a.nc").read_bytes()
    server.answer = lambda path, _: (200, files[path]) if path in files else (404, b"")
    *paths, remark = fetch("--gridrad", "2011-04-27", "--end", "2011-04-27T20:12")[1].splitlines()
    assert (len(paths), "404 for 2 of the 3 volumes" in remark) == (2, True)
    assert len(server.asked) == 4
    table, first, late, _ = fetch("--gridrad", "2011-04-27")[1].splitlines()
    assert late.endswith("20110428T000500Z.nc")
    assert data.import_radar(first, tracks=table, motion="270/20").sizes["storm"] == 1
    assert "no event on 2011-04-26" in fetch("--gridrad", "2011-04-26")[1]


def test_a_moved_archive_is_followed_or_reported_but_is_not_a_day_without_storms(fetch, server):
    server.answer = lambda *_: (404, b"")
    status, said = fetch("--gridrad", "2011-04-26")
    assert (status, "no event" in said) == (1, False)
    assert re.search("20110426.csv: answered 404.*moved.*--url", said)

    rows = b"Storm Number,Time,Longitude,Latitude\n1,2011-04-27 20:00:00Z,270,27\n"
    server.answer = lambda path, _: (200, rows) if path.endswith(".csv") else (404, b"")
    assert re.search("answered 404, as did every volume", fetch("--gridrad", "2011-04-27")[1])

    def director(path, _):
        if path.startswith("/cache"):
            return 200, b"volume"
        return 307, b"", {"Location": f"/cache{path}", "Content-Type": "text/html"}

    server.answer = director
    status, said = fetch("--gridrad", "2011-04-27")
    assert (status, Path(said.splitlines()[1]).read_text()) == (0, "volume")


@pytest.fixture
def sample(server, tmp_path, monkeypatch):
    entry = samples.Sample("a/b.txt", "", "", f"{server.url}/b", hashlib.sha256(b"ok").hexdigest())
    monkeypatch.setattr(samples, "SAMPLES", {"b": entry})
    monkeypatch.setenv("HOOKECHO_DATA_DIR", str(tmp_path))
    return tmp_path / "a" / "b.txt"


def test_a_sample_is_downloaded_once_and_again_if_damaged(command, server, sample):
    server.answer = lambda *_: (200, b"ok")
    assert data.fetch_sample("b") == sample
    assert command("fetch", "b")[1].endswith(f"{sample}\n")
    assert server.asked == ["/b"]
    sample.write_text("damaged")
    assert data.fetch_sample("b").read_text() == "ok"


@pytest.mark.parametrize(
    ("answer", "message"), [((200, b"no"), "known hash"), ((404, b""), "answered 404")]
)
def test_a_bad_sample_is_not_kept(server, sample, answer, message):
    server.answer = lambda *_: answer
    with pytest.raises(core.HookechoError, match=f"{re.escape(server.url)}.*{message}"):
        data.fetch_sample("b")
    assert not list(sample.parent.iterdir())
