"""Tensors: arguments, indexing, NumPy, copies and errors. The right values are PyTorch's."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
import tandem as torch


def test_arguments_take_pytorchs_forms():
    x = torch.arange(6.0)
    assert x.view(2, 3).shape == x.view((2, 3)).shape == x.view(size=[2, 3]).shape == (2, 3)
    assert x.view(np.int64(2), torch.tensor(3)).shape == (2, 3)
    assert x.view(2, 3).sum(axis=1, keepdims=True).tolist() == [[3], [12]]
    assert x.std(False).item() == pytest.approx(1.707825)
    assert (np.float32(2) * x).tolist() == (x * 2).tolist() == [0, 2, 4, 6, 8, 10]
    assert (7 // torch.tensor([2, -2])).tolist() == [3, -4]
    assert (x == None) is False  # noqa: E711


def test_out_is_written_and_resized():
    x, out = torch.ones(3), torch.empty(0)
    assert torch.add(x, x, alpha=2, out=out) is out
    assert out.tolist() == [3, 3, 3]
    view = out[1:]
    torch.mul(x, 5, out=out)
    assert view.tolist() == [5, 5]
    with pytest.raises(RuntimeError, match="float32"):
        torch.mul(x, 5, out=torch.zeros(3, dtype=torch.long))


def test_what_is_missing_is_named():
    with pytest.raises(AttributeError, match=r"torch\.fft"):
        _ = torch.fft
    with pytest.raises(TypeError, match="sparse_grad"):
        torch.ones(2).gather(0, torch.tensor([0]), sparse_grad=True)
    with pytest.raises(TypeError, match="names"):
        torch.zeros(2, names=("a",))
    with pytest.raises(NotImplementedError, match="complex64"):
        torch.zeros(2, dtype=torch.complex64)
    with pytest.raises(NotImplementedError, match="mps"):
        torch.zeros(2).to("mps")


@pytest.mark.parametrize(
    ("data", "dtype", "shape"),
    [
        ([1, 2], torch.int64, (2,)),
        ([1, 2.5], torch.float32, (2,)),
        ([True, False], torch.bool, (2,)),
        ([], torch.float32, (0,)),
        ([[], []], torch.float32, (2, 0)),
        (range(3), torch.int64, (3,)),
        ([np.float64(1), 2], torch.float64, (2,)),
        ([np.ones(2, np.float32)] * 3, torch.float32, (3, 2)),
        ([torch.tensor([1.0]), torch.tensor(2.0)], torch.float32, (2,)),
        (np.int8(3), torch.int8, ()),
        (np.arange(6).reshape(2, 3)[:, ::-1], torch.int64, (2, 3)),
    ],
)
def test_tensor_infers_the_type_and_shape(data, dtype, shape):
    x = torch.tensor(data)
    assert (x.dtype, x.shape) == (dtype, shape)


def test_tensor_keeps_large_integers():
    assert torch.tensor([2**62 + 1]).tolist() == [2**62 + 1]
    with pytest.raises(OverflowError):
        torch.tensor([2**64])


@pytest.mark.parametrize("data", [[[1], [2, 3]], [1, [2]], [[1], 2], [[], [1]], [[[]], [1]]])
def test_ragged_data_is_refused(data):
    with pytest.raises(ValueError, match="dimension"):
        torch.tensor(data)


def test_a_list_that_holds_itself_is_refused():
    data = []
    data.append(data)
    with pytest.raises(RuntimeError, match="dimensions"):
        torch.tensor(data)


@pytest.mark.parametrize(
    "index",
    [
        1,
        (..., -1),
        (slice(None, None, 2), None, 1),
        [1, 0],
        ([0, 1], [2, 0]),
        np.array([True, False]),
        (slice(None), np.array([[0], [2]]), 1),
        (range(2), slice(1, None), [0, 3]),
        True,
        [],
    ],
)
def test_indexing_is_numpys(index):
    array = np.arange(24.0).reshape(2, 3, 4)
    x = torch.tensor(array)
    assert x[index].tolist() == array[index].tolist()
    x[index] += 100
    array[index] += 100
    assert x.tolist() == array.tolist()


def test_a_0d_index_gives_a_view():
    x = torch.zeros(2, 2)
    x[torch.tensor(1)][0] = 5
    assert x.tolist() == [[0, 0], [5, 0]]


@pytest.mark.parametrize("index", [2, (0, 0), [5], 0.5, torch.tensor([True]), (..., ..., 0)])
def test_a_bad_index_is_an_index_error(index):
    with pytest.raises(IndexError):
        torch.zeros(2)[index]


def test_numpy_shares_memory_in_both_directions():
    array = np.zeros((2, 3), np.float32)
    x = torch.from_numpy(array.T)
    x[1] = 7
    assert array.tolist() == [[0, 7, 0], [0, 7, 0]]
    assert torch.as_tensor(array).data_ptr() == array.ctypes.data
    y = torch.zeros(2, 3)
    y.t().numpy()[1] = 7
    assert y.tolist() == array.tolist()
    np.from_dlpack(y)[0, 0] = 1
    assert torch.from_dlpack(y.numpy())[0, 0] == 1


def test_each_side_keeps_the_others_memory_alive():
    array = np.arange(1000.0)
    alive, x = weakref.ref(array), torch.from_numpy(array)
    del array
    assert alive() is not None
    back = x[10:].numpy()
    del x
    assert back[0] == 10
    del back
    assert alive() is None


def test_read_only_memory_is_never_written():
    array = np.frombuffer(bytes(8), np.float32)
    assert torch.from_numpy(array).add_(1).tolist() == [1, 1]
    assert array.tolist() == [0, 0]


def test_arrays_that_no_tensor_can_hold_are_refused():
    with pytest.raises(ValueError, match="negative"):
        torch.from_numpy(np.arange(3)[::-1])
    for array in (np.array(["a"]), np.zeros(1, ">f4"), np.zeros(1, object)):
        with pytest.raises(TypeError, match=str(array.dtype)):
            torch.from_numpy(array)
    with pytest.raises(RuntimeError, match="detach"):
        torch.ones(1, requires_grad=True).numpy()


def test_a_capsule_serves_once():
    capsule = torch.to_dlpack(torch.ones(2))
    assert torch.from_dlpack(capsule).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="used"):
        torch.from_dlpack(capsule)


def test_deepcopy_keeps_views_gradients_and_attributes():
    x = torch.arange(4.0, requires_grad=True)
    x.grad, x.note = torch.ones(4), ["a"]
    y, tail = copy.deepcopy([x, x.detach()[2:]])
    tail.zero_()
    assert (x.tolist(), y.tolist()) == ([0, 1, 2, 3], [0, 1, 0, 0])
    assert y.requires_grad and y.note == ["a"] and y.note is not x.note
    assert y.grad.tolist() == [1] * 4 and y.grad is not x.grad


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16, torch.bfloat16, torch.float64])
def test_pickling(dtype):
    x = torch.arange(6).view(2, 3).t().to(dtype)
    y, kind, size, place = pickle.loads(pickle.dumps((x, dtype, x.shape, x.device)))
    assert (y.tolist(), y.dtype, size, place) == (x.tolist(), dtype, x.shape, x.device)
    assert kind is dtype


def test_in_place_ops_reach_views_and_keep_the_object():
    x = torch.tensor([-1.0, 4.0])
    view = x[:1]
    assert x.relu_() is x and view.tolist() == [0]
    alone = torch.tensor([1.0, 4.0])
    assert alone.sqrt_() is alone and alone.tolist() == [1, 2]
    assert alone.unsqueeze_(0) is alone and alone.shape == (1, 2)
    with pytest.raises(RuntimeError, match="int64"):
        torch.tensor([4]).sqrt_()


def test_channels_last():
    x = torch.arange(24.0).view(1, 2, 3, 4)
    y = x.to(memory_format=torch.channels_last)
    assert y.stride()[1:] == (1, 8, 2) and y.tolist() == x.tolist()
    assert y.is_contiguous(memory_format=torch.channels_last) and not y.is_contiguous()


def test_printing():
    assert repr(torch.tensor([[1.5, -2], [0, 10]], requires_grad=True)) == (
        "tensor([[ 1.5000, -2.0000],\n        [ 0.0000, 10.0000]], requires_grad=True)"
    )
    assert repr(torch.arange(2000)) == "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])"
    assert repr(torch.ones(0, 2).double()) == "tensor([], size=(0, 2), dtype=torch.float64)"
    assert f"{torch.tensor(0.5):.2f} {torch.tensor(2)} {torch.ones(2).shape}" == (
        "0.50 2 torch.Size([2])"
    )


def test_old_constructors():
    assert torch.Tensor(2, 3).shape == (2, 3) and torch.Tensor([2, 3]).tolist() == [2, 3]
    assert torch.LongTensor(np.ones(2)).dtype == torch.int64
    x = torch.ones(1).type(torch.DoubleTensor)
    assert isinstance(x, torch.DoubleTensor) and x.type() == "torch.DoubleTensor"


def test_a_generator_has_its_own_stream():
    torch.manual_seed(3)
    expected = torch.rand(2).tolist()
    generator = torch.Generator().manual_seed(3)
    twin, state = copy.deepcopy(generator), torch.get_rng_state()
    assert torch.rand(2, generator=generator).tolist() == expected
    assert torch.empty(2).uniform_(generator=twin).tolist() == expected
    assert torch.get_rng_state().tolist() == state.tolist()


def test_a_tensor_that_holds_itself_is_collected():
    x = torch.ones(1)
    x.me, alive = x, weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
