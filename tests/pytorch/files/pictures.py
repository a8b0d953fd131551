"""Pictures, as Pillow writes them or as other programs do, against what Pillow reads."""

import io
import struct

import numpy as np
import torch
from PIL import Image, ImageOps

RNG = np.random.default_rng(0)
HEIGHT, WIDTH = 19, 13
RGBA = Image.fromarray(RNG.integers(0, 256, (HEIGHT, WIDTH, 4), np.uint8))


def saved(kind, mode="RGB", **options):
    file = io.BytesIO()
    RGBA.convert("RGB" if "A" not in mode else "RGBA").convert(mode).save(file, kind, **options)
    return file.getvalue()


def bmp(bits, compression=0, *, header=40, masks=(), colors=0, height=HEIGHT, data=None, tail=b""):
    if data is None:
        data = RNG.bytes((WIDTH * bits + 31) // 32 * 4 * HEIGHT) + tail
    if header == 12:
        info = struct.pack("<IHHHH", 12, WIDTH, height, 1, bits) + RNG.bytes(3 * colors)
    else:
        info = struct.pack(
            "<IiiHHIIiiII",
            header,
            WIDTH,
            height,
            1,
            bits,
            compression,
            len(data),
            2835,
            2835,
            colors,
            0,
        )
        info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0") + RNG.bytes(
            4 * colors
        )
    return b"BM" + struct.pack("<III", 14 + len(info) + len(data), 0, 14 + len(info)) + info + data


def pnm(kind, top):
    values = RNG.integers(0, top + 1, HEIGHT * WIDTH * (3 if kind in (3, 6) else 1))
    data = (
        " ".join(map(str, values)).encode() + b"\n"
        if kind < 4
        else values.astype(">u2" if top > 255 else "u1").tobytes()
    )
    return (
        f"P{kind}\n# A comment\n{WIDTH} {HEIGHT}\n".encode()
        + (b"" if kind == 1 else b"%d\n" % top)
        + data
    )


def tiled_tiff(count, side):
    """Uncompressed grey, with alpha if there are two samples."""
    padded = RNG.integers(0, 256, (-(-HEIGHT // side) * side, side, count), np.uint8)
    tiles, size = len(padded) // side, side * side * count
    offsets = 8 + padded.size
    listed = (lambda first, where: where) if tiles > 1 else (lambda first, where: first)
    tags = [(256, 4, 1, WIDTH), (257, 4, 1, HEIGHT), (258, 3, count, 0x80008 if count == 2 else 8)]
    tags += [(259, 3, 1, 1), (262, 3, 1, 1), (277, 3, 1, count), (322, 4, 1, side)]
    tags += [(323, 4, 1, side), (324, 4, tiles, listed(8, offsets))]
    tags += [(325, 4, tiles, listed(size, offsets + 4 * tiles))] + [(338, 3, 1, 2)] * (count == 2)
    return (
        struct.pack("<4sI", b"II*", offsets + 8 * tiles)
        + padded.tobytes()
        + struct.pack(f"<{2 * tiles}IH", *range(8, offsets, size), *[size] * tiles, len(tags))
        + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        + bytes(4)
    )


def with_a_gap(file):
    start = struct.unpack_from("<I", file, 10)[0]
    return file[:10] + struct.pack("<I", start + 512) + file[14:start] + bytes(512) + file[start:]


def on_a_larger_canvas(gif):
    frame = gif.index(struct.pack("<BHHHH", 0x2C, 0, 0, WIDTH, HEIGHT))
    return (
        gif[:6]
        + struct.pack("<HH", 20, 30)
        + gif[10 : frame + 1]
        + struct.pack("<HH", 3, 2)
        + gif[frame + 5 :]
    )


def files():
    frames = {"save_all": True, "append_images": [RGBA.rotate(90)]}
    deep = Image.fromarray(RNG.integers(0, 65536, (HEIGHT, WIDTH), np.uint16))
    deep.save(tiff16 := io.BytesIO(), "TIFF")
    runs = (
        b"".join(bytes([5, row, 0, 4, 1, 2, 3, 4, 4, 9, 0, 0]) for row in range(HEIGHT)) + b"\0\1"
    )
    nibbles = (
        b"".join(bytes([5, row, 0, 4, 0x12, 0x34, 4, 0x9A, 0, 0]) for row in range(HEIGHT))
        + b"\0\1"
    )
    return {
        **{f"{mode}.bmp": saved("BMP", mode) for mode in ("1", "L", "P", "RGB", "RGBA")},
        "two colours.bmp": bmp(1, colors=2),
        "4 bits.bmp": bmp(4, colors=16),
        "555.bmp": bmp(16),
        "565.bmp": bmp(16, 3, masks=(0xF800, 0x7E0, 0x1F)),
        "32 bits.bmp": bmp(32),
        "top down.bmp": bmp(24, height=-HEIGHT),
        "two more bytes.bmp": bmp(24, tail=b"\0\0"),
        "trailer.bmp": bmp(24) + b"trailer",
        "version 5.bmp": bmp(24, header=124),
        "version 5 BGRA.bmp": bmp(32, 3, header=124, masks=(0xFF0000, 0xFF00, 0xFF, 0xFF000000)),
        "version 4 XBGR.bmp": bmp(32, 3, header=108, masks=(0xFF000000, 0xFF0000, 0xFF00, 0)),
        "masks.bmp": bmp(32, 3, masks=(0xFF0000, 0xFF00, 0xFF)),
        "header of 56.bmp": bmp(32, 3, header=56, masks=(0xFF0000, 0xFF00, 0xFF, 0xFF000000)),
        "gap.bmp": with_a_gap(bmp(8, colors=256)),
        "OS2.bmp": bmp(8, header=12, colors=256),
        "RLE8.bmp": bmp(8, 1, colors=256, data=runs),
        "RLE4.bmp": bmp(4, 2, colors=16, data=nibbles),
        **{f"{mode}.gif": saved("GIF", mode) for mode in ("1", "L", "P", "RGBA")},
        "in order.gif": saved("GIF", "P", interlace=False, comment="x" * 300),
        "animated.gif": saved("GIF", **frames),
        "canvas.gif": on_a_larger_canvas(saved("GIF", "P")),
        "clear canvas.gif": on_a_larger_canvas(saved("GIF", "P", transparency=5)),
        **{
            f"{mode} {lossless=}.webp": saved("WEBP", mode, lossless=lossless)
            for mode in ("RGB", "RGBA")
            for lossless in (False, True)
        },
        "animated.webp": saved("WEBP", "RGBA", **frames),
        **{
            f"{mode}.tif": saved("TIFF", mode)
            for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")
        },
        **{
            f"{packing}.tif": saved("TIFF", compression=packing)
            for packing in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg", "zstd", "lzma")
        },
        "fax.tif": saved("TIFF", "1", compression="group4"),
        "pages.tif": saved("TIFF", **frames),
        "big.tif": saved("TIFF", big_tiff=True),
        "strips.tif": saved("TIFF", compression="tiff_lzw", strip_size=100),
        "16 bits.tif": tiff16.getvalue(),
        **{f"{mode}.pnm": saved("PPM", mode) for mode in ("1", "L", "RGB")},
        **{f"{n} in tiles of {side}.tif": tiled_tiff(n, side) for n in (1, 2) for side in (16, 48)},
        "P1.pnm": pnm(1, 1),
        "no spaces.pnm": b"P1 13 19\n" + bytes(RNG.choice(list(b"01"), 13 * 19).tolist()),
        "starts with a space.pnm": b"P4 13 19\n " + RNG.bytes(2 * HEIGHT - 1),
        **{
            f"P{kind} to {top}.pnm": pnm(kind, top)
            for kind in (2, 3, 5, 6)
            for top in (15, 100, 255, 1023, 65535)
        },
    }


def as_pillow_reads(data, upright=False):
    image = Image.open(io.BytesIO(data))
    image = ImageOps.exif_transpose(image) if upright else image
    if image.mode.startswith("I"):  # convert() would clip these, and Tandem scales them.
        image = Image.fromarray((np.array(image) / 257).round().astype(np.uint8))
    return {"picture": torch.tensor(np.array(image.convert("RGB"))).permute(2, 0, 1)}


def check(checks):
    def written(name, data):
        (checks.folder / name).write_bytes(data)
        return checks.folder / name

    for name, data in files().items():
        # GraphicsMagick makes 8 bits of RGB from the first two its own way. Of 100 levels,
        # some fall on a half, which TurboJPEG rounds up and Pillow to the even side.
        tolerance = 1 if name.endswith(("CMYK.tif", "16 bits.tif", " 100.pnm")) else 0
        checks.expect("picture", written(name, data), as_pillow_reads(data), tolerance)
        if not name.startswith(("animated", "pages")):
            checks.refused("picture", written("half of " + name, data[: len(data) // 2]), "cut off")
    checks.refused("picture", written("real.tif", saved("TIFF", "F")), "real numbers")

    for kind in ("JPEG", "PNG", "WEBP", "TIFF"):
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif.endian = "<>"[orientation % 2]
            exif.update({0x10F: "Camera", 0x112: orientation})
            data = saved(kind, exif=exif)
            path = written(f"orientation {orientation}.{kind}", data)
            checks.expect("picture", path, as_pillow_reads(data))
            checks.expect("upright_picture", path, as_pillow_reads(data, upright=True))

    png = (checks.folder / "orientation 6.PNG").read_bytes()
    start, stop = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    late = png[:start] + png[stop:-12] + png[start:stop] + png[-12:]
    checks.expect(
        "upright_picture", written("late EXIF.png", late), as_pillow_reads(late, upright=True)
    )
