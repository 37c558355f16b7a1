"""Threads, signals, exit and the package's surface."""

import ast
import concurrent.futures
import contextlib
import copy
import gc
import inspect
import itertools
import sys
import threading
from pathlib import Path

import pytest

import tensel as ts
from tensel import _C, nn


@pytest.mark.parametrize("wrap", [lambda f: f, ts.compile], ids=["eager", "compiled"])
def test_only_long_work_releases_the_gil(wrap):
    multiply = wrap(lambda x: x @ x)
    small, large = ts.ones(2, 2), ts.ones(600, 600)
    multiply(small), multiply(large)
    ran, gate = threading.Event(), threading.Lock()
    gate.acquire()
    other = threading.Thread(target=lambda: gate.acquire() and ran.set())
    interval = sys.getswitchinterval()
    # The other thread now runs only if this one gives up the GIL.
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        for _ in range(10_000):
            multiply(small)
        assert not ran.is_set()
        assert any(multiply(large) is not None and ran.is_set() for _ in range(500))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_a_compiled_function_and_keep_their_own_mode():
    weight = ts.ones(150, 150)
    function = ts.compile(lambda x, k: (x @ weight * k).mean(), max_plans=3)

    def work(i):
        with ts.set_grad_enabled(i % 2 == 0):
            result = function(ts.ones(150, 150, requires_grad=True), i % 5)
            return result.item(), result.requires_grad

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == [(i % 5 * 150, i % 2 == 0) for i in range(200)]


@pytest.mark.parametrize("step", ["step", "ts.compile(step)", "lambda: ts.map(x, lambda v: v + 1)"])
def test_ctrl_c_interrupts_and_leaves_the_library_usable(run_python, step):
    source = f"""
        import os, signal, threading
        import tensel as ts

        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = ts.ones(300, 300, requires_grad=True)
        def step():
            (x @ x).sum().backward()
        step = {step}
        try:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            while True:
                step()
        except KeyboardInterrupt:
            step()
            print(ts.is_grad_enabled(), ts.is_tracing(), (x @ x)[0, 0].item())
    """
    assert run_python(source) == "True False 300.0"


def test_exit_is_clean_with_work_and_callbacks_alive(run_python):
    source = """
        import threading
        import numpy as np
        import tensel as ts

        class Double(ts.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return x * 2

        shared = ts.from_numpy(np.ones(3))
        graph = Double.apply(ts.ones(1, requires_grad=True))
        mapped = ts.compile(lambda x: ts.map(x, abs) + shared)
        mapped(shared)

        started = threading.Event()
        def work():
            x = ts.ones(300, 300)
            while True:
                x @ x
                started.set()
        threading.Thread(target=work, daemon=True).start()
        print(started.wait())
    """
    assert run_python(source) == "True"


def test_a_forked_worker_computes_and_returns_tensors(run_python):
    source = """
        import multiprocessing, warnings
        import tensel as ts

        warnings.simplefilter("ignore", DeprecationWarning)
        ts.set_num_threads(2)
        def square(x):
            return (x @ x)[0, 0]
        square(ts.ones(300, 300))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(ts.get_num_threads(), pool.apply(square, [ts.ones(300, 300)]).item())
    """
    assert run_python(source) == "2 300.0"


def test_calls_leak_no_objects():
    x, array, layer = ts.ones(2, 2), ts.ones(2).numpy(), nn.Linear(2, 2)
    compiled = ts.compile(lambda x, **options: {"rows": x.unbind(), **options}, max_plans=2)
    calls = [
        lambda i: (x.view(1, 4)[0, 1:].max(dim=0), x.shape, x.tolist(), ts.tensor([[0.5, i]])),
        lambda i: (
            x.numpy(),
            memoryview(x),
            x.__dlpack__(),
            ts.from_numpy(array),
            copy.deepcopy(x),
        ),
        lambda i: (layer(x).relu_().sum().backward(), layer.state_dict(), nn.Dropout()),
        lambda i: (compiled(x, k=i + 0.5), ts.map(x, abs), ts.matmul(x, x, ts.relu)),
        lambda i: x.sum("bad"),
        lambda i: x[5],
    ]

    def blocks_after(count):
        for i, call in itertools.product(range(count), calls):
            with contextlib.suppress(ts.Error):
                call(i)
        gc.collect()
        return sys.getallocatedblocks(), sys.getrefcount(x), sys.getrefcount(array)

    before, after = blocks_after(500), blocks_after(1000)
    assert after[0] - before[0] < 300
    assert after[1:] == before[1:]


def test_numpy_is_the_only_import(run_python):
    source = """
        import sys
        import numpy
        before = set(sys.modules)
        import tensel
        added = {name.split(".")[0] for name in set(sys.modules) - before}
        print(*added - sys.stdlib_module_names)
    """
    assert run_python(source) == "tensel"


def public(namespace):
    return {name: value for name, value in vars(namespace).items() if not name.startswith("_")}


@pytest.mark.parametrize(
    "namespace", [ts, ts.Tensor, nn, nn.functional, nn.init, ts.optim], ids=lambda n: n.__name__
)
def test_everything_has_a_docstring(namespace):
    for name, value in public(namespace).items():
        if type(value) in (type(ts.abs), type(ts.Tensor.abs)):
            assert "\n\n" in value.__doc__, name
        elif callable(value) or isinstance(value, property):
            assert inspect.getdoc(value), name


def test_the_stubs_declare_everything():
    package = Path(_C.__file__).parent
    assert (package / "py.typed").exists()

    def declared(body):
        return {node.name: node for node in body if hasattr(node, "name")}

    stubs = {p.stem: declared(ast.parse(p.read_text()).body) for p in package.glob("_C/*.pyi")}
    for name in "ops", "functional", "init":
        assert stubs[name].keys() == public(getattr(_C, name)).keys()
    assert declared(stubs["__init__"]["Tensor"].body).keys() >= public(ts.Tensor).keys()
