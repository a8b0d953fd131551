"""Attention, and the transformer of Vaswani et al. (2017)."""

import copy
from typing import Any

from tandem import _C, Tensor, is_autocast_enabled
from tandem.nn import functional as F
from tandem.nn import init
from tandem.nn.modules.container import ModuleList
from tandem.nn.modules.normalization import LayerNorm
from tandem.nn.modules.stateless import GELU, Dropout, ReLU
from tandem.nn.modules.utils import Layer
from tandem.nn.modules.weighted import Linear


class MultiheadAttention(Layer, file="activation"):
    """Attention with several heads, and its projections. It returns the output and the weights."""

    def __init__(self, embed_dim: int, num_heads: int, dropout: float = 0.0, bias: bool = True,
                 add_bias_kv: bool = False, add_zero_attn: bool = False, kdim: Any = None,
                 vdim: Any = None, batch_first: bool = False, device: Any = None,
                 dtype: Any = None):  # fmt: skip
        kdim, vdim, head_dim = kdim or embed_dim, vdim or embed_dim, embed_dim // num_heads
        arguments, e, same = {**locals()}, head_dim * num_heads, kdim == vdim == embed_dim
        if e != embed_dim:
            raise AssertionError(f"embed_dim {embed_dim} must be a multiple of {num_heads} heads")
        sizes, extra = {"q": e, "k": kdim, "v": vdim}, add_bias_kv and (1, 1, e)
        shapes: Any = {f"{x}_proj_weight": not same and (e, n) for x, n in sizes.items()}
        shapes |= {"in_proj_weight": same and (3 * e, e), "in_proj_bias": bias and (3 * e,)}
        self._keep(arguments, **shapes, bias_k=extra, bias_v=extra)
        self.out_proj = Linear(e, e, bias, device, dtype)
        self._qkv_same_embed_dim = same
        del self.bias, self.add_bias_kv  # Initialisers take a `bias` for a tensor.
        if bias:
            init.zeros_(self.out_proj.bias)

    def _reset_parameters(self) -> None:
        for x in self.parameters(recurse=False):
            (init.zeros_, init.xavier_uniform_, init.xavier_normal_)[x.dim() - 1](x)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, key_padding_mask: Any = None,
                need_weights: bool = True, attn_mask: Any = None, average_attn_weights: bool = True,
                is_causal: bool = False) -> Any:  # fmt: skip
        return F.multi_head_attention_forward(
            query, key, value, self.embed_dim, self.num_heads, self.in_proj_weight,
            self.in_proj_bias, self.bias_k, self.bias_v, self.add_zero_attn, self.dropout,
            self.out_proj.weight, self.out_proj.bias, self.training, key_padding_mask, need_weights,
            attn_mask, not self._qkv_same_embed_dim, self.q_proj_weight, self.k_proj_weight,
            self.v_proj_weight, average_attn_weights=average_attn_weights, is_causal=is_causal,
            batch_first=self.batch_first)  # fmt: skip


class _Block(Layer):
    def __init__(self, d_model: int, nhead: int, dim_feedforward: int = 2048, dropout: float = 0.1,
                 activation: Any = F.relu, layer_norm_eps: float = 1e-5, batch_first: bool = False,
                 norm_first: bool = False, bias: bool = True, device: Any = None,
                 dtype: Any = None):  # fmt: skip
        self._keep({"norm_first": norm_first, "activation_relu_or_gelu": 0})  # PyTorch reads that.
        usual: Any = {"bias": bias, "device": device, "dtype": dtype}
        options = {"dropout": dropout, "batch_first": batch_first, **usual}
        self._modules |= {x: MultiheadAttention(d_model, nhead, **options) for x in self._attends}
        self.linear1, self.dropout = Linear(d_model, dim_feedforward, **usual), Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **usual)
        branches = range(1, len(self._attends) + 2)
        self._modules |= {f"norm{i}": LayerNorm(d_model, layer_norm_eps, **usual) for i in branches}
        self._modules |= {f"dropout{i}": Dropout(dropout) for i in branches}
        self.activation = getattr(F, activation) if isinstance(activation, str) else activation

    def _residual(self, x: Tensor, norm: Any, branch: Any, *args: Any) -> Any:
        return x + branch(norm(x), *args) if self.norm_first else norm(x + branch(x, *args))

    def _sa_block(self, x: Tensor, mask: Any, padding: Any, is_causal: Any = False) -> Any:
        output, _ = self.self_attn(x, x, x, padding, False, mask, is_causal=bool(is_causal))
        return self.dropout1(output)

    def _mha_block(self, x: Tensor, mem: Any, mask: Any, padding: Any, causal: bool = False) -> Any:
        output, _ = self.multihead_attn(x, mem, mem, padding, False, mask, is_causal=causal)
        return self.dropout2(output)

    def _ff_block(self, x: Tensor) -> Any:
        last = getattr(self, f"dropout{len(self._attends) + 1}")
        return last(self.linear2(self.dropout(self.activation(self.linear1(x)))))


class TransformerEncoderLayer(_Block):
    """Self-attention and a feed-forward network, each with a residual connection."""

    _attends = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Any = None, src_key_padding_mask: Any = None,
                is_causal: Any = False) -> Any:  # fmt: skip
        masks = src_mask, src_key_padding_mask, is_causal
        x = self._residual(src, self.norm1, self._sa_block, *masks)
        return self._residual(x, self.norm2, self._ff_block)


class TransformerDecoderLayer(_Block):
    """An encoder layer that also attends to `memory`."""

    _attends = ("self_attn", "multihead_attn")

    def forward(self, tgt: Tensor, memory: Tensor, tgt_mask: Any = None, memory_mask: Any = None,
                tgt_key_padding_mask: Any = None, memory_key_padding_mask: Any = None,
                tgt_is_causal: Any = False, memory_is_causal: bool = False) -> Any:  # fmt: skip
        masks = tgt_mask, tgt_key_padding_mask, tgt_is_causal
        x = self._residual(tgt, self.norm1, self._sa_block, *masks)
        masks = memory_mask, memory_key_padding_mask, memory_is_causal
        x = self._residual(x, self.norm2, self._mha_block, memory, *masks)
        return self._residual(x, self.norm3, self._ff_block)


class TransformerEncoder(Layer):
    """Copies of `encoder_layer`, then `norm`."""

    def __init__(self, encoder_layer: Any, num_layers: int, norm: Any = None,
                 enable_nested_tensor: bool = True, mask_check: bool = True):  # fmt: skip
        layers = ModuleList(copy.deepcopy(encoder_layer) for _ in range(num_layers))
        self._keep({"layers": layers, "num_layers": num_layers, "norm": norm})
        self.use_nested_tensor, self.mask_check = enable_nested_tensor, mask_check

    def _skips_padding(self, src: Tensor) -> bool:
        """Whether PyTorch would take its path for inference, which leaves zeros in the padding."""
        first = self.layers[0]
        if not (self.use_nested_tensor and isinstance(first, TransformerEncoderLayer)):
            return False
        attention, activation = first.self_attn, first.activation
        learns = _C.is_grad_enabled() and any(x.requires_grad for x in (src, *first.parameters()))
        suits = attention.batch_first and attention.num_heads % 2 == 0 and src.dim() == 3
        suits &= activation in (F.relu, F.gelu) or isinstance(activation, ReLU | GELU)
        suits &= attention.in_proj_bias is not None and not is_autocast_enabled()
        return suits and not (first.training or first.norm_first or learns)

    def forward(self, src: Tensor, mask: Any = None, src_key_padding_mask: Any = None,
                is_causal: Any = None) -> Any:  # fmt: skip
        skips = mask is None and src_key_padding_mask is not None and self._skips_padding(src)
        for layer in self.layers:
            src = layer(src, mask, src_key_padding_mask=src_key_padding_mask, is_causal=is_causal)
        if skips:
            padding = src_key_padding_mask.bool()
            is_at_ends = (padding[:, 1:] >= padding[:, :-1]).all()
            src = src.masked_fill((padding & is_at_ends).unsqueeze(-1), 0)
        return src if self.norm is None else self.norm(src)


class TransformerDecoder(Layer):
    """Copies of `decoder_layer`, then `norm`. It takes the arguments of its layers."""

    def __init__(self, decoder_layer: Any, num_layers: int, norm: Any = None):
        layers = ModuleList(copy.deepcopy(decoder_layer) for _ in range(num_layers))
        self._keep({"layers": layers, "num_layers": num_layers, "norm": norm})

    def forward(self, tgt: Tensor, *args: Any, **kwargs: Any) -> Any:
        for layer in self.layers:
            tgt = layer(tgt, *args, **kwargs)
        return tgt if self.norm is None else self.norm(tgt)


class Transformer(Layer):
    """An encoder and a decoder."""

    generate_square_subsequent_mask = staticmethod(_C._causal_mask)

    def __init__(self, d_model: int = 512, nhead: int = 8, num_encoder_layers: int = 6,
                 num_decoder_layers: int = 6, dim_feedforward: int = 2048, dropout: float = 0.1,
                 activation: Any = F.relu, custom_encoder: Any = None, custom_decoder: Any = None,
                 layer_norm_eps: float = 1e-5, batch_first: bool = False, norm_first: bool = False,
                 bias: bool = True, device: Any = None, dtype: Any = None):  # fmt: skip
        self._keep({"d_model": d_model, "nhead": nhead, "batch_first": batch_first})
        block: Any = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps
        block += batch_first, norm_first, bias, device, dtype
        a, b = (LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype) for _ in range(2))
        encoder, decoder = TransformerEncoderLayer(*block), TransformerDecoderLayer(*block)
        self.encoder = custom_encoder or TransformerEncoder(encoder, num_encoder_layers, a)
        self.decoder = custom_decoder or TransformerDecoder(decoder, num_decoder_layers, b)
        for matrix in (parameter for parameter in self.parameters() if parameter.dim() > 1):
            init.xavier_uniform_(matrix)

    def forward(self, src: Tensor, tgt: Tensor, src_mask: Any = None, tgt_mask: Any = None,
                memory_mask: Any = None, src_key_padding_mask: Any = None,
                tgt_key_padding_mask: Any = None, memory_key_padding_mask: Any = None,
                src_is_causal: Any = None, tgt_is_causal: Any = None,
                memory_is_causal: bool = False) -> Any:  # fmt: skip
        memory = self.encoder(src, src_mask, src_key_padding_mask, src_is_causal)
        masks = tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask
        return self.decoder(tgt, memory, *masks, tgt_is_causal, memory_is_causal)
