"""A core's timing table, applied to every instruction that QEMU's trace of a run has.

The tables are those of Arm's reference manuals for the Cortex-M0, M3 and M4, for memory without
wait states. Where they give a range, which depends on alignment or operands, its middle is taken.
"""

import re
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

TIMED_CORES = ["cortex-m0", "cortex-m3", "cortex-m4"]
TRACE_OPTIONS = "-d in_asm,exec,nochain"  # to standard error

REFILL = 2  # of the pipeline, after a branch that is taken
CONDITION = "(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
SLOW_ARITHMETIC = {
    "cortex-m0": {"bl": 2},
    "cortex-m3": {"ml[as]": 2, "[su]mull": 4, "[su]mlal": 5, "[su]div": 7, "tb[bh]": 2},
    "cortex-m4": {"[su]div": 7, "tb[bh]": 2, "v(div|sqrt)": 14, "v(n?ml|fn?m)[as]": 3},
}


@dataclass(frozen=True)
class Instruction:
    size: int
    name: str  # without a suffix after a dot
    operands: str

    def is_a(self, pattern: str) -> bool:
        return re.fullmatch(f"({pattern}){CONDITION}", self.name) is not None

    def words_moved(self) -> int:
        count = 0
        for item in self.operands.split("{")[1].rstrip("}").split(","):
            ends = [int(number) for number in re.findall(r"\d+", item)] or [0]
            count += (ends[-1] - ends[0] + 1) * (2 if item.strip().startswith("d") else 1)
        return count

    def address(self) -> list[str]:
        return re.findall(r"#?-?\w+", self.operands.split("[")[1].split("]")[0])


LOAD, STORE = "ldr(s?[bh])?", "str[bh]?"


def transfer_cycles(core: str, instruction: Instruction, previous: Instruction | None) -> int:
    """The M3 and M4 overlap a load with the next transfer, unless that needs it for its address."""
    if core == "cortex-m0":
        return 2
    address = instruction.address()
    if instruction.is_a(STORE) and all(part.startswith("#") for part in address[1:]):
        return 1
    follows_load = previous is not None and previous.is_a(LOAD)
    return 1 if follows_load and previous and previous.operands.split(",")[0] not in address else 2


def cycles_of(core: str, instruction: Instruction, previous: Instruction | None) -> int:
    """Without the refill."""
    if instruction.is_a("v?(push|pop|(ldm|stm)(ia|db)?)"):
        return 1 + instruction.words_moved()
    if instruction.is_a("ldrd|strd"):
        return 3
    if instruction.is_a("vldr|vstr"):
        return 2
    if instruction.is_a(f"{LOAD}|{STORE}"):
        return transfer_cycles(core, instruction, previous)
    slow = [cycles for name, cycles in SLOW_ARITHMETIC[core].items() if instruction.is_a(name)]
    return slow[0] if slow else 1


def disassemble(firmware: Path) -> dict[int, Instruction]:
    listing = subprocess.check_output(["arm-none-eabi-objdump", "-d", firmware], text=True)
    pattern = r"^ *(\w+):\t(\w{4}(?: \w{4})?) +\t(\w+)\S*\t?([^@;\n]*)"
    return {
        int(address, 16): Instruction(2 * len(code.split()), name, operands.strip())
        for address, code, name, operands in re.findall(pattern, listing, re.MULTILINE)
    }


Block = tuple[int, ...]  # the addresses of instructions that QEMU translated together


def count_transitions(trace: Iterable[str]) -> Counter[tuple[int, Block, int]]:
    """How often each block ran within net_run, by layer and by the address that came next.

    What runs before the first layer counts as that one's, and between two as the earlier one's.
    """
    blocks: dict[str, Block] = {}
    counts: Counter[tuple[int, Block, int]] = Counter()
    translated: list[int] = []
    running: Block = ()
    layer, caller, last_function = 0, "", ""
    for line in trace:
        if line.startswith("0x"):
            translated.append(int(line[:10], 16))
        elif line.startswith("Stopped"):  # the block that was announced last did not run
            running = ()
        elif line.startswith("Trace"):
            _, _, key, _, *function = line.split()
            if translated:
                blocks[key], translated = tuple(translated), []
            name = function[0] if function else ""
            if running:
                counts[layer, running, blocks[key][0]] += 1
            if name in ("net_run", "run_streamed") and not caller:
                caller = last_function
            elif caller and name == caller:
                caller = ""
            elif name != last_function and name.startswith("run_layer"):
                layer = int(name.removeprefix("run_layer").split(".")[0])
            running, last_function = blocks[key] if caller else (), name
    return counts


@dataclass(frozen=True)
class Timing:
    instructions: int
    layer_cycles: list[int]

    @property
    def cycles(self) -> int:
        return sum(self.layer_cycles)


def apply_table(core: str, firmware: Path, counts: Counter[tuple[int, Block, int]]) -> Timing:
    code = disassemble(firmware)
    layers = [0] * (1 + max(layer for layer, _, _ in counts))
    for (layer, block, following), count in counts.items():
        run = [code[address] for address in block]
        cycles = sum(cycles_of(core, *pair) for pair in zip(run, [None, *run], strict=False))
        if following != block[-1] + run[-1].size:
            cycles += REFILL
        layers[layer] += count * cycles
    return Timing(sum(len(block) * count for (_, block, _), count in counts.items()), layers)
