#include "cuda/routines/cudnn_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace tandem::internal::cuda {
namespace {

// Deprecated in favour of device properties, but every cuDNN 9 takes these.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr auto kGraphHandle = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
constexpr auto kPlanHandle = CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
#pragma GCC diagnostic pop

// Sets the handle or device properties on `descriptor`, if it accepts them.
void set_target(Descriptor& descriptor, const CudnnTarget& target,
                std::optional<Descriptor::Name> for_handle,
                std::optional<Descriptor::Name> for_properties) {
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target);
      handle && for_handle) {
    descriptor.set(*for_handle, CUDNN_TYPE_HANDLE,
                   static_cast<const void*>(handle));
  } else if (!handle && for_properties) {
    descriptor.set(*for_properties, std::get<Descriptor>(target));
  }
}

std::vector<Descriptor> engine_configs(const Cudnn& cudnn,
                                       const CudnnTarget& target,
                                       const Descriptor& graph,
                                       cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(cudnn, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
  set_target(heuristics, target, std::nullopt,
             CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  const int64_t count =
      heuristics.try_finalize()
          ? heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                           CUDNN_TYPE_BACKEND_DESCRIPTOR, nullptr, 0)
          : 0;
  return count > 0 ? heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                    CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)
                   : std::vector<Descriptor>();
}

std::vector<cudnnBackendNumericalNote_t> numerical_notes(
    const Descriptor& config) {
  const Descriptor engine =
      config
          .get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
          .at(0);
  std::vector<cudnnBackendNumericalNote_t> notes(
      CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const int64_t count =
      engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                 notes.data(), std::ssize(notes));
  notes.resize(std::min<size_t>(count, notes.size()));
  return notes;
}

}  // namespace

void CudnnPlan::search(
    const Cudnn& cudnn, const CudnnTarget& target, const CudnnGraph& graph,
    absl::FunctionRef<bool(cudnnBackendNumericalNote_t)> allows,
    absl::FunctionRef<bool(const CudnnPlan&)> wants_more) {
  Descriptor whole(cudnn, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  set_target(whole, target, kGraphHandle, std::nullopt);
  whole.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph.operations).finalize();
  // Some engines would trade gigabytes for a little speed.
  const int64_t workspace_limit = (256 << 20) + 4 * graph.operand_bytes;
  for (cudnnBackendHeurMode_t mode :
       {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& config :
         engine_configs(cudnn, target, whole, mode)) {
      if (!std::ranges::all_of(numerical_notes(config), allows)) {
        continue;
      }
      Descriptor built(cudnn, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      set_target(built, target, kPlanHandle,
                 CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
      if (!built.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config)
               .try_finalize()) {
        continue;
      }
      const CudnnPlan plan(cudnn, built, graph.constants);
      if (plan.workspace_bytes() <= workspace_limit && !wants_more(plan)) {
        return;
      }
    }
  }
}

CudnnPlan::CudnnPlan(const Cudnn& cudnn, Descriptor plan,
                     std::vector<float> constants)
    : cudnn_(&cudnn), plan_(std::move(plan)), constants_(std::move(constants)) {
  plan_.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
            &workspace_bytes_, 1);
}

void CudnnPlan::enqueue(cudnnHandle_t handle, std::span<void* const> operands,
                        void* workspace) const {
  std::vector<int64_t> identifiers;
  std::vector<const void*> addresses;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != nullptr) {
      identifiers.push_back(CudnnGraph::operand_identifier(i));
      addresses.push_back(operands[i]);
    }
  }
  for (size_t i = 0; i < constants_.size(); ++i) {
    identifiers.push_back(CudnnGraph::constant_identifier(i));
    addresses.push_back(&constants_[i]);
  }
  Descriptor pack(*cudnn_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, identifiers)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
           static_cast<const void*>(addresses.data()), std::ssize(addresses))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
           static_cast<const void*>(&workspace))
      .finalize();
  TANDEM_CALL((*cudnn_), cudnnBackendExecute, handle, plan_.handle(),
              pack.handle());
}

}  // namespace tandem::internal::cuda
