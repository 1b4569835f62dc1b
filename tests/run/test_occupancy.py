"""Occupancy, against the vendors' figures and NVIDIA's own calculator."""

import importlib.util
import itertools
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tile_server.run.job.cards import card_of
from tile_server.run.job.occupancy import Demand, occupancy_of

# Warps and blocks for each SM, and KB of shared memory for each SM and each block: section "Occupancy" of NVIDIA's
# Ampere, Hopper and Blackwell tuning guides, as at https://docs.nvidia.com/cuda/blackwell-tuning-guide/.
TUNING_GUIDES = {80: (64, 32, 164, 163), 86: (48, 16, 100, 99), 90: (64, 32, 228, 227), 100: (64, 32, 228, 227)}
CALCULATOR = r"""
#include <cstdio>
#include "cuda_occupancy.h"

int main() {
    int arch, resident, shared_kb, block_kb, warps, registers, shared;
    while (scanf("%d %d %d %d %d %d %d", &arch, &resident, &shared_kb, &block_kb, &warps, &registers, &shared) == 7) {
        cudaOccDeviceProp card;
        card.computeMajor = arch / 10, card.computeMinor = arch % 10;
        card.warpSize = 32, card.numSms = 1;
        card.maxThreadsPerBlock = 1024, card.maxThreadsPerMultiprocessor = 32 * resident;
        card.regsPerBlock = card.regsPerMultiprocessor = 65536;
        card.sharedMemPerBlock = 48 * 1024, card.reservedSharedMemPerBlock = 1024;
        card.sharedMemPerMultiprocessor = 1024 * shared_kb, card.sharedMemPerBlockOptin = 1024 * block_kb;
        cudaOccFuncAttributes kernel;
        kernel.maxThreadsPerBlock = 1024, kernel.numRegs = registers, kernel.numBlockBarriers = 1;
        kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = 1024 * block_kb;
        cudaOccDeviceState state;
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &card, &kernel, &state, 32 * warps, shared)) return 1;
        printf("%d\n", result.activeBlocksPerMultiprocessor);
    }
}
"""


def occupancy(target, warps, registers, shared=0):
    return occupancy_of(target, card_of(target), Demand(warps, registers, shared))


@pytest.mark.parametrize("arch", TUNING_GUIDES)
def test_the_limits_are_those_of_the_tuning_guides(arch):
    card = card_of(f"cuda:{arch}")
    assert (card.warps, card.programs, card.shared_kib, card.program_shared_kib) == TUNING_GUIDES[arch]


def test_the_example_of_the_best_practices_guide():
    """CUDA C++ Best Practices Guide, "Calculating Occupancy": 37 registers give 75% at 128 threads, and 63% at 320."""
    assert occupancy("cuda:70", 4, 37) == (0.75, "registers")
    assert occupancy("cuda:70", 10, 37) == (0.625, "registers")


def test_it_agrees_with_the_calculator_that_comes_with_triton(tmp_path):
    triton = importlib.util.find_spec("triton")
    if not (triton and shutil.which("g++")):
        pytest.skip("it needs Triton's copy of cuda_occupancy.h, and g++")
    headers = Path(triton.origin).parent / "backends/nvidia/include"
    subprocess.run(["g++", "-xc++", "-", "-I", headers, "-o", tmp_path / "a"], input=CALCULATOR, text=True, check=True)
    sizes = [0, 1, 4096, 7000, 16384, 24576, 40960, 49152, 76800, 98304, 99 * 1024, 115712, 115713, 227 * 1024]
    cases = list(itertools.product(TUNING_GUIDES, [1, 2, 4, 8, 16, 32], [*range(16, 255, 7), 255], sizes))
    rows = [(arch, TUNING_GUIDES[arch][0], *TUNING_GUIDES[arch][2:], *demand) for arch, *demand in cases]
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    blocks = subprocess.run([tmp_path / "a"], input=text, text=True, capture_output=True, check=True).stdout.split()
    for (arch, warps, registers, shared), count in zip(cases, blocks, strict=True):
        share = occupancy(f"cuda:{arch}", warps, registers, shared).share
        assert share == int(count) * warps / TUNING_GUIDES[arch][0], (arch, warps, registers, shared)


@pytest.mark.parametrize(("registers", "waves"), [(64, 8), (80, 6), (96, 5), (128, 4), (170, 2), (256, 2), (512, 1)])
def test_amd_follows_its_guide(registers, waves):
    """ROCm's "AMD Instinct MI300X workload optimization": each of 4 SIMDs has 512 VGPRs, and 170 leave it 2 waves.

    Under "Compute the occupancy of a kernel", it is `min(floor(waves * 4 / warps), floor(65536 / LDS)) * warps / 4`.
    """
    for warps, shared in itertools.product([1, 2, 4, 8, 16], [512, 8192, 20480, 32768, 65536]):
        expected = min(waves * 4 // warps, 65536 // shared) * warps / 4
        assert occupancy("hip:gfx942", warps, registers, shared).share == expected / 8


def test_it_names_the_limit():
    assert occupancy("cuda:90", 4, 32) == (1, None)
    assert occupancy("cuda:90", 4, 32, 96 * 1024) == (0.125, "shared memory")
    assert occupancy("cuda:90", 1, 32) == (0.5, "the number of programs")
    assert occupancy_of("cuda:100", card_of("cuda:100"), Demand(4, 32, 0, 256)) == (0.125, "tensor memory")


@pytest.mark.parametrize(("target", "limit"), [("cuda:100", 512), ("cuda:107", 576)])
def test_the_limit_on_tensor_memory_is_the_target_s(target, limit):
    pytest.importorskip("torch")
    pytest.importorskip("triton")
    from tile_server.run.job.compiling import why_it_cannot_fit

    def refusal(columns):
        compiled = SimpleNamespace(metadata=SimpleNamespace(shared=0, num_warps=4, tmem_size=columns))
        return why_it_cannot_fit(compiled, SimpleNamespace(target=target, shared_limit=None, warp_size=32))

    assert refusal(limit) is None and f"{target} has {limit}" in refusal(limit + 1)
