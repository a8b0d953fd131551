#include "nn/data/loader.h"

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/threads.h"

namespace tandem::data {
namespace {

using internal::fail;
using Batch = std::vector<Tensor>;

BatchOptions batching_of(const DataLoaderOptions& options) {
  BatchOptions batching{options.batch_size, options.shuffle, options.drop_last,
                        options.seed, options.shard};
  // Transforms need a random seed even without shuffling.
  if (!options.seed && !options.shuffle) {
    batching.seed = internal::take_bits();
  }
  return batching;
}

bool can_pin() try {
  internal::pinned_allocator();
  return true;
} catch (const Error&) {
  return false;
}

Batch collate(const std::vector<int64_t>& indices,
              const std::vector<Batch>& examples) {
  const Batch& first = examples[0];
  std::vector<Batch> columns(first.size());
  for (size_t i = 0; i < examples.size(); ++i) {
    if (examples[i].size() != first.size()) {
      internal::fail_as<DataError>("DataLoader: example ", indices[i], " has ",
                                   examples[i].size(), " tensors, but example ",
                                   indices[0], " has ", first.size());
    }
    for (size_t k = 0; k < first.size(); ++k) {
      if (examples[i][k].shape() != first[k].shape()) {
        internal::fail_as<DataError>(
            "DataLoader: tensor ", k, " of example ", indices[i], " is ",
            examples[i][k].shape(), ", but that of example ", indices[0],
            " is ", first[k].shape(), "; resize or crop them to one size");
      }
      columns[k].push_back(examples[i][k]);
    }
  }
  Batch batch;
  for (const Batch& column : columns) {
    batch.push_back(stack(column));
  }
  return batch;
}

}  // namespace

// The loader's threads. They make batches in any order, and take() returns them
// in the sampler's.
class DataLoader::Workers {
 public:
  Workers(Example example, const internal::Sampler& sampler,
          const DataLoaderOptions& options)
      : example_(std::move(example)),
        collate_(options.collate_fn),
        pins_(options.pin_memory && can_pin()),
        sampler_(sampler) {
    for (int64_t i = 0; i < options.num_workers * options.prefetch_factor;
         ++i) {
      order_batch();
    }
    for (int64_t i = 0; i < options.num_workers; ++i) {
      try {
        threads_.emplace_back(
            [this](const std::stop_token& stop) { work(stop); });
      } catch (const std::system_error& error) {
        fail("DataLoader: cannot start worker ", i + 1, " of ",
             options.num_workers,
             ", for lack of memory or of threads: ", error.what());
      }
    }
  }

  ~Workers() {
    for (std::jthread& thread : threads_) {
      thread.request_stop();
    }
  }

  // If making the batch threw, the future holds the exception.
  std::future<Batch> take() {
    if (threads_.empty()) {
      return std::async(std::launch::deferred, [this, job = next_job()] {
        return make_batch(job, {});
      });
    }
    std::future<Batch> oldest = std::move(ordered_.front());
    ordered_.pop_front();
    order_batch();
    return oldest;
  }

 private:
  struct Job {
    std::vector<int64_t> indices;
    uint64_t key;  // Of the epoch's random numbers.
    std::promise<Batch> result;
  };

  Job next_job() {
    const int64_t step = sampler_.position++;
    return {
        sampler_.at(step),
        internal::random_bits(sampler_.seed(), step / sampler_.per_epoch())};
  }

  void order_batch() {
    Job job = next_job();
    ordered_.push_back(job.result.get_future());
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    has_jobs_.notify_one();
  }

  void work(const std::stop_token& stop) {
    const NoGradGuard no_grad;
    set_num_threads(1);
    std::unique_lock lock(mutex_);
    while (has_jobs_.wait(lock, stop, [&] { return !jobs_.empty(); }) &&
           !stop.stop_requested()) {
      Job job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      try {
        job.result.set_value(make_batch(job, stop));
      } catch (...) {
        job.result.set_exception(std::current_exception());
      }
      lock.lock();
    }
  }

  Batch make_batch(const Job& job, const std::stop_token& stop) const {
    std::vector<Batch> examples;
    for (const int64_t index : job.indices) {
      if (stop.stop_requested()) {
        return {};
      }
      Generator generator(
          internal::Draws{internal::random_bits(job.key, index), 0});
      const GeneratorGuard rng(generator);
      examples.push_back(example_(index));
    }
    Generator generator(
        internal::Draws{internal::random_bits(~job.key, job.indices[0]), 0});
    const GeneratorGuard rng(generator);
    Batch batch =
        collate_ ? collate_(examples) : collate(job.indices, examples);
    for (Tensor& column : batch) {
      column = pins_ && column.device().is_cpu() ? column.pin_memory() : column;
    }
    return batch;
  }

  const Example example_;
  const decltype(DataLoaderOptions::collate_fn) collate_;
  const bool pins_;
  internal::Sampler sampler_;  // Runs ahead of the loader's sampler.
  std::deque<std::future<Batch>> ordered_;

  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<Job> jobs_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

DataLoader::DataLoader(int64_t size, Example example,
                       const DataLoaderOptions& options)
    : example_(std::move(example)),
      sampler_("DataLoader", size, batching_of(options)),
      options_(options) {
  if (!example_) {
    fail("DataLoader: the function is empty");
  }
  if (options.num_workers < 0 || options.num_workers > 1024) {
    fail("DataLoader: num_workers must be 0 to 1024, but is ",
         options.num_workers);
  }
  if (options.prefetch_factor < 1 || options.prefetch_factor > 1024) {
    fail("DataLoader: prefetch_factor must be 1 to 1024, but is ",
         options.prefetch_factor);
  }
}

DataLoader::DataLoader(DataLoader&&) noexcept = default;
DataLoader& DataLoader::operator=(DataLoader&&) noexcept = default;
DataLoader::~DataLoader() = default;

std::vector<Tensor> DataLoader::next() try {
  // If take() throws, the workers have lost their place, so they are dropped.
  std::unique_ptr<Workers> workers =
      workers_ ? std::move(workers_)
               : std::make_unique<Workers>(example_, sampler_, options_);
  std::future<Batch> batch = workers->take();
  workers_ = std::move(workers);
  ++sampler_.position;
  sampler_.is_resuming = false;
  return batch.get();
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>(
      "DataLoader: out of memory for a batch of ", options_.batch_size);
}

void DataLoader::go_to(int64_t step) {
  sampler_.position = step;
  workers_.reset();
}

void DataLoader::load_state_dict(const StateDict& state) {
  sampler_.load_state_dict(state);
  workers_.reset();
}

}  // namespace tandem::data
