// The functions of nn/recurrent.h. One layer in one direction is the routine
// kRecurrent, whose composite is a loop over a cell.
#include "nn/recurrent.h"

#include <vector>

#include "autograd/autocast.h"
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/primitives.h"
#include "autograd/tape/tensor_impl.h"
#include "compiler/fusion.h"
#include "nn/dropout.h"
#include "nn/linear.h"
#include "tensor/fail.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal {
namespace {

using nn::linear;
using nn::LSTMState;
using enum RecurrentCell;

// The arithmetic of one step.
struct RecurrentStep {
  // Throws unless the weights fit each other and the input's features.
  void check(const char* op, const Tensor& input) const {
    const auto size = [&](const Tensor& matrix, size_t dim) {
      const Shape& shape = array_of(matrix, op).shape();
      if (shape.size() != 2) {
        fail(op, ": the weights must be matrices, but one is ", shape);
      }
      return shape[dim];
    };
    const int64_t h = size(weight_hh, 1), features = size(weight_ih, 1);
    const int64_t hidden = weight_hr.defined() ? size(weight_hr, 1) : h;
    const int64_t rows = hidden * (cell == kLSTM ? 4 : cell == kGRU ? 3 : 1);
    const auto expect = [&](const char* name, const Tensor& x, Shape shape) {
      if (x.defined() && x.shape() != shape) {
        fail(op, ": ", name, " must be ", shape, ", but is ", x.shape());
      }
    };
    expect("weight_ih", weight_ih, {rows, features});
    expect("weight_hh", weight_hh, {rows, h});
    expect("bias_ih", bias_ih, {rows});
    expect("bias_hh", bias_hh, {rows});
    expect("weight_hr", weight_hr, {h, hidden});
    if (bias_ih.defined() != bias_hh.defined()) {
      fail(op, ": it has only one of bias_ih and bias_hh");
    }
    if (input.size(-1) != features) {
      fail(op, ": input has ", input.size(-1), " features but weight_ih ",
           weight_ih.shape(), " expects ", features);
    }
  }

  // Each of `given`, which must be [leading..., its size], or else zeros.
  LSTMState state_or_zeros(const char* op, const LSTMState& given,
                           const Shape& leading, const Tensor& input) const {
    const auto each = [&](const char* name, const Tensor& x, int64_t size) {
      Shape shape = leading;
      shape.push_back(size);
      if (x.defined() && (x.shape() != shape || (x.dtype() != input.dtype() &&
                                                 !is_autocast_enabled()))) {
        fail(op, ": for input ", input.shape(), ", ", name, " must be ",
             input.dtype(), " ", shape, ", but is ", x.dtype(), " ", x.shape());
      }
      return x.defined() ? x : input.new_zeros(shape);
    };
    return {
        each("h", given.h, weight_hh.size(1)),
        cell == kLSTM ? each("c", given.c, weight_hh.size(0) / 4) : Tensor()};
  }

  // The input's share of the gates, which all steps can compute at once. A GRU
  // scales the state's bias by a gate, and the others only add it.
  Tensor gates_from(const Tensor& input) const {
    return linear(
        input, weight_ih,
        bias_hh.defined() && cell != kGRU ? bias_ih + bias_hh : bias_ih);
  }

  // Returns the next state. Only an LSTM has `c`.
  LSTMState advance(const Tensor& from_input, const LSTMState& state) const {
    if (cell == kGRU) {
      const Tensors x = from_input.chunk(3, -1);
      const Tensors h = linear(state.h, weight_hh, bias_hh).chunk(3, -1);
      const Tensor reset = (x[0] + h[0]).sigmoid();
      const Tensor update = (x[1] + h[1]).sigmoid();
      const Tensor candidate = (x[2] + reset * h[2]).tanh();
      return {candidate + update * (state.h - candidate)};
    }
    const Tensor sum = from_input + linear(state.h, weight_hh);
    if (cell != kLSTM) {
      return {cell == kTanh ? sum.tanh() : sum.relu()};
    }
    const Tensors gates = sum.chunk(4, -1);  // Input, forget, cell and output.
    const Tensor kept = gates[1].sigmoid() * state.c;
    const Tensor c = kept + gates[0].sigmoid() * gates[2].tanh();
    const Tensor h = gates[3].sigmoid() * c.tanh();
    return {weight_hr.defined() ? linear(h, weight_hr) : h, c};
  }

  RecurrentCell cell;
  Tensor weight_ih, weight_hh, bias_ih, bias_hh;
  Tensor weight_hr;  // Of an LSTM with a projection.
};

LSTMState run_cell(const char* op, const RecurrentStep& step,
                   const Tensor& input, const LSTMState& hx) {
  const Shape shape = array_of(input, op).shape();
  if (shape.empty() || shape.size() > 2) {
    fail(op, ": input must be [N, in] or [in], but is ", shape);
  }
  step.check(op, input);
  LSTMState state =
      step.state_or_zeros(op, hx, {shape.begin(), shape.end() - 1}, input);
  fused([&] { state = step.advance(step.gates_from(input), state); });
  return state;
}

// An eager program fuses a sequence in pieces of 32 steps, and then the rest,
// so that all lengths share a few plans. A narrow layer cuts the rest at a
// multiple of 8, which leaves eleven lengths to compile. A wide one spends more
// on passing over its weights for each piece than on compiling, so it has no
// short piece.
std::vector<int64_t> piece_lengths(int64_t length, const Tensor& weight) {
  constexpr int64_t kWideFrom = 1 << 16;
  const bool is_wide = weight.numel() >= kWideFrom;
  const int64_t rest = length % 32;
  std::vector<int64_t> lengths(length / 32, 32);
  if (!is_wide) {
    lengths.insert(lengths.end(), {rest / 8 * 8, rest % 8});
  } else if (rest < 8 && !lengths.empty()) {
    lengths.back() += rest;
  } else {
    lengths.push_back(rest);
  }
  std::erase(lengths, 0);
  return lengths;
}

// Each length of piece needs a plan for each direction, for a sequence's first
// piece and its later ones, with and without grad, and for each batch size.
constexpr int64_t kLoopCompilations = 256;

// Goes through `input` and returns each h. It leaves the last state in `state`.
// Where `running` [L, N, 1] is defined and false, a step changes no state.
Tensor sweep(const RecurrentStep& step, const Tensor& input,
             const Tensor& running, bool reversed, LSTMState& state) {
  const auto in_turn = [reversed](Tensors& items, const auto& replace) {
    for (int64_t i = 0; i < std::ssize(items); ++i) {
      const int64_t place = reversed ? std::ssize(items) - 1 - i : i;
      items[place] = replace(items[place], place);
    }
  };
  const auto run_steps = [&](absl::FunctionRef<Tensor()> make_gates,
                             const Tensor& runs) {
    Tensor output;
    fused<kLoopCompilations>([&] {
      Tensors steps = make_gates().unbind();
      in_turn(steps, [&](const Tensor& from_input, int64_t t) {
        const auto held = [&](const Tensor& next, const Tensor& last) {
          return runs.defined() && next.defined() ? where(runs[t], next, last)
                                                  : next;
        };
        const LSTMState next = step.advance(from_input, state);
        state = {held(next.h, state.h), held(next.c, state.c)};
        return state.h;
      });
      output = stack(steps);
    });
    return output;
  };
  const auto all_gates = [&] { return step.gates_from(input); };
  const std::vector<int64_t> lengths =
      piece_lengths(input.size(0), step.weight_hh);
  if (lengths.size() <= 1 || current_recorder() != nullptr) {
    return run_steps(all_gates, running);
  }
  // A plan depends on the size of each storage that it reads. So a piece gets a
  // copy of its gates, and through the product a copy of its gradient.
  Tensors pieces = all_gates().split(lengths);
  const Tensors runs = running.defined() ? running.split(lengths) : Tensors();
  in_turn(pieces, [&](const Tensor& piece, int64_t i) {
    Tensor gates = piece.clone();
    return run_steps([&] { return gates; },
                     runs.empty() ? Tensor() : runs[i].clone()) *
           1;
  });
  return cat(pieces);
}

// Returns the outputs of kRecurrent.
TensorList run_direction(const char* op, const RecurrentStep& step,
                         const Tensor& input, LSTMState state,
                         const Tensor& lengths, bool reversed) {
  const auto loop = [&]() -> TensorList {
    if (!lengths.defined()) {
      return {sweep(step, input, {}, reversed, state), state.h, state.c};
    }
    const Tensor times = arange(input.size(0), {.device = input.device()});
    const Tensor running = (times.unsqueeze(1) < lengths).unsqueeze(2);
    // The padding is cleared, or else a NaN there would reach the gradients.
    const Tensor all =
        sweep(step, where(running, input, 0), running, reversed, state);
    return {where(running, all, 0), state.h, state.c};
  };
  if (is_autocast_enabled()) {  // Each of the loop's ops has its own precision.
    return loop();
  }
  TensorList inputs{input,          state.h,        state.c,
                    step.weight_ih, step.weight_hh, step.bias_ih,
                    step.bias_hh,   step.weight_hr, lengths};
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                              [](const Tensor& x) { return !x.defined(); }),
               inputs.end());
  const auto attributes = Attributes::of(RecurrentAttributes{
      step.cell, reversed ? 1 : 0, step.bias_ih.defined() ? 1 : 0,
      step.weight_hr.defined() ? 1 : 0, lengths.defined() ? 1 : 0});
  const ResultType h{state.h.shape(), input.dtype()};
  ResultType all = h;
  all.shape.insert(all.shape.begin(), input.size(0));
  return step.cell == kLSTM ? run_routine(op, Op::kRecurrent, inputs,
                                          {all, h, {state.c.shape(), h.dtype}},
                                          attributes, loop)
                            : run_routine(op, Op::kRecurrent, inputs, {all, h},
                                          attributes, loop);
}

// Splits `params` into one step for each layer and direction.
std::vector<RecurrentStep> steps_of(const char* op, RecurrentCell cell,
                                    const Tensors& params, bool has_biases,
                                    int64_t count) {
  const int64_t plain = has_biases ? 4 : 2, each = std::ssize(params) / count;
  const bool projects = cell == kLSTM && each == plain + 1;
  if (each * count != std::ssize(params) || (each != plain && !projects)) {
    fail(op, ": params has ", params.size(), " tensors, but each of the ",
         count, " layers and directions needs ", plain);
  }
  std::vector<RecurrentStep> steps;
  for (auto own = params.begin(); own != params.end(); own += each) {
    steps.push_back({cell, own[0], own[1], has_biases ? own[2] : Tensor(),
                     has_biases ? own[3] : Tensor(),
                     projects ? own[plain] : Tensor()});
  }
  return steps;
}

// Returns int64 lengths on the device of `x` [L, N, in], if there are any.
Tensor checked_lengths(const char* op, const Tensor& lengths, const Tensor& x) {
  if (!lengths.defined()) {
    return {};
  }
  if (x.dim() != 3 || lengths.shape() != Shape{x.size(1)} ||
      is_floating(lengths.dtype())) {
    fail(op, ": lengths must be [N] integers for a batch of N, but is ",
         lengths.dtype(), " ", lengths.shape(), " for steps of ", x[0].shape());
  }
  const Tensor wide = lengths.to(DType::kInt64);
  check_range(array_of(wide), {"lengths: length", 1, x.size(0)});
  return wide.to(x.device());
}

nn::LSTMOutput run_layers(const char* op, RecurrentCell cell,
                          const Tensor& input, const LSTMState& hx,
                          const Tensors& params, bool has_biases,
                          int64_t num_layers, double dropout, bool train,
                          bool bidirectional, bool batch_first,
                          const nn::SequenceOptions& options) {
  const Shape shape = array_of(input, op).shape();
  const bool transposes = batch_first && shape.size() == 3;
  if (shape.size() < 2 || shape.size() > 3 || shape[transposes ? 1 : 0] == 0) {
    fail(op, ": input must be ", batch_first ? "[N, L, in]" : "[L, N, in]",
         " or [L, in], with L above 0, but is ", shape);
  }
  if (num_layers < 1 || num_layers > INT32_MAX ||
      !(dropout >= 0 && dropout <= 1)) {
    fail(op, ": num_layers ", num_layers, " must be positive, and dropout ",
         dropout, " between 0 and 1");
  }
  const int64_t directions = bidirectional ? 2 : 1;
  const int64_t count = num_layers * directions;
  const auto steps = steps_of(op, cell, params, has_biases, count);
  const Shape leading = shape.size() == 3
                            ? Shape{count, shape[transposes ? 0 : 1]}
                            : Shape{count};
  LSTMState first = hx;
  Tensor x = transposes ? input.transpose(0, 1) : input;
  const Tensor lengths = checked_lengths(op, options.lengths, x);
  Tensors last_h, last_c;
  for (int64_t layer = 0; layer < num_layers; ++layer) {
    if (layer > 0 && dropout > 0) {
      x = nn::dropout(x, dropout, train);
    }
    Tensors outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t place = layer * directions + direction;
      const RecurrentStep& step = steps[place];
      step.check(op, x);
      first = step.state_or_zeros(op, first, leading, input);
      const TensorList results = run_direction(
          op, step, x,
          {first.h[place], cell == kLSTM ? first.c[place] : Tensor()}, lengths,
          direction == 1);
      outputs.push_back(results[0]);
      last_h.push_back(results[1]);
      last_c.push_back(cell == kLSTM ? results[2] : Tensor());
    }
    x = outputs.size() == 1 ? outputs[0] : cat(outputs, -1);
  }
  return {transposes ? x.transpose(0, 1) : x, stack(last_h),
          cell == kLSTM ? stack(last_c) : Tensor()};
}

nn::RNNOutput without_c(const nn::LSTMOutput& result) {
  return {result.output, result.h};
}

}  // namespace
}  // namespace tandem::internal

namespace tandem::nn {

using internal::run_cell;
using internal::run_layers;
using internal::without_c;
using enum internal::RecurrentCell;

RNNOutput rnn_tanh(const Tensor& input, const Tensor& hx, const Tensors& params,
                   bool has_biases, int64_t num_layers, double dropout,
                   bool train, bool bidirectional, bool batch_first,
                   const SequenceOptions& options) {
  return without_c(run_layers("rnn_tanh", kTanh, input, {hx}, params,
                              has_biases, num_layers, dropout, train,
                              bidirectional, batch_first, options));
}

Tensor rnn_tanh_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih,
                     const Tensor& w_hh, const Tensor& b_ih,
                     const Tensor& b_hh) {
  return run_cell("rnn_tanh_cell", {kTanh, w_ih, w_hh, b_ih, b_hh}, input, {hx})
      .h;
}

RNNOutput rnn_relu(const Tensor& input, const Tensor& hx, const Tensors& params,
                   bool has_biases, int64_t num_layers, double dropout,
                   bool train, bool bidirectional, bool batch_first,
                   const SequenceOptions& options) {
  return without_c(run_layers("rnn_relu", kReLU, input, {hx}, params,
                              has_biases, num_layers, dropout, train,
                              bidirectional, batch_first, options));
}

Tensor rnn_relu_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih,
                     const Tensor& w_hh, const Tensor& b_ih,
                     const Tensor& b_hh) {
  return run_cell("rnn_relu_cell", {kReLU, w_ih, w_hh, b_ih, b_hh}, input, {hx})
      .h;
}

RNNOutput gru(const Tensor& input, const Tensor& hx, const Tensors& params,
              bool has_biases, int64_t num_layers, double dropout, bool train,
              bool bidirectional, bool batch_first,
              const SequenceOptions& options) {
  return without_c(run_layers("gru", kGRU, input, {hx}, params, has_biases,
                              num_layers, dropout, train, bidirectional,
                              batch_first, options));
}

Tensor gru_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih,
                const Tensor& w_hh, const Tensor& b_ih, const Tensor& b_hh) {
  return run_cell("gru_cell", {kGRU, w_ih, w_hh, b_ih, b_hh}, input, {hx}).h;
}

LSTMOutput lstm(const Tensor& input, const LSTMState& hx, const Tensors& params,
                bool has_biases, int64_t num_layers, double dropout, bool train,
                bool bidirectional, bool batch_first,
                const SequenceOptions& options) {
  return run_layers("lstm", kLSTM, input, hx, params, has_biases, num_layers,
                    dropout, train, bidirectional, batch_first, options);
}

LSTMState lstm_cell(const Tensor& input, const LSTMState& hx,
                    const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih,
                    const Tensor& b_hh) {
  return run_cell("lstm_cell", {kLSTM, w_ih, w_hh, b_ih, b_hh}, input, hx);
}

}  // namespace tandem::nn
