"""The rows of the table of ops whose names begin with `special_`."""

import tandem._C as _C
from tandem._missing import missing_from

globals().update(
    {
        name.removeprefix("special_"): op
        for name, op in vars(_C).items()
        if name.startswith("special_")
    }
)
__getattr__ = missing_from(__name__)
