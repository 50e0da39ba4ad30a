"""The smallest plans of microcontrollers' networks and of today's, and what they cost."""

import json
import resource
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.common import CACHE, ZOO, Array, Settings, benchmark_model, print_table, tool
from benchmarks.cortex_m import checked_run
from benchmarks.firmware import Firmware, raw_outputs
from benchmarks.race import find_model

CORE = "cortex-m4"
FUSION_NETWORKS = ZOO.parent / "modern" / "mcu"
STREAMED = "--stream-rows"


@dataclass(frozen=True)
class Case:
    network: str
    options: str = ""
    shape: str | None = None
    is_quantized_here: bool = False
    is_emitted: bool = False

    @property
    def name(self) -> str:
        return self.network.partition(".ra_")[0].partition(".augreg")[0]


CASES = [
    Case("mlperf-vww-int8", STREAMED, is_emitted=True),
    Case("mobilenet_v2", STREAMED, is_quantized_here=True, is_emitted=True),
    Case("mbv2-0.35-144", f"{STREAMED} --recompute 68", is_emitted=True),
    Case("mcunet-vww5", f"{STREAMED} --recompute 96", is_emitted=True),
    Case("mcunet-320k", f"{STREAMED} --recompute 169", is_emitted=True),
    Case("yolo11n"),
    Case("yolov8n", STREAMED, is_quantized_here=True),
    Case("efficientnet_b0.ra_in1k", "--recompute 15", is_quantized_here=True),
    Case("vit_tiny_patch16_224.augreg_in21k_ft_in1k", STREAMED),
    Case("unet", f"{STREAMED} --recompute 15", shape="1x3x1088x1920"),
]

Row = dict[str, object]


def model_of(case: Case) -> Path:
    if (model := FUSION_NETWORKS / f"{case.network}.onnx").exists():
        return model
    finder = benchmark_model if case.network == "mobilenet_v2" else find_model
    model = finder(case.network)[0]
    if not case.is_quantized_here:
        return model
    quantized = CACHE / f"{case.name}.int8.onnx"
    if not quantized.exists():
        tool("dnn-quantize", model, model.with_suffix(".npy"), "--no-tuning", "-o", quantized)
    return quantized


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def plan_row(case: Case, model: Path) -> Row:
    command = [model, "--smallest", "--json", "--target", CORE if case.is_emitted else "host"]
    command += ["--shape", case.shape] if case.shape else []
    plain = json.loads(tool("dnn-plan", *command))
    start = children_seconds()
    plan = json.loads(tool("dnn-plan", *command, *case.options.split()))
    return {
        "network": case.name,
        "options": case.options or "-",
        "without": plain["arena_bytes"] + plain["scratch_bytes"],
        "arena": plan["arena_bytes"],
        "scratch": plan["scratch_bytes"],
        "macs_ratio": plan["macs"] / plain["macs"],
        "planning_cpu_s": children_seconds() - start,
    }


def as_the_model_takes(levels: Array, firmware: Firmware, model: Path) -> Array:
    """The ONNX files take NCHW floats."""
    if model.suffix == ".tflite":
        return levels
    centred = levels.astype(np.float32) - int(firmware.macros["INPUT0_ZERO_POINT"].strip("()"))
    reals: Array = centred * np.float32(firmware.macros["INPUT0_SCALE"].removesuffix("f"))
    return reals.transpose(0, 3, 1, 2)


def firmware_row(case: Case, model: Path, folder: Path) -> Row:
    """Each runs in exactly its arena, and must give the reference kernels' bits."""
    plain = Firmware(model, folder / "plain", CORE, "--smallest")
    small = Firmware(model, folder / "small", CORE, "--smallest", *case.options.split())
    [levels] = plain.noise()
    [expected] = raw_outputs(model, folder, [as_the_model_takes(levels, plain, model)])
    before, after = (checked_run(firmware, levels, expected) for firmware in (plain, small))
    return {
        "network": case.name,
        "ram": small.report["ram_bytes"],
        "stack": after.stack_bytes,
        "instructions_without": before.instructions,
        "instructions": after.instructions,
        "ratio": after.instructions / before.instructions,
        "flash_without": plain.flash_bytes(),
        "flash": small.flash_bytes(),
    }


def run(settings: Settings) -> None:
    models = {case: model_of(case) for case in CASES if settings.choose([case.name])}
    if plans := [plan_row(case, model) for case, model in models.items()]:
        print_table(
            "Bytes with --smallest: arena plus scratch without the options, and with", plans
        )
    runs = []
    for case, model in models.items():
        if case.is_emitted:
            with tempfile.TemporaryDirectory() as folder:
                runs.append(firmware_row(case, model, Path(folder)))
    if runs:
        print_table(f"The same on a {CORE} under QEMU", runs)
