#include "nn/recurrent.h"

#include <algorithm>
#include <string>
#include <vector>

#include "autograd/ops.h"
#include "compiler/run/run_fused.h"
#include "nn/dropout.h"
#include "nn/layers/default_init.h"
#include "nn/layers/recurrence.h"
#include "nn/module_access.h"
#include "tensor/fail.h"
#include "tensor/runtime/recorder.h"

namespace tandem {
namespace internal {
namespace {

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

// Each length needs a plan for each direction, for a sequence's first piece and
// its later ones, with and without grad, and for each batch size.
constexpr int64_t kPatience = 256;

// What ends the keys of one layer in one direction.
std::string suffix(int64_t layer, int64_t direction) {
  return concat("_l", layer, direction == 1 ? "_reverse" : "");
}

// Goes through `input` [L, N, in], and leaves the last state in `state`.
Tensor sweep(Recurrence kind, const CellWeights& weights, const Tensor& input,
             bool reverse, nn::LSTMState& state) {
  const auto in_turn = [reverse](Tensors& items, const auto& replace) {
    for (size_t i = 0; i < items.size(); ++i) {
      Tensor& item = items[reverse ? items.size() - 1 - i : i];
      item = replace(item);
    }
  };
  const auto run_steps = [&](absl::FunctionRef<Tensor()> make_gates) {
    Tensor output;
    run_fused<kPatience>([&] {
      Tensors steps = make_gates().unbind();
      in_turn(steps, [&](const Tensor& from_input) {
        state = advance(kind, weights, from_input, state);
        return state.h;
      });
      output = stack(steps);
    });
    return output;
  };
  const auto all_gates = [&] { return gates_from_input(kind, weights, input); };
  const std::vector<int64_t> lengths =
      piece_lengths(input.size(0), weights.weight_hh);
  if (lengths.size() <= 1 || current_recorder() != nullptr) {
    return run_steps(all_gates);
  }
  // A plan depends on the size of each storage that it reads. So a piece gets a
  // copy of its gates, and through the product a copy of its gradient.
  Tensors pieces = all_gates().split(lengths);
  in_turn(pieces, [&](const Tensor& piece) {
    Tensor gates = piece.clone();
    return run_steps([&] { return gates; }) * 1;
  });
  return cat(pieces);
}

}  // namespace

Recurrent::Recurrent(Recurrence kind, int64_t input_size, int64_t hidden_size,
                     const nn::LSTMOptions& options)
    : kind_(kind),
      input_size_(input_size),
      hidden_size_(hidden_size),
      options_(options) {
  const char* name = kind == Recurrence::kLSTM  ? "LSTM"
                     : kind == Recurrence::kGRU ? "GRU"
                                                : "RNN";
  if (std::min({input_size, hidden_size, options.num_layers}) < 1 ||
      hidden_size > INT32_MAX) {
    fail(name, ": input_size ", input_size, ", hidden_size ", hidden_size,
         " and num_layers ", options.num_layers, " must be positive");
  }
  if (options.proj_size < 0 || options.proj_size >= hidden_size) {
    fail(name, ": proj_size must be 0 or below hidden_size ", hidden_size,
         ", but is ", options.proj_size);
  }
  if (!(options.dropout >= 0 && options.dropout <= 1)) {
    fail(name, ": dropout must be between 0 and 1, but is ", options.dropout);
  }
  const int64_t rows = gate_count(kind) * hidden_size;
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    for (int64_t direction = 0; direction < directions(); ++direction) {
      const auto add = [&](const char* key, const Shape& shape) {
        add_parameter(key + suffix(layer, direction),
                      default_init(shape, hidden_size));
      };
      add("weight_ih",
          {rows, layer == 0 ? input_size : directions() * output_size()});
      add("weight_hh", {rows, output_size()});
      if (options.bias) {
        add("bias_ih", {rows});
        add("bias_hh", {rows});
      }
      if (options.proj_size > 0) {
        add("weight_hr", {options.proj_size, hidden_size});
      }
    }
  }
  set_extra_repr(concat(
      input_size, ", ", hidden_size,
      options.proj_size > 0 ? concat(", proj_size=", options.proj_size) : "",
      options.num_layers > 1 ? concat(", num_layers=", options.num_layers) : "",
      options.bias ? "" : ", bias=False",
      options.batch_first ? ", batch_first=True" : "",
      options.dropout > 0 ? concat(", dropout=", options.dropout) : "",
      options.bidirectional ? ", bidirectional=True" : ""));
}

nn::LSTMState Recurrent::checked_state(const Tensor& input,
                                       const nn::LSTMState& state) const {
  const Shape given = input.shape();
  const size_t time = given.size() == 3 && options_.batch_first ? 1 : 0;
  if (given.size() < 2 || given.size() > 3 || given.back() != input_size_ ||
      given[time] == 0) {
    fail(ModuleAccess::type_name(*this), ": input must be ",
         options_.batch_first ? "[N, L, " : "[L, N, ", input_size_, "] or [L, ",
         input_size_, "], with L above 0, but is ", given);
  }
  const auto shape = [&](int64_t size) {
    const int64_t count = options_.num_layers * directions();
    return given.size() == 3 ? Shape{count, given[1 - time], size}
                             : Shape{count, size};
  };
  return {state_or_zeros(*this, "h", state.h, shape(output_size()), input),
          kind_ == Recurrence::kLSTM
              ? state_or_zeros(*this, "c", state.c, shape(hidden_size_), input)
              : Tensor()};
}

nn::LSTMOutput Recurrent::run(const Tensor& input,
                              const nn::LSTMState& state) const {
  return naming_errors(*this, [&]() -> nn::LSTMOutput {
    const nn::LSTMState first = checked_state(input, state);
    const bool transposes = options_.batch_first && input.dim() == 3;
    Tensor x = transposes ? input.transpose(0, 1) : input;
    Tensors last_h, last_c;
    for (int64_t layer = 0; layer < options_.num_layers; ++layer) {
      if (layer > 0 && options_.dropout > 0) {
        x = nn::dropout(x, options_.dropout, is_training());
      }
      Tensors outputs;
      for (int64_t direction = 0; direction < directions(); ++direction) {
        const auto get = [&](const char* key, bool exists = true) {
          return exists ? get_parameter(key + suffix(layer, direction))
                        : Tensor();
        };
        const CellWeights weights{get("weight_ih"), get("weight_hh"),
                                  get("bias_ih", options_.bias),
                                  get("bias_hh", options_.bias),
                                  get("weight_hr", options_.proj_size > 0)};
        check_weights(*this, kind_, weights, hidden_size_);
        const int64_t place = layer * directions() + direction;
        nn::LSTMState now{first.h[place],
                          first.c.defined() ? first.c[place] : Tensor()};
        outputs.push_back(sweep(kind_, weights, x, direction == 1, now));
        last_h.push_back(now.h);
        last_c.push_back(now.c);
      }
      x = outputs.size() == 1 ? outputs[0] : cat(outputs, -1);
    }
    return {transposes ? x.transpose(0, 1) : x, stack(last_h),
            first.c.defined() ? stack(last_c) : Tensor()};
  });
}

}  // namespace internal

namespace nn {

using internal::Recurrence;

RNN::RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : Recurrent(options.nonlinearity == RNNNonlinearity::kTanh
                    ? Recurrence::kTanh
                    : Recurrence::kReLU,
                input_size, hidden_size,
                {options.num_layers, options.bias, options.batch_first,
                 options.dropout, options.bidirectional}) {
  set_constructor<RNN>(input_size, hidden_size, options);
}

GRU::GRU(int64_t input_size, int64_t hidden_size, const GRUOptions& options)
    : Recurrent(Recurrence::kGRU, input_size, hidden_size,
                {options.num_layers, options.bias, options.batch_first,
                 options.dropout, options.bidirectional}) {
  set_constructor<GRU>(input_size, hidden_size, options);
}

LSTM::LSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options)
    : Recurrent(Recurrence::kLSTM, input_size, hidden_size, options) {
  set_constructor<LSTM>(input_size, hidden_size, options);
}

RNNOutput RNN::forward(const Tensor& input, const Tensor& h) const {
  const LSTMOutput result = run(input, {h});
  return {result.output, result.h};
}

RNNOutput GRU::forward(const Tensor& input, const Tensor& h) const {
  const LSTMOutput result = run(input, {h});
  return {result.output, result.h};
}

}  // namespace nn
}  // namespace tandem
