// The transformer's layers (Vaswani et al., 2017), as in torch.nn.
//
//   nn::TransformerEncoder encoder(nn::TransformerEncoderLayer(256, 4), 6);
//   Tensor y = encoder(x, {.is_causal = true});
//
// Sequences and masks are as in multihead_attention.h.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "autograd/op_tools.h"
#include "nn/dropout.h"
#include "nn/module_list.h"
#include "nn/multihead_attention.h"
#include "nn/normalization.h"

namespace tandem {
namespace nn {

enum class TransformerActivation { kReLU, kGELU };

struct TransformerLayerOptions {
  int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  TransformerActivation activation = TransformerActivation::kReLU;
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;  // Normalises a branch's input, and not the sum.
  bool bias = true;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

struct EncoderMasks {
  Tensor src_mask, src_key_padding_mask;
  bool is_causal = false;
};

struct EncoderStackMasks {
  Tensor mask, src_key_padding_mask;
  bool is_causal = false;
};

struct DecoderMasks {
  Tensor tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask;
  bool tgt_is_causal = false;
  bool memory_is_causal = false;
};

class TransformerEncoderLayer : public Layer {
 public:
  TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                          const TransformerLayerOptions& options = {});

  Tensor forward(const Tensor& src) const override { return forward(src, {}); }
  Tensor forward(const Tensor& src, const EncoderMasks& masks) const;
  using Layer::operator();
  Tensor operator()(const Tensor& src, const EncoderMasks& masks) const {
    return call_with_hooks(src,
                           [&](const Tensor& x) { return forward(x, masks); });
  }

  MultiheadAttention& self_attn;
  Linear& linear1;
  Dropout& dropout;
  Linear& linear2;
  LayerNorm &norm1, &norm2;
  Dropout &dropout1, &dropout2;

 private:
  TransformerLayerOptions options_;
};

class TransformerDecoderLayer : public Module {
 public:
  TransformerDecoderLayer(int64_t d_model, int64_t nhead,
                          const TransformerLayerOptions& options = {});

  Tensor forward(const Tensor& tgt, const Tensor& memory,
                 const DecoderMasks& masks = {}) const;
  Tensor operator()(const Tensor& tgt, const Tensor& memory,
                    const DecoderMasks& masks = {}) const {
    return forward(tgt, memory, masks);
  }

  MultiheadAttention &self_attn, &multihead_attn;
  Linear& linear1;
  Dropout& dropout;
  Linear& linear2;
  LayerNorm &norm1, &norm2, &norm3;
  Dropout &dropout1, &dropout2, &dropout3;

 private:
  TransformerLayerOptions options_;
};

}  // namespace nn

namespace internal {

struct NoLayers {};  // Selects the constructor that clone() starts from.

// The base of the encoder and decoder: clones of a layer, and an optional norm.
template <class Base, class L>
class LayerStack : public Base {
 public:
  nn::ModuleList<L>& layers = this->add_module("layers", nn::ModuleList<L>());
  nn::LayerNorm* norm = nullptr;

 protected:
  void fill(const L& layer, int64_t count, std::optional<nn::LayerNorm> last) {
    if (count < 0) {
      fail("Transformer: the number of layers must not be negative, but is ",
           count);
    }
    for (int64_t i = 0; i < count; ++i) {
      layers.append(nn::clone(layer));
    }
    if (last) {
      norm = &this->add_module("norm", std::move(*last));
    }
  }

 private:
  void catch_up_with(const nn::Module& original) override {
    const nn::LayerNorm* last = static_cast<const LayerStack&>(original).norm;
    if (last != nullptr && norm == nullptr) {
      norm = &this->add_module("norm", construct_like<nn::LayerNorm>(*last));
    }
  }
};

}  // namespace internal

namespace nn {

class TransformerEncoder
    : public internal::LayerStack<Layer, TransformerEncoderLayer> {
 public:
  TransformerEncoder(const TransformerEncoderLayer& layer, int64_t num_layers,
                     std::optional<LayerNorm> last_norm = {})
      : TransformerEncoder(internal::NoLayers{}) {
    fill(layer, num_layers, std::move(last_norm));
  }
  explicit TransformerEncoder(internal::NoLayers none) {
    set_constructor<TransformerEncoder>(none);
  }

  Tensor forward(const Tensor& src) const override { return forward(src, {}); }
  Tensor forward(const Tensor& src, const EncoderStackMasks& masks) const;
  using Layer::operator();
  Tensor operator()(const Tensor& src, const EncoderStackMasks& masks) const {
    return call_with_hooks(src,
                           [&](const Tensor& x) { return forward(x, masks); });
  }
};

class TransformerDecoder
    : public internal::LayerStack<Module, TransformerDecoderLayer> {
 public:
  TransformerDecoder(const TransformerDecoderLayer& layer, int64_t num_layers,
                     std::optional<LayerNorm> last_norm = {})
      : TransformerDecoder(internal::NoLayers{}) {
    fill(layer, num_layers, std::move(last_norm));
  }
  explicit TransformerDecoder(internal::NoLayers none) {
    set_constructor<TransformerDecoder>(none);
  }

  Tensor forward(const Tensor& tgt, const Tensor& memory,
                 const DecoderMasks& masks = {}) const;
  Tensor operator()(const Tensor& tgt, const Tensor& memory,
                    const DecoderMasks& masks = {}) const {
    return forward(tgt, memory, masks);
  }
};

struct TransformerOptions {
  int64_t d_model = 512;
  int64_t nhead = 8;
  int64_t num_encoder_layers = 6;
  int64_t num_decoder_layers = 6;
  int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  TransformerActivation activation = TransformerActivation::kReLU;
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;
  bool bias = true;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

struct TransformerMasks {
  Tensor src_mask, tgt_mask, memory_mask;
  Tensor src_key_padding_mask, tgt_key_padding_mask, memory_key_padding_mask;
  bool src_is_causal = false;
  bool tgt_is_causal = false;
  bool memory_is_causal = false;
};

class Transformer : public Module {
 public:
  explicit Transformer(const TransformerOptions& options = {});

  Tensor forward(const Tensor& src, const Tensor& tgt,
                 const TransformerMasks& masks = {}) const;
  Tensor operator()(const Tensor& src, const Tensor& tgt,
                    const TransformerMasks& masks = {}) const {
    return forward(src, tgt, masks);
  }

  TransformerEncoder& encoder;
  TransformerDecoder& decoder;
};

}  // namespace nn
}  // namespace tandem
