"""File formats, against the libraries that define them."""

import gzip
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import tensel as ts

DTYPES = ["bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", "float32", "float64"]


def arrays(dtype):
    whole = np.random.default_rng(0).uniform(0, 100, (3, 4, 5)).astype(dtype)
    return {"whole": whole, "turned": whole.T, "back": whole[::-1, 1], "one": whole[0, 0, 0, ...],
            "none": whole[:, :0]}  # fmt: skip


def assert_same(tensor, array):
    np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy(tmp_path, dtype):
    path = tmp_path / "array.npy"
    for array in arrays(dtype).values():
        ts.npy.save(ts.from_numpy(array), path)
        assert_same(ts.from_numpy(array), np.load(path))
        for order in "<>":
            for version in (1, 0), (2, 0), (3, 0):
                with path.open("wb") as file:
                    stored = array.astype(array.dtype.newbyteorder(order))
                    np.lib.format.write_array(file, stored, version)
                assert_same(ts.npy.load(path), array)


@pytest.mark.parametrize("dtype", DTYPES)
def test_safetensors(tmp_path, dtype):
    expected, metadata = arrays(dtype), {'naïve "key"': "välue\n"}
    tensors = {name: ts.from_numpy(array) for name, array in expected.items()}
    ts.safetensors.save_file(tensors, tmp_path / "ours", metadata)
    with safetensors.safe_open(tmp_path / "ours", "numpy") as file:
        assert (file.metadata(), sorted(file.keys())) == (metadata, sorted(expected))
        for name, tensor in tensors.items():
            assert_same(tensor, file.get_tensor(name))

    contiguous = {name: array.copy() for name, array in expected.items()}
    safetensors.numpy.save_file(contiguous, tmp_path / "theirs", metadata)
    loaded, loaded_metadata = ts.safetensors.load_with_metadata(tmp_path / "theirs")
    assert (loaded_metadata, sorted(loaded)) == (metadata, sorted(expected))
    for name, array in expected.items():
        assert_same(loaded[name], array)


def test_mapped_tensors_and_their_file_are_independent(tmp_path):
    path = tmp_path / "weights"
    ts.save({"x": ts.ones(10_000)}, path)
    ts.load(path, mmap=True)["x"].zero_()
    kept = ts.load(path, mmap=True)["x"]
    ts.save({"x": ts.zeros(1)}, path)
    path.unlink()
    assert kept.sum() == 10_000


def test_loaded_tensors_survive_a_rewrite_of_their_file(tmp_path):
    ts.save(ts.ones(10_000), tmp_path / "state")
    loaded = ts.load(tmp_path / "state")
    (tmp_path / "state").write_bytes(b"")
    assert loaded.sum() == 10_000


def test_a_zip_archive_is_explained(tmp_path):
    np.savez(tmp_path / "model.npz", x=np.ones(2))
    with pytest.raises(ts.FileError, match="zip archive"):
        ts.load(tmp_path / "model.npz")


def test_idx(tmp_path):
    array = np.arange(-3, 3, dtype=">i4").reshape(2, 3)
    content = struct.pack(">4B2I", 0, 0, 0x0C, 2, 2, 3) + array.tobytes()
    (tmp_path / "theirs.gz").write_bytes(gzip.compress(content))
    tensor = ts.idx.load(tmp_path / "theirs.gz")
    assert_same(tensor, array.astype("i4"))
    ts.idx.save(tensor, tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == content


def test_nested_state(tmp_path):
    plain = {1: (2**70, -ts.inf, None), "list": [True, "text", ts.int8], (1, 2): {}}
    tensors = {"a.b": ts.ones(1), "a": {"b": ts.zeros(2, requires_grad=True)}}
    ts.save([plain, tensors, np.float32(0.5)], tmp_path / "state")
    loaded_plain, loaded, number = ts.load(tmp_path / "state")
    assert (loaded_plain, number) == (plain, 0.5)
    assert (loaded["a.b"].tolist(), loaded["a"]["b"].tolist()) == ([1], [0, 0])

    model = ts.nn.Linear(2, 3)
    ts.save(model.state_dict(), tmp_path / "state")
    with pytest.raises(TypeError, match="state_dict"):
        ts.save({"model": model}, tmp_path / "state")
    assert_same(model.weight.data, safetensors.numpy.load_file(tmp_path / "state")["weight"])


@pytest.mark.parametrize(
    "structure", ["{", '{"tensor":"y"}', '{"set":[]}', "{}", "[" * 10**5], ids=len
)
def test_a_broken_structure_is_a_file_error(tmp_path, structure):
    ts.safetensors.save_file({"x": ts.ones(1)}, tmp_path / "state", {"tensel.structure": structure})
    with pytest.raises(ts.FileError, match="state"):
        ts.load(tmp_path / "state")


@pytest.mark.parametrize(
    ("save", "load"),
    [(ts.npy.save, ts.npy.load), (ts.idx.save, ts.idx.load), (ts.save, ts.load)],
    ids=["npy", "idx", "safetensors"],
)
def test_missing_and_cut_files(tmp_path, save, load):
    path = tmp_path / "dätä\udcff"
    with pytest.raises(FileNotFoundError) as error:
        load(path)
    assert isinstance(error.value, ts.FileError)
    with pytest.raises(OSError, match="folder"):
        save(ts.ones(2), tmp_path / "folder" / "file")

    save(ts.ones(2, 2), path)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ts.FileError, match="dätä"):
            load(path)
