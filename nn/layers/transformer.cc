#include "nn/transformer.h"

#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "nn/activations.h"
#include "nn/init.h"

namespace tandem::nn {
namespace {

MultiheadAttention attention(int64_t d_model, int64_t nhead,
                             const TransformerLayerOptions& options) {
  return {d_model,
          nhead,
          {.dropout = options.dropout,
           .bias = options.bias,
           .batch_first = options.batch_first,
           .device = options.device,
           .dtype = options.dtype}};
}

LinearOptions linear_options(const TransformerLayerOptions& options) {
  return {options.bias, options.device, options.dtype};
}

LayerNorm norm_of(int64_t d_model, const TransformerLayerOptions& options) {
  return LayerNorm({d_model}, {.eps = options.layer_norm_eps,
                               .bias = options.bias,
                               .device = options.device,
                               .dtype = options.dtype});
}

// Adds a branch to `x`, and normalises before or after.
template <class Branch>
Tensor residual(const Tensor& x, const LayerNorm& norm, const Dropout& dropout,
                bool norm_first, const Branch& branch) {
  return norm_first ? x + dropout(branch(norm(x)))
                    : norm(x + dropout(branch(x)));
}

// The branch in which `x` attends to `memory`, or to itself without one.
auto attending(const MultiheadAttention& attention, const Tensor& memory,
               const Tensor& mask, const Tensor& padding, bool is_causal) {
  return
      [&attention, memory,
       call = MultiheadAttentionCall{.key_padding_mask = padding,
                                     .need_weights = false,
                                     .attn_mask = mask,
                                     .is_causal = is_causal}](const Tensor& x) {
        const Tensor& source = memory.defined() ? memory : x;
        return attention(x, source, source, call).output;
      };
}

template <class L>
auto feeding_forward(const L& layer, TransformerActivation activation) {
  return [&layer, activation](const Tensor& x) {
    const Tensor wide = layer.linear1(x);
    return layer.linear2(layer.dropout(
        activation == TransformerActivation::kGELU ? gelu(wide) : wide.relu()));
  };
}

template <class Stack, class L>
Stack stack_of(int64_t count, const TransformerOptions& all) {
  const TransformerLayerOptions options{all.dim_feedforward,
                                        all.dropout,
                                        all.activation,
                                        all.layer_norm_eps,
                                        all.batch_first,
                                        all.norm_first,
                                        all.bias,
                                        all.device,
                                        all.dtype};
  return Stack(L(all.d_model, all.nhead, options), count,
               norm_of(all.d_model, options));
}

}  // namespace

TransformerEncoderLayer::TransformerEncoderLayer(
    int64_t d_model, int64_t nhead, const TransformerLayerOptions& options)
    : self_attn(add_module("self_attn", attention(d_model, nhead, options))),
      linear1(add_module("linear1", Linear(d_model, options.dim_feedforward,
                                           linear_options(options)))),
      dropout(add_module("dropout", Dropout(options.dropout))),
      linear2(add_module("linear2", Linear(options.dim_feedforward, d_model,
                                           linear_options(options)))),
      norm1(add_module("norm1", norm_of(d_model, options))),
      norm2(add_module("norm2", norm_of(d_model, options))),
      dropout1(add_module("dropout1", Dropout(options.dropout))),
      dropout2(add_module("dropout2", Dropout(options.dropout))),
      options_(options) {
  set_constructor<TransformerEncoderLayer>(d_model, nhead, options);
}

Tensor TransformerEncoderLayer::forward(const Tensor& src,
                                        const EncoderMasks& masks) const {
  const bool first = options_.norm_first;
  const Tensor x =
      residual(src, norm1, dropout1, first,
               attending(self_attn, {}, masks.src_mask,
                         masks.src_key_padding_mask, masks.is_causal));
  return residual(x, norm2, dropout2, first,
                  feeding_forward(*this, options_.activation));
}

TransformerDecoderLayer::TransformerDecoderLayer(
    int64_t d_model, int64_t nhead, const TransformerLayerOptions& options)
    : self_attn(add_module("self_attn", attention(d_model, nhead, options))),
      multihead_attn(
          add_module("multihead_attn", attention(d_model, nhead, options))),
      linear1(add_module("linear1", Linear(d_model, options.dim_feedforward,
                                           linear_options(options)))),
      dropout(add_module("dropout", Dropout(options.dropout))),
      linear2(add_module("linear2", Linear(options.dim_feedforward, d_model,
                                           linear_options(options)))),
      norm1(add_module("norm1", norm_of(d_model, options))),
      norm2(add_module("norm2", norm_of(d_model, options))),
      norm3(add_module("norm3", norm_of(d_model, options))),
      dropout1(add_module("dropout1", Dropout(options.dropout))),
      dropout2(add_module("dropout2", Dropout(options.dropout))),
      dropout3(add_module("dropout3", Dropout(options.dropout))),
      options_(options) {
  set_constructor<TransformerDecoderLayer>(d_model, nhead, options);
}

Tensor TransformerDecoderLayer::forward(const Tensor& tgt, const Tensor& memory,
                                        const DecoderMasks& masks) const {
  if (!memory.defined()) {
    fail("TransformerDecoderLayer: \"memory\" is undefined");
  }
  const bool first = options_.norm_first;
  Tensor x =
      residual(tgt, norm1, dropout1, first,
               attending(self_attn, {}, masks.tgt_mask,
                         masks.tgt_key_padding_mask, masks.tgt_is_causal));
  x = residual(
      x, norm2, dropout2, first,
      attending(multihead_attn, memory, masks.memory_mask,
                masks.memory_key_padding_mask, masks.memory_is_causal));
  return residual(x, norm3, dropout3, first,
                  feeding_forward(*this, options_.activation));
}

Tensor TransformerEncoder::forward(const Tensor& src,
                                   const EncoderStackMasks& masks) const {
  Tensor x = src;
  for (const TransformerEncoderLayer& layer : layers) {
    x = layer(x, {masks.mask, masks.src_key_padding_mask, masks.is_causal});
  }
  return norm != nullptr ? (*norm)(x) : x;
}

Tensor TransformerDecoder::forward(const Tensor& tgt, const Tensor& memory,
                                   const DecoderMasks& masks) const {
  Tensor x = tgt;
  for (const TransformerDecoderLayer& layer : layers) {
    x = layer(x, memory, masks);
  }
  return norm != nullptr ? (*norm)(x) : x;
}

Transformer::Transformer(const TransformerOptions& options)
    : encoder(add_module("encoder",
                         stack_of<TransformerEncoder, TransformerEncoderLayer>(
                             options.num_encoder_layers, options))),
      decoder(add_module("decoder",
                         stack_of<TransformerDecoder, TransformerDecoderLayer>(
                             options.num_decoder_layers, options))) {
  for (const Tensor& parameter : parameters()) {
    if (parameter.dim() > 1) {
      init::xavier_uniform_(parameter);
    }
  }
  set_constructor<Transformer>(options);
}

Tensor Transformer::forward(const Tensor& src, const Tensor& tgt,
                            const TransformerMasks& masks) const {
  const Tensor memory = encoder(
      src, {masks.src_mask, masks.src_key_padding_mask, masks.src_is_causal});
  return decoder(tgt, memory,
                 {masks.tgt_mask, masks.memory_mask, masks.tgt_key_padding_mask,
                  masks.memory_key_padding_mask, masks.tgt_is_causal,
                  masks.memory_is_causal});
}

}  // namespace tandem::nn
