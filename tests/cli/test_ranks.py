"""`tensel train` under mpirun."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

LONG_RUN = "train shop.csv -t sold --dropout 0.1 --batch-size 4 --epochs 400 --patience 400"


def ranks_of(launcher):
    tasks = Path(f"/proc/{launcher.pid}/task").iterdir()
    return sorted(int(pid) for task in tasks for pid in (task / "children").read_text().split())


@pytest.mark.parametrize("ranks", [2, 3])
def test_trains_the_model_of_one_process(ranks, tensel, under_mpirun, shop, weights):
    train = "train shop.csv --target price --epochs 10 --batch-size 31 --json"
    alone = json.loads(tensel(f"{train} --out alone.onnx").stdout)
    result = under_mpirun(ranks)(train)
    assert result.stderr.count("Training") == result.stderr.count(f"using {ranks} ranks") == 1
    together = json.loads(result.stdout)
    assert together["threads"] * ranks <= max(len(os.sched_getaffinity(0)), ranks)
    assert together["loss"] == pytest.approx(alone["loss"], rel=1e-4)
    np.testing.assert_allclose(weights("model.onnx"), weights("alone.onnx"), atol=1e-5)


def test_a_killed_rank_ends_the_job_and_it_resumes(under_mpirun, shop):
    tensel = under_mpirun(2)
    whole = tensel.json(f"{LONG_RUN} --out whole.onnx")
    job = tensel.start_until_checkpoint(LONG_RUN)
    os.kill(ranks_of(job)[1], signal.SIGKILL)
    job.communicate(timeout=60)
    assert job.returncode != 0
    assert not Path("model.onnx").exists()
    resumed = tensel(f"{LONG_RUN} --resume --json")
    assert "Resuming from" in resumed.stderr
    assert json.loads(resumed.stdout)["epochs"] == whole["epochs"]
    assert Path("model.onnx").read_bytes() == Path("whole.onnx").read_bytes()


def test_a_signal_to_one_rank_stops_all_with_a_checkpoint(tensel, under_mpirun, shop):
    job = under_mpirun(2).start_until_checkpoint(LONG_RUN)
    os.kill(ranks_of(job)[1], signal.SIGTERM)
    assert job.communicate(timeout=60)[1].count("--resume") == 1
    assert job.returncode == 128 + signal.SIGTERM
    tensel(f"{LONG_RUN} --resume")


def test_ctrl_c_on_the_launcher_saves_a_checkpoint(under_mpirun, shop):
    endless = f"train shop.csv --target sold --epochs {10**9} --patience {10**9}"
    line = under_mpirun(2).line(endless)
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as job:
        assert any(message.startswith("epoch 1 ") for message in job.stderr)
        job.send_signal(signal.SIGINT)
        job.communicate(timeout=60)
    assert job.returncode != 0
    assert sorted(os.listdir()) == ["model.onnx.checkpoint", "shop.csv"]


@pytest.mark.parametrize(
    ("program", "command", "code", "message"),
    [
        ("tensel", "train shop.csv --target paid", 1, "no column 'paid'"),
        ("tensel", "train shop.csv --target sold --out a/b.onnx", 1, "cannot write"),
        ("tensel", "train shop.csv --target sold --batch-size 1", 2, "among 2 ranks"),
        ("tensel", "bench model.onnx", 2, "only `tensel train`"),
        ("tensel_without_mpi", "train shop.csv --target sold", 2, "built without MPI"),
    ],
)
def test_refuses_once_and_writes_nothing(program, command, code, message, under_mpirun, shop):
    assert under_mpirun(2, program).error(command, code=code).count(message) == 1
    assert os.listdir() == ["shop.csv"]
