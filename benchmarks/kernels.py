"""Time the built-in problems against NumPy: `python -m benchmarks.kernels`.

The NumPy version shares no formula with the library, so the tests also use it as a reference.
"""

import argparse
from functools import partial

import numba
import numpy as np

from benchmarks.figures import time_call
from minimoo import problems


def compute_rastrigin(t):
    return (10 + t**2 - 10 * np.cos(4 * np.pi * t)).sum(axis=0)


def compute_valleys(t):
    return 0.8 * np.exp(-(((t - 0.35) / 0.25) ** 2)) + np.exp(-(((t - 0.85) / 0.03) ** 2))


def compute_dgt_m2p1(x, beta=1):
    square = x[0] ** 2
    return x[0], 1 - square + (1 / (0.2 + x[0]) + beta * square) * compute_rastrigin(x[1:])


def compute_dgt_m2p3(x):
    return x[0], (2 - compute_valleys(x[1])) * (1 - np.sqrt(x[0]) + 50 * (x[2:] ** 2).sum(axis=0))


def compute_dgt_m2p4(x):
    height = 2 - x[0] - compute_valleys(x[0] + x[1])
    return x[0], height * (1 - np.sqrt(x[0]) + 50 * (x[2:] ** 2).sum(axis=0))


def compute_dgt_m3p1(x):
    s = (0.75 / (0.2 + x[:2]) + 10 * x[:2] ** 8).sum(axis=0)
    return x[0], x[1], 2 - x[0] ** 2 - x[1] ** 2 + s * compute_rastrigin(x[2:])


def compute_dgt_m3p2(x):
    return (
        x[0],
        x[1],
        (2 - compute_valleys(x[2]))
        * (10 - np.sqrt(x[0]) - np.sqrt(x[1]) + compute_rastrigin(x[3:])),
    )


def compute_multimodal_g(x):
    z = x[2:] - 0.5
    return 100 * (len(z) + (z**2 - np.cos(20 * np.pi * z)).sum(axis=0))


def compute_unimodal_g(x):
    return ((x[2:] - 0.5) ** 2).sum(axis=0)


def map_to_sphere(g, a, b):
    a, b = a * (np.pi / 2), b * (np.pi / 2)
    radius = 1 + g
    ring = radius * np.cos(a)
    return ring * np.cos(b), ring * np.sin(b), radius * np.sin(a)


def map_to_curve(g, x):
    return map_to_sphere(g, x[0], (1 + 2 * g * x[1]) / (2 * (1 + g)))


def compute_dtlz1(x):
    half = 0.5 * (1 + compute_multimodal_g(x))
    return half * x[0] * x[1], half * x[0] * (1 - x[1]), half * (1 - x[0])


def compute_dtlz7(x):
    g = 1 + 9 * x[2:].mean(axis=0)
    return x[0], x[1], 3 * (1 + g) - (x[:2] * (1 + np.sin(3 * np.pi * x[:2]))).sum(axis=0)


#: Each function takes an array whose first axis indexes the variables.
FUNCTIONS = {
    "DGT1M2P1": compute_dgt_m2p1,
    "DGT1M2P2": partial(compute_dgt_m2p1, beta=10),
    "DGT1M2P3": compute_dgt_m2p3,
    "DGT1M2P4": compute_dgt_m2p4,
    "DGT1M3P1": compute_dgt_m3p1,
    "DGT1M3P2": compute_dgt_m3p2,
    "DTLZ1D": compute_dtlz1,
    "DTLZ2D": lambda x: map_to_sphere(compute_unimodal_g(x), x[0], x[1]),
    "DTLZ3D": lambda x: map_to_sphere(compute_multimodal_g(x), x[0], x[1]),
    "DTLZ4D": lambda x: map_to_sphere(compute_unimodal_g(x), x[0] ** 100, x[1] ** 100),
    "DTLZ5D": lambda x: map_to_curve(compute_unimodal_g(x), x),
    "DTLZ6D": lambda x: map_to_curve((x[2:] ** 0.1).sum(axis=0), x),
    "DTLZ7D": compute_dtlz7,
}


def compute_numpy_means(name, x, noise, scale, lower, upper, batch_size=1):
    """Return the mean objectives, of shape (candidates, objectives), computed in batches."""
    # Rows go last, so that NumPy's inner loops are long and contiguous.
    shifts = np.ascontiguousarray((scale * noise).T)[:, None, :]
    means = []
    for start in range(0, len(x), batch_size):
        noisy = x[start : start + batch_size].T[:, :, None] + shifts
        np.clip(noisy, lower[:, None, None], upper[:, None, None], out=noisy)
        means.append(np.transpose([f.mean(axis=-1) for f in FUNCTIONS[name](noisy)]))
    return np.concatenate(means)


def format_milliseconds(times):
    low, median, high = 1000 * np.percentile(times, [0, 50, 100])
    return f"{median:.4g} ({low:.4g}-{high:.4g})"


def measure_problem(name, rows, candidates, repeats):
    """Check that the kernel agrees with NumPy, and return a table row with the times of both."""
    problem = problems.get(name, rows)
    evaluate = problem.evaluate
    scale, lower, upper = evaluate.scale, evaluate.lower, evaluate.upper
    x = np.random.default_rng(0).uniform(lower, upper, (candidates, len(lower)))
    run_kernel = partial(evaluate, {"x": x}, problem.data)
    run_numpy = partial(compute_numpy_means, name, x, problem.data, scale, lower, upper)
    kernel_means = np.transpose(list(run_kernel().values()))
    np.testing.assert_allclose(kernel_means, run_numpy(), rtol=1e-10, atol=1e-10)

    # Larger batches would only use more memory.
    sizes = {min(size, candidates) for size in (1, 2, 4, 16, 64, candidates)}
    sizes = [size for size in sizes if size == 1 or size * problem.data.size <= 2e7]
    batch_size = min(sizes, key=lambda size: min(time_call(run_numpy, size)[0] for _ in range(2)))
    numpy_times, kernel_times = [], []
    for _ in range(repeats):  # interleaved, so that background load affects both equally
        numpy_times.append(time_call(run_numpy, batch_size)[0])
        kernel_times.append(time_call(run_kernel)[0])
    ratio = np.median(numpy_times) / np.median(kernel_times)
    cells = " | ".join(map(format_milliseconds, (numpy_times, kernel_times)))
    return f"| {name} | {batch_size} | {cells} | {ratio:.1f}x |"


def main():
    parser = argparse.ArgumentParser(description="Time the built-in problems against NumPy.")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--candidates", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    # After freeing a large block, glibc reuses smaller ones, which avoids page faults in NumPy.
    np.ones(4_000_000)
    print(
        f"Candidates: {options.candidates}. Rows: {options.rows:,}. "
        f"Kernel threads: {numba.get_num_threads()}. "
        f"Milliseconds per call: median (range) of {options.repeats}.\n"
    )
    print("| Problem | NumPy batch size | NumPy, ms | Kernel, ms | Speed-up |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name in problems.NAMES:
        print(measure_problem(name, options.rows, options.candidates, options.repeats), flush=True)


if __name__ == "__main__":
    main()
