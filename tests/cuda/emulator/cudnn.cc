// cuDNN's backend API. Its heuristics offer each kind of engine that a caller
// must be able to refuse, ahead of a plain one, and each does what its note
// warns of.
#include <algorithm>
#include <array>
#include <span>

#include "absl/base/no_destructor.h"
#include "tests/cuda/emulator/attributes.h"
#include "tests/cuda/emulator/convolution.h"
#include "tests/cuda/emulator/emulator.h"

// The attributes that take a handle are deprecated.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace emulator = tandem::internal::cuda::emulator;
using emulator::Attributes;
using emulator::Convolution;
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
  const bool narrow =
      type == CUDNN_TYPE_FLOAT || type == CUDNN_TYPE_DATA_TYPE ||
      type == CUDNN_TYPE_CONVOLUTION_MODE || type == CUDNN_TYPE_HEUR_MODE;
  return narrow ? 4 : 8;
}

Convolution convolution_of(const Attributes& with_graph) {
  return Convolution(with_graph.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)
                         .child(CUDNN_ATTR_OPERATIONGRAPH_OPS));
}

// Like the real one, the first mode sometimes has nothing that will do.
std::vector<Engine> engines_of(const Attributes& heuristics) {
  return heuristics.one<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE,
                                                CUDNN_TYPE_HEUR_MODE) ==
                 CUDNN_HEUR_MODE_FALLBACK
             ? std::vector{kPlain}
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

}  // namespace

std::vector<tandem::internal::OpSpec> emulator::convolutions() {
  const auto lock = lock_machine();
  return *planned;
}

size_t cudnnGetCudartVersion() { return CUDA_VERSION; }
size_t cudnnGetVersion() { return 0; }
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
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    const auto& child =
        owner_of(*static_cast<const cudnnBackendDescriptor_t*>(elements));
    require(count == 1 && child->finalized,
            "a descriptor must be finalized before it is set in another");
    value.descriptor = child;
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
    planned->push_back(
        Convolution(self.child(CUDNN_ATTR_OPERATIONGRAPH_OPS)).as_spec());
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
  const Convolution convolution =
      convolution_of(plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
  const auto identifiers = pack.numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 3);
  const auto given = pack.list<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS,
                                      CUDNN_TYPE_VOID_PTR, 3);
  std::array<void*, 3> pointers{};
  for (size_t role = 0; role < 3; ++role) {
    pointers[role] = given.at(
        std::ranges::find(identifiers, convolution.tensors[role].identifier) -
        identifiers.begin());
  }
  emulator::Queue& queue =
      emulator::Queue::of(reinterpret_cast<CudnnHandle*>(handle)->stream);
  queue.push({"engine " + std::to_string(plan.engine),
              [=, engine = plan.engine, context = queue.context,
               workspace = pack.one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE,
                                           CUDNN_TYPE_VOID_PTR)] {
                if (const int64_t bytes = workspace_of(engine); bytes > 0) {
                  std::fill_n(context->resolve(workspace, bytes, 16), bytes,
                              std::byte{0xff});
                }
                static int64_t runs = 0;
                Convolution varied = convolution;
                varied.alpha *=
                    engine == kUnordered && ++runs % 2 == 0 ? 1 + 0x1p-52 : 1;
                varied.run(*context, pointers,
                           /*tf32=*/engine == kTensorCore &&
                               varied.dtype == tandem::DType::kFloat32);
              },
              convolution.operands(pointers)});
  return CUDNN_STATUS_SUCCESS;
}
