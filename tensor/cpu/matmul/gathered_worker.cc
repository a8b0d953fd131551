#include "tensor/cpu/matmul/gathered_worker.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/scratch.h"

namespace tandem::internal::cpu {
namespace {

constexpr int64_t kBlockBytes = 384 << 10;
// The most steps in a layer. A left operand that is packed is packed again for
// each block, so its layers are thinner and its blocks wider.
constexpr int64_t kLayerSteps = 768;
constexpr int64_t kPackingLayerSteps = 256;
constexpr int64_t kMaxBlockColumns = 768;
// Each slice packs the right operand again, and keeps its own sums.
constexpr int64_t kSliceRows = 1024;
// A left operand is packed into panels of this width, which is whole strips and
// whole vectors. Its slabs are longer, so that their lines are too.
constexpr int64_t kRowsOfSlab = 48;
constexpr int64_t kRowsOfPackedSlab = 8 * kRowsOfSlab;
// A smaller operand is in a cache already.
constexpr int64_t kMinFetchedValues = 1 << 15;

// The most depth and columns of a block.
struct BlockSize {
  BlockSize(const Words& words, const GatheredProduct& product,
            const ProductShare& share) {
    const int64_t most =
        product.classes[0].left.is_by_depth ? kPackingLayerSteps : kLayerSteps;
    const int64_t all = std::max<int64_t>(words.steps(share.depth.size), 1);
    const int64_t steps = std::min(
        all, padded_to(divide_up(all, divide_up(all, most)), kMaxLanes));
    depth = steps * words.values;
    columns = std::min(kBlockBytes / (steps * words.bytes), kMaxBlockColumns) /
              words.width * words.width;
  }

  int64_t depth, columns;
};

Range slab_from(const Factor& left, int64_t row, Range rows) {
  return {row, std::min(left.is_by_depth ? kRowsOfPackedSlab : kRowsOfSlab,
                        rows.end() - row)};
}

// Replaces each line that lacks some of its `columns` by a padded copy, which
// goes after the offsets.
void complete_lines(const Factor& factor, const MatrixLines& from, Range lines,
                    Range columns, int64_t* offsets) {
  const int64_t size = size_of(from.dtype), period = std::ssize(factor.parts);
  auto* copy = reinterpret_cast<std::byte*>(offsets + lines.size);
  for (int64_t i = 0, place = lines.first % period; i < lines.size;
       ++i, place = place + 1 < period ? place + 1 : 0) {
    const Range part = factor.parts[place];
    const int64_t first = std::max<int64_t>(part.first - columns.first, 0);
    const int64_t end = std::min(part.end() - columns.first, columns.size);
    if (first > 0 || end < columns.size) {
      std::memset(copy, 0, columns.size * size);
      if (first < end) {
        std::memcpy(copy + first * size,
                    from.data + (offsets[i] + first * size),
                    (end - first) * size);
      }
      offsets[i] = copy - from.data;
      copy += columns.size * size;
    }
  }
}

void raise_to(int64_t& bytes, int64_t wanted) {
  bytes = std::max(bytes, padded_to(wanted, kCacheLine));
}

}  // namespace

int64_t count_rows(const GatheredProduct& product) {
  int64_t rows = 0;
  for (const RowClass& each : product.classes) {
    rows += each.result.size();
  }
  return rows;
}

int64_t sums_stride(const Words& words, int64_t columns) {
  return padded_to(columns * words.bytes, kCacheLine);
}

// One more cache line keeps the panels out of each other's cache sets.
int64_t panel_bytes(const Words& words, int64_t width, int64_t depth) {
  return padded_to(words.steps(depth) * width * words.bytes, kCacheLine) +
         kCacheLine;
}

void pack_factor(const Words& words, const Factor& factor, DType dtype,
                 const std::byte* data, Range depth, Range columns,
                 int64_t* offsets, Panels to) {
  const auto [lines, part] = factor.is_by_depth ? std::pair(depth, columns)
                                                : std::pair(columns, depth);
  factor.lines.list(lines, size_of(dtype), offsets);
  const MatrixLines from{data + part.first * size_of(dtype), dtype,
                         std::span(offsets, lines.size), part.size};
  if (!factor.parts.empty()) {
    complete_lines(factor, from, lines, part, offsets);
  }
  (factor.is_by_depth ? pack_by_depth : pack_by_columns)(words, from, to);
}

void GatheredWorker::Needs::cover(const Words& words,
                                  const GatheredProduct& product,
                                  const ProductShare& largest) {
  const BlockSize size(words, product, largest);
  const int64_t columns = std::min(size.columns, largest.columns.size);
  raise_to(right, divide_up(columns, words.width) *
                      panel_bytes(words, words.width, size.depth));
  if (product.classes[0].left.is_by_depth) {
    raise_to(left, divide_up(std::min(kRowsOfPackedSlab,
                                      largest.rows.size + kStripRows),
                             kRowsOfSlab) *
                       panel_bytes(words, kRowsOfSlab, size.depth));
  }
  if (size.depth < largest.depth.size) {
    // Each class may round its part of a slice up to a whole strip.
    const int64_t rows = std::min(kSliceRows, largest.rows.size) +
                         (kStripRows + 1) * std::ssize(product.classes);
    raise_to(sums, rows * sums_stride(words, columns));
  }
  raise_to(lines, std::max(size.depth, columns) * int64_t{sizeof(int64_t)} +
                      (product.right.parts.empty()
                           ? 0
                           : size.depth * columns * words.bytes));
  if (product.depth * product.columns >= kMinFetchedValues) {
    // A float32 operand that is rounded takes twice the room of its panels.
    raise_to(ahead, 3 * (right + left) / kCacheLine * int64_t{sizeof(void*)});
  }
  for (const RowClass& rows : product.classes) {
    raise_to(runs, std::ssize(rows.runs) * int64_t{sizeof(PanelRun)});
  }
}

GatheredWorker::GatheredWorker(const Words& words, const ProductTypes& types,
                               const GatheredProduct& product,
                               Operands operands, const Needs& needs,
                               std::byte* scratch)
    : words_(words), types_(types), product_(product), operands_(operands) {
  ScratchCutter cutter(scratch);
  right_ = cutter.bytes(needs.right);
  left_ = cutter.bytes(needs.left);
  sums_ = cutter.bytes(needs.sums);
  lines_ = reinterpret_cast<int64_t*>(cutter.bytes(needs.lines));
  room_ahead_ = {reinterpret_cast<const std::byte**>(cutter.bytes(needs.ahead)),
                 needs.ahead / sizeof(void*)};
  runs_ = reinterpret_cast<PanelRun*>(cutter.bytes(needs.runs));
}

void GatheredWorker::run(const ProductShare& share, const ProductShare& largest,
                         std::byte* copy) {
  if (share.rows.size == 0 || share.columns.size == 0) {
    return;
  }
  if (share.rows.size <= kRowsOfSlab && share.columns.size <= words_.width &&
      product_.depth <= kPackingLayerSteps && copy == nullptr) {
    WordProduct product = product_of(share);
    product.result = result_of(share);
    pack_right(share, product.right);
    return run_block(share, nullptr, product);
  }
  const BlockSize size(words_, product_, largest);
  const int64_t layers =
      std::max<int64_t>(divide_up(share.depth.size, size.depth), 1);
  const int64_t across = divide_up(share.columns.size, size.columns);
  const int64_t slices = divide_up(share.rows.size, kSliceRows);
  const auto block_at = [&](int64_t index) {
    const Piece rows(index / layers / across, slices, share.rows.size);
    return Block{{share.rows.first + rows.first, rows.size},
                 share.columns.chunk(index / layers % across, size.columns),
                 share.depth.chunk(index % layers, size.depth)};
  };
  const int64_t blocks = slices * across * layers;
  const bool repacks = across * layers > 1;
  for (int64_t index = 0; index < blocks; ++index) {
    const Block block = block_at(index), next = block_at(index + 1);
    WordProduct product = product_of(block);
    product.continues = index % layers > 0;
    if (copy != nullptr) {
      product.sums_stride = sums_stride(words_, product_.columns);
      product.sums =
          copy + block.columns.first * words_.bytes +
          rows_in(product_.classes[0], block.rows).first * product.sums_stride;
    } else if (index % layers == layers - 1) {
      product.result = result_of(block);
    }
    if (repacks || index == 0) {
      pack_right(block, product.right);
    }
    run_block(block, repacks && index + 1 < blocks ? &next : nullptr, product);
  }
}

WordProduct GatheredWorker::product_of(const Block& block) const {
  return {.columns = block.columns.size,
          .right = {right_, words_.width,
                    panel_bytes(words_, words_.width, block.depth.size)},
          .sums = sums_,
          .sums_stride = sums_stride(words_, block.columns.size)};
}

ResultRows GatheredWorker::result_of(const Block& block) const {
  return {operands_.result + block.columns.first * size_of(types_.result),
          types_.result};
}

void GatheredWorker::pack_right(const Block& block, Panels to) const {
  pack_factor(words_, product_.right, types_.right, operands_.right,
              block.depth, block.columns, lines_, to);
}

void GatheredWorker::run_block(const Block& block, const Block* next,
                               WordProduct product) {
  int64_t left_rows[kRowsOfPackedSlab], result_rows[kRowsOfPackedSlab];
  product.left_rows = left_rows;
  product.result.offsets = result_rows;
  const auto has_work = [&](const RowClass& rows) {
    product.runs = runs_in(rows, block.depth);
    return !product.runs.empty() || !product.continues ||
           product.result.data != nullptr;
  };
  int64_t busy_rows = 0, done_rows = 0;
  for (const RowClass& rows : product_.classes) {
    busy_rows +=
        next != nullptr && has_work(rows) ? rows_in(rows, block.rows).size : 0;
  }
  for (const RowClass& rows : product_.classes) {
    const Range own = rows_in(rows, block.rows);
    if (!has_work(rows)) {
      product.sums += own.size * product.sums_stride;
      continue;
    }
    for (Range slab = slab_from(rows.left, own.first, own); slab.size > 0;
         slab = slab_from(rows.left, slab.end(), own)) {
      product.rows = slab.size;
      provide_left(rows.left, block.depth, slab, left_rows, product);
      rows.result.list(slab, size_of(types_.result), result_rows);

      // Each slab fetches the next one, and its share of the next block.
      ahead_ = {};
      if (rows.left.is_by_depth && slab.end() < own.end()) {
        look_ahead(rows.left, words_.dtype, operands_.left, block.depth,
                   slab_from(rows.left, slab.end(), own));
      } else if (rows.left.is_by_depth && next != nullptr) {
        const Range below = rows_in(rows, next->rows);
        look_ahead(rows.left, words_.dtype, operands_.left, next->depth,
                   slab_from(rows.left, below.first, below));
      }
      if (next != nullptr) {
        Block part = *next;
        Range& lines = product_.right.is_by_depth ? part.depth : part.columns;
        const int64_t first = lines.size * done_rows / busy_rows;
        done_rows += slab.size;
        lines = {lines.first + first,
                 lines.size * done_rows / busy_rows - first};
        look_ahead(product_.right, types_.right, operands_.right, part.depth,
                   part.columns);
      }
      multiply(words_, product, ahead_);
      product.sums += slab.size * product.sums_stride;
    }
  }
}

void GatheredWorker::provide_left(const Factor& left, Range depth, Range slab,
                                  int64_t* rows, WordProduct& product) const {
  if (!left.is_by_depth) {
    product.left = operands_.left;
    product.left_step = words_.bytes;
    return left.lines.list(slab, size_of(words_.dtype), rows);
  }
  const int64_t spacing = panel_bytes(words_, kRowsOfSlab, depth.size);
  pack_factor(words_, left, words_.dtype, operands_.left, depth, slab, lines_,
              {left_, kRowsOfSlab, spacing, /*narrows=*/false});
  product.left = left_;
  product.left_step = kRowsOfSlab * words_.bytes;
  const OffsetGrid packed{{1, slab.size, kRowsOfSlab},
                          {0, spacing, words_.bytes}};
  packed.list({0, slab.size}, 1, rows);
}

// A slice takes the same fraction of every class, so slices cost the same.
Range GatheredWorker::rows_in(const RowClass& rows, Range slice) const {
  const int64_t size = rows.result.size();
  const auto cut = [&](int64_t row) {
    if (row == 0 || row == rows_) {
      return row == 0 ? 0 : size;
    }
    const auto scaled = static_cast<int64_t>(__int128_t{size} * row / rows_);
    return scaled - scaled % kStripRows;
  };
  return {cut(slice.first), cut(slice.end()) - cut(slice.first)};
}

std::span<const PanelRun> GatheredWorker::runs_in(const RowClass& rows,
                                                  Range depth) const {
  PanelRun* to = runs_;
  for (const RowClass::Run& run : rows.runs) {
    const int64_t first = std::max(run.first, depth.first);
    const int64_t end = std::min(run.first + run.depth, depth.end());
    if (first < end) {
      const int64_t left =
          rows.left.is_by_depth ? 0 : run.left + first - run.first;
      *to++ = {left * size_of(words_.dtype), words_.steps(first - depth.first),
               end - first};
    }
  }
  return {runs_, to};
}

// Queues the cache lines of a block of an operand, as far as there is room.
void GatheredWorker::look_ahead(const Factor& factor, DType dtype,
                                const std::byte* data, Range depth,
                                Range columns) {
  if (room_ahead_.empty()) {
    return;
  }
  const auto [lines, part] = factor.is_by_depth ? std::pair(depth, columns)
                                                : std::pair(columns, depth);
  factor.lines.list(lines, size_of(dtype), lines_);
  const int64_t bytes = part.size * size_of(dtype);
  const int64_t each = divide_up(bytes, kCacheLine) + 1;
  const std::byte** to = room_ahead_.data() + ahead_.size();
  const int64_t room = (room_ahead_.data() + room_ahead_.size() - to) / each;
  for (int64_t i = 0; i < std::min(lines.size, room); ++i) {
    const std::byte* line = data + lines_[i] + part.first * size_of(dtype);
    const auto skew =
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(line) % kCacheLine);
    *to++ = line;
    for (int64_t at = kCacheLine - skew; at < bytes; at += kCacheLine) {
      *to++ = line + at;
    }
  }
  ahead_ = {room_ahead_.data(), to};
}

}  // namespace tandem::internal::cpu
