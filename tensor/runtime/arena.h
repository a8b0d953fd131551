// Cuts blocks of any size out of larger *segments*, and joins free neighbours
// again. So the memory of one layer's activation can later hold two smaller
// gradients, and a step needs little more than its peak.
//
// A request gets the start of the smallest free piece that fits. That depends
// only on which blocks are taken, so a repeated step gets the same addresses.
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
  void* take(int64_t bytes);  // Null if no free piece is large enough.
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
  void add_free_piece(std::byte* data, int64_t bytes, bool starts_segment);

  Pieces pieces_;
  FreePieces free_;
};

}  // namespace tandem::internal
