#include "cuda/routines/conv_plan.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <string>
#include <utility>

#include "tensor/fail.h"

namespace tandem::internal::cuda {
namespace {

// An operand's identifier is its position in the call, plus one.
constexpr std::array<int64_t, 3> kIdentifiers{1, 2, 3};

// cuDNN's attribute names for one op. `operands` is in the OpSpec's order.
struct Direction {
  cudnnBackendDescriptorType_t type;
  Descriptor::Name alpha, beta, convolution;
  std::array<Descriptor::Name, 3> operands;
};

Direction direction_of(Op op) {
  if (op == Op::kConv) {
    return {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}};
  }
  if (op == Op::kConvInputGrad) {
    return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
            {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX}};
  }
  return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
          {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW}};
}

cudnnDataType_t type_of(DType floating) {
  return floating == DType::kFloat16    ? CUDNN_DATA_HALF
         : floating == DType::kBFloat16 ? CUDNN_DATA_BFLOAT16
         : floating == DType::kFloat32  ? CUDNN_DATA_FLOAT
                                        : CUDNN_DATA_DOUBLE;
}

int64_t workspace_of(const Descriptor& plan) {
  int64_t bytes = 0;
  plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &bytes,
           1);
  return bytes;
}

class Planner {
 public:
  Planner(const Cudnn& cudnn, const ConvTarget& target, const OpSpec& spec,
          const ConvDemands& demands)
      : cudnn_(cudnn),
        target_(target),
        spec_(spec),
        demands_(demands),
        type_(type_of(spec.dtype)),
        compute_type_(type_of(widened(spec.dtype))) {}

  // Hands over plans, the most promising first, until `wants_more` says no.
  void offer(absl::FunctionRef<bool(const Descriptor&)> wants_more) const {
    const Descriptor graph = operation_graph();
    for (cudnnBackendHeurMode_t mode :
         {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      for (const Descriptor& config : candidates(graph, mode)) {
        if (!is_allowed(config)) {
          continue;
        }
        Descriptor plan(cudnn_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        aim(plan, kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
        plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
        if (plan.try_finalize() && workspace_of(plan) <= workspace_limit() &&
            !wants_more(plan)) {
          return;
        }
      }
    }
  }

 private:
  // Deprecated in favour of device properties, but every cuDNN 9 takes these.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  static constexpr auto kGraphHandle = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
  static constexpr auto kPlanHandle = CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
#pragma GCC diagnostic pop

  const Shape& shape(size_t operand) const {
    return (operand < 2 ? spec_.inputs[operand] : spec_.output()).layout.shape;
  }

  // Some engines would trade gigabytes for a little speed.
  int64_t workspace_limit() const {
    return (256 << 20) +
           4 * size_of(spec_.dtype) *
               (numel(shape(0)) + numel(shape(1)) + numel(shape(2)));
  }

  // Sets the handle or device properties on `descriptor`, if it accepts them.
  void aim(Descriptor& descriptor, std::optional<Descriptor::Name> for_handle,
           std::optional<Descriptor::Name> for_properties) const {
    if (const auto* handle = std::get_if<cudnnHandle_t>(&target_);
        handle && for_handle) {
      descriptor.set(*for_handle, CUDNN_TYPE_HANDLE,
                     static_cast<const void*>(handle));
    } else if (!handle && for_properties) {
      descriptor.set(*for_properties, std::get<Descriptor>(target_));
    }
  }

  // Dimensions are NCHW whatever the layout, which the strides alone give.
  Descriptor tensor(size_t operand) const {
    const Layout layout = channels_last(shape(operand));
    if (numel(layout.shape) > INT_MAX) {
      fail(info(spec_.op).name, ": cuDNN is unreliable beyond ", INT_MAX,
           " elements, but an operand is ", layout.shape, "; split the batch");
    }
    return Descriptor(cudnn_, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type_)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.shape)
        .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, kIdentifiers[operand])
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, demands_.alignment)
        .finalize();
  }

  // cuDNN infers the groups from the numbers of channels.
  Descriptor convolution() const {
    const Window window = spec_.attributes.as<ConvAttributes>().window;
    const auto both = [](Size2d size) {
      return std::array{size.height, size.width};
    };
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    return Descriptor(cudnn_, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
             &compute_type_)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
             &mode)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 2)
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, both(window.padding))
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, both(window.padding))
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, both(window.dilation))
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, both(window.stride))
        .finalize();
  }

  Descriptor operation_graph() const {
    const Direction direction = direction_of(spec_.op);
    Descriptor operation(cudnn_, direction.type);
    for (size_t i = 0; i < direction.operands.size(); ++i) {
      operation.set(direction.operands[i], tensor(i));
    }
    operation.set(direction.convolution, convolution());
    const auto scale = [&](Descriptor::Name name, double value) {
      const auto narrow = static_cast<float>(value);
      type_ == CUDNN_DATA_DOUBLE
          ? operation.set(name, CUDNN_TYPE_DOUBLE, &value)
          : operation.set(name, CUDNN_TYPE_FLOAT, &narrow);
    };
    scale(direction.alpha, 1);
    scale(direction.beta, 0);
    Descriptor graph(cudnn_, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    aim(graph, kGraphHandle, std::nullopt);
    return graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finalize())
        .finalize();
  }

  std::vector<Descriptor> candidates(const Descriptor& graph,
                                     cudnnBackendHeurMode_t mode) const {
    Descriptor heuristics(cudnn_, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
    aim(heuristics, std::nullopt, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
    const int64_t count =
        heuristics.try_finalize()
            ? heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, nullptr, 0)
            : 0;
    return count > 0 ? heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)
                     : std::vector<Descriptor>();
  }

  bool is_allowed(const Descriptor& config) const {
    const Descriptor engine = config
                                  .get(CUDNN_ATTR_ENGINECFG_ENGINE,
                                       CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
                                  .at(0);
    std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT>
        notes{};
    const int64_t count =
        engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                   notes.data(), notes.size());
    const bool may_round = demands_.allow_tf32 && type_ == CUDNN_DATA_FLOAT;
    return std::ranges::all_of(
        std::span(notes).first(std::min<size_t>(count, notes.size())),
        [&](cudnnBackendNumericalNote_t note) {
          switch (note) {
            case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
            // These spread rounding and NaNs beyond a window, so that masks and
            // counts are not exact.
            case CUDNN_NUMERICAL_NOTE_FFT:
            case CUDNN_NUMERICAL_NOTE_WINOGRAD:
            case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4:
            case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6:
            case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13:
              return false;
            case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
              return !demands_.deterministic;
            case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
              return may_round || type_ != CUDNN_DATA_FLOAT;
            case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
              return may_round;
            default:
              return true;
          }
        });
  }

  const Cudnn& cudnn_;
  const ConvTarget& target_;
  const OpSpec& spec_;
  const ConvDemands& demands_;
  const cudnnDataType_t type_, compute_type_;
};

}  // namespace

ConvPlan::ConvPlan(const Cudnn& cudnn, Descriptor plan)
    : cudnn_(&cudnn),
      plan_(std::move(plan)),
      workspace_bytes_(workspace_of(plan_)) {}

ConvPlan ConvPlan::choose(const Cudnn& cudnn, const ConvTarget& target,
                          const OpSpec& spec, const ConvDemands& demands,
                          Trial trial) {
  std::optional<ConvPlan> best;
  double lowest = 0;
  int contenders = 0;
  std::string failure;
  Planner(cudnn, target, spec, demands).offer([&](const Descriptor& offered) {
    const ConvPlan plan(cudnn, offered);
    try {
      if (const double cost = trial(plan); !best || cost < lowest) {
        best = plan;
        lowest = cost;
      }
      ++contenders;
    } catch (const Error& error) {
      failure = concat("; the last that was tried gave: ", error.what());
    }
    return contenders < demands.contenders;
  });
  if (!best) {
    const Window window = spec.attributes.as<ConvAttributes>().window;
    fail(info(spec.op).name, ": cuDNN has no ",
         demands.deterministic ? "deterministic " : "", "engine for ",
         spec.dtype, " operands ", spec.inputs[0].layout.shape, " and ",
         spec.inputs[1].layout.shape, " with stride ", window.stride,
         ", padding ", window.padding, ", dilation ", window.dilation, " and ",
         window.groups, " groups", failure);
  }
  return *best;
}

void ConvPlan::enqueue(cudnnHandle_t handle,
                       const std::array<void*, 3>& operands,
                       void* workspace) const {
  Descriptor pack(*cudnn_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, kIdentifiers)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
           static_cast<const void*>(operands.data()), std::ssize(operands))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
           static_cast<const void*>(&workspace))
      .finalize();
  TANDEM_CALL((*cudnn_), cudnnBackendExecute, handle, plan_.handle(),
              pack.handle());
}

Descriptor::State::~State() {
  if (handle != nullptr) {
    cudnn.cudnnBackendDestroyDescriptor(handle);
  }
}

Descriptor::Descriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type)
    : state_(std::make_shared<State>(cudnn)) {
  TANDEM_CALL(cudnn, cudnnBackendCreateDescriptor, type, &state_->handle);
}

Descriptor& Descriptor::set(Name name, Type type, const void* elements,
                            int64_t count) {
  TANDEM_CALL(state_->cudnn, cudnnBackendSetAttribute, handle(), name, type,
              count, elements);
  return *this;
}

Descriptor& Descriptor::set(Name name, const Descriptor& other) {
  state_->needs.push_back(other.state_);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR,
             static_cast<const void*>(&other.state_->handle));
}

Descriptor& Descriptor::finalize() {
  TANDEM_CALL(state_->cudnn, cudnnBackendFinalize, handle());
  return *this;
}

bool Descriptor::try_finalize() {
  return state_->cudnn.cudnnBackendFinalize(handle()) == CUDNN_STATUS_SUCCESS;
}

int64_t Descriptor::get(Name name, Type type, void* elements,
                        int64_t capacity) const {
  int64_t count = 0;
  TANDEM_CALL(state_->cudnn, cudnnBackendGetAttribute, handle(), name, type,
              capacity, &count, elements);
  return count;
}

std::vector<Descriptor> Descriptor::get(Name name,
                                        cudnnBackendDescriptorType_t type,
                                        int64_t capacity) const {
  std::vector<Descriptor> results;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < capacity; ++i) {
    handles.push_back(results.emplace_back(state_->cudnn, type).handle());
    results.back().state_->needs.push_back(state_);
  }
  const int64_t count = get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                            static_cast<void*>(handles.data()), capacity);
  results.erase(results.begin() + std::min(count, capacity), results.end());
  return results;
}

}  // namespace tandem::internal::cuda
