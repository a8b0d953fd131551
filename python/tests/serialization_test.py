"""`save` and `load`. tests/pytorch/python exchanges files with PyTorch itself."""

import io
import os
import pickle
import random
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tandem
from tandem import nn
from tandem.serialization import safe_globals


def saved(obj):
    tandem.save(obj, file := io.BytesIO())
    return file.getvalue()


def load(data, **options):
    return tandem.load(io.BytesIO(data), **options)


def with_record(data, name, change):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each.endswith(name) else old.read(each))
    return out.getvalue()


def test_views_keep_their_strides_and_share_memory(tmp_path):
    x = tandem.arange(12.0).view(3, 4)
    tandem.save({"x": x, "views": [x.t(), x[1:, ::2], x[:0]], "same": x}, tmp_path / "f.pt")
    got = tandem.load(tmp_path / "f.pt")
    assert got["same"] is got["x"]
    assert [v.stride() for v in got["views"][:2]] == [(1, 4), (4, 2)]
    got["x"] += 100
    assert got["views"][1].tolist() == [[104, 106], [108, 110]]
    assert got["views"][2].shape == (0, 4)


def test_a_module_is_saved_under_pytorchs_names_and_needs_permission():
    model = nn.Sequential(nn.Linear(2, 3), nn.ReLU())
    data = saved(model)
    assert b"torch.nn.modules.linear\nLinear" in data and b"tandem" not in data
    with pytest.raises(pickle.UnpicklingError, match=r"torch.nn.modules.container.Sequential"):
        load(data)
    with safe_globals([nn.Sequential, nn.Linear, nn.ReLU]):
        copy = load(data)
    assert type(copy[0].weight) is nn.Parameter and copy[0].weight.requires_grad
    assert tandem.equal(copy(tandem.ones(2)), model(tandem.ones(2)))
    with pytest.raises(pickle.UnpicklingError):
        load(data)


def test_saves_that_follow_one_another_load_in_order():
    file = io.BytesIO()
    for length in range(3):
        tandem.save(tandem.ones(length), file, _use_new_zipfile_serialization=False)
    file.seek(0)
    assert [len(tandem.load(file)) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(EOFError):
        tandem.load(file)


def test_map_location_takes_each_form():
    data = saved(tandem.ones(2))
    data = with_record(data, "data.pkl", lambda p: p.replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:7"))
    for to in ("cpu", tandem.device("cpu"), {"cuda:7": "cpu"}, lambda storage, place: storage):
        assert load(data, map_location=to).tolist() == [1, 1]
    with pytest.raises(RuntimeError):
        load(data)


def test_numpy_numbers_load_by_default_but_not_objects():
    array, number = load(saved([np.arange(6.0).reshape(2, 3).T, np.float32(1.5)]))
    assert array.tolist() == [[0, 3], [1, 4], [2, 5]] and number == np.float32(1.5)
    for refused in (np.array([None]), np.ones(2, ">f4")):
        with pytest.raises((pickle.UnpicklingError, RuntimeError)):
            load(saved(refused))


def test_a_file_runs_code_only_when_that_is_asked_for(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(pickle.UnpicklingError, match="mkdir"):
        load(saved(MakesFolder()))
    assert not (tmp_path / "made").exists()
    load(saved(MakesFolder()), weights_only=False)
    assert (tmp_path / "made").exists()


def test_a_file_cannot_alter_a_function():
    edit = b"\x80\2ctorch._utils\n_rebuild_tensor_v2\n}X\1\0\0\0aK\1sb."
    with pytest.raises(pickle.UnpicklingError, match="alters"):
        load(with_record(saved(1), "data.pkl", lambda _: edit))


@pytest.mark.parametrize(
    "offset, size, stride",
    [(0, (5,), (1,)), (4, (), ()), (-1, (1,), (1,)), (3, (2,), (-1,)), (0, (3,), (2**63,))],
)
def test_a_view_outside_its_storage_is_an_error(offset, size, stride):
    with pytest.raises(RuntimeError, match="hold no"):
        tandem._utils._rebuild_tensor_v2(tandem.ones(4), offset, size, stride)


def test_damage_is_an_error():
    data = saved({"a": tandem.ones(3, 2).t(), "b": nn.Parameter(tandem.ones(2))})
    for bad in (data[:-30], data[:200], with_record(data, "data/0", lambda d: d[:-4])):
        with pytest.raises(RuntimeError, match="load: "):
            load(bad)
    rng, errors = random.Random(0), 0

    def damage(record):
        (record := bytearray(record))[rng.randrange(len(record))] = rng.randrange(256)
        return record

    for _ in range(1000):
        try:
            repr(load(with_record(data, "data.pkl", damage)))
        except Exception:
            errors += 1
    assert errors > 500


def test_a_killed_save_leaves_the_old_file(tmp_path):
    tandem.save("old", path := tmp_path / "f.pt")
    source = f"""import os, tandem
tandem._C._commit_atomic = lambda _: os.kill(os.getpid(), 9)
tandem.save(tandem.ones(9), {str(path)!r})"""
    assert subprocess.run([sys.executable, "-c", source]).returncode == -signal.SIGKILL
    assert tandem.load(path) == "old" and os.listdir(tmp_path) == ["f.pt"]
