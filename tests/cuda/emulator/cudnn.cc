// cuDNN's backend API. Its heuristics offer each kind of engine that a caller
// must be able to refuse, ahead of a plain one, and each does what its note
// warns of.
#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "absl/base/no_destructor.h"
#include "tests/cuda/emulator/attributes.h"
#include "tests/cuda/emulator/convolution.h"
#include "tests/cuda/emulator/emulator.h"
#include "tests/cuda/emulator/operation_graph.h"

// The attributes that take a handle are deprecated.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace emulator = tandem::internal::cuda::emulator;
using emulator::Attributes;
using emulator::Convolution;
using emulator::OperationGraph;
using emulator::require;

namespace {

enum Engine {
  kDownConverting,
  kWinograd,
  kFft,
  kUnsupported,
  kGreedy,
  kFailsToRun,
  kTensorCore,
  kUnordered,
  kPlain
};
constexpr int64_t kWorkspaceBytes = 1000;  // Of the last engine only.

struct CudnnHandle {
  emulator::Context* context;
  CUstream stream = nullptr;
};

absl::NoDestructor<std::vector<tandem::internal::OpSpec>> planned;

std::shared_ptr<Attributes>& owner_of(cudnnBackendDescriptor_t descriptor) {
  return *static_cast<std::shared_ptr<Attributes>*>(descriptor);
}

size_t size_of(cudnnBackendAttributeType_t type) {
  switch (type) {
    case CUDNN_TYPE_BOOLEAN:
      return 1;
    case CUDNN_TYPE_CONVOLUTION_MODE:
    case CUDNN_TYPE_DATA_TYPE:
    case CUDNN_TYPE_FLOAT:
    case CUDNN_TYPE_HEUR_MODE:
    case CUDNN_TYPE_POINTWISE_MODE:
    case CUDNN_TYPE_REDUCTION_OPERATOR_TYPE:
    case CUDNN_TYPE_RNG_DISTRIBUTION:
      return 4;
    default:
      return 8;
  }
}

// A graph is one convolution, or else the many operations of attention.
bool is_convolution(const Attributes& graph) {
  return graph.children(CUDNN_ATTR_OPERATIONGRAPH_OPS).size() == 1;
}

const Attributes& graph_of(const Attributes& with_graph) {
  return with_graph.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
}

Convolution convolution_of(const Attributes& with_graph) {
  return Convolution(graph_of(with_graph).child(CUDNN_ATTR_OPERATIONGRAPH_OPS));
}

// Like the real one, the first mode sometimes has nothing that will do.
std::vector<Engine> engines_of(const Attributes& heuristics) {
  return heuristics.one<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE,
                                                CUDNN_TYPE_HEUR_MODE) ==
                 CUDNN_HEUR_MODE_FALLBACK
             ? std::vector{kPlain}
         : !is_convolution(graph_of(heuristics))
             ? std::vector{kUnsupported, kGreedy}
         : convolution_of(heuristics).window.groups > 1
             ? std::vector<Engine>()
             : std::vector{kDownConverting, kWinograd, kFft,
                           kUnsupported,    kGreedy,   kFailsToRun,
                           kTensorCore,     kUnordered};
}

std::vector<cudnnBackendNumericalNote_t> notes_of(int engine) {
  switch (engine) {
    case kDownConverting:
      return {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS};
    case kWinograd:
      return {CUDNN_NUMERICAL_NOTE_WINOGRAD};
    case kFft:
      return {CUDNN_NUMERICAL_NOTE_FFT};
    case kTensorCore:
      return {CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP,
              CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
    case kUnordered:
      return {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
    default:
      return {};
  }
}

int64_t workspace_of(int engine) {
  return engine == kGreedy  ? int64_t{1} << 40
         : engine == kPlain ? kWorkspaceBytes
                            : 0;
}

OperationGraph::Addresses addresses_in(const Attributes& pack) {
  const auto given = pack.list<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS,
                                      CUDNN_TYPE_VOID_PTR);
  const auto identifiers =
      pack.numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, given.size());
  OperationGraph::Addresses addresses;
  for (size_t i = 0; i < given.size(); ++i) {
    require(addresses.emplace(identifiers[i], given[i]).second,
            "a pack must name each tensor once");
  }
  return addresses;
}

// What an engine does when its turn on the stream comes.
struct Job {
  std::function<void(const emulator::Context&)> run;
  std::vector<emulator::Operand> operands;
};

Job convolution_job(const Attributes& config,
                    const OperationGraph::Addresses& addresses) {
  const Convolution convolution = convolution_of(config);
  require(addresses.size() == 3, "a convolution has three tensors");
  std::array<void*, 3> pointers{};
  for (size_t role = 0; role < 3; ++role) {
    pointers[role] = addresses.at(convolution.tensors[role].identifier);
  }
  const auto run = [=,
                    engine = config.engine](const emulator::Context& context) {
    static int64_t runs = 0;
    Convolution varied = convolution;
    varied.alpha *= engine == kUnordered && ++runs % 2 == 0 ? 1 + 0x1p-52 : 1;
    varied.run(context, pointers,
               /*tf32=*/engine == kTensorCore &&
                   varied.dtype == tandem::DType::kFloat32);
  };
  return {run, convolution.operands(pointers)};
}

Job attention_job(const Attributes& config,
                  const OperationGraph::Addresses& addresses) {
  const OperationGraph graph(graph_of(config), addresses);
  return {[graph](const emulator::Context& context) { graph.run(context); },
          graph.operands()};
}

}  // namespace

std::vector<tandem::internal::OpSpec> emulator::convolutions() {
  const auto lock = lock_machine();
  return *planned;
}

size_t cudnnGetCudartVersion() { return CUDA_VERSION; }
size_t cudnnGetVersion() { return CUDNN_VERSION; }
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) {
  return "a cuDNN error";
}
void cudnnGetLastErrorString(char* message, size_t /*size*/) {
  *message = '\0';
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  emulator::require_no_capture();
  *handle = reinterpret_cast<cudnnHandle_t>(
      new CudnnHandle{&emulator::current_context()});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  reinterpret_cast<CudnnHandle*>(handle)->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(
    cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* descriptor) {
  *descriptor = new std::shared_ptr(std::make_shared<Attributes>(type));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(
    cudnnBackendDescriptor_t descriptor) {
  delete &owner_of(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type,
                                       int64_t count, const void* elements) {
  Attributes& self = *owner_of(descriptor);
  require(!self.finalized, "a finalized descriptor must not be changed");
  const auto* bytes = static_cast<const std::byte*>(elements);
  Attributes::Value& value =
      self.values[name] = {type, {bytes, bytes + count * size_of(type)}};
  for (int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; ++i) {
    const auto& child =
        owner_of(static_cast<const cudnnBackendDescriptor_t*>(elements)[i]);
    require(child->finalized,
            "a descriptor must be finalized before it is set in another");
    value.descriptors.push_back(child);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  const auto lock = emulator::lock_machine();
  Attributes& self = *owner_of(descriptor);
  const auto require_handle = [&](cudnnBackendAttributeName_t name) {
    emulator::require_no_capture();
    require(self.one<CudnnHandle*>(name, CUDNN_TYPE_HANDLE)->context ==
                &emulator::current_context(),
            "a cuDNN handle's context must be current");
  };
  if (self.type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
    require_handle(CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    if (is_convolution(self)) {
      planned->push_back(
          Convolution(self.child(CUDNN_ATTR_OPERATIONGRAPH_OPS)).as_spec());
    }
  } else if (self.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    require_handle(CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    self.engine = self.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engine;
    if (self.engine == kUnsupported) {
      return CUDNN_STATUS_NOT_SUPPORTED;
    }
  }
  self.finalized = true;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type,
                                       int64_t capacity, int64_t* count,
                                       void* elements) {
  const Attributes& self = *owner_of(descriptor);
  require(self.finalized, "a descriptor must be finalized before it is read");
  const auto fill = [&](int64_t i, cudnnBackendDescriptorType_t expected,
                        int engine) {
    Attributes& result =
        *owner_of(static_cast<cudnnBackendDescriptor_t*>(elements)[i]);
    require(type == CUDNN_TYPE_BACKEND_DESCRIPTOR && result.type == expected,
            "a result needs a descriptor of its type");
    result = {expected, true, self.values, engine};
  };
  *count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    const std::vector<Engine> engines = engines_of(self);
    *count = std::ssize(engines);
    for (int64_t i = 0; i < std::min(*count, capacity); ++i) {
      fill(i, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, engines[i]);
    }
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    fill(0, CUDNN_BACKEND_ENGINE_DESCRIPTOR, self.engine);
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE &&
             type == CUDNN_TYPE_NUMERICAL_NOTE) {
    const auto notes = notes_of(self.engine);
    *count = std::ssize(notes);
    std::copy_n(notes.begin(), std::min(*count, capacity),
                static_cast<cudnnBackendNumericalNote_t*>(elements));
  } else {
    require(name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE &&
                type == CUDNN_TYPE_INT64,
            "the emulator must know an attribute that is read");
    *static_cast<int64_t*>(elements) = workspace_of(self.engine);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle,
                                  cudnnBackendDescriptor_t plan_descriptor,
                                  cudnnBackendDescriptor_t pack_descriptor) {
  const auto lock = emulator::lock_machine();
  const Attributes& plan = *owner_of(plan_descriptor);
  const Attributes& pack = *owner_of(pack_descriptor);
  require(plan.finalized && pack.finalized,
          "a plan and its pack must be finalized");
  require(plan.engine != kDownConverting,
          "no caller has asked for half precision");
  require(plan.engine != kWinograd && plan.engine != kFft,
          "a window of zeros must give exactly zero");
  if (plan.engine == kFailsToRun) {
    return CUDNN_STATUS_EXECUTION_FAILED;
  }
  const Attributes& config =
      plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const bool is_conv = is_convolution(graph_of(config));
  const Job job = is_conv ? convolution_job(config, addresses_in(pack))
                          : attention_job(config, addresses_in(pack));
  emulator::Queue& queue =
      emulator::Queue::of(reinterpret_cast<CudnnHandle*>(handle)->stream);
  queue.push({(is_conv ? "engine " : "attention engine ") +
                  std::to_string(plan.engine),
              [job, is_conv, bytes = workspace_of(plan.engine),
               context = queue.context,
               alive = std::weak_ptr(owner_of(plan_descriptor)),
               workspace = pack.one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE,
                                           CUDNN_TYPE_VOID_PTR)] {
                require(!alive.expired() || is_conv,
                        "a plan must outlive the kernels that it has compiled");
                if (bytes > 0) {
                  std::fill_n(context->resolve(workspace, bytes, 16), bytes,
                              std::byte{0xff});
                }
                job.run(*context);
              },
              job.operands});
  return CUDNN_STATUS_SUCCESS;
}
