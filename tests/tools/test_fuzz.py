"""The fuzz targets, on their seeds, on inputs that once broke them, and on seeded mutations."""

import fuzz_seeds
import pytest
from support import BUILD, ROOT, quoted, shell

REGRESSIONS = ROOT / "testdata" / "fuzz"
MUTATIONS = 300


@pytest.mark.parametrize("target", fuzz_seeds.SEEDS)
def test_target(target):
    fuzz_seeds.write_base()
    seeds = fuzz_seeds.write_seeds(target)
    regressions = sorted((REGRESSIONS / target).glob("*"))
    command = quoted(BUILD / "tests/fuzz/replay", target, MUTATIONS, *seeds, *regressions)
    verdicts = shell(f"ASAN_OPTIONS=allocator_may_return_null=1 {command}").stdout.split()[::2]
    # Seeds that were refused would lead no mutation past the parser.
    assert verdicts[: len(seeds)].count(b"accepted") >= 0.75 * len(seeds) > 0
