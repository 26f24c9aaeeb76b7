"""What the embedded stack chooses to serve on, and what `doctor` says of it."""

import json

import pytest
from pydantic import ValidationError

from audition.deploy.hardware import choose_hardware
from audition.lifecycle.platform import embedded_platform
from audition.settings import Settings
from audition.settings.gpu import Gpu
from audition.stack.hardware_checks import examine_hardware
from tests.support import vllm
from tests.support.commands import Shell
from tests.support.cuda import stand_in_cuda

RTX, T4 = ("NVIDIA GeForce RTX 4090", 24564, 8.9), ("Tesla T4", 15360, 7.5)
OLD, SMALL = ("Tesla V100", 32768, 7.0), ("NVIDIA RTX A500", 4096, 8.6)


def findings(**gpu):
    with stand_in_cuda():
        return {each.check: each for each in examine_hardware(Settings(gpu=gpu))}


@pytest.mark.parametrize(
    ("equipment", "has_vllm", "uses_gpu", "device", "wrong"),
    [
        ({}, True, True, "cuda", None),
        ({}, False, True, "cuda", None),
        ({"cuda": "12.8", "driver": "535.1"}, False, True, "cuda", None),
        ({"driver": "570.1"}, False, False, "cpu", "Install driver 580"),
        ({"cuda": None}, False, False, "cpu", "Install a CUDA build"),
        ({"cuda": None}, True, True, "cpu", "Install a CUDA build"),
    ],
)
def test_the_choice_of_engine_and_device(machine, equipment, has_vllm, uses_gpu, device, wrong):
    folder = machine(RTX, **equipment)
    command = str(vllm.install(folder)) if has_vllm else None
    chosen, found = choose_hardware(Gpu()), findings()
    assert (bool(chosen.gpus), chosen.vllm, chosen.device) == (uses_gpu, command, device)
    assert ("RTX 4090" in found["device"].detail) == uses_gpu
    engine = "vLLM 0.0.stand-in" if has_vllm else "transformers" if uses_gpu else "ONNX"
    assert found["engine"].detail.startswith(engine)
    fixes = [each.fix for each in found.values() if not each.ok]
    assert [fix.startswith(wrong) for fix in fixes] == ([True] if wrong else [])
    platform = embedded_platform(Settings())
    assert platform.sizing.budget.unit == ("GB of GPU memory" if uses_gpu else "GB of memory")
    assert platform.runner._gpu == ("GPU-0abc" if device == "cuda" else None)


@pytest.mark.parametrize(
    ("gpus", "settings", "why"),
    [
        ([RTX], {"enabled": False}, "gpu.enabled is off"),
        ([], {}, "no NVIDIA GPU"),
        ([OLD, SMALL], {}, "no GPU has 8 GB and compute capability 7.5"),
    ],
)
def test_why_the_cpus_serve(machine, gpus, settings, why):
    vllm.install(machine(*gpus))
    assert choose_hardware(Gpu(**settings)).vllm is None
    device = findings(**settings)["device"]
    assert (device.ok, why in device.detail) == (True, True)


@pytest.mark.parametrize(
    ("visible", "used"),
    [(None, "02"), ("2, 0", "20"), ("GPU-2a", "2"), ("", ""), ("-1", ""), ("0,7,2", "0")],
)
def test_cuda_visible_devices_is_obeyed(machine, monkeypatch, visible, used):
    machine(RTX, SMALL, T4)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.uuid for gpu in choose_hardware(Gpu()).gpus] == [f"GPU-{n}abc" for n in used]


def test_a_broken_driver_leaves_the_cpus_and_fails_doctor(machine, home):
    (machine() / "nvidia-smi").write_text("#!/bin/sh\necho Driver/library mismatch; exit 18")
    assert not choose_hardware(Gpu()).gpus
    device, *_ = json.loads(Shell(home).run("doctor", "--json", expect=1).stdout)
    assert "mismatch" in device["detail"]


def test_a_vllm_that_was_asked_for_is_not_replaced_in_silence(machine):
    machine(RTX)
    assert choose_hardware(Gpu(vllm_command="/nowhere/vllm")).vllm == "/nowhere/vllm"
    assert not findings(vllm_command="/nowhere/vllm")["engine"].ok


@pytest.mark.parametrize(
    "values",
    [{"vllm_flags": ["--host=0.0.0.0"]}, {"vllm_command": "bin/vllm"}, {"vllm_env": {"A B": "1"}}],
)
def test_settings_that_could_not_work_are_refused(values):
    with pytest.raises(ValidationError, match=next(iter(values))):
        Gpu(**values)


@pytest.mark.gpu
def test_the_real_gpu_is_found(monkeypatch):
    monkeypatch.delenv("AUDITION_GPU__ENABLED")
    assert choose_hardware(Gpu()).device == "cuda"
    assert all(each.ok for each in examine_hardware(Settings()))
