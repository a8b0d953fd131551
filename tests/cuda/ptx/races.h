// Finds data races: two accesses to a byte by different threads, one of them a
// write, that nothing in the program orders. It asks what orders them, and not
// which came first, so it finds a race even if this run's schedule gave the
// right values.
//
// An access is ordered before another by
//   - the order of one thread's own instructions;
//   - a barrier of their block, or of their warp, between them; or
//   - between blocks, a fence and then an atomic in the first, followed in the
//     second by an atomic on the same word and then a fence.
//
// Two atomics do not race, nor do two stores of one value, such as a flag's.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tests/cuda/ptx/parser.h"

namespace tandem::internal::cuda::ptx {

// One thread's access. It is aligned to its size, which is a power of two.
struct Request {
  uint64_t address;
  size_t bytes;
  Space space;
  int thread;  // Within its block.
};

// Follows one launch, whose blocks run one after another. The three kinds of
// access take shared or global addresses, and throw an Error on a race.
class RaceDetector {
 public:
  explicit RaceDetector(int threads) : fences_(threads) {}

  void start_block(uint32_t block);
  void block_barrier() { barrier_ = ++now_; }
  void warp_barrier(int warp) { warp_barriers_[warp] = ++now_; }
  void fence(int thread);

  // Also throws for shared memory that the block has not written, and if the
  // launch both writes a byte and reads it through the non-coherent cache.
  void load(const Request& request, bool is_noncoherent);
  void store(const Request& request, bool changes_value);
  void atomic(const Request& request);

 private:
  using Time = uint32_t;  // It advances at each barrier and fence. 0 is never.

  struct Access {
    Time time = 0;
    uint32_t block = 0;
    uint16_t thread = 0;
    bool is_atomic = false;
  };

  // The accesses that a later one could race with. Two are enough: if many
  // threads read a byte between barriers, any writer differs from one of two.
  using Witnesses = std::array<Access, 2>;

  // The history of some adjacent bytes, which were always accessed together.
  struct Cell {
    Witnesses writes, reads;
    bool was_read_noncoherently = false;
  };

  // The cells of a range of addresses. They are as wide as its narrowest
  // access, so that an access usually has one cell to check.
  struct Page {
    static constexpr size_t kBytes = 256;
    size_t cell_bytes = 0;
    std::vector<Cell> cells;
  };
  using Pages = absl::flat_hash_map<uint64_t, Page>;

  struct Fence {
    Time time = 0;
    Time barrier = 0;  // The last one before it.
  };

  // An atomic on a word. Once the thread has also fenced, it sees
  // what other blocks released through that word.
  struct Acquisition {
    uint64_t word;
    int thread;
    Time fenced = 0;
  };

  std::span<Cell> cells_of(const Request& request);
  bool is_visible(int from, Time time, int to) const;
  bool is_ordered(const Access& earlier, int thread) const;
  void check(const Witnesses& earlier, std::string_view did,
             const Access& access, std::string_view does) const;
  void remember(Witnesses& witnesses, const Access& access) const;
  void write(const Request& request, bool is_atomic, bool changes_value);
  void release(const Request& request);

  Time now_ = 0;
  Pages global_;
  Page* last_page_ = nullptr;  // The next lane's access is likely to be in it.
  uint64_t last_page_number_ = 0;
  // By word and block: for each thread, the time before which its accesses were
  // released.
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, std::vector<Time>>
      releases_;

  // Of the running block.
  uint32_t block_ = 0;
  Pages shared_;
  Time barrier_ = 0;
  std::array<Time, 32> warp_barriers_{};
  std::vector<Fence> fences_;  // Each thread's last.
  bool has_fenced_ = false;
  std::vector<Acquisition> acquisitions_;
};

}  // namespace tandem::internal::cuda::ptx
