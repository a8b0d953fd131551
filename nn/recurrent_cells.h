// One step of a recurrent network, for a loop of your own. The input is [N, in]
// or [in], and a state that is left out is zeros. See recurrent.h for whole
// sequences.
#pragma once

#include <cstdint>

#include "nn/module.h"

namespace tandem {
namespace nn {

enum class RNNNonlinearity { kTanh, kReLU };

struct LSTMState {
  Tensor h, c;
};

struct CellOptions {
  bool bias = true;
};

struct RNNCellOptions {
  bool bias = true;
  RNNNonlinearity nonlinearity = RNNNonlinearity::kTanh;
};

}  // namespace nn

namespace internal {

enum class Recurrence { kTanh, kReLU, kGRU, kLSTM };

class Cell : public nn::Module {
 public:
  Tensor weight_ih, weight_hh, bias_ih, bias_hh;

 protected:
  Cell(Recurrence kind, int64_t input_size, int64_t hidden_size, bool bias);
  nn::LSTMState step(const Tensor& input, const nn::LSTMState& state) const;

 private:
  Recurrence kind_;
};

}  // namespace internal

namespace nn {

class RNNCell : public internal::Cell {
 public:
  RNNCell(int64_t input_size, int64_t hidden_size, RNNCellOptions options = {});
  Tensor forward(const Tensor& input, const Tensor& h = {}) const {
    return step(input, {h}).h;
  }
  Tensor operator()(const Tensor& input, const Tensor& h = {}) const {
    return forward(input, h);
  }
};

class GRUCell : public internal::Cell {
 public:
  GRUCell(int64_t input_size, int64_t hidden_size, CellOptions options = {});
  Tensor forward(const Tensor& input, const Tensor& h = {}) const {
    return step(input, {h}).h;
  }
  Tensor operator()(const Tensor& input, const Tensor& h = {}) const {
    return forward(input, h);
  }
};

class LSTMCell : public internal::Cell {
 public:
  LSTMCell(int64_t input_size, int64_t hidden_size, CellOptions options = {});
  LSTMState forward(const Tensor& input, const LSTMState& state = {}) const {
    return step(input, state);
  }
  LSTMState operator()(const Tensor& input, const LSTMState& state = {}) const {
    return forward(input, state);
  }
};

}  // namespace nn
}  // namespace tandem
