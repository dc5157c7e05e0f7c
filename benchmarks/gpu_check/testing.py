"""The stages that run tests/gpu: plainly, and under compute-sanitizer."""

import re
from collections.abc import Iterator

from gpu_check import machine
from gpu_check.build import library_path, program
from gpu_check.runner import AT_ONCE, CORES, Finding, Finished, Runner, Status, in_parallel

# Only memcheck is quick enough for whole models.
KERNELS = "Kernels.*:Sublayers.*:VendorAttention.*"
SANITIZED = {"memcheck": f"{KERNELS}:OnGpu.*:Models.*", "synccheck": KERNELS, "racecheck": KERNELS}


def count_of(result: str, finished: Finished) -> int:
    found = re.search(rf"^\[ +{result} +\] (\d+) test", finished.output, re.MULTILINE)
    return int(found[1]) if found else 0


def faults_in(finished: Finished) -> list[str]:
    """The tests that failed, or the one that the process died in."""
    if finished.status == 0:
        return []
    failed = re.findall(r"^\[  FAILED  \] (\w+\.[\w/]+)", finished.output, re.MULTILINE)
    started = re.findall(r"^\[ RUN +\] (\S+)", finished.output, re.MULTILINE)
    return list(dict.fromkeys(failed)) or [": ".join([*started[-1:], finished.cause()])]


def test(runner: Runner) -> Iterator[Finding]:
    tests = program(runner, "gpu_test")
    variables = library_path() | {"OMP_NUM_THREADS": str(CORES // AT_ONCE)}
    # A fault ends a process's CUDA context, so each group has a process of its own.
    groups = [f"RealSizes.*/{precision}" for precision in ("fp16", "bf16", "fp32")]
    groups += ["Kernels.*", "Models.*", "Jobs.*", "-RealSizes.*:Kernels.*:Models.*:Jobs.*"]
    if runner.device == "cpu":
        groups = ["RealSizes.RowKernels/fp16"]
        variables["MEZZO_TEST_ON_CPU"] = "1"
    runs = in_parallel(
        lambda group: runner.run(tests, f"--gtest_filter={group}", variables=variables), groups
    )
    faults = [fault for finished in runs for fault in faults_in(finished)]
    passed, skipped = (sum(count_of(kind, run) for run in runs) for kind in ("PASSED", "SKIPPED"))
    if passed == 0 and not faults:
        faults = ["no GPU is visible"]
    yield runner.verdict(faults, f"{passed} passed, {skipped} skipped")


def sanitize(runner: Runner) -> Iterator[Finding]:
    if runner.device == "cpu":
        yield Finding(Status.SKIPPED, "it needs a GPU")
        return
    sanitizer = machine.cuda_tool("compute-sanitizer")
    if sanitizer is None:
        raise RuntimeError("compute-sanitizer is missing")
    tests = program(runner, "gpu_test")

    def run(tool: str) -> Finished:
        return runner.run(
            *(sanitizer, "--tool", tool, "--error-exitcode", "99", "--print-limit", "20"),
            # Mezzo checks its own calls, and LibTorch makes some that it expects to fail.
            *("--kernel-name", "kns=mezzo", "--report-api-errors", "no"),
            *(tests, f"--gtest_filter={SANITIZED[tool]}"),
            # In one of LibTorch's large blocks, an access past a tensor would go unseen.
            variables=library_path() | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
        )

    for tool, finished in zip(SANITIZED, in_parallel(run, SANITIZED), strict=True):
        passed = count_of("PASSED", finished)
        faults: list[str] = []
        if finished.status != 0 or passed == 0:
            reports = re.findall(r"^=========\s+(\w.*)", finished.output, re.MULTILINE)
            faults = reports[1:3] or faults_in(finished) or ["no test ran"]  # After its banner.
        yield runner.verdict(faults, f"{tool}, {passed} tests")
