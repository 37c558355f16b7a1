"""`tensel train` with its defaults, beside scikit-learn's MLP with a scaler."""

import re
import subprocess
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets, metrics, model_selection, neural_network, pipeline, preprocessing
from threadpoolctl import threadpool_limits

from ..contest import PROGRAM
from ..report import Report, duration_text, print_heading, print_row

TENSEL = PROGRAM.parent.parent / "cli/tensel"
TABLES = ["iris", "wine", "breast_cancer", "digits", "diabetes"]


def save_table(path: Path, x: np.ndarray, y: np.ndarray) -> None:
    header = ",".join([*(f"x{i}" for i in range(x.shape[1])), "y"])
    np.savetxt(path, np.c_[x, y], "%.6g", ",", header=header, comments="")


def compare(name: str, seed: int, folder: Path) -> list[float]:
    """Tensel's score and seconds on one split, then scikit-learn's."""
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    classifies = name != "diabetes"
    # The peer does not converge on a target that is not scaled.
    y = y if classifies else preprocessing.scale(y)
    x, x_test, y, y_test = model_selection.train_test_split(
        x, y, random_state=seed, stratify=y if classifies else None
    )
    save_table(folder / "train.csv", x, y)
    save_table(folder / "test.csv", x_test, y_test)
    start = time.perf_counter()
    subprocess.check_output([TENSEL, "train", "train.csv", "--target", "y", "-q"], cwd=folder)
    our_seconds = time.perf_counter() - start
    lines = subprocess.check_output([TENSEL, "predict", "model.onnx", "test.csv"], cwd=folder)
    predicted = np.loadtxt(lines.decode().splitlines(), delimiter=",", skiprows=1, usecols=0)

    kind = neural_network.MLPClassifier if classifies else neural_network.MLPRegressor
    peer = pipeline.make_pipeline(preprocessing.StandardScaler(), kind(random_state=0))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        peer.fit(x, y)
        their_seconds = time.perf_counter() - start
    score = metrics.accuracy_score if classifies else metrics.r2_score
    return [score(y_test, predicted), our_seconds, peer.score(x_test, y_test), their_seconds]


def time_large_table(folder: Path) -> None:
    x = np.random.default_rng(0).standard_normal((10_000, 50))
    save_table(folder / "large.csv", x, x[:, 0] * x[:, 1] > 0)
    header, rows = (folder / "large.csv").read_text().split("\n", 1)
    with (folder / "large.csv").open("w") as file:
        file.writelines([header, "\n", *[rows] * 100])
    command = [str(TENSEL), "train", "large.csv", "--target", "y", "--epochs", "2"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        lines = [process.stderr.readline() for _ in range(4)]
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.communicate()
    peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    size = (folder / "large.csv").stat().st_size
    print(f"\nA file of {size / 1e6:.0f} MB: {lines[0].strip()}")
    print(
        f"Its tensor takes 200 MB, and the process {peak / 1e6:.0f} MB at most. {lines[3].strip()}"
    )


def run(report: Report) -> None:
    splits = 3 if report.options.quick else 40
    print_heading(
        "Tables",
        f"Accuracy, or R² for diabetes, on a quarter of the rows: the mean of {splits} splits."
        " Tensel's time is the whole process, and scikit-learn's is `fit` alone, on one thread.",
        *("table", "Tensel", "scikit-learn", "difference ± standard error"),
        *("Tensel's time", "scikit-learn's", "ratio"),
    )
    for name in filter(report.matches, TABLES):
        results = np.array([compare(name, seed, report.folder) for seed in range(splits)])
        ours, our_seconds, theirs, their_seconds = results.T
        gain = ours - theirs
        seconds = float(np.median(our_seconds)), float(np.median(their_seconds))
        print_row(
            *(name, f"{ours.mean():.3f}", f"{theirs.mean():.3f}"),
            f"{gain.mean():+.3f} ± {gain.std(ddof=1) / np.sqrt(splits):.3f}",
            *map(duration_text, seconds),
            f"{seconds[0] / seconds[1]:.2f}",
        )
    if report.matches("large"):
        time_large_table(report.folder)
