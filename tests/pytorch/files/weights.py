"""Files of weights, as PyTorch and NumPy write them."""

import argparse
import collections
import dataclasses
import datetime
import json
import pickle
import shutil
import warnings
import zipfile

import numpy as np
import safetensors.torch
import torch
from torch import nn

WIDENED = {
    torch.uint16: torch.int32,
    torch.uint32: torch.int64,
    torch.uint64: torch.int64,
    torch.float8_e4m3fn: torch.float32,
    torch.float8_e4m3fnuz: torch.float32,
    torch.float8_e5m2: torch.float32,
    torch.float8_e5m2fnuz: torch.float32,
    torch.float8_e8m0fnu: torch.float32,
}
NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64}
Pair = collections.namedtuple("Pair", "first second")


class AttributeDict(dict):
    pass


class Subclass(torch.Tensor):
    pass


@dataclasses.dataclass
class Record:
    value: object


@dataclasses.dataclass(slots=True)
class Slots:
    value: object


class OwnState(Record):
    def __getstate__(self):
        return [1, self.value]


class Reduced(Record):
    def __reduce__(self):
        return Reduced, (self.value,)


class Keywords(Record):
    def __getnewargs_ex__(self):
        return (), {"value": self.value}

    def __getstate__(self):
        return None


def flat(value, name="", numbers=False):
    """What load_weights should give. With `numbers`, those count too."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = torch.tensor(np.array(value, value.dtype.newbyteorder("="), order="C"))
    if numbers and type(value) in NUMBERS:
        value = torch.tensor(value, dtype=NUMBERS[type(value)])
    if isinstance(value, torch.Tensor):
        value = value.dequantize() if value.is_quantized else value.to_dense()
        value = value.as_subclass(torch.Tensor).resolve_conj().resolve_neg()
        value = torch.view_as_real(value) if value.is_complex() else value
        return {name: value.to(WIDENED.get(value.dtype, value.dtype))}
    if isinstance(value, nn.Module):
        value = value.state_dict()
    if isinstance(value, argparse.Namespace):
        value = vars(value)
    if isinstance(value, dict):
        numbers |= bool({"param_groups", "_last_lr", "_growth_tracker"} & value.keys())
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list | tuple | set | frozenset | collections.deque)
        else ()
    )
    return {
        key: tensor
        for part, item in items
        for key, tensor in flat(item, f"{name}.{part}" if name else str(part), numbers).items()
    }


def arrays():
    cube = np.random.rand(2, 3, 4) * 120
    found = {
        order + code: cube.astype(order + code)
        for order in "<>"
        for code in ("?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")
    }
    return {
        **found,
        "scalars": [x[0, 0, 0] for x in found.values()],
        "orders": [cube.T, cube.transpose(1, 0, 2), cube.transpose(1, 2, 0), cube[:, ::-2]],
        "0-d": np.array(2.5),
        "empty": np.zeros((0, 3)),
        "large": np.random.randn(300, 300),
        "matrix": np.matrix(cube[0]),
        "by NumPy's integers": {np.int64(3): cube},
    }


def sparse_and_quantized():
    cube = torch.randn(2, 4, 6, 3) * (torch.rand(4, 6, 1) > 0.6)
    matrix = cube[0, :, :, 0]
    return {
        "coo": [matrix.to_sparse(), cube.to_sparse(2), (matrix > 0).to_sparse()],
        "halves": matrix.half().to_sparse(),
        "repeats": torch.sparse_coo_tensor([[1, 1, 0]], [1, 2, 4], (3,)),
        "nothing": [torch.zeros(2, 3).to_sparse(), torch.zeros(0, 3).to_sparse()],
        "compressed": [
            x.to_sparse(layout=layout, blocksize=block, dense_dim=x.dim() // 4)
            for x in (matrix, cube)
            for layout, block in (
                (torch.sparse_csr, None),
                (torch.sparse_csc, None),
                (torch.sparse_bsr, (2, 3)),
                (torch.sparse_bsc, (2, 3)),
            )
        ],
        "per tensor": [
            torch.quantize_per_tensor(cube, 0.1, 3, dtype)
            for dtype in (torch.quint8, torch.qint8, torch.qint32)
        ],
        "per channel": torch.quantize_per_channel(
            cube, 2.0 ** -torch.arange(4.0), torch.arange(4), 1, torch.qint8
        ),
        "negated": matrix._neg_view(),
    }


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 2))


def objects():
    model = network()
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.randn(5, 3, 4, 4)).sum().backward()
    optimizer.step()
    base = torch.randn(6, 8)
    schedules = torch.optim.lr_scheduler
    every_byte = torch.arange(256, dtype=torch.uint8)
    shared = nn.Linear(2, 2)
    noted = nn.Parameter(torch.randn(2))
    noted.note = "an attribute"
    types = [
        "bool",
        "uint8",
        "int8",
        "int16",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
    ]
    return {
        "plain": model.state_dict(),
        "nested": {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "schedule": schedules.MultiStepLR(optimizer, [3]).state_dict(),
            "plateau": schedules.ReduceLROnPlateau(optimizer).state_dict(),
            "chained": schedules.ChainedScheduler([schedules.StepLR(optimizer, 2)]).state_dict(),
            "scaler": torch.amp.GradScaler("cpu").state_dict(),
            "args": argparse.Namespace(lr=0.1, device=torch.device("cpu"), mean=torch.ones(3)),
            "epoch": 7,
            "other": [
                None,
                2**70,
                -1.5,
                b"\xff" * 300,
                {1, 2},
                frozenset("a"),
                "é" * 2000,
                bytearray(2),
            ],
            "numpy": (np.random.get_state(), np.float64(1), datetime.date(2020, 1, 1)),
            "rng": torch.get_rng_state(),
            "by id": {140234567890123: base, -3: [base[0], (base[1],)]},
            "subclasses": AttributeDict(größe=collections.defaultdict(list, a=[base])),
        },
        "views": {
            "tied": base,
            "again": base,
            "transposed": base.t(),
            "sliced": base[1::2, 3::3],
            "element": base[2, 3],
            "diagonal": base.diagonal(),
            "expanded": base[0].expand(4, 8),
            "unfolded": base.unfold(1, 4, 2),
            "empty": torch.zeros(0, 3),
        },
        "channels_last": network().to(memory_format=torch.channels_last).state_dict(),
        "bfloat16": network().bfloat16().state_dict(),
        "types": {name: (base * 40).to(torch.int64).to(getattr(torch, name)) for name in types},
        "parameters": {
            **dict(model.named_parameters()),
            "noted": noted,
            "subclass": base.as_subclass(Subclass),
        },
        "tensor": base,
        "arrays": arrays(),
        "sparse and quantized": sparse_and_quantized(),
        "float8": {str(t): every_byte.view(t)[1:] for t in WIDENED if t.is_floating_point},
        "module": model,
        "modules": {
            "fitness": base,
            "recurrent": nn.LSTM(2, 3),
            "shared": nn.Sequential(shared, shared, nn.ParameterList([base])),
            "transformer": nn.Transformer(4, 2, 1, 1, 8, batch_first=True),
            "parametrized": nn.utils.spectral_norm(nn.Linear(2, 2)).state_dict(),
            "traced": torch.fx.symbolic_trace(network()),
        },
        "containers": [Pair(1, base), {base}, frozenset([base]), collections.deque([base], 2)],
        "many": {f"layer.{i}": torch.randn(3) for i in range(2000)},
    }


def check_forms(checks, name, value, expected, **options):
    for protocol in (2, 3, 4, 5):
        for as_zip in (True, False):
            path = checks.folder / f"{name} {protocol} {'zip' if as_zip else 'old'}.pth"
            torch.save(value, path, pickle_protocol=protocol, _use_new_zipfile_serialization=as_zip)
            checks.expect("weights", path, expected, **options)


def check_objects(checks):
    x = torch.randn(3)
    noted = nn.Parameter(torch.randn(2))
    noted.scale = torch.randn(1)
    model = nn.Linear(2, 2)
    model.stride = torch.randn(1)
    trainer = Record(model)
    model.trainer = trainer
    ragged = np.array([np.ones(2), np.ones(3)], object)
    saved = {
        "record": Record(Record(x)),
        "slots": Slots(x),
        "state": OwnState(x),
        "reduced": Reduced(x),
        "noted": noted,
        "trainer": trainer,
        "ragged": ragged,
        "masked": np.ma.array([1, 2], mask=[False, True]),
        "nested": torch.nested.nested_tensor([torch.ones(2), x]),
        "max": x.max(0),
    }
    expected = {
        "record.value.value": x,
        "slots.value": x,
        "state.1": x,
        "reduced.0": x,
        "noted": noted,
        "noted.scale": noted.scale,
        "trainer.value": {**model.state_dict(), "stride": model.stride},
        "ragged": list(ragged),
        "masked": np.array([1, 2]),
        "masked.mask": np.array([False, True]),
        "nested": [torch.ones(2), x],
        "max": list(x.max(0)),
    }
    check_forms(checks, "objects", saved, flat(expected))
    check_forms(checks, "keywords", Keywords(x), {"?0": x})

    words = [f"w{i}" for i in range(2_196_017)]  # As many as GloVe has.
    torch.save((words, {word: i for i, word in enumerate(words)}, x), checks.folder / "words.pt")
    checks.expect("weights", checks.folder / "words.pt", {"2": x})


def check_odd_entries(checks):
    z = torch.randn(3, 4, dtype=torch.complex64)
    changed = {
        "complex": [z, z.t()[1:], z.conj(), z.to(torch.complex128), z.to(torch.complex32)],
        "array": [z.numpy().T, z.numpy().astype(">c16"), z.numpy()[0, 0]],
        "sparse": z.to_sparse(),
    }
    left_out = {
        "meta": torch.ones(2, device="meta"),
        "lazy": nn.LazyLinear(2).weight,
        "seed": torch.tensor([2**63], dtype=torch.uint64),
        "bits": torch.zeros(2, dtype=torch.uint8).view(torch.float4_e2m1fn_x2),
        "nibbles": torch.quantize_per_tensor(torch.ones(4), 1, 0, torch.quint4x2),
        "deep": torch.ones([1] * 11),
        "names": np.array(["cat"]),
        "dates": np.array(["2020"], "M8[D]"),
        "rows": np.zeros(2, [("x", "u1"), ("y", "u1")]),
    }
    huge = torch.sparse_coo_tensor([[5], [6]], [7.0], (10**6, 10**6)).coalesce()
    parts = {"huge": {"indices": huge.indices(), "values": huge.values()}}
    warns = [f'"{key}' for key in (*changed, *left_out, "huge")]
    saved = {**changed, **left_out, "huge": huge}
    check_forms(checks, "odd", saved, flat({**changed, **parts}), warns=warns)

    path = checks.folder / "odd.safetensors"
    saved = {str(t): torch.randn(9).to(t) for t in (torch.float8_e4m3fn, torch.float8_e5m2)}
    safetensors.torch.save_file({**saved, "z": z, "seed": left_out["seed"]}, path)
    checks.expect("weights", path, flat({**saved, "z": z}), warns=['"z"', '"seed"'])


def check_scripts(checks):
    path = checks.folder / "script.pt"
    for module in (
        torch.jit.script(network()),
        torch.jit.script(nn.LSTM(2, 3)),
        torch.jit.trace(network(), torch.ones(2, 3, 4, 4)),
    ):
        module.save(path)
        checks.expect("weights", path, module.state_dict())
    layer = nn.Linear(2, 3, bias=False).eval()
    torch.jit.freeze(torch.jit.script(layer)).save(path)
    checks.expect("weights", path, {"CONSTANTS.0": layer.weight})


def check_torch(checks):
    for name, value in objects().items():
        check_forms(checks, name, value, flat(value))

    path, value = checks.folder / "protocol 1.pt", {"model": network(), **arrays()}
    torch.save(value, path, pickle_protocol=1)
    checks.expect("weights", path, flat(value))

    path = checks.folder / "unsigned.pt"
    unsigned = {
        str(t): torch.arange(60000, 60006).to(t)[1::2]
        for t in (torch.uint16, torch.uint32, torch.uint64)
    }
    torch.save(unsigned, path)
    checks.expect("weights", path, flat(unsigned))

    state = network().state_dict()
    path = checks.folder / "no checksums.pt"
    torch.serialization.set_crc32_options(False)
    torch.save(state, path)
    torch.serialization.set_crc32_options(True)
    checks.expect("weights", path, state)


def check_numpy(checks):
    numbers = {
        "weight": np.random.randn(30, 40).astype("f4"),
        "params/fortran": np.random.randn(3, 4).T,
        "big": np.arange(5, dtype=">i4"),
        "scalar": np.float16(2),
        "mask": np.zeros((1000, 1000), bool),
    }
    numbers |= {"complex": np.random.randn(3, 4).T + 1j, "config": {"mean": np.ones(2), "a": 1}}
    halves = torch.randn(2, 3).bfloat16()
    expected = flat({**numbers, "bfloat16": halves})
    others = {
        "bfloat16": halves.view(torch.int16).numpy().view("V2"),
        "names": np.array(["cat"]),
        "rows": np.zeros(2, [("x", "f4")]),
    }
    for save in (np.savez, np.savez_compressed):
        path = checks.folder / f"{save.__name__}.npz"
        save(path, **numbers, **others)
        checks.expect("weights", path, expected, warns=['"complex"', '"names"', '"rows"'])


def check_shards(checks):
    state = network().state_dict()
    for extension, save in (("bin", torch.save), ("safetensors", safetensors.torch.save_file)):
        shard_of = {key: f"model-{key[0]}.{extension}" for key in state}
        for shard in set(shard_of.values()):
            save(
                {key: x for key, x in state.items() if shard_of[key] == shard},
                checks.folder / shard,
            )
        path = checks.folder / f"model.{extension}.index.json"
        path.write_text(
            json.dumps({"metadata": {"total_size": 1}, "weight_map": shard_of}, indent=2)
        )
        checks.expect("weights", path, state)


def check_refusals(checks):
    def refused(name, write, cause):
        write(checks.folder / name)
        checks.refused("weights", checks.folder / name, cause)

    for name in (
        "nested 2 zip.pth",
        "nested 4 old.pth",
        "savez_compressed.npz",
        "model-0.safetensors",
    ):
        whole = (checks.folder / name).read_bytes()
        for size in (40, len(whole) // 2, len(whole) - 1):
            refused(
                f"{size} of {name}", lambda p, part=whole[:size]: p.write_bytes(part), "cut off"
            )
    refused("plain.pkl", lambda p: p.write_bytes(pickle.dumps({})), "Python pickle")
    refused(
        "zipped.zip",
        lambda p: shutil.make_archive(p.with_suffix(""), "zip", checks.folder, "plain.pkl"),
        "neither",
    )

    def archive(member, piece, count):
        def write(path):
            with (
                zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out,
                out.open(member, "w") as file,
            ):
                for _ in range(count):
                    file.write(piece * (1 << 20))

        return write

    refused("zeros.npz", archive("a.npy", b"\0", 1025), "would unpack to over the limit")
    refused("values.pt", archive("a/data.pkl", b"]", 100), "4194304 values")
    refused("memo.pt", archive("a/data.pkl", b"N\x94", 50), "4194304 values")
    refused("opcodes.pt", archive("a/data.pkl", b"N", 100), "16777216 opcodes")
    deep = wide = [torch.ones(1)]
    for _ in range(64):
        deep = [deep]
    for _ in range(30):
        wide = [wide, wide]
    refused("deep.pt", lambda p: torch.save(deep, p), "64 deep")
    refused("wide.pt", lambda p: torch.save(wide, p), "over the limit")


def check(checks):
    torch.manual_seed(0)
    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"):  # Of prototypes and deprecations.
        check_torch(checks)
        check_objects(checks)
        check_odd_entries(checks)
        check_scripts(checks)
    check_numpy(checks)
    check_shards(checks)
    check_refusals(checks)
