#include "tensor/runtime/arena.h"

#include <iterator>

namespace tandem::internal {

void Arena::add(Segment segment) {
  add_free_piece(static_cast<std::byte*>(segment.data), segment.bytes,
                 /*starts_segment=*/true);
}

void* Arena::take(int64_t bytes) {
  const auto best = free_.lower_bound({bytes, nullptr});
  if (best == free_.end()) {
    return nullptr;
  }
  const auto [size, data] = *best;
  if (size > bytes) {
    add_free_piece(data + bytes, size - bytes, /*starts_segment=*/false);
  }
  Piece& piece = pieces_.at(data);
  piece.bytes = bytes;
  piece.entry = free_.extract(best);
  return data;
}

void Arena::give_back(void* block) noexcept {
  auto piece = pieces_.find(static_cast<std::byte*>(block));
  FreePieces::node_type entry = std::move(piece->second.entry);
  if (const auto next = next_in_segment(piece);
      next != pieces_.end() && next->second.is_free()) {
    free_.erase({next->second.bytes, next->first});
    piece->second.bytes += next->second.bytes;
    pieces_.erase(next);
  }
  if (!piece->second.starts_segment && std::prev(piece)->second.is_free()) {
    const auto previous = std::prev(piece);
    free_.erase({previous->second.bytes, previous->first});
    previous->second.bytes += piece->second.bytes;
    pieces_.erase(std::exchange(piece, previous));
  }
  entry.value() = {piece->second.bytes, piece->first};
  free_.insert(std::move(entry));
}

std::vector<Arena::Segment> Arena::remove_unused() {
  std::vector<Segment> unused;
  unused.reserve(free_.size());
  std::erase_if(free_, [&](const auto& entry) {
    const auto piece = pieces_.find(entry.second);
    if (!piece->second.starts_segment ||
        next_in_segment(piece) != pieces_.end()) {
      return false;
    }
    unused.push_back({piece->first, piece->second.bytes});
    pieces_.erase(piece);
    return true;
  });
  return unused;
}

Arena::Pieces::iterator Arena::next_in_segment(Pieces::iterator piece) {
  const auto next = std::next(piece);
  return next == pieces_.end() || next->second.starts_segment ? pieces_.end()
                                                              : next;
}

// Both nodes are made before either is inserted, since that may throw.
void Arena::add_free_piece(std::byte* data, int64_t bytes,
                           bool starts_segment) {
  FreePieces entry{{bytes, data}};
  pieces_.emplace(data, Piece{bytes, starts_segment, {}});
  free_.merge(entry);
}

}  // namespace tandem::internal
