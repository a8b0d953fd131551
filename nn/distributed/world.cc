// Collectives on tensors, and the averaging of gradients.
#include <cmath>
#include <cstdlib>
#include <functional>
#include <vector>

#include "absl/strings/numbers.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/distributed/communicator.h"
#include "nn/distributed/distributed.h"
#include "nn/distributed/gradient_averager.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/recorder.h"

namespace tandem::distributed {
namespace {

using internal::array_of;
using internal::copy_to_send;
using internal::exchange_buffer;
using internal::fail;

double time_limit(const WorldOptions& options) {
  constexpr const char* kVariable = "TANDEM_DISTRIBUTED_TIMEOUT";
  const char* text = std::getenv(kVariable);
  const bool reads_text = !options.timeout && text != nullptr && *text != '\0';
  double seconds = options.timeout.value_or(600);
  if ((reads_text && !absl::SimpleAtod(text, &seconds)) || !(seconds > 0) ||
      !std::isfinite(seconds)) {
    fail("distributed::World: ", reads_text ? kVariable : "timeout",
         " must be a positive number of seconds, but is ",
         reads_text ? internal::concat('"', text, '"')
                    : internal::concat(seconds));
  }
  return seconds;
}

int64_t hash_of_values(const Tensor& tensor) {
  const internal::Array& array = array_of(tensor);
  std::string bytes(array.numel() * internal::size_of(array.dtype()), '\0');
  download(array, array.dtype(), bytes.data(), "average_gradients");
  return static_cast<int64_t>(std::hash<std::string>()(bytes));
}

}  // namespace

World::World(WorldOptions options) : options_(options) {
  if (options.bucket_bytes < 1) {
    fail("distributed::World: bucket_bytes must be positive, but is ",
         options.bucket_bytes);
  }
  if (options.gradient_dtype && !is_floating(*options.gradient_dtype)) {
    fail("distributed::World: gradient_dtype must be floating-point, but is ",
         *options.gradient_dtype);
  }
  communicator_ = std::make_unique<internal::Communicator>(time_limit(options));
}

World::~World() = default;

int World::rank() const { return communicator_->place.rank; }
int World::size() const { return communicator_->place.size; }
int World::local_rank() const { return communicator_->place.local_rank; }

void World::all_reduce(const Tensor& tensor, ReduceOp op) const {
  const NoGradGuard no_grad;
  const Tensor result = copy_to_send("all_reduce", tensor);
  communicator_->wait(communicator_->all_reduce({"all_reduce"}, result, op));
  tensor.copy_(result);
}

Tensor World::average(const Tensor& tensor) const {
  const NoGradGuard no_grad;
  Tensor mean = copy_to_send("average", tensor);
  communicator_->wait(
      communicator_->all_reduce({"average"}, mean, ReduceOp::kAvg));
  return mean;
}

void World::broadcast(const Tensor& tensor, int source) const {
  const NoGradGuard no_grad;
  const Tensor result = copy_to_send("broadcast", tensor);
  communicator_->wait(communicator_->broadcast({"broadcast"}, result, source));
  if (rank() != source) {
    tensor.copy_(result);
  }
}

Tensor World::all_gather(const Tensor& tensor) const {
  const NoGradGuard no_grad;
  Shape shape{size()};
  for (const int64_t length : array_of(tensor, "all_gather").shape()) {
    shape.push_back(length);
  }
  Tensor rows = exchange_buffer(shape, tensor.dtype(), tensor.device());
  rows[rank()].copy_(tensor);
  communicator_->wait(communicator_->all_gather({"all_gather"}, rows));
  return rows;
}

bool World::any(bool flag) const {
  uint8_t byte = flag ? 1 : 0;
  communicator_->all_reduce_flags({"any"}, {&byte, 1});
  return byte != 0;
}

void World::barrier() const {
  communicator_->all_reduce_flags({"barrier"}, {});
}

// Averaging gradients never reconciles parameters that start out different.
void World::require_equal(const Tensors& parameters) const {
  std::vector<size_t> unseen;
  std::vector<int64_t> hashes;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!compared_.contains(internal::TensorAccess::pointer(parameters[i]))) {
      unseen.push_back(i);
      hashes.push_back(hash_of_values(parameters[i]));
    }
  }
  if (unseen.empty()) {
    return;
  }
  const internal::RecorderScope eager(nullptr);
  const std::vector<int64_t> all =
      all_gather(tensor(hashes, {std::ssize(hashes)})).to_vector<int64_t>();
  for (size_t k = 0; k < all.size(); ++k) {
    if (all[k] != all[k % unseen.size()]) {
      const size_t i = unseen[k % unseen.size()];
      fail("average_gradients: parameter ", i, ", of shape ",
           parameters[i].shape(), ", has other values on rank ",
           k / unseen.size(), " than on rank 0; call broadcast(model) first");
    }
  }
  std::erase_if(compared_, [](const auto& old) { return old.expired(); });
  for (const size_t i : unseen) {
    compared_.insert(internal::TensorAccess::pointer(parameters[i]));
  }
}

void World::average_gradients(const Tensors& parameters) const {
  internal::GradientAverager averager(*communicator_, parameters, options_);
  if (size() > 1) {
    require_equal(parameters);
    averager.average();
  }
}

void World::backward(const Tensor& loss, const Tensors& parameters,
                     const BackwardOptions& options) const {
  const auto averager = std::make_shared<internal::GradientAverager>(
      *communicator_, parameters, options_);
  if (size() == 1) {
    return loss.backward(options);
  }
  require_equal(parameters);
  internal::watch_next_pass(averager);
  loss.backward(options);
  averager->on_end();  // In case the pass has reached none of them.
}

}  // namespace tandem::distributed
