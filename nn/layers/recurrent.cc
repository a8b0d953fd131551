#include "nn/recurrent.h"

#include <algorithm>
#include <string>

#include "autograd/op_tools.h"
#include "nn/init.h"

namespace tandem {
namespace internal {

template <class State, class Output>
RecurrentBase<State, Output>::RecurrentBase(const char* name,
                                            Function* function, int64_t gates,
                                            int64_t input_size,
                                            int64_t hidden_size,
                                            const nn::LSTMOptions& options)
    : function_(function), options_(options) {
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
  const int64_t rows = gates * hidden_size;
  const int64_t directions = options.bidirectional ? 2 : 1;
  const int64_t h = options.proj_size > 0 ? options.proj_size : hidden_size;
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    for (int64_t direction = 0; direction < directions; ++direction) {
      const auto add = [&](const char* key, const Shape& shape) {
        keys_.push_back(
            concat(key, "_l", layer, direction == 1 ? "_reverse" : ""));
        add_parameter(keys_.back(),
                      nn::init::default_uniform(
                          shape, hidden_size, {options.dtype, options.device}));
      };
      add("weight_ih", {rows, layer == 0 ? input_size : directions * h});
      add("weight_hh", {rows, h});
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

template <class State, class Output>
Output RecurrentBase<State, Output>::forward(
    const Tensor& input, const State& hx,
    const nn::SequenceOptions& options) const {
  return naming_errors(*this, [&] {
    Tensors params;
    for (const std::string& key : keys_) {
      params.push_back(get_parameter(key));
    }
    return function_(input, hx, params, options_.bias, options_.num_layers,
                     options_.dropout, is_training(), options_.bidirectional,
                     options_.batch_first, options);
  });
}

template <class State>
CellBase<State>::CellBase(Function* function, int64_t gates, int64_t input_size,
                          int64_t hidden_size, const nn::CellOptions& options,
                          bool is_relu)
    : function_(function) {
  if (input_size < 1 || hidden_size < 1 || hidden_size > INT32_MAX) {
    fail("recurrent cell: input_size ", input_size, " and hidden_size ",
         hidden_size, " must be positive");
  }
  const int64_t rows = gates * hidden_size;
  const bool bias = options.bias;
  const auto make = [&](const Shape& shape) {
    return nn::init::default_uniform(shape, hidden_size,
                                     {options.dtype, options.device});
  };
  add_parameter("weight_ih", &CellBase::weight_ih, make({rows, input_size}));
  add_parameter("weight_hh", &CellBase::weight_hh, make({rows, hidden_size}));
  add_parameter("bias_ih", &CellBase::bias_ih, bias ? make({rows}) : Tensor());
  add_parameter("bias_hh", &CellBase::bias_hh, bias ? make({rows}) : Tensor());
  set_extra_repr(concat(input_size, ", ", hidden_size,
                        bias ? "" : ", bias=False",
                        is_relu ? ", nonlinearity=relu" : ""));
}

template <class State>
State CellBase<State>::forward(const Tensor& input, const State& hx) const {
  check_members();
  return naming_errors(*this, [&] {
    return function_(input, hx, weight_ih, weight_hh, bias_ih, bias_hh);
  });
}

template class RecurrentBase<Tensor, nn::RNNOutput>;
template class RecurrentBase<nn::LSTMState, nn::LSTMOutput>;
template class CellBase<Tensor>;
template class CellBase<nn::LSTMState>;

}  // namespace internal

namespace nn {

RNN::RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : RecurrentBase(
          "RNN",
          options.nonlinearity == RNNNonlinearity::kTanh ? rnn_tanh : rnn_relu,
          1, input_size, hidden_size,
          {options.num_layers, options.bias, options.batch_first,
           options.dropout, options.bidirectional, 0, options.device,
           options.dtype}) {
  set_constructor<RNN>(input_size, hidden_size, options);
}

GRU::GRU(int64_t input_size, int64_t hidden_size, const GRUOptions& options)
    : RecurrentBase("GRU", gru, 3, input_size, hidden_size,
                    {options.num_layers, options.bias, options.batch_first,
                     options.dropout, options.bidirectional, 0, options.device,
                     options.dtype}) {
  set_constructor<GRU>(input_size, hidden_size, options);
}

LSTM::LSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options)
    : RecurrentBase("LSTM", lstm, 4, input_size, hidden_size, options) {
  set_constructor<LSTM>(input_size, hidden_size, options);
}

RNNCell::RNNCell(int64_t input_size, int64_t hidden_size,
                 RNNCellOptions options)
    : CellBase(options.nonlinearity == RNNNonlinearity::kTanh ? rnn_tanh_cell
                                                              : rnn_relu_cell,
               1, input_size, hidden_size,
               {options.bias, options.device, options.dtype},
               options.nonlinearity == RNNNonlinearity::kReLU) {
  set_constructor<RNNCell>(input_size, hidden_size, options);
}

GRUCell::GRUCell(int64_t input_size, int64_t hidden_size, CellOptions options)
    : CellBase(gru_cell, 3, input_size, hidden_size, options) {
  set_constructor<GRUCell>(input_size, hidden_size, options);
}

LSTMCell::LSTMCell(int64_t input_size, int64_t hidden_size, CellOptions options)
    : CellBase(lstm_cell, 4, input_size, hidden_size, options) {
  set_constructor<LSTMCell>(input_size, hidden_size, options);
}

}  // namespace nn
}  // namespace tandem
