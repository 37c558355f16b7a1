import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import load, parse

import tensel as ts

DOUBLING = """
doubling (int64 count, float[1] start) => (float[1] y) {
  y = Loop(count, "", start) <body = body (int64 i, bool go, float[1] x) => (bool go, float[1] z) {
    z = Add(x, x)
  }>
}
"""
CALLS = [lambda model, inputs: model.run(inputs), lambda model, inputs: model(**inputs)]


def inputs(count=2**62):
    return {"count": np.array(count), "start": np.ones(1, np.float32)}


@pytest.mark.parametrize("call", CALLS, ids=["run", "forward"])
def test_ctrl_c_stops_an_endless_loop(call):
    model = load(parse(DOUBLING))
    # A process that was started in the background ignores the signal.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            call(model, inputs())
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert model.run(inputs(3))[0] == 8


@pytest.mark.parametrize("call", CALLS, ids=["run", "forward"])
def test_a_scope_stops_a_loop_on_another_thread(call):
    model = load(parse(DOUBLING))
    begun, stop = threading.Event(), threading.Event()

    def work():
        with ts.CancelScope(lambda: begun.set() or stop.is_set()):
            call(model, inputs())

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(work)
        begun.wait()
        stop.set()
        with pytest.raises(ts.CancelledError):
            result.result()
    assert model.run(inputs(3))[0] == 8


def test_an_error_of_the_function_ends_the_call():
    with pytest.raises(ZeroDivisionError), ts.CancelScope(lambda: 1 / 0):
        load(parse(DOUBLING)).run(inputs())


def test_a_daemon_thread_in_an_endless_loop_lets_python_exit(run_python, tmp_path):
    load(parse(DOUBLING)).save(tmp_path / "loop.onnx")
    run_python(f"""
        import threading, time, tensel
        model = tensel.onnx.load({str(tmp_path / "loop.onnx")!r})
        inputs = dict(count=2**62, start=[1.0])
        threading.Thread(target=model.run, args=[inputs], daemon=True).start()
        time.sleep(0.2)
    """)
