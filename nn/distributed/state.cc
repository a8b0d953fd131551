// Broadcasts of state, and checkpoints. State is sent through host memory.
#include <algorithm>
#include <functional>
#include <vector>

#include "nn/distributed/communicator.h"
#include "nn/distributed/distributed.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/recorder.h"

namespace tandem::distributed {
namespace {

using internal::Communicator;

// Returns the `source` rank's values on every rank.
template <class T>
std::vector<T> values_of_rank(Communicator& communicator, const char* call,
                              const std::vector<T>& values, int source) {
  const internal::RecorderScope eager(nullptr);
  const Tensor length = tensor(std::vector{std::ssize(values)}, {1});
  communicator.wait(communicator.broadcast({call}, length, source));
  std::vector<T> sized = values;
  sized.resize(length.item<int64_t>());
  const Tensor all = tensor(sized, {std::ssize(sized)});
  communicator.wait(communicator.broadcast({call}, all, source));
  return all.to_vector<T>();
}

std::string text_of_rank(Communicator& communicator, const char* call,
                         const std::string& text, int source) {
  const auto bytes = values_of_rank<uint8_t>(
      communicator, call, {text.begin(), text.end()}, source);
  return {bytes.begin(), bytes.end()};
}

// Runs `work`. If it throws on any rank, all throw the first one's message.
void together(Communicator& communicator, const char* call,
              const std::function<void()>& work) {
  std::vector<uint8_t> failed(communicator.place.size);
  std::string failure;
  try {
    work();
  } catch (const std::exception& error) {
    if (communicator.has_failed()) {
      throw;
    }
    failed[communicator.place.rank] = 1;
    failure = error.what();
  }
  communicator.all_reduce_flags({call}, failed);
  if (const auto first = std::ranges::find(failed, 1); first != failed.end()) {
    throw Error(text_of_rank(communicator, call, failure,
                             static_cast<int>(first - failed.begin())));
  }
}

// The part of a checkpoint that holds a row for each rank's RNG.
struct RngStates {
  StateDict state_dict() const { return {{"random", rows}}; }
  void load_state_dict(const StateDict& state) {
    const auto found = state.find("random");
    if (found == state.end() || found->second.dtype() != DType::kInt64 ||
        found->second.dim() != 2 || found->second.size(1) != 2) {
      internal::fail("it was not written by World::save");
    }
    rows = found->second;
  }

  Tensor rows = zeros({0, 2}, {DType::kInt64});
};

// Derives a distinct RNG for each rank above 0. All must hold rank 0's state.
void branch_random_stream(int rank) {
  if (const internal::Draws draws = internal::take_draws(0); rank > 0) {
    internal::set_rng(
        {internal::random_bits(~draws.key + draws.counter, rank), 0});
  }
}

}  // namespace

StateDict World::broadcast(const StateDict& state) const {
  constexpr const char* kCall = "broadcast";
  const NoGradGuard no_grad;
  // For each tensor: the length of its name, its type, its rank and its shape.
  std::vector<int64_t> forms;
  std::string names;
  Tensors tensors;
  together(*communicator_, kCall, [&] {
    for (const auto& [name, tensor] : rank() == 0 ? state : StateDict()) {
      const Shape& shape = shape_of(kCall, tensor);
      forms.insert(forms.end(),
                   {std::ssize(name), static_cast<int64_t>(tensor.dtype()),
                    tensor.dim()});
      forms.insert(forms.end(), shape.begin(), shape.end());
      names += name;
      tensors.push_back(
          internal::exchange_buffer(shape, tensor.dtype(), Device::cpu())
              .copy_(tensor));
    }
  });
  forms = values_of_rank(*communicator_, kCall, forms, 0);
  names = text_of_rank(*communicator_, kCall, names, 0);

  const internal::RecorderScope eager(nullptr);
  StateDict received;
  size_t name = 0;
  for (auto form = forms.begin(); form != forms.end(); form += 3 + form[2]) {
    const Tensor tensor = rank() == 0
                              ? tensors[received.size()]
                              : internal::exchange_buffer(
                                    Shape(form + 3, form + 3 + form[2]),
                                    static_cast<DType>(form[1]), Device::cpu());
    communicator_->wait(communicator_->broadcast({kCall}, tensor, 0));
    received[names.substr(name, form[0])] = tensor;
    name += form[0];
  }
  return received;
}

void World::split_random_stream() const {
  set_rng_state(broadcast({{"random", get_rng_state()}}).at("random"));
  branch_random_stream(rank());
}

// Every rank asks the parts for their state, which may be an exchange.
void World::save(const Checkpoint& checkpoint, const std::string& path) const {
  communicator_->all_reduce_flags({"save"}, {});
  RngStates states{all_gather(get_rng_state())};
  together(*communicator_, "save", [&] {
    Checkpoint all = checkpoint;
    all.add("ranks", states);
    const StateDict state = all.state_dict();
    if (rank() == 0) {
      Checkpoint::write(state, path);
    }
  });
}

void World::load(Checkpoint& checkpoint, const std::string& path) const {
  RngStates states;
  Checkpoint all = checkpoint;
  all.add("ranks", states);
  StateDict stored;
  together(*communicator_, "load", [&] {
    stored = rank() == 0 ? Checkpoint::read(path) : StateDict();
  });
  stored = broadcast(stored);
  together(*communicator_, "load", [&] { all.restore(path, stored); });
  if (rank() < states.rows.size(0)) {
    set_rng_state(states.rows[rank()]);
  } else {  // More ranks than when the checkpoint was saved.
    branch_random_stream(rank());
  }
}

}  // namespace tandem::distributed
