#include "tests/cuda/ptx/races.h"

#include <algorithm>
#include <bit>

#include "tensor/fail.h"
#include "tests/cuda/ptx/program.h"

namespace tandem::internal::cuda::ptx {
namespace {

constexpr char kReadOnlyRule[] =
    "a launch must not write what it reads through the non-coherent cache";

}  // namespace

void RaceDetector::start_block(uint32_t block) {
  block_ = block;
  block_barrier();
  shared_ = Pages();  // After clear(), the prebuilt Abseil trips ASan.
  last_page_ = nullptr;
  acquisitions_.clear();
  if (std::exchange(has_fenced_, false)) {
    std::ranges::fill(fences_, Fence{});
  }
}

void RaceDetector::fence(int thread) {
  fences_[thread] = {++now_, barrier_};
  has_fenced_ = true;
  for (Acquisition& acquisition : acquisitions_) {
    if (acquisition.thread == thread && acquisition.fenced == 0) {
      acquisition.fenced = now_;
    }
  }
}

void RaceDetector::load(const Request& request, bool is_noncoherent) {
  const Access access{now_, block_, static_cast<uint16_t>(request.thread)};
  for (Cell& cell : cells_of(request)) {
    if (cell.writes[0].time != 0) {
      if (is_noncoherent) {
        fail(kReadOnlyRule);
      }
      check(cell.writes, "wrote", access, "reads");
    } else if (request.space == Space::kShared) {
      fail("thread ", request.thread,
           " reads shared memory that its block has not written");
    }
    remember(cell.reads, access);
    cell.was_read_noncoherently |= is_noncoherent;
  }
}

void RaceDetector::store(const Request& request, bool changes_value) {
  write(request, /*is_atomic=*/false, changes_value);
}

void RaceDetector::atomic(const Request& request) {
  write(request, /*is_atomic=*/true, /*changes_value=*/true);
  if (request.space == Space::kGlobal) {
    acquisitions_.push_back({request.address, request.thread});
    if (has_fenced_) {
      release(request);
    }
  }
}

void RaceDetector::write(const Request& request, bool is_atomic,
                         bool changes_value) {
  const Access access{now_, block_, static_cast<uint16_t>(request.thread),
                      is_atomic};
  for (Cell& cell : cells_of(request)) {
    if (cell.was_read_noncoherently) {
      fail(kReadOnlyRule);
    }
    if (is_atomic && request.space == Space::kShared &&
        cell.writes[0].time == 0) {
      fail("thread ", request.thread,
           " updates shared memory that its block has not written");
    }
    check(cell.reads, "read", access, "writes");
    if (changes_value || cell.writes[0].is_atomic) {
      check(cell.writes, "wrote", access, "writes");
    }
    remember(cell.writes, access);
  }
}

// An atomic releases what came before each fence that its thread can see: the
// fencing thread's own accesses, and all the block's up to the last barrier.
void RaceDetector::release(const Request& request) {
  std::vector<Time>& released = releases_[{request.address, block_}];
  released.resize(fences_.size());
  Time for_all = 0;
  for (int thread = 0; thread < std::ssize(fences_); ++thread) {
    if (const Fence& fence = fences_[thread];
        is_visible(thread, fence.time, request.thread)) {
      released[thread] = std::max(released[thread], fence.time);
      for_all = std::max(for_all, fence.barrier);
    }
  }
  for (Time& time : released) {
    time = std::max(time, for_all);
  }
}

std::span<RaceDetector::Cell> RaceDetector::cells_of(const Request& request) {
  if (const uint64_t number = request.address / Page::kBytes;
      last_page_ == nullptr || last_page_number_ != number) {
    last_page_ = &(request.space == Space::kShared ? shared_ : global_)[number];
    last_page_number_ = number;
  }
  Page& page = *last_page_;
  if (page.cells.empty()) {
    page = {request.bytes, std::vector<Cell>(Page::kBytes / request.bytes)};
  } else if (request.bytes < page.cell_bytes) {
    std::vector<Cell> narrower(Page::kBytes / request.bytes);
    for (size_t i = 0; i < narrower.size(); ++i) {
      narrower[i] = page.cells[i * request.bytes / page.cell_bytes];
    }
    page = {request.bytes, std::move(narrower)};
  }
  const int shift = std::countr_zero(page.cell_bytes);
  return std::span(page.cells)
      .subspan(request.address % Page::kBytes >> shift, request.bytes >> shift);
}

// Whether what thread `from` of this block did at `time` precedes all that
// thread `to` does from now on.
bool RaceDetector::is_visible(int from, Time time, int to) const {
  return from == to || time < barrier_ ||
         (from / kLanes == to / kLanes && time < warp_barriers_[to / kLanes]);
}

bool RaceDetector::is_ordered(const Access& earlier, int thread) const {
  if (earlier.time == 0) {
    return true;
  }
  if (earlier.block == block_) {
    return is_visible(earlier.thread, earlier.time, thread);
  }
  if (!has_fenced_) {
    return false;
  }
  return std::ranges::any_of(acquisitions_, [&](const Acquisition& acquired) {
    const auto released = releases_.find({acquired.word, earlier.block});
    return acquired.fenced != 0 &&
           is_visible(acquired.thread, acquired.fenced, thread) &&
           released != releases_.end() &&
           earlier.time < released->second[earlier.thread];
  });
}

void RaceDetector::check(const Witnesses& earlier, std::string_view did,
                         const Access& access, std::string_view does) const {
  for (const Access& other : earlier) {
    if (!(other.is_atomic && access.is_atomic) &&
        !is_ordered(other, access.thread)) {
      fail("a data race: thread ", access.thread, " ", does, " what thread ",
           other.thread, " of block ", other.block, " ", did,
           ", and nothing orders them");
    }
  }
}

// An access stands in for one that is ordered before it: whatever would race
// with the earlier races with the later too.
void RaceDetector::remember(Witnesses& witnesses, const Access& access) const {
  witnesses[is_ordered(witnesses[0], access.thread) ? 0 : 1] = access;
}

}  // namespace tandem::internal::cuda::ptx
