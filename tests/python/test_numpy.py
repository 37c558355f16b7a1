"""Sharing memory with NumPy."""

import gc
import weakref

import numpy as np
import pytest

import tensel as ts

DTYPES = ["bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", "float32", "float64"]

LAYOUTS = {
    "contiguous": lambda a: a,
    "fortran": np.asfortranarray,
    "strided": lambda a: a[:, 1::2, ::3],
    "negative": lambda a: a[::-1, :, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[0, :, :1], a.shape),
    "rank 0": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:, :0],
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_rightly_and_shared(dtype, layout):
    array = LAYOUTS[layout]((np.arange(60).reshape(3, 4, 5) % 7).astype(dtype))
    for x in ts.from_numpy(array), ts.as_tensor(array):
        assert x.dtype is getattr(ts, dtype)
        assert x.tolist() == array.tolist()
        assert x.double().sum().item() == array.sum(dtype="float64")
        for back in x.numpy(), np.asarray(x), np.asarray(memoryview(x)):
            assert (back.dtype, back.shape) == (array.dtype, array.shape)
            np.testing.assert_array_equal(back, array)
            assert array.size == 0 or np.shares_memory(back, array)
        np.testing.assert_array_equal(np.from_dlpack(x), array)
    assert not np.shares_memory(ts.tensor(array).numpy(), array)


def test_writes_are_seen_on_both_sides():
    array = np.zeros((2, 3))
    x = ts.from_dlpack(array.T)
    x[2] += 1
    array[0, 0] = 5
    x.numpy()[1, 1] = 7
    assert array.tolist() == x.T.tolist() == [[5, 0, 1], [0, 7, 1]]
    assert not np.shares_memory(np.array(x), array)


def test_read_only_memory_stays_read_only():
    data = bytes(range(8))
    x = ts.from_numpy(np.frombuffer(data, "u1"))
    for write in x.zero_, x[1:].neg_, lambda: x.__setitem__(0, 1):
        with pytest.raises(ts.Error, match="read-only"):
            write()
    assert not x.numpy().flags.writeable
    assert memoryview(x).readonly
    ts.from_dlpack(x.__dlpack__()).zero_()
    assert (x + 1).tolist() == [*range(1, 9)]


def test_memory_that_cannot_be_shared_is_copied_or_refused():
    records = np.array([(1, 1.5), (2, 2.5)], dtype="u1,f4")
    misaligned = np.frombuffer(b"\0" + np.array([1.5, 2.5]).tobytes(), offset=1)
    for array in records["f1"], misaligned, np.array([1.5, 2.5], ">f8"):
        assert ts.tensor(array).tolist() == ts.as_tensor(array).tolist() == [1.5, 2.5]
        with pytest.raises(TypeError, match="aligned and in native byte order"):
            ts.from_numpy(array)


def test_what_numpy_cannot_take_is_refused():
    with pytest.raises(TypeError, match="bfloat16"):
        np.asarray(ts.ones(2).bfloat16())
    for export in ts.Tensor.numpy, np.asarray, memoryview:
        with pytest.raises(ts.GradientError, match="detach"):
            export(ts.ones(2, requires_grad=True))


def test_an_array_lives_as_long_as_any_view_of_it():
    array = np.arange(6.0)
    alive = weakref.ref(array)
    view = ts.from_numpy(array)[2:].numpy()[1:]
    del array
    gc.collect()
    assert alive() is not None
    assert view.tolist() == [3, 4, 5]
    del view
    assert alive() is None


def test_an_export_survives_a_change_of_the_tensors_data():
    x = ts.full((100_000,), 3.0)
    array = x.numpy()
    x.data = ts.zeros(1)
    reuse = [ts.zeros(100_000) for _ in range(4)]
    assert (array == 3).all()
    assert reuse


def test_a_compiled_function_and_numpy_see_each_others_writes():
    weight, total = ts.ones(64, 64), ts.zeros(8, 64)
    step = ts.compile(lambda x: total.add_(x @ weight))
    step(ts.ones(8, 64))
    weights, totals = weight.numpy(), total.numpy()
    for value, expected in (2, 192), (3, 384):
        weights[:] = value
        step(ts.ones(8, 64))
        assert (totals == expected).all()
