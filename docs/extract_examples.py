"""Prints the C++ of the manual's pages, for examples_test.cc to include.

A cpp block that includes tandem.h or defines a function goes into a namespace, and any other into
a method of a Scene. So does each code span in a table's column "Tandem", and those are also run.
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

BLOCK = re.compile(r"^( *)```cpp\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def table_spans(text: str) -> Iterator[tuple[int, str]]:
    in_table = False
    for number, line in enumerate(text.splitlines(), 1):
        if line.endswith("| Tandem |") or not line.startswith("|"):
            in_table = line.startswith("|")
        elif in_table:
            for span in re.findall(r"`([^`]*)`", line.split("|")[-2]):
                yield number, span


def definitions(page: Path) -> Iterator[str]:
    text = page.read_text()
    name = page.stem.lower()
    for block in BLOCK.finditer(text):
        number = text.count("\n", 0, block.start(2)) + 1
        code = textwrap.dedent(block[2])
        body = f'\n#line {number} "{page}"\n' + code.replace('#include "tandem.h"', "")
        if '#include "tandem.h"' in code or re.match(r"Tensor \w+\(.*\) \{", code):
            yield f"namespace {name}_{number} {{{body}}}"
        else:
            yield f"struct Block_{name}_{number} : Scene {{ void run() {{{body}}} }};"
    for index, (number, span) in enumerate(table_spans(text)):
        yield (
            f"struct Cell_{name}_{index} : Scene {{ void run() {{"
            f'\n#line {number} "{page}"\n{span}; }} }};\n'
            f'const bool kListed_{name}_{index} = list<Cell_{name}_{index}>("{page}:{number}");'
        )


if __name__ == "__main__":
    print("// NOLINTBEGIN")
    for argument in sys.argv[1:]:
        print(*definitions(Path(argument)), sep="\n")
    print("// NOLINTEND")
