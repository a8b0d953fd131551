"""Recurrent layers and their cells."""

from typing import Any

from tandem import _C, Tensor
from tandem.nn.modules.utils import Layer, variant
from tandem.nn.utils.rnn import PackedSequence


class _Recurrent(Layer):
    @property
    def _shown(self) -> str:
        keys = "proj_size", "num_layers", "bias", "batch_first", "dropout", "bidirectional"
        odd = [key for key in keys if vars(self).get(key) not in (None, key in keys[1:3])]
        return " ".join([":input_size :hidden_size", *odd])

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            _C._default_uniform_(parameter, self.hidden_size)


class RNNBase(_Recurrent):
    """Takes a sequence, plain or packed, and a state. Returns the outputs and the last state."""

    def __init__(self, input_size: int, hidden_size: int, num_layers: int = 1, bias: bool = True,
                 batch_first: bool = False, dropout: float = 0.0, bidirectional: bool = False,
                 proj_size: int = 0, device: Any = None, dtype: Any = None):  # fmt: skip
        arguments, shapes, names = {**locals(), "mode": self.mode}, dict[str, Any](), []
        rows, h, ways = self._gates * hidden_size, proj_size or hidden_size, 1 + bidirectional
        for i in range(num_layers * ways):
            features = input_size if i < ways else h * ways
            own = {"weight_ih": [rows, features], "weight_hh": [rows, h]}
            own |= {"bias_ih": [rows], "bias_hh": [rows]} if bias else {}
            own |= {"weight_hr": [h, hidden_size]} if proj_size else {}
            names.append([f"{key}_l{i // ways}" + "_reverse" * (i % ways) for key in own])
            shapes.update(zip(names[-1], own.values(), strict=True))
        self._keep(arguments, **shapes)
        self._all_weights, self._flat_weights_names = names, list(shapes)

    all_weights = property(lambda m: [[getattr(m, x) for x in xs] for xs in m._all_weights])

    def flatten_parameters(self) -> None:
        """Does nothing: the weights need no layout of their own."""

    def __getstate__(self) -> dict[str, Any]:  # PyTorch wants the list in a pickle.
        weights = [getattr(self, name) for name in self._flat_weights_names]
        return {**super().__getstate__(), "_flat_weights": weights}

    def forward(self, input: Any, hx: Any = None) -> Any:
        packed, lengths, first = isinstance(input, PackedSequence) and input, None, self.batch_first
        if packed:
            (input, lengths), first = _C._pad_packed_sequence(packed), False
        weights = [getattr(self, name) for name in self._flat_weights_names]
        options = self.bias, self.num_layers, self.dropout, self.training, self.bidirectional, first
        output, *last = getattr(_C, f"_{self.mode.lower()}")(input, hx, weights, *options, lengths)
        output = packed._replace(data=_C._pack_like(output, packed)) if packed else output
        return output, tuple(last) if self.mode == "LSTM" else last[0]


class RNN(RNNBase):
    """Layers of h = tanh(input @ weight_ih.T + h @ weight_hh.T + biases), or with "relu"."""

    _gates, mode = 1, ""

    def __init__(self, input_size: int, hidden_size: int, num_layers: int = 1,
                 nonlinearity: str = "tanh", *args: Any, **kwargs: Any):  # fmt: skip
        super().__init__(input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity, self.mode = nonlinearity, f"RNN_{nonlinearity.upper()}"


class RNNCellBase(_Recurrent):
    """One step. It takes an input and a state, and returns the next state."""

    def __init__(self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None,
                 dtype: Any = None):  # fmt: skip
        arguments, rows = {**locals()}, self._gates * hidden_size
        weights = {"weight_ih": [rows, input_size], "weight_hh": [rows, hidden_size]}
        self._keep(arguments, **weights, bias_ih=bias and [rows], bias_hh=bias and [rows])

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        return self._function(input, hx, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)


class RNNCell(RNNCellBase):
    """One step of an RNN."""

    _gates, _function = 1, property(lambda self: getattr(_C, f"_rnn_{self.nonlinearity}_cell"))

    def __init__(self, input_size: int, hidden_size: int, bias: bool = True,
                 nonlinearity: str = "tanh", *args: Any, **kwargs: Any):  # fmt: skip
        super().__init__(input_size, hidden_size, bias, *args, **kwargs)
        self.nonlinearity = nonlinearity


GRU = variant("rnn.GRU", RNNBase, _C._gru, _gates=3, mode="GRU")
LSTM = variant("rnn.LSTM", RNNBase, _C._lstm, _gates=4, mode="LSTM")
GRUCell = variant("rnn.GRUCell", RNNCellBase, _C._gru_cell, _gates=3)
LSTMCell = variant("rnn.LSTMCell", RNNCellBase, _C._lstm_cell, _gates=4)
