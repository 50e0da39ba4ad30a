"""The guide dnn-ci(7), run as the page has it; and the scripts' set-up on other systems."""

import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from support import BUILD, FASHION, ROOT, shell

pytestmark = pytest.mark.release_only

PAGE = (ROOT / "man" / "dnn-ci.7.scd").read_text().replace("\\\\", "\\")
*PREPARATIONS, GATE, WORKFLOW = re.findall(r"```\n(.*?)```", PAGE, re.DOTALL)


def test_the_job_passes_and_each_of_its_checks_can_fail():
    shutil.copytree(FASHION, ".", dirs_exist_ok=True)
    shell("set -e\n" + "".join(PREPARATIONS))
    with tarfile.open("ci/dnn-tools.tar.gz", "w:gz", compresslevel=0) as archive:
        for tool in re.findall(r"^dnn-\w+", GATE, re.MULTILINE):
            archive.add(BUILD / "cmd" / tool, f"dnn-tools/bin/{tool}")
    Path("ci/gate.sh").write_text(GATE)
    shell("PATH=/usr/bin:/bin; set -e\n" + WORKFLOW.partition("run: |\n")[2])

    for limit in "8K", "10M":
        assert b" over the " in shell(GATE.replace(limit, "1K"), status=1).stderr
    assert b" grew" in shell(GATE.replace("--smallest", "--whole-layers"), status=1).stderr
    truth = Path("ci/truth.txt")
    truth.write_text(truth.read_text().replace("bag.png 8", "bag.png 3"))
    assert b"0.9" in shell(GATE, status=1).stderr


def write_programs(**scripts):
    Path("bin").mkdir()
    for name, script in scripts.items():
        path = Path("bin", name.replace("_", "-"))
        path.write_text(f"#!/bin/bash\n{script}\n")
        path.chmod(0o755)
    return Path("bin").resolve()


def test_fedora_gets_a_name_for_every_package_of_the_build():
    mocks = write_programs(rpm="[[ $4 == gcc ]]", dnf='echo "$@" > asked', sudo='"$@"')
    result = shell(
        f'source {ROOT}/scripts/setup.sh; PATH={mocks}; need_packages "${{BUILD_PACKAGES[@]}}"'
    )
    asked = Path("asked").read_text().split()
    assert "pkgconfig(libjpeg)" in asked and "gcc" not in asked
    assert b"Assuming" not in result.stderr


def test_the_demo_falls_back_on_its_samples():
    mocks = write_programs(
        dpkg_query="[[ $4 == dataset-* ]] || echo installed",
        apt_get="exit 100",
        sudo='"$@"',
        ninja=":",
    )
    Path("build").mkdir()
    Path("build/build.ninja").touch()
    Path("build/cmd").symlink_to(BUILD / "cmd")
    settings = f"PATH={mocks}:$PATH DNN_BUILD={os.getcwd()}/build DNN_DATASET=/nonexistent"
    printed = shell(f"{settings} {ROOT}/scripts/demo").stdout.decode()
    assert re.search(r"five samples.*\n.*\nfloat +1 .*\nint8 +1 ", printed)
