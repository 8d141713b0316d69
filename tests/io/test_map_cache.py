import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxtec import JaxtecError, open_maps
from jaxtec.io.maps import cache, open_archive, sources
from tests.io.map_samples import save, save_day


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTEC_CACHE", str(tmp_path / "cache"))
    return cache.folder()


@pytest.fixture
def parses(monkeypatch):
    """Grows by one for each file that is parsed."""
    calls, parse = [], sources.parse_ionex
    monkeypatch.setattr(sources, "parse_ionex", lambda *given: calls.append(1) or parse(*given))
    return calls


@pytest.fixture
def path(tmp_path):
    return tmp_path / "maps" / "codg1100.23i"


def entries(home):
    return sorted(home.glob("[!.]*"))


def test_a_file_is_parsed_once(path, parses):
    tec = save_day(path)
    assert_array_equal([open_maps(path), open_maps(path.parent)], [tec, tec])
    assert len(parses) == 1


def test_a_change_is_noticed_under_the_old_size_and_time(path):
    save_day(path)
    before = path.stat()
    open_maps(path)
    tec = save_day(path, seed=1)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert_array_equal(open_maps(path), tec)


def test_a_change_is_noticed_within_one_tick_of_the_clock(path, monkeypatch):
    monkeypatch.setattr(cache, "_stamp", lambda _: ("the same", 2**63))
    save_day(path)
    open_maps(path)
    tec = save_day(path, seed=1)
    assert_array_equal(open_maps(path), tec)


def test_any_damage_is_repaired(path, home):
    tec = save_day(path)
    open_maps(path)
    (entry,) = entries(home)
    whole = entry.read_bytes()
    places = [*range(0, len(whole), 97), *range(len(whole) - 8, len(whole))]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :] for at in places]
    for damaged in [*flipped, b"", whole[:-1], whole[100:], bytes(len(whole))]:
        entry.write_bytes(damaged)
        assert_array_equal(open_maps(path), tec)
        assert entry.read_bytes()[: tec.nbytes] == tec.tobytes()


def test_open_maps_outlive_their_entries_but_not_a_changed_source(path, home):
    tec = save_day(path)
    archive = open_archive(path)
    entries(home)[0].unlink()
    assert_array_equal(archive.lazy("tec"), tec)
    save_day(path, seed=1)
    assert_array_equal(archive.lazy("tec"), tec)
    open_maps(path)  # as another process would
    with pytest.raises(JaxtecError, match="changed while it was in use"):
        archive.lazy("tec").load()


@pytest.mark.parametrize("fault", ["not a folder", "full"])
def test_an_unusable_cache_costs_one_warning(path, home, monkeypatch, caplog, fault):
    tec, real_open = save_day(path), Path.open

    def full_disk(self, mode="r", **options):
        if "a" in mode and self.exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(self, mode, **options)

    if fault == "full":
        monkeypatch.setattr(Path, "open", full_disk)
    else:
        save(home.parent, "")
    assert_array_equal([open_maps(path), open_maps(path)], [tec, tec])
    assert caplog.text.count("Set JAXTEC_CACHE") == 1
    assert {file.name for file in home.glob("*")} <= {".pruned"}


def test_the_least_recently_used_entries_make_room(tmp_path, home, monkeypatch, parses):
    paths = [tmp_path / f"codg11{day}0.23i" for day in range(3)]
    for day, path in enumerate(paths):
        save_day(path, day)
    open_maps(paths[:2])
    for entry in entries(home):
        os.utime(entry, (0, 0))
    os.utime(save(home / ".left-by-a-killed-process", ""), (0, 0))
    open_maps(paths[0])
    monkeypatch.setattr(cache, "SIZE_LIMIT", 2.5 * entries(home)[0].stat().st_size)
    monkeypatch.setattr(cache, "_PRUNE_EVERY_S", 0)
    open_maps(paths[2])
    open_maps(paths[::2])
    assert (len(parses), len(entries(home)), len(list(home.glob(".left*")))) == (3, 2, 0)


def test_readers_and_writers_at_once(tmp_path, home):
    days = [save_day(tmp_path / f"maps/codg11{day}0.23i", day, seed=day) for day in range(4)]
    expected = np.concatenate([day[:-1] for day in days])

    def read_and_disturb(number):
        maps = open_maps(tmp_path / "maps")
        for entry in entries(home)[number % 2 :: 2]:
            entry.unlink(missing_ok=True)
        return maps[:-1]

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(read_and_disturb, range(16))), [expected] * 16)
