#include "nn/recurrent_cells.h"

#include "autograd/autocast.h"
#include "autograd/ops.h"
#include "compiler/run/run_fused.h"
#include "nn/layers/default_init.h"
#include "nn/layers/recurrence.h"
#include "nn/linear.h"
#include "nn/module_access.h"
#include "tensor/fail.h"

namespace tandem {
namespace internal {

int64_t gate_count(Recurrence kind) {
  return kind == Recurrence::kLSTM ? 4 : kind == Recurrence::kGRU ? 3 : 1;
}

void check_weights(const nn::Module& module, Recurrence kind,
                   const CellWeights& weights, int64_t hidden_size) {
  const int64_t rows = gate_count(kind) * hidden_size;
  for (const Tensor* each : {&weights.weight_ih, &weights.weight_hh,
                             &weights.bias_ih, &weights.bias_hh}) {
    if (each->defined() && each->size(0) != rows) {
      fail(ModuleAccess::type_name(module), ": its weights and biases need ",
           rows, " rows, but one is ", each->shape());
    }
  }
  if (weights.bias_ih.defined() != weights.bias_hh.defined()) {
    fail(ModuleAccess::type_name(module),
         ": it has only one of bias_ih and bias_hh");
  }
}

Tensor gates_from_input(Recurrence kind, const CellWeights& weights,
                        const Tensor& input) {
  // A GRU scales the state's bias by a gate. The others only ever add it.
  const bool takes_both = weights.bias_hh.defined() && kind != Recurrence::kGRU;
  return nn::linear(
      input, weights.weight_ih,
      takes_both ? weights.bias_ih + weights.bias_hh : weights.bias_ih);
}

nn::LSTMState advance(Recurrence kind, const CellWeights& weights,
                      const Tensor& from_input, const nn::LSTMState& state) {
  if (kind == Recurrence::kGRU) {
    const Tensors x = from_input.chunk(3, -1);
    const Tensors h =
        nn::linear(state.h, weights.weight_hh, weights.bias_hh).chunk(3, -1);
    const Tensor reset = (x[0] + h[0]).sigmoid();
    const Tensor update = (x[1] + h[1]).sigmoid();
    const Tensor candidate = (x[2] + reset * h[2]).tanh();
    return {candidate + update * (state.h - candidate)};
  }
  const Tensor sum = from_input + nn::linear(state.h, weights.weight_hh);
  if (kind != Recurrence::kLSTM) {
    return {kind == Recurrence::kTanh ? sum.tanh() : sum.relu()};
  }
  const Tensors gates = sum.chunk(4, -1);  // Input, forget, cell and output.
  const Tensor kept = gates[1].sigmoid() * state.c;
  const Tensor c = kept + gates[0].sigmoid() * gates[2].tanh();
  const Tensor h = gates[3].sigmoid() * c.tanh();
  return {weights.weight_hr.defined() ? nn::linear(h, weights.weight_hr) : h,
          c};
}

Tensor state_or_zeros(const nn::Module& module, const char* name,
                      const Tensor& given, const Shape& shape,
                      const Tensor& input) {
  if (!given.defined()) {
    return input.new_zeros(shape);
  }
  if (given.shape() != shape ||
      (given.dtype() != input.dtype() && !is_autocast_enabled())) {
    fail(ModuleAccess::type_name(module), ": for input ", input.shape(), ", ",
         name, " must be ", input.dtype(), " ", shape, ", but is ",
         given.dtype(), " ", given.shape());
  }
  return given;
}

Cell::Cell(Recurrence kind, int64_t input_size, int64_t hidden_size, bool bias)
    : kind_(kind) {
  if (input_size < 1 || hidden_size < 1 || hidden_size > INT32_MAX) {
    fail("recurrent cell: input_size ", input_size, " and hidden_size ",
         hidden_size, " must be positive");
  }
  const int64_t rows = gate_count(kind) * hidden_size;
  add_parameter("weight_ih", &Cell::weight_ih,
                default_init({rows, input_size}, hidden_size));
  add_parameter("weight_hh", &Cell::weight_hh,
                default_init({rows, hidden_size}, hidden_size));
  add_parameter("bias_ih", &Cell::bias_ih,
                bias ? default_init({rows}, hidden_size) : Tensor());
  add_parameter("bias_hh", &Cell::bias_hh,
                bias ? default_init({rows}, hidden_size) : Tensor());
  set_extra_repr(
      concat(input_size, ", ", hidden_size, bias ? "" : ", bias=False",
             kind == Recurrence::kReLU ? ", nonlinearity=relu" : ""));
}

nn::LSTMState Cell::step(const Tensor& input,
                         const nn::LSTMState& state) const {
  check_members();
  return naming_errors(*this, [&] {
    Shape shape = input.shape();
    if (shape.empty() || shape.size() > 2 ||
        shape.back() != weight_ih.size(1)) {
      fail(ModuleAccess::type_name(*this), ": input must be [N, ",
           weight_ih.size(1), "] or [", weight_ih.size(1), "], but is ", shape);
    }
    shape.back() = weight_hh.size(1);
    nn::LSTMState next{state_or_zeros(*this, "h", state.h, shape, input)};
    if (kind_ == Recurrence::kLSTM) {
      next.c = state_or_zeros(*this, "c", state.c, shape, input);
    }
    const CellWeights weights{weight_ih, weight_hh, bias_ih, bias_hh};
    check_weights(*this, kind_, weights, shape.back());
    run_fused([&] {
      next = advance(kind_, weights, gates_from_input(kind_, weights, input),
                     next);
    });
    return next;
  });
}

}  // namespace internal

namespace nn {

using internal::Recurrence;

RNNCell::RNNCell(int64_t input_size, int64_t hidden_size,
                 RNNCellOptions options)
    : Cell(options.nonlinearity == RNNNonlinearity::kTanh ? Recurrence::kTanh
                                                          : Recurrence::kReLU,
           input_size, hidden_size, options.bias) {
  set_constructor<RNNCell>(input_size, hidden_size, options);
}

GRUCell::GRUCell(int64_t input_size, int64_t hidden_size, CellOptions options)
    : Cell(Recurrence::kGRU, input_size, hidden_size, options.bias) {
  set_constructor<GRUCell>(input_size, hidden_size, options);
}

LSTMCell::LSTMCell(int64_t input_size, int64_t hidden_size, CellOptions options)
    : Cell(Recurrence::kLSTM, input_size, hidden_size, options.bias) {
  set_constructor<LSTMCell>(input_size, hidden_size, options);
}

}  // namespace nn
}  // namespace tandem
