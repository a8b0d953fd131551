"""Fits a line, as a user's first program would. It is typed, for mypy to check."""

import numpy as np
import tandem
from tandem import Tensor, nn


class Line(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(1, 1)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.layer(x)
        return y


x = tandem.from_numpy(np.linspace(-1, 1, 64, dtype=np.float32)).unsqueeze(1)
model = Line()
optimizer = tandem.optim.SGD(model.parameters(), lr=0.3)
for _ in range(100):
    optimizer.zero_grad()
    nn.functional.mse_loss(model(x), 3 * x + 1).backward()
    optimizer.step()

# These reach oneDNN, OpenMP and the unwinding of a C++ exception.
assert nn.functional.conv2d(tandem.ones(8, 32, 32, 32), tandem.ones(32, 32, 5, 5)).mean() == 800
try:
    model(tandem.ones(4, 2))
except RuntimeError as error:
    print(error)
print(f"trained: {model.layer.weight.item():.1f}")
