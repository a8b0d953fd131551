// What the recurrent cells and layers share: the arithmetic of one step.
#pragma once

#include <cstdint>

#include "nn/recurrent_cells.h"

namespace tandem::internal {

// How many blocks of hidden_size rows each weight has.
int64_t gate_count(Recurrence kind);

struct CellWeights {
  Tensor weight_ih, weight_hh, bias_ih, bias_hh;
  Tensor weight_hr;  // Of an LSTM with a projection.
};

// Throws unless they fit each other, as set_parameter() does not see to.
void check_weights(const nn::Module& module, Recurrence kind,
                   const CellWeights& weights, int64_t hidden_size);

// The input's share of the gates, which all steps can compute at once.
Tensor gates_from_input(Recurrence kind, const CellWeights& weights,
                        const Tensor& input);

// The next state. Only an LSTM has `c`.
nn::LSTMState advance(Recurrence kind, const CellWeights& weights,
                      const Tensor& from_input, const nn::LSTMState& state);

// `given`, which must have `shape` and the type of `input`, or else zeros.
Tensor state_or_zeros(const nn::Module& module, const char* name,
                      const Tensor& given, const Shape& shape,
                      const Tensor& input);

}  // namespace tandem::internal
