// Broadcasts and checkpoints. State is sent through host memory.
#include <functional>
#include <vector>

#include "autograd/factories.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/distributed/communicator.h"
#include "nn/distributed/distributed.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"

namespace tandem::distributed {
namespace {

using internal::Communicator;

// Broadcasts rank 0's `words` and returns them.
std::vector<int64_t> from_rank_zero(const Communicator& communicator,
                                    const std::vector<int64_t>& words) {
  std::string bytes(reinterpret_cast<const char*>(words.data()),
                    8 * words.size());
  communicator.broadcast(bytes);
  std::vector<int64_t> theirs(bytes.size() / 8);
  bytes.copy(reinterpret_cast<char*>(theirs.data()), bytes.size());
  return theirs;
}

// Runs `work` on rank 0. If it throws, every rank throws its message.
void on_rank_0(const Communicator& communicator,
               const std::function<void()>& work) {
  std::string failure;
  try {
    if (communicator.rank == 0) {
      work();
    }
  } catch (const std::exception& error) {
    failure = error.what();
  }
  communicator.broadcast(failure);
  if (!failure.empty()) {
    throw Error(failure);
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

World::World(WorldOptions options) : options_(options) {
  if (options.bucket_bytes < 1) {
    internal::fail("distributed::World: bucket_bytes must be positive, but is ",
                   options.bucket_bytes);
  }
  communicator_ = std::make_unique<Communicator>();
}

World::~World() = default;

int World::rank() const { return communicator_->rank; }
int World::size() const { return communicator_->size; }
int World::local_rank() const { return communicator_->local_rank; }

bool World::any(bool flag) const {
  communicator_->agree("any");
  int64_t word = flag ? 1 : 0;
  communicator_->all_reduce_max({&word, 1});
  return word != 0;
}

StateDict World::broadcast(const StateDict& state) const {
  communicator_->agree("broadcast");
  struct Entry {
    std::string name;
    std::vector<int64_t> form;  // The type, and then the shape.
    std::string bytes;
  };
  std::vector<Entry> entries;
  on_rank_0(*communicator_, [&] {
    for (const auto& [name, tensor] : state) {
      const internal::Array& array = internal::array_of(tensor, "broadcast");
      Entry entry{
          name,
          {static_cast<int64_t>(array.dtype())},
          std::string(array.numel() * internal::size_of(array.dtype()), '\0')};
      entry.form.insert(entry.form.end(), array.shape().begin(),
                        array.shape().end());
      download(array, array.dtype(), entry.bytes.data(), "broadcast()");
      entries.push_back(std::move(entry));
    }
  });
  entries.resize(from_rank_zero(*communicator_, {std::ssize(entries)})[0]);

  StateDict received;
  for (Entry& entry : entries) {
    communicator_->broadcast(entry.name);
    communicator_->broadcast(entry.bytes);
    const std::vector<int64_t> form =
        from_rank_zero(*communicator_, entry.form);
    const Shape shape(form.begin() + 1, form.end());
    received[entry.name] =
        internal::from_host(entry.bytes.data(), internal::numel(shape),
                            static_cast<DType>(form[0]), shape, {});
    entry = {};
  }
  return received;
}

void World::split_random_stream() const {
  set_rng_state(broadcast({{"random", get_rng_state()}}).at("random"));
  branch_random_stream(rank());
}

void World::save(const Checkpoint& checkpoint, const std::string& path) const {
  communicator_->agree("save");
  RngStates states{
      tensor(communicator_->gather(get_rng_state().to_vector<int64_t>()),
             {size(), 2})};
  on_rank_0(*communicator_, [&] {
    Checkpoint all = checkpoint;
    all.add("ranks", states);
    all.save(path);
  });
}

void World::load(Checkpoint& checkpoint, const std::string& path) const {
  RngStates states;
  Checkpoint all = checkpoint;
  all.add("ranks", states);
  communicator_->agree("load");
  on_rank_0(*communicator_, [&] { all.load(path); });
  broadcast(all);
  if (rank() < states.rows.size(0)) {
    set_rng_state(states.rows[rank()]);
  } else {  // More ranks than when the checkpoint was saved.
    branch_random_stream(rank());
  }
}

}  // namespace tandem::distributed
