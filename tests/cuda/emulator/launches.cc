// The driver's modules, launches, captures and graphs.
#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <utility>

#include "tests/cuda/emulator/emulator.h"
#include "tests/cuda/emulator/machine.h"
#include "tests/cuda/emulator/modules.h"

namespace emulator = tandem::internal::cuda::emulator;
using emulator::current_context;
using emulator::lock_machine;
using emulator::Module;
using emulator::Queue;
using emulator::require;
using emulator::Work;

namespace {

using Node = std::vector<Work>;  // A kernel, or all of a child graph.
using Edges =
    std::vector<std::set<size_t>>;  // The earlier nodes that each follows.

struct EmulatedGraph {
  emulator::GraphSize size() const {
    std::vector<int> depths(nodes.size(), 1);
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (size_t earlier : edges[i]) {
        depths[i] = std::max(depths[i], depths[earlier] + 1);
      }
    }
    return {static_cast<int>(nodes.size()), std::ranges::max(depths)};
  }

  std::vector<std::unique_ptr<Node>> nodes;
  Edges edges;
};

struct Executable {
  const emulator::Context* context;
  std::weak_ptr<const EmulatedGraph> origin;
  emulator::GraphSize size;
  Edges edges;
  std::vector<Node> nodes;
};

// Runs the nodes in the order in which they were added. Any order that the
// edges allow gives the same if they order each two nodes that use one
// allocation, unless both only read it.
void run_graph(const Executable& graph) {
  struct Use {
    size_t node;
    bool writes;
  };
  std::map<CUdeviceptr, std::vector<Use>> uses;
  std::vector<std::set<size_t>> ancestors = graph.edges;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const size_t parent : graph.edges[node]) {
      ancestors[node].insert(ancestors[parent].begin(),
                             ancestors[parent].end());
    }
    for (const Work& work : graph.nodes[node]) {
      for (const auto& [start, writes] : work.perform(*graph.context)) {
        for (const Use& earlier : uses[start]) {
          require(!(writes || earlier.writes) || earlier.node == node ||
                      ancestors[node].contains(earlier.node),
                  "a graph's edges must order the nodes that share memory");
        }
        uses[start].push_back({node, writes});
      }
    }
  }
}

emulator::GraphSize launched;
bool refusing = false;

std::shared_ptr<EmulatedGraph>& graph_of(CUgraph graph) {
  return *reinterpret_cast<std::shared_ptr<EmulatedGraph>*>(graph);
}

Node kernel_node(const CUDA_KERNEL_NODE_PARAMS& p) {
  auto* module = reinterpret_cast<Module*>(p.func);
  require(module->context == &current_context(),
          "a function's context must be current");
  require(p.gridDimX >= 1 && p.gridDimX < 1U << 31 && p.gridDimY >= 1 &&
              p.gridDimY <= 65535 && p.gridDimZ == 1,
          "a grid must be within the limits, and not empty");
  require(p.blockDimX >= 1 && p.blockDimY >= 1 && p.blockDimZ == 1 &&
              p.blockDimX * p.blockDimY <= 256,
          "a block must be within the kernel's launch bounds, and not empty");
  require(module->argument_bytes <= 32764,
          "arguments must fit in 32,764 bytes");
  require(
      p.kernelParams != nullptr && p.extra == nullptr && p.sharedMemBytes == 0,
      "arguments must come as kernelParams");
  const auto* words = static_cast<const int64_t*>(p.kernelParams[0]);
  return {
      {.kind = "kernel",
       .kernel = std::make_shared<emulator::KernelCall>(
           emulator::KernelCall{module,
                                {p.gridDimX, p.gridDimY},
                                {p.blockDimX, p.blockDimY},
                                {words, words + module->argument_bytes / 8}})}};
}

Node flatten(CUgraph graph) {
  Node all;
  for (const auto& node : graph_of(graph)->nodes) {
    all.insert(all.end(), node->begin(), node->end());
  }
  return all;
}

size_t position_of(CUgraphNode node, const EmulatedGraph& graph) {
  const auto found = std::ranges::find(
      graph.nodes, reinterpret_cast<Node*>(node), &std::unique_ptr<Node>::get);
  require(found != graph.nodes.end(), "a node must be of the graph");
  return found - graph.nodes.begin();
}

CUresult add_node(CUgraphNode* added, CUgraph graph, const CUgraphNode* after,
                  size_t count, Node node) {
  auto& nodes = graph_of(graph)->nodes;
  auto& edges = graph_of(graph)->edges.emplace_back();
  for (CUgraphNode earlier : std::span(after, count)) {
    require(edges.insert(position_of(earlier, *graph_of(graph))).second,
            "a node must not name a dependency twice");
  }
  *added = reinterpret_cast<CUgraphNode>(
      nodes.emplace_back(std::make_unique<Node>(std::move(node))).get());
  return CUDA_SUCCESS;
}

CUresult update_node(CUgraphExec handle, CUgraphNode node, Node replacement) {
  auto& executable = *reinterpret_cast<Executable*>(handle);
  const std::shared_ptr<const EmulatedGraph> origin = executable.origin.lock();
  require(origin != nullptr, "the graph that names a node must still exist");
  Node& target = executable.nodes[position_of(node, *origin)];
  require(std::ranges::equal(target, replacement, {}, &Work::kind, &Work::kind),
          "an update must not change a library's kernels");
  target = std::move(replacement);
  emulator::count_call(&emulator::Counts::node_updates);
  return CUDA_SUCCESS;
}

}  // namespace

void emulator::refuse_next_launch() {
  const auto lock = lock_machine();
  refusing = true;
}

emulator::GraphSize emulator::last_graph() {
  const auto lock = lock_machine();
  return launched;
}

CUresult cuModuleLoadData(CUmodule* module, const void* cubin) {
  const auto lock = lock_machine();
  emulator::require_no_capture();
  *module = reinterpret_cast<CUmodule>(
      &Module::load(static_cast<const char*>(cubin), current_context()));
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  const auto lock = lock_machine();
  emulator::require_no_capture();
  require(std::exchange(reinterpret_cast<Module*>(module)->is_loaded, false),
          "a module must be unloaded only once");
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module,
                             const char* name) {
  *function = reinterpret_cast<CUfunction>(module);
  return std::string_view(name) == "kernel" ? CUDA_SUCCESS
                                            : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                        unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  const auto lock = lock_machine();
  if (std::exchange(refusing, false)) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  Queue::of(stream).push(
      kernel_node({function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                   shared_bytes, arguments, extra})[0]);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  const auto lock = lock_machine();
  Queue& queue = Queue::of(stream);
  require(!queue.captured, "captures must not nest");
  require(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
          "a capture must not restrict other threads");
  queue.captured.emplace();
  queue.capturer = std::this_thread::get_id();
  emulator::set_capturing(true);
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const auto lock = lock_machine();
  Queue& queue = Queue::of(stream);
  require(queue.captured.has_value(), "only a capture can be ended");
  emulator::set_capturing(false);
  for (const Work& work : *queue.captured) {
    require(work.kernel != nullptr || !work.operands.empty(),
            "a stand-in must list the operands of its work");
  }
  cuGraphCreate(graph, 0);
  CUgraphNode node = nullptr;
  return add_node(&node, *graph, nullptr, 0,
                  *std::exchange(queue.captured, std::nullopt));
}

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  *graph = reinterpret_cast<CUgraph>(
      new std::shared_ptr(std::make_shared<EmulatedGraph>()));
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete &graph_of(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph,
                              const CUgraphNode* after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* params) {
  return add_node(node, graph, after, count, kernel_node(*params));
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph,
                                  const CUgraphNode* after, size_t count,
                                  CUgraph child) {
  return add_node(node, graph, after, count, flatten(child));
}

CUresult cuGraphInstantiateWithFlags(
    CUgraphExec* handle, CUgraph graph,
    unsigned long long /*flags*/) {  // NOLINT(google-runtime-int)
  emulator::require_no_capture();
  auto* executable =
      new Executable{&current_context(), graph_of(graph),
                     graph_of(graph)->size(), graph_of(graph)->edges};
  for (const auto& node : graph_of(graph)->nodes) {
    executable->nodes.push_back(*node);
  }
  *handle = reinterpret_cast<CUgraphExec>(executable);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* params) {
  return update_node(handle, node, kernel_node(*params));
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec handle,
                                            CUgraphNode node, CUgraph child) {
  return update_node(handle, node, flatten(child));
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  const auto lock = lock_machine();
  emulator::require_no_capture();
  const auto& executable = *reinterpret_cast<Executable*>(handle);
  Queue& queue = Queue::of(stream);
  require(executable.context == queue.context,
          "a graph must be launched in its own context");
  launched = executable.size;
  if (!emulator::is_rehearsing()) {
    queue.push({"graph", [executable] { run_graph(executable); }});
    return CUDA_SUCCESS;
  }
  emulator::count_call(&emulator::Counts::graph_launches);
  for (const Node& node : executable.nodes) {
    std::ranges::for_each(node, emulator::count_work);
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  require(reinterpret_cast<Executable*>(handle)->context == &current_context(),
          "a graph must be destroyed in its own context");
  delete reinterpret_cast<Executable*>(handle);
  return CUDA_SUCCESS;
}
