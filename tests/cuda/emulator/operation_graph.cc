#include "tests/cuda/emulator/operation_graph.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <set>
#include <span>
#include <utility>

#include "tensor/ir/half.h"

namespace tandem::internal::cuda::emulator {
namespace {

using Elements = std::vector<double>;  // In row-major order.
using Index4 = std::array<int64_t, 4>;
using GraphTensor = OperationGraph::Tensor;
using Operation = OperationGraph::Operation;

// Calls visit(index, position) for each element, in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, Visit visit) {
  int64_t position = 0;
  Index4 i{};
  for (i[0] = 0; i[0] < shape[0]; ++i[0]) {
    for (i[1] = 0; i[1] < shape[1]; ++i[1]) {
      for (i[2] = 0; i[2] < shape[2]; ++i[2]) {
        for (i[3] = 0; i[3] < shape[3]; ++i[3]) {
          visit(i, position++);
        }
      }
    }
  }
}

int64_t offset_of(const Index4& index, const Shape& strides) {
  return index[0] * strides[0] + index[1] * strides[1] + index[2] * strides[2] +
         index[3] * strides[3];
}

// For each element of `whole`, the position of the one of `part` that stands
// for it. A dimension of `part` has size 1, or the whole's size, or is that of
// the heads, each of which stands for a group of adjacent ones.
std::vector<int64_t> positions_in(const Shape& part, const Shape& whole) {
  for (size_t d = 0; d < 4; ++d) {
    require(part[d] == 1 || part[d] == whole[d] ||
                (d == 1 && whole[d] % part[d] == 0),
            "a tensor must broadcast");
  }
  const Shape strides = row_major(part).strides;
  std::vector<int64_t> positions;
  for_each_index(whole, [&](Index4 index, int64_t /*position*/) {
    for (size_t d = 0; d < 4; ++d) {
      index[d] /= whole[d] / part[d];
    }
    positions.push_back(offset_of(index, strides));
  });
  return positions;
}

double evaluate_mode(int mode, double x, double b, double t) {
  switch (mode) {
    case CUDNN_POINTWISE_ADD:
      return x + b;
    case CUDNN_POINTWISE_SUB:
      return x - b;
    case CUDNN_POINTWISE_MUL:
      return x * b;
    case CUDNN_POINTWISE_DIV:
      return x / b;
    case CUDNN_POINTWISE_EXP:
      return std::exp(x);
    case CUDNN_POINTWISE_LOG:
      return std::log(x);
    case CUDNN_POINTWISE_CMP_GE:
      return x >= b ? 1 : 0;
    case CUDNN_POINTWISE_BINARY_SELECT:
      return t != 0 ? x : b;
    default:
      require(mode == CUDNN_POINTWISE_IDENTITY,
              "the emulator must know a pointwise mode");
      return x;
  }
}

Elements evaluate_pointwise(const Operation& op,
                            std::span<const Elements* const> inputs) {
  const Shape& shape = op.output.layout.shape;
  require(op.inputs[0].layout.shape == shape,
          "a pointwise result must have its first input's shape");
  std::vector<std::vector<int64_t>> positions;
  positions.reserve(op.inputs.size());
  for (const GraphTensor& input : op.inputs) {
    positions.push_back(positions_in(input.layout.shape, shape));
  }
  Elements result(numel(shape));
  for_each_index(shape, [&](const Index4& index, int64_t i) {
    const auto input = [&](size_t n) {
      return n < inputs.size() ? (*inputs[n])[positions[n][i]] : NAN;
    };
    result[i] = op.mode == CUDNN_POINTWISE_GEN_INDEX
                    ? static_cast<double>(index.at(op.axis))
                    : evaluate_mode(op.mode, input(0), input(1), input(2));
  });
  return result;
}

Elements evaluate_reduction(const Operation& op, const Elements& x) {
  const bool sums = op.mode == CUDNN_REDUCE_TENSOR_ADD;
  require(sums || op.mode == CUDNN_REDUCE_TENSOR_MAX,
          "the emulator must know a reduction");
  Elements result(numel(op.output.layout.shape), sums ? 0 : -INFINITY);
  const std::vector<int64_t> positions =
      positions_in(op.output.layout.shape, op.inputs[0].layout.shape);
  for (size_t i = 0; i < x.size(); ++i) {
    double& total = result[positions[i]];
    total = sums ? total + x[i] : std::max(total, x[i]);
  }
  return result;
}

Elements evaluate_matmul(const Operation& op, const Elements& a,
                         const Elements& b) {
  const Shape& left = op.inputs[0].layout.shape;
  const Shape& right = op.inputs[1].layout.shape;
  const int64_t rows = left[2], depth = left[3], columns = right[3];
  require(right[2] == depth &&
              op.output.layout.shape == Shape{left[0], left[1], rows, columns},
          "the sizes of a matmul must match");
  const std::vector<int64_t> matrices =
      positions_in({right[0], right[1], 1, 1}, {left[0], left[1], 1, 1});
  Elements result(numel(op.output.layout.shape));
  for_each_index(op.output.layout.shape, [&](const Index4& index, int64_t i) {
    const int64_t first = matrices[i / columns / rows] * depth * columns;
    for (int64_t k = 0; k < depth; ++k) {
      result[i] +=
          a[i / columns * depth + k] * b[first + k * columns + index[3]];
    }
  });
  return result;
}

// The same memory, by other sizes and strides.
Elements evaluate_reshape(const Operation& op, const Elements& x) {
  const Layout& from = op.inputs[0].layout;
  const Layout& to = op.output.layout;
  Elements memory(std::max(extent(from), extent(to)), NAN);
  for_each_index(from.shape, [&](const Index4& index, int64_t i) {
    memory[offset_of(index, from.strides)] = x[i];
  });
  Elements result(numel(to.shape));
  for_each_index(to.shape, [&](const Index4& index, int64_t i) {
    result[i] = memory[offset_of(index, to.strides)];
  });
  return result;
}

// Any generator will do that is not Tandem's.
Elements evaluate_rng(const Operation& op, double seed, double offset) {
  std::mt19937_64 rng(std::hash<double>()(seed) + std::hash<double>()(offset));
  Elements result(numel(op.output.layout.shape));
  for (double& element : result) {
    element = std::bernoulli_distribution(op.probability)(rng) ? 1 : 0;
  }
  return result;
}

Elements evaluate(const Operation& op,
                  std::span<const Elements* const> inputs) {
  switch (op.type) {
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return evaluate_pointwise(op, inputs);
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
      return evaluate_reduction(op, *inputs[0]);
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
      return evaluate_matmul(op, *inputs[0], *inputs[1]);
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
      return evaluate_reshape(op, *inputs[0]);
    default:
      return evaluate_rng(op, inputs[0]->at(0), inputs[1]->at(0));
  }
}

// Calls visit(element in device memory, position) for each element.
template <class Visit>
void for_each_stored(const GraphTensor& tensor, const Context& context,
                     Visit visit) {
  visit_stored_dtype(tensor.dtype, [&]<class T>(T) {
    T* data = reinterpret_cast<T*>(context.resolve(
        tensor.device, extent(tensor.layout) * sizeof(T), tensor.alignment));
    for_each_index(tensor.layout.shape, [&](const Index4& index, int64_t i) {
      visit(data[offset_of(index, tensor.layout.strides)], i);
    });
  });
}

Elements load_tensor(const GraphTensor& tensor, const Context& context) {
  require(tensor.device != nullptr,
          "a virtual tensor must be written before it is read");
  Elements elements(numel(tensor.layout.shape));
  for_each_stored(tensor, context, [&](const auto& stored, int64_t i) {
    elements[i] = convert<double>(stored);
  });
  return elements;
}

// Rounds `elements` to the tensor's type, and writes them unless it is virtual.
void store_tensor(const GraphTensor& tensor, const Context& context,
                  Elements& elements) {
  visit_stored_dtype(tensor.dtype, [&]<class T>(T) {
    for (double& element : elements) {
      element = convert<double>(convert<T>(element));
    }
  });
  if (tensor.device != nullptr) {
    for_each_stored(tensor, context, [&]<class T>(T& stored, int64_t i) {
      stored = convert<T>(elements[i]);
    });
  }
}

// The real library does not check this, and gives wrong results or faults
// (NVIDIA/cudnn-frontend#1571).
void require_vector_rows(const GraphTensor& tensor) {
  const Shape& strides = tensor.layout.strides;
  const size_t inner = strides[3] == 1 ? 3 : 2;
  require(tensor.device == nullptr ||
              (tensor.alignment == 16 && strides[inner] == 1 &&
               std::ranges::min(strides) > 0 &&
               (tensor.layout.shape[inner] | strides[0] | strides[1] |
                strides[5 - inner]) *
                       size_of(tensor.dtype) % 16 ==
                   0),
          "the rows of a fused matmul's operand must be aligned to 16 bytes");
}

}  // namespace

OperationGraph::OperationGraph(const Attributes& graph,
                               const Addresses& addresses) {
  for (const Attributes* operation :
       graph.children(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    operations_.push_back(read_operation(*operation, addresses));
  }
}

OperationGraph::Tensor OperationGraph::read_tensor(const Attributes& tensor,
                                                   const Addresses& addresses) {
  const auto flag = [&](cudnnBackendAttributeName_t name) {
    return tensor.has(name) && tensor.one<char>(name, CUDNN_TYPE_BOOLEAN) != 0;
  };
  Tensor read{
      tensor.numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, 1)[0],
      std::map<cudnnDataType_t, DType>{{CUDNN_DATA_BOOLEAN, DType::kBool},
                                       {CUDNN_DATA_INT32, DType::kInt32},
                                       {CUDNN_DATA_INT64, DType::kInt64},
                                       {CUDNN_DATA_HALF, DType::kFloat16},
                                       {CUDNN_DATA_BFLOAT16, DType::kBFloat16},
                                       {CUDNN_DATA_FLOAT, DType::kFloat32}}
          .at(tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE,
                                          CUDNN_TYPE_DATA_TYPE)),
      {tensor.numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, 4),
       tensor.numbers(CUDNN_ATTR_TENSOR_STRIDES, 4)},
      tensor.numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1)[0]};
  require(std::ranges::min(read.layout.shape) > 0 &&
              std::ranges::min(read.layout.strides) >= 0,
          "dimensions must be positive, and strides not negative");
  require(
      addresses.contains(read.identifier) != flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL),
      "a pack must have the tensors that are not virtual");
  if (flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
    require(read.dtype == DType::kFloat32 && numel(read.layout.shape) == 1,
            "the emulator must know a tensor that is passed by value");
    constants_[read.identifier] = {
        *static_cast<const float*>(addresses.at(read.identifier))};
  } else if (addresses.contains(read.identifier)) {
    read.device = addresses.at(read.identifier);
  }
  return read;
}

OperationGraph::Operation OperationGraph::read_operation(
    const Attributes& operation, const Addresses& addresses) {
  using Name = cudnnBackendAttributeName_t;
  Operation op{operation.type};
  const auto read = [&](std::initializer_list<Name> inputs, Name output) {
    for (const Name name : inputs) {
      if (operation.has(name)) {
        op.inputs.push_back(read_tensor(operation.child(name), addresses));
      }
    }
    op.output = read_tensor(operation.child(output), addresses);
  };
  switch (op.type) {
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: {
      read({CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_TDESC},
           CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
      const Attributes& function =
          operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
      op.mode = function.one<int>(CUDNN_ATTR_POINTWISE_MODE,
                                  CUDNN_TYPE_POINTWISE_MODE);
      if (op.mode == CUDNN_POINTWISE_GEN_INDEX) {
        op.axis = function.numbers(CUDNN_ATTR_POINTWISE_AXIS, 1)[0];
      }
      break;
    }
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
      read({CUDNN_ATTR_OPERATION_REDUCTION_XDESC},
           CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
      op.mode = operation.child(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
                    .one<int>(CUDNN_ATTR_REDUCTION_OPERATOR,
                              CUDNN_TYPE_REDUCTION_OPERATOR_TYPE);
      break;
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
      read({CUDNN_ATTR_OPERATION_MATMUL_ADESC,
            CUDNN_ATTR_OPERATION_MATMUL_BDESC},
           CUDNN_ATTR_OPERATION_MATMUL_CDESC);
      std::ranges::for_each(op.inputs, require_vector_rows);
      require_vector_rows(op.output);
      break;
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
      read({CUDNN_ATTR_OPERATION_RESHAPE_XDESC},
           CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
      break;
    default:
      require(op.type == CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR,
              "the emulator must know an operation");
      read(
          {CUDNN_ATTR_OPERATION_RNG_SEED, CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC},
          CUDNN_ATTR_OPERATION_RNG_YDESC);
      op.probability =
          operation.child(CUDNN_ATTR_OPERATION_RNG_DESC)
              .one<double>(CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY,
                           CUDNN_TYPE_DOUBLE);
  }
  return op;
}

void OperationGraph::run(const Context& context) const {
  Values values = constants_;
  bool is_spoilt = false;
  for (const Operation& op : operations_) {
    std::vector<const Elements*> inputs;
    for (const Tensor& input : op.inputs) {
      if (!values.contains(input.identifier)) {
        values[input.identifier] = load_tensor(input, context);
      }
      inputs.push_back(&values[input.identifier]);
    }
    is_spoilt = is_spoilt || meets_reported_fault(op, values);
    Elements result = evaluate(op, inputs);
    if (is_spoilt && op.output.device != nullptr) {
      std::ranges::fill(result, NAN);
    }
    store_tensor(op.output, context, result);
    require(values.emplace(op.output.identifier, std::move(result)).second,
            "a tensor must be written once, before it is read");
  }
}

std::vector<Operand> OperationGraph::operands() const {
  std::set<std::pair<int64_t, bool>> seen;
  std::vector<Operand> all;
  const auto add = [&](const Tensor& tensor, bool is_written) {
    if (tensor.device != nullptr &&
        seen.emplace(tensor.identifier, is_written).second) {
      all.push_back(
          {tensor.device,
           std::min(numel(tensor.layout.shape), extent(tensor.layout)) *
               size_of(tensor.dtype),
           is_written});
    }
  };
  for (const Operation& op : operations_) {
    for (const Tensor& input : op.inputs) {
      add(input, false);
    }
    add(op.output, true);
  }
  return all;
}

// The backward kernels subtract a stored log-sum-exp from the scores. On an
// H200, cuDNN 9.19's misread a bias that has one row for all queries. Below
// -88.7 they overflow in the padding of a tile, if there is one query, or if
// the last tile has 64 keys that causality does not hide
// (NVIDIA/cudnn-frontend#1072 and #628).
bool OperationGraph::meets_reported_fault(const Operation& op,
                                          const Values& values) const {
  const auto takes_stored = [](const Operation& other, int mode) {
    return other.type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR &&
           other.mode == mode && other.inputs[1].device != nullptr;
  };
  if (!takes_stored(op, CUDNN_POINTWISE_SUB)) {
    return false;
  }
  if (std::ranges::any_of(operations_, [&](const Operation& other) {
        return takes_stored(other, CUDNN_POINTWISE_ADD) &&
               other.inputs[1].layout.shape[2] < other.output.layout.shape[2];
      })) {
    return true;
  }
  if (std::ranges::min(values.at(op.inputs[1].identifier)) > -88.7) {
    return false;
  }
  const auto is_select = [](const Operation& other) {
    return other.type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR &&
           other.mode == CUDNN_POINTWISE_BINARY_SELECT;
  };
  const Shape& scores = op.output.layout.shape;
  return scores[2] == 1 || (scores[3] % 128 == 64 &&
                            (scores[2] > scores[3] ||
                             std::ranges::none_of(operations_, is_select)));
}

}  // namespace tandem::internal::cuda::emulator
