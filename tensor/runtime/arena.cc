#include "tensor/runtime/arena.h"

#include <iterator>

namespace tandem::internal {

void Arena::add(Segment segment) {
  add_free_piece(static_cast<std::byte*>(segment.data), segment.bytes,
                 /*is_segment=*/true);
}

void* Arena::take(int64_t bytes, int64_t max_segment) {
  const bool fits_hole = !holes_.empty() && holes_.rbegin()->first >= bytes;
  FreePieces& free = fits_hole ? holes_ : unused_;
  const auto best = free.lower_bound({bytes, nullptr});
  if (best == free.end() || (!fits_hole && best->first > max_segment)) {
    return nullptr;
  }
  const auto [size, data] = *best;
  if (size > bytes) {
    add_free_piece(data + bytes, size - bytes, /*is_segment=*/false);
  }
  Piece& piece = pieces_.at(data);
  piece.bytes = bytes;
  piece.entry = free.extract(best);
  return data;
}

void Arena::give_back(void* block) noexcept {
  auto piece = pieces_.find(static_cast<std::byte*>(block));
  FreePieces::node_type entry = std::move(piece->second.entry);
  if (const auto next = next_in_segment(piece);
      next != pieces_.end() && next->second.is_free()) {
    holes_.erase({next->second.bytes, next->first});
    piece->second.bytes += next->second.bytes;
    pieces_.erase(next);
  }
  if (!piece->second.starts_segment && std::prev(piece)->second.is_free()) {
    const auto previous = std::prev(piece);
    holes_.erase({previous->second.bytes, previous->first});
    previous->second.bytes += piece->second.bytes;
    pieces_.erase(std::exchange(piece, previous));
  }
  entry.value() = {piece->second.bytes, piece->first};
  const bool is_segment =
      piece->second.starts_segment && next_in_segment(piece) == pieces_.end();
  (is_segment ? unused_ : holes_).insert(std::move(entry));
}

std::vector<Arena::Segment> Arena::remove_unused() {
  std::vector<Segment> segments;
  segments.reserve(unused_.size());
  for (const auto& [bytes, data] : std::exchange(unused_, {})) {
    segments.push_back({data, bytes});
    pieces_.erase(data);
  }
  return segments;
}

Arena::Pieces::iterator Arena::next_in_segment(Pieces::iterator piece) {
  const auto next = std::next(piece);
  return next == pieces_.end() || next->second.starts_segment ? pieces_.end()
                                                              : next;
}

// Both nodes are made before either is inserted, since that may throw.
void Arena::add_free_piece(std::byte* data, int64_t bytes, bool is_segment) {
  FreePieces entry{{bytes, data}};
  pieces_.emplace(data, Piece{bytes, is_segment, {}});
  (is_segment ? unused_ : holes_).merge(entry);
}

}  // namespace tandem::internal
