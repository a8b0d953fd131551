"""Files of weights, as PyTorch and NumPy write them."""

import argparse
import collections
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
    torch.int8: torch.int32,
    torch.int16: torch.int32,
    torch.uint16: torch.int32,
    torch.uint32: torch.int64,
    torch.uint64: torch.int64,
}


class AttributeDict(dict):
    pass


class Subclass(torch.Tensor):
    pass


def flat(value, name=""):
    if isinstance(value, torch.Tensor):
        return {name: value.as_subclass(torch.Tensor).to(WIDENED.get(value.dtype, value.dtype))}
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list | tuple)
        else ()
    )
    return {
        key: tensor
        for part, item in items
        for key, tensor in flat(item, f"{name}.{part}" if name else str(part)).items()
    }


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 2))


def objects():
    model = network()
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.randn(5, 3, 4, 4)).sum().backward()
    optimizer.step()
    base = torch.randn(6, 8)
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
            "schedule": torch.optim.lr_scheduler.MultiStepLR(optimizer, [3]).state_dict(),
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
        "many": {f"layer.{i}": torch.randn(3) for i in range(2000)},
    }


def check_torch(checks):
    for name, value in objects().items():
        for protocol in (2, 3, 4, 5):
            for as_zip in (True, False):
                path = checks.folder / f"{name} {protocol} {'zip' if as_zip else 'old'}.pth"
                torch.save(
                    value, path, pickle_protocol=protocol, _use_new_zipfile_serialization=as_zip
                )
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
    others = {"names": np.array(["cat"]), "config": {"a": 1}, "rows": np.zeros(2, [("x", "f4")])}
    expected = {
        key: torch.tensor(np.array(x, x.dtype.newbyteorder("="))) for key, x in numbers.items()
    }
    for save in (np.savez, np.savez_compressed):
        path = checks.folder / f"{save.__name__}.npz"
        save(path, **numbers, **others)
        checks.expect("weights", path, expected)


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
    with warnings.catch_warnings(action="ignore"):
        refused("script.pt", lambda p: torch.jit.script(network()).save(p), "TorchScript")
        refused("sparse.pt", lambda p: torch.save({"s": torch.eye(2).to_sparse()}, p), "not dense")
    refused("module.pt", lambda p: torch.save(network(), p), "save model.state_dict()")
    refused("complex.pt", lambda p: torch.save(torch.ones(1) * 1j, p), "Complex")
    refused("float8.pt", lambda p: torch.save(torch.ones(1).to(torch.float8_e5m2), p), "float8")
    refused("negated.pt", lambda p: torch.save(torch.ones(1)._neg_view(), p), "negated")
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
    check_torch(checks)
    check_numpy(checks)
    check_shards(checks)
    check_refusals(checks)
