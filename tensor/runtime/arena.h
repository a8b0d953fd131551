// Cuts blocks of any size out of larger *segments*, and joins free neighbours
// again. So the memory of one layer's activation can later hold two smaller
// gradients, and a step needs little more than its peak.
//
// A segment can go back to the device only when all of it is free, so one small
// block that lives long could strand a large one. Hence a request goes to the
// smallest *hole* that fits, which is a free piece of a segment in use, and
// only failing that to the smallest unused segment. That depends only on which
// blocks are taken, so a repeated step gets the same addresses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace tandem::internal {

class Arena {
 public:
  struct Segment {
    void* data;
    int64_t bytes;
  };

  void add(Segment segment);
  // Null if it fits no hole, and no unused segment of up to `max_segment`
  // bytes.
  void* take(int64_t bytes, int64_t max_segment = INT64_MAX);
  void give_back(void* block) noexcept;

  // Forgets the segments of which nothing is taken, and returns them.
  std::vector<Segment> remove_unused();

 private:
  using FreePieces = std::set<std::pair<int64_t, std::byte*>>;  // By size.

  struct Piece {
    bool is_free() const { return entry.empty(); }

    int64_t bytes;
    bool starts_segment;
    // Kept while the piece is taken, so that to give it back needs no malloc.
    FreePieces::node_type entry;
  };
  using Pieces = std::map<std::byte*, Piece>;

  // The piece after this one in its segment, or the end of `pieces_`.
  Pieces::iterator next_in_segment(Pieces::iterator piece);
  void add_free_piece(std::byte* data, int64_t bytes, bool is_segment);

  Pieces pieces_;
  FreePieces holes_, unused_;
};

}  // namespace tandem::internal
