// Recurrent layers over whole sequences. They are fused in an eager program
// too.
//
//   nn::LSTM lstm(32, 64, {.num_layers = 2});
//   auto [output, h, c] = lstm(x);
//   output = lstm(next, {h.detach(), c.detach()}).output;
//
// The input is [L, N, in], or [N, L, in] with batch_first, or [L, in]. A state
// is [layers * directions, N, hidden] in either case, and zeros if it is left
// out. `dropout` acts between layers. For a weight, call
// get_parameter("weight_ih_l0").
#pragma once

#include <cstdint>

#include "nn/recurrent_cells.h"

namespace tandem {
namespace nn {

struct RNNOptions {
  int64_t num_layers = 1;
  RNNNonlinearity nonlinearity = RNNNonlinearity::kTanh;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

struct GRUOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

struct LSTMOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  int64_t proj_size = 0;  // If not 0, h is projected to this size.
};

struct RNNOutput {
  Tensor output, h;
};

struct LSTMOutput {
  Tensor output, h, c;
};

}  // namespace nn

namespace internal {

class Recurrent : public nn::Module {
 protected:
  Recurrent(Recurrence kind, int64_t input_size, int64_t hidden_size,
            const nn::LSTMOptions& options);
  nn::LSTMOutput run(const Tensor& input, const nn::LSTMState& state) const;

 private:
  bool looks_tensors_up() const override { return true; }
  int64_t directions() const { return options_.bidirectional ? 2 : 1; }
  int64_t output_size() const {
    return options_.proj_size > 0 ? options_.proj_size : hidden_size_;
  }
  nn::LSTMState checked_state(const Tensor& input,
                              const nn::LSTMState& state) const;

  Recurrence kind_;
  int64_t input_size_, hidden_size_;
  nn::LSTMOptions options_;
};

}  // namespace internal

namespace nn {

class RNN : public internal::Recurrent {
 public:
  RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
  RNNOutput forward(const Tensor& input, const Tensor& h = {}) const;
  RNNOutput operator()(const Tensor& input, const Tensor& h = {}) const {
    return forward(input, h);
  }
};

class GRU : public internal::Recurrent {
 public:
  GRU(int64_t input_size, int64_t hidden_size, const GRUOptions& options = {});
  RNNOutput forward(const Tensor& input, const Tensor& h = {}) const;
  RNNOutput operator()(const Tensor& input, const Tensor& h = {}) const {
    return forward(input, h);
  }
};

class LSTM : public internal::Recurrent {
 public:
  LSTM(int64_t input_size, int64_t hidden_size,
       const LSTMOptions& options = {});
  LSTMOutput forward(const Tensor& input, const LSTMState& state = {}) const {
    return run(input, state);
  }
  LSTMOutput operator()(const Tensor& input,
                        const LSTMState& state = {}) const {
    return forward(input, state);
  }
};

}  // namespace nn
}  // namespace tandem
