"""A check of all targets shares plans, and must still tell what a check of each would."""

import sys
import threading

import pytest

import tinsmith
from testkit.networks import Network
from tinsmith.commands import check as command
from tinsmith.commands.cli.survey_views import show_check
from tinsmith.compiler import alike

SOME = [
    *("alif-e4-he", "alif-e8-hp", "cortex-m3", "cortex-m4", "himax-we2"),
    *("nrf52840", "stm32f103", "stm32f407", "stm32f446"),
]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """The model, whose input alone is more than an STM32F103's RAM; the result; who was planned."""
    net = Network()
    output = net.conv(net.input(1, 36, 36, 16), 16)
    model = net.save(tmp_path_factory.mktemp("model") / "wide.tflite", output)
    planned, build = [], alike.build_library

    def record(members, target, *others, **options):
        planned.append(target.name)
        return build(members, target, *others, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "builtin_names", lambda: SOME)
        patch.setattr(alike, "build_library", record)
        return model, tinsmith.check(model, source_check=False), planned


def test_only_a_new_kind_of_chip_or_a_tight_one_is_planned(survey):
    _, result, planned = survey
    assert sorted(set(SOME) - set(planned)) == ["alif-e8-hp", "stm32f446"]
    assert [each.target for each in result.targets] == SOME
    assert [each.target for each in result.targets if not each.fits] == ["stm32f103"]


@pytest.mark.parametrize("name", ["nrf52840", "stm32f446", "alif-e8-hp", "himax-we2"])
def test_a_row_has_the_figures_of_the_targets_own_check(name, survey):
    model, result, _ = survey
    (own,) = tinsmith.check(model, target=name, source_check=False).targets
    borrowed = result.targets[SOME.index(name)]
    assert borrowed.ram_available_bytes == own.ram_available_bytes
    assert borrowed.model.latency.total_ms == pytest.approx(own.model.latency.total_ms, rel=0.01)
    assert borrowed.model.arena_bytes == pytest.approx(own.model.arena_bytes, rel=0.05)
    assert bool(borrowed.model.energy) == bool(own.model.energy)


def test_a_fault_in_planning_a_cpu_ends_the_check(survey, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("planted")

    monkeypatch.setattr(command, "builtin_names", lambda: ["cortex-m4", "cortex-m7"])
    monkeypatch.setattr(alike, "build_library", fail)
    before = sys.getswitchinterval(), threading.active_count()
    with pytest.raises(RuntimeError, match="planted"):
        tinsmith.check(survey[0], source_check=False)
    assert (sys.getswitchinterval(), threading.active_count()) == before


def test_wait_states_slow_a_chip_down(survey):
    cycles = {each.target: each.model.cpu_cycles_estimate for each in survey[1].targets}
    assert cycles["nrf52840"] > 1.02 * cycles["cortex-m4"]


def test_the_table_is_narrow_and_begins_with_the_fastest(survey, capsys):
    show_check(survey[1])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "The model fits 8 of 9 targets." and lines[2].split()[0] == "alif-e8-hp"
    assert "Not stm32f103: too little RAM." in lines and max(map(len, lines)) <= 100
