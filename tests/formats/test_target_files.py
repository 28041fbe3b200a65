import pytest

import tinsmith
from tinsmith.boards.catalog import builtin_names, load_target
from tinsmith.errors import TinsmithError
from tinsmith.sizes import parse_size

MINE = """\
format_version: 1
base: cortex-m4
description: My board
memories:
  FLASH: {address: 0x08000000, size: 512K}
  RAM: {size: 96 KiB}
"""


def write(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    return tmp_path / "mine.yaml"


def test_the_listing_has_every_builtin_target():
    listed = {target.name: target for target in tinsmith.targets().targets}
    assert list(listed) == builtin_names()
    assert (listed["alif-e7-he"].npu, listed["alif-e7-he"].ram_bytes) == ("ethos-u", 4 * 2**20)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_file_changes_its_base(encoding, tmp_path):
    target = load_target(write(tmp_path, MINE.replace("\n", "\r\n"), encoding))
    flash, ram = target.memories["FLASH"], target.memories["RAM"]
    assert (target.name, flash.address, flash.writable) == ("mine", 0x08000000, False)
    assert (ram.address, ram.size) == (0x20000000, 96 * 1024)


def test_firmware_runs_at_a_users_addresses(classifier_file, tmp_path):
    result = tinsmith.compile(classifier_file, target=write(tmp_path, MINE), output=tmp_path / "o")
    assert result.verdict == "exact"
    assert "0x08000000" in (tmp_path / "o/firmware/firmware.ld").read_text()


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("clock: 5", "Did you mean 'clock_hz'"),
        ("core: z80", "not one of"),
        ("placement: {arena: FLASH}", "not writable"),
        ("placement: {arena: CCM}", "not in memories"),
        ("description: twice", "given twice"),
        ("x: [", "line 8"),
        ("x: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (
            "a: &a [1,1,1,1,1,1,1,1]\n"
            + "".join(
                f"{b}: &{b} [{f'*{a},' * 8}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)
            ),
            "over the limit",
        ),
    ],
)
def test_mistakes_are_explained(extra, words, tmp_path):
    with pytest.raises(TinsmithError, match=words):
        load_target(write(tmp_path, MINE + extra + "\n"))


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(TinsmithError, match="Did you mean 'cortex-m4'"):
        load_target("cortexm4")


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("65536", 65536),
        ("64k", 65536),
        ("64 KiB", 65536),
        ("1.5MB", 1572864),
        ("0x400", 1024),
        ("20,000", 20000),
    ],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "1.5", "1,5M", "-4", "lots"])
def test_ambiguous_sizes_are_refused(text):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(text)
