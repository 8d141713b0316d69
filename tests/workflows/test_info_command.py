import json
import subprocess
import sys
from datetime import timedelta

from jaxtec.cli import main
from tests.io.map_samples import DAY, ionex, save, save_day, tenths


def messy_folder(folder):
    values = tenths(10)
    values[2, 0, 0], values[5] = 9999, 9999
    save(folder / "codg1100.23i", ionex(values, hours=1))
    save(folder / "later/corg1110.23i", ionex(tenths(), DAY + timedelta(1), hours=2))
    save(folder / "drivers.csv", "time,dst\n2023-04-20 00:00,-5\n2023-04-20 01:00,-7\n")
    save(folder / "picture.png", b"\x89PNG\0")


def test_json_has_products_cadences_gaps_and_missing_cells(tmp_path, capsys):
    messy_folder(tmp_path)
    assert main(["info", str(tmp_path), "--json"]) == 0
    survey = json.loads(capsys.readouterr().out)
    (maps,) = survey["maps"]
    assert maps["products"] == {"COD-final": 10, "COD-rapid": 3}
    assert (maps["cadence_minutes"], maps["shape"]) == ([60, 120], [5, 21])
    assert (maps["missing_cells"], maps["unusable_maps"]) == (106, 1)
    assert [tuple(gap.values()) for gap in maps["gaps"]] == [
        ("2023-04-20 04:00", "2023-04-20 06:00", 2, True),
        ("2023-04-20 09:00", "2023-04-21 00:00", 15, False),
    ]
    assert survey["other_files"] == [str(tmp_path / "picture.png")]


def test_conflicts_and_damage_are_shown_beside_the_rest(tmp_path, capsys):
    save_day(tmp_path / "codg1100.23i")
    save_day(tmp_path / "jplg1100.23i")
    save(tmp_path / "codg1110.23i", ionex(tenths())[:2000])
    assert main(["info", str(tmp_path)]) == 1
    out, err = capsys.readouterr()
    assert all(text in out for text in ("COD-final (3 maps)", "JPL-final (3", "only:JPL:PATH"))
    assert "codg1110.23i: it is cut short" in err


def test_another_centre_can_close_a_gap(tmp_path, capsys):
    for day, centre in enumerate(("cod", "jpl", "cod")):
        save_day(tmp_path / f"{centre}g11{day}0.23i", day, hours=2)
    save(tmp_path / "README.md", "# Maps\n\nFrom CODE, and JPL.\n\n| day | note |\n| 1 | a, b |\n")
    assert main(["info", str(tmp_path), "--json"]) == 0
    survey = json.loads(capsys.readouterr().out)
    assert [len(facts["gaps"]) for facts in (*survey["maps"], survey["together"])] == [1, 0, 0]


def test_nothing_known_is_an_error(tmp_path, capsys):
    assert main(["info", str(save(tmp_path / "picture.png", b"\x89PNG\0"))]) == 1
    assert "picture.png" in capsys.readouterr().err


def test_jax_stays_unloaded(tmp_path):
    messy_folder(tmp_path)
    script = "import sys, jaxtec.cli as c; c.main(sys.argv[1:]); sys.exit('jax' in sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", script, "info", tmp_path], text=True)
    assert "splits the series" in out and "\n  dst " in out
