// Recurrent layers and their cells. They run fused even without compile().
//
//   nn::LSTM lstm(32, 64, {.num_layers = 2});
//   auto [output, h, c] = lstm(x);
//   output = lstm(next, {h.detach(), c.detach()}).output;
//   h = lstm(padded, {}, {.lengths = lengths}).h;
//
// The input is [L, N, in], or [N, L, in] with batch_first, or [L, in]. A state
// is [layers * directions, N, hidden] in either case, and zeros if it is left
// out. `dropout` acts between layers. For a weight, call
// get_parameter("weight_ih_l0").
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "nn/module.h"

namespace tandem {
namespace nn {

enum class RNNNonlinearity { kTanh, kReLU };

struct LSTMState {
  Tensor h, c;
};

struct RNNOptions {
  int64_t num_layers = 1;
  RNNNonlinearity nonlinearity = RNNNonlinearity::kTanh;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

struct GRUOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

struct LSTMOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  int64_t proj_size = 0;  // If not 0, h is projected to this size.
  std::optional<Device> device;
  std::optional<DType> dtype;
};

struct CellOptions {
  bool bias = true;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

struct RNNCellOptions {
  bool bias = true;
  RNNNonlinearity nonlinearity = RNNNonlinearity::kTanh;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

struct RNNOutput {
  Tensor output, h;
};

struct LSTMOutput {
  Tensor output, h, c;
};

struct SequenceOptions {
  // [N] integers from 1 to L: each sequence's own length. The results are those
  // of PyTorch's packed sequence: the padding is not read, the output is zero
  // there, and the final state is that after the sequence's own last step.
  Tensor lengths;
};

// For each layer and direction, `params` has weight_ih, weight_hh, both biases
// if there are any, and the weight_hr of an LSTM with a projection.
RNNOutput rnn_tanh(const Tensor& input, const Tensor& hx, const Tensors& params,
                   bool has_biases, int64_t num_layers, double dropout,
                   bool train, bool bidirectional, bool batch_first,
                   const SequenceOptions& options = {});
RNNOutput rnn_relu(const Tensor& input, const Tensor& hx, const Tensors& params,
                   bool has_biases, int64_t num_layers, double dropout,
                   bool train, bool bidirectional, bool batch_first,
                   const SequenceOptions& options = {});
RNNOutput gru(const Tensor& input, const Tensor& hx, const Tensors& params,
              bool has_biases, int64_t num_layers, double dropout, bool train,
              bool bidirectional, bool batch_first,
              const SequenceOptions& options = {});
LSTMOutput lstm(const Tensor& input, const LSTMState& hx, const Tensors& params,
                bool has_biases, int64_t num_layers, double dropout, bool train,
                bool bidirectional, bool batch_first,
                const SequenceOptions& options = {});

// One step, for a loop of your own. The input is [N, in] or [in].
Tensor rnn_tanh_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih,
                     const Tensor& w_hh, const Tensor& b_ih = {},
                     const Tensor& b_hh = {});
Tensor rnn_relu_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih,
                     const Tensor& w_hh, const Tensor& b_ih = {},
                     const Tensor& b_hh = {});
Tensor gru_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih,
                const Tensor& w_hh, const Tensor& b_ih = {},
                const Tensor& b_hh = {});
LSTMState lstm_cell(const Tensor& input, const LSTMState& hx,
                    const Tensor& w_ih, const Tensor& w_hh,
                    const Tensor& b_ih = {}, const Tensor& b_hh = {});

}  // namespace nn

namespace internal {

// The base of RNN, GRU and LSTM: holds the parameters, and calls `function`.
template <class State, class Output>
class RecurrentBase : public nn::Module {
 public:
  Output forward(const Tensor& input, const State& hx = {},
                 const nn::SequenceOptions& options = {}) const;
  Output operator()(const Tensor& input, const State& hx = {},
                    const nn::SequenceOptions& options = {}) const {
    return forward(input, hx, options);
  }

 protected:
  using Function = Output(const Tensor&, const State&, const Tensors&, bool,
                          int64_t, double, bool, bool, bool,
                          const nn::SequenceOptions&);

  // Each weight has `gates` blocks of `hidden_size` rows.
  RecurrentBase(const char* name, Function* function, int64_t gates,
                int64_t input_size, int64_t hidden_size,
                const nn::LSTMOptions& options);

 private:
  bool looks_tensors_up() const override { return true; }

  Function* function_;
  nn::LSTMOptions options_;
  std::vector<std::string> keys_;  // Of the parameters, in their order.
};

// The base of the cells: holds the parameters, and calls `function`.
template <class State>
class CellBase : public nn::Module {
 public:
  State forward(const Tensor& input, const State& hx = {}) const;
  State operator()(const Tensor& input, const State& hx = {}) const {
    return forward(input, hx);
  }

  Tensor weight_ih, weight_hh, bias_ih, bias_hh;

 protected:
  using Function = State(const Tensor&, const State&, const Tensor&,
                         const Tensor&, const Tensor&, const Tensor&);

  // Each weight has `gates` blocks of `hidden_size` rows.
  CellBase(Function* function, int64_t gates, int64_t input_size,
           int64_t hidden_size, const nn::CellOptions& options,
           bool is_relu = false);

 private:
  Function* function_;
};

}  // namespace internal

namespace nn {

class RNN : public internal::RecurrentBase<Tensor, RNNOutput> {
 public:
  RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
};

class GRU : public internal::RecurrentBase<Tensor, RNNOutput> {
 public:
  GRU(int64_t input_size, int64_t hidden_size, const GRUOptions& options = {});
};

class LSTM : public internal::RecurrentBase<LSTMState, LSTMOutput> {
 public:
  LSTM(int64_t input_size, int64_t hidden_size,
       const LSTMOptions& options = {});
};

class RNNCell : public internal::CellBase<Tensor> {
 public:
  RNNCell(int64_t input_size, int64_t hidden_size, RNNCellOptions options = {});
};

class GRUCell : public internal::CellBase<Tensor> {
 public:
  GRUCell(int64_t input_size, int64_t hidden_size, CellOptions options = {});
};

class LSTMCell : public internal::CellBase<LSTMState> {
 public:
  LSTMCell(int64_t input_size, int64_t hidden_size, CellOptions options = {});
};

}  // namespace nn
}  // namespace tandem
