"""Nothing of the user's is ever overwritten or lost."""

from pathlib import Path

import pytest

import tinsmith
from tests.support.programs import contents
from tinsmith import TinsmithError


def build(model, folder, **options):
    return tinsmith.compile(model, target="cortex-m0plus", output=folder, verify=False, **options)


@pytest.mark.parametrize("name", ["notes.txt", "src/mine.c", "manifest.json", "include/model.h"])
def test_a_strangers_folder_is_refused(name, classifier_file, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"files": ["manifest.json"], "versions": {}}')
    before = contents(tmp_path)
    with pytest.raises(TinsmithError, match="did not write"):
        build(classifier_file, tmp_path)
    assert contents(tmp_path) == before


def test_a_file_added_to_our_folder_stops_the_next_compile(classifier_file, compiled):
    folder = compiled("cortex-m0plus")
    (folder / "firmware/uart.c").write_text("mine")
    before = contents(folder)
    with pytest.raises(TinsmithError, match=r"firmware/uart\.c"):
        build(classifier_file, folder)
    assert contents(folder) == before


def test_compiling_again_leaves_nothing_stale(classifier_file, compiled):
    folder = compiled("cortex-m0plus")
    build(classifier_file, folder, name="other")
    assert [path.name for path in (folder / "include").iterdir()] == ["other.h"]
    assert [path.name for path in folder.parent.iterdir()] == [folder.name]


def test_a_failed_compile_keeps_the_old_output(classifier_file, compiled):
    folder = compiled("cortex-m0plus")
    before = contents(folder)
    with pytest.raises(TinsmithError, match="over"):
        build(classifier_file, folder, ram=8)
    assert contents(folder) == before


def test_a_failure_while_moving_into_place_is_undone(classifier_file, compiled, monkeypatch):
    folder = compiled("cortex-m0plus")
    before, rename = contents(folder), Path.rename

    def fail_on_new(source, destination):
        if source.name == "new":
            raise OSError(28, "No space left on device")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", fail_on_new)
    with pytest.raises(TinsmithError, match="No space"):
        build(classifier_file, folder, name="other")
    assert contents(folder) == before


def test_the_working_folder_and_links_stay_what_they_are(classifier_file, tmp_path, monkeypatch):
    (real := tmp_path / "real").mkdir()
    (link := tmp_path / "link").symlink_to(real)
    build(classifier_file, link)
    assert link.is_symlink()
    monkeypatch.chdir(real)
    build(classifier_file, ".", name="again")
    assert Path("include/again.h").exists() and not Path("include/model.h").exists()


def test_an_output_that_is_a_file_is_refused(classifier_file):
    with pytest.raises(TinsmithError, match="is a file"):
        build(classifier_file, classifier_file)
