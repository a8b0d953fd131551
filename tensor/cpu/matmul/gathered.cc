#include "tensor/cpu/matmul/gathered.h"

#include <algorithm>
#include <utility>

#include "tensor/cpu/matmul/gathered_worker.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::cpu {
namespace {

// Into how many shares to cut each of `products`, so that few threads idle.
int count_shares(int64_t products, int parts) {
  int shares = 1;
  while (16 * products * shares < 15 * padded_to(products * shares, parts)) {
    ++shares;
  }
  return shares;
}

class Gathered final : public Executable {
 public:
  Gathered(ProductTypes types, GatheredProducts all)
      : types_(types), all_(std::move(all)) {
    for (const GatheredProduct& product : all_.products) {
      cost_ += all_.repeats * product_cost(count_rows(product), product.columns,
                                           product.depth);
    }
  }

  void run(std::span<void* const> operands) const override {
    const Words words(types_.arithmetic);
    const int64_t count = all_.repeats * std::ssize(all_.products);
    const int parts = count_parts(INT32_MAX, cost_);
    const int shares = count_shares(count, parts);
    GatheredWorker::Needs needs;
    int64_t copy_bytes = 0;  // Of one share's sums, where the depth is cut.
    for (const GatheredProduct& product : all_.products) {
      const ProductSplit split = split_of(product, shares);
      needs.cover(words, product, split.largest());
      if (split.depth_parts() > 1) {
        copy_bytes =
            std::max(copy_bytes,
                     count_rows(product) * sums_stride(words, product.columns));
      }
    }
    const Buffer workspace =
        take_workspace(parts * needs.bytes() + count * shares * copy_bytes);
    std::byte* copies = workspace.data() + parts * needs.bytes();
    for_each_dealt(parts, count * shares, [&](int part, int64_t item) {
      const int64_t index = item / shares;
      const GatheredProduct& product = product_at(index);
      const ProductSplit split = split_of(product, shares);
      GatheredWorker(words, types_, product, operands_at(index, operands),
                     needs, workspace.data() + part * needs.bytes())
          .run(split[item % shares], split.largest(),
               split.depth_parts() > 1 ? copies + item * copy_bytes : nullptr);
    });
    if (copy_bytes == 0) {
      return;
    }
    for_each_dealt(parts, count * shares, [&](int, int64_t item) {
      if (split_of(product_at(item / shares), shares).depth_parts() > 1) {
        add_up(words, item / shares, {item % shares, shares}, operands,
               copies + (item - item % shares) * copy_bytes, copy_bytes);
      }
    });
  }

  size_t bytes() const override {
    size_t total = all_.products.size() * sizeof(GatheredProduct);
    for (const GatheredProduct& product : all_.products) {
      for (const RowClass& rows : product.classes) {
        total += sizeof rows + rows.runs.capacity() * sizeof(RowClass::Run);
      }
    }
    return total;
  }

 private:
  const GatheredProduct& product_at(int64_t index) const {
    return all_.products[index % all_.products.size()];
  }

  GatheredWorker::Operands operands_at(int64_t index,
                                       std::span<void* const> operands) const {
    const int64_t repeat = index / std::ssize(all_.products);
    const auto at = [&](int i, DType dtype) {
      return static_cast<std::byte*>(operands[i]) +
             repeat * all_.spacing[i] * size_of(dtype);
    };
    return {at(0, types_.arithmetic), at(1, types_.right),
            at(2, types_.result)};
  }

  // A left operand that is read in place costs less than a right one, which is
  // mostly a weight from main memory.
  static ProductSplit split_of(const GatheredProduct& product, int shares) {
    using enum ProductSplit::DepthCut;
    const bool packs_left = product.classes[0].left.is_by_depth;
    return {count_rows(product),
            product.columns,
            product.depth,
            shares,
            product.classes.size() > 1 ? kNever
            : packs_left               ? kGladly
                                       : kIfDeep,
            packs_left ? ProductSplit::Fetching{16, 24}
                       : ProductSplit::Fetching{32, 16}};
  }

  // Writes one share of the rows of a product whose depth was cut.
  void add_up(const Words& words, int64_t index,
              std::pair<int64_t, int64_t> share,
              std::span<void* const> operands, const std::byte* copies,
              int64_t copy_bytes) const {
    const GatheredProduct& product = product_at(index);
    const Piece rows(share.first, share.second, count_rows(product));
    const int64_t stride = sums_stride(words, product.columns);
    for (int64_t row = rows.first; row < rows.first + rows.size; ++row) {
      int64_t offset = 0;
      product.classes[0].result.list({row, 1}, size_of(types_.result), &offset);
      write_totals(
          words,
          {copies + row * stride, 1, product.columns, stride, share.second,
           copy_bytes},
          {operands_at(index, operands).result, types_.result, &offset});
    }
  }

  ProductTypes types_;
  GatheredProducts all_;
  int64_t cost_ = 0;
};

GatheredProducts products_of(const OpSpec& matmul) {
  const Matrices a(matmul.inputs[0].layout), b(matmul.inputs[1].layout);
  const Shape& shape = matmul.output().layout.shape;
  const int64_t m = shape[1], n = shape[2];
  const int64_t k = matmul.inputs[0].layout.shape[2];
  const RowClass rows{
      {OffsetGrid::line(a.transposed ? k : m, a.leading), a.transposed},
      OffsetGrid::line(m, n),
      {{0, 0, k}}};
  const Factor right{OffsetGrid::line(b.transposed ? n : k, b.leading),
                     !b.transposed};
  return {{{n, k, right, {rows}}}, shape[0], {a.spacing, b.spacing, m * n}};
}

// Each thread packs all of the right operand. The sums are formed in the same
// order as in the whole product, so fusion changes no bit.
class GatheredRows final : public RowSource {
 public:
  explicit GatheredRows(const OpSpec& spec)
      : types_(spec), product_(products_of(spec).products[0]) {}

  Needs needs() const override {
    const int64_t m = count_rows(product_), n = product_.columns;
    const int64_t k = product_.depth;
    return {m * n / 8 * k + m * k + m * n,
            lines_bytes() + divide_up(n, words_.width) * spacing_, kStripRows};
  }

  void start(const void* weights, void* scratch) const override {
    pack_factor(words_, product_.right, types_.right,
                static_cast<const std::byte*>(weights), {0, product_.depth},
                {0, product_.columns}, static_cast<int64_t*>(scratch),
                panels(scratch));
  }

  void run(Operands operands, void* scratch, int64_t /*first*/,
           int64_t count) const override {
    constexpr int64_t kRows = 8 * kStripRows;
    const RowClass& all = product_.classes[0];
    const PanelRun whole{0, 0, product_.depth};
    for (int64_t row = 0; row < count; row += kRows) {
      const Range rows{row, std::min(kRows, count - row)};
      int64_t left[kRows], result[kRows];
      all.left.lines.list(rows, size_of(types_.arithmetic), left);
      all.result.list(rows, size_of(types_.result), result);
      multiply(words_, {.rows = rows.size,
                        .columns = product_.columns,
                        .left = static_cast<const std::byte*>(operands[0]),
                        .left_rows = left,
                        .left_step = words_.bytes,
                        .runs = {&whole, 1},
                        .right = panels(scratch),
                        .result = {static_cast<std::byte*>(operands[2]),
                                   types_.result, result}});
    }
  }

 private:
  int64_t lines_bytes() const {
    return padded_to(product_.right.lines.size() * int64_t{sizeof(int64_t)},
                     kCacheLine);
  }
  Panels panels(void* scratch) const {
    return {static_cast<std::byte*>(scratch) + lines_bytes(), words_.width,
            spacing_};
  }

  const ProductTypes types_;
  const GatheredProduct product_;
  const Words words_{types_.arithmetic};
  const int64_t spacing_ = panel_bytes(words_, words_.width, product_.depth);
};

}  // namespace

void OffsetGrid::list(Range range, int64_t scale, int64_t* to) const {
  if (range.size == 0) {
    return;
  }
  const int64_t step = strides[2] * scale;
  int64_t inner = range.first, middle = 0, outer = 0;
  if (inner >= counts[2]) {  // Dividing is slow beside a small product.
    outer = inner / counts[2] / counts[1];
    middle = inner / counts[2] % counts[1];
    inner %= counts[2];
  }
  for (const int64_t* const end = to + range.size; to != end; inner = 0) {
    int64_t offset =
        (first + outer * strides[0] + middle * strides[1]) * scale +
        inner * step;
    for (const int64_t* last = to + std::min(counts[2] - inner, end - to);
         to != last; offset += step) {
      *to++ = offset;
    }
    if (++middle == counts[1]) {
      middle = 0;
      ++outer;
    }
  }
}

std::unique_ptr<Executable> prepare_gathered(ProductTypes types,
                                             GatheredProducts products) {
  return std::make_unique<Gathered>(types, std::move(products));
}

void multiply_doubles(int64_t m, int64_t n, int64_t k, Strided<double> a,
                      Strided<double> b, double* c) {
  const ProductTypes types(DType::kFloat64);
  const Words words(types.arithmetic);
  const RowClass rows{
      {OffsetGrid::line(m, a.row_stride)}, OffsetGrid::line(m, n), {{0, 0, k}}};
  const GatheredProduct product{
      n, k, {OffsetGrid::line(k, b.row_stride), /*is_by_depth=*/true}, {rows}};
  const ProductShare all{{0, m}, {0, n}, {0, k}};
  GatheredWorker::Needs needs;
  needs.cover(words, product, all);
  const Buffer scratch = take_workspace(needs.bytes());
  GatheredWorker(words, types, product,
                 {reinterpret_cast<const std::byte*>(a.data),
                  reinterpret_cast<const std::byte*>(b.data),
                  reinterpret_cast<std::byte*>(c)},
                 needs, scratch.data())
      .run(all, all, /*copy=*/nullptr);
}

std::unique_ptr<Executable> prepare_gathered_matmul(const OpSpec& spec) {
  return prepare_gathered(ProductTypes(spec), products_of(spec));
}

std::unique_ptr<RowSource> prepare_gathered_rows(const OpSpec& spec) {
  return std::make_unique<GatheredRows>(spec);
}

}  // namespace tandem::internal::cpu
