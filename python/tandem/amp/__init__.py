"""Mixed precision."""

from typing import Any

from tandem._missing import missing_from
from tandem.amp.autocast_mode import autocast as autocast


def __getattr__(name: str) -> Any:
    from tandem.amp.grad_scaler import GradScaler  # It would make `import tandem` load optim.

    return GradScaler if name == "GradScaler" else missing_from(__name__)(name)
