#include "tensor/ir/layout.h"

#include <algorithm>
#include <numeric>

namespace tandem::internal {

Layout broadcast(const Layout& layout, const Shape& shape) {
  Layout result{shape, Shape::filled(shape.size(), 0)};
  const size_t skipped = shape.size() - layout.shape.size();
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.shape[d] != 1) {
      result.strides[skipped + d] = layout.strides[d];
    }
  }
  return result;
}

Shape memory_order(const Layout& layout) {
  Shape order = Shape::filled(layout.shape.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  // Dimensions of size 1 go first, so that their strides decide nothing.
  const auto key = [&](int64_t d) {
    return layout.shape[d] == 1 ? INT64_MAX : layout.strides[d];
  };
  const auto goes_first = [&](int64_t a, int64_t b) {
    return key(a) != key(b) ? key(a) > key(b) : a < b;
  };
  if (!std::ranges::is_sorted(order, goes_first)) {
    std::ranges::sort(order, goes_first);
  }
  return order;
}

Layout dense(const Shape& shape, const Shape& order) {
  Layout layout{shape, shape};
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    layout.strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return layout;
}

Layout row_major(const Shape& shape) {
  Layout layout{shape, shape};
  int64_t stride = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    layout.strides[d] = stride;
    stride *= std::max<int64_t>(shape[d], 1);
  }
  return layout;
}

Layout channels_last(const Shape& shape) { return dense(shape, {0, 2, 3, 1}); }

Layout dense_like(const Layout& layout) {
  Layout plain = row_major(layout.shape);
  if (plain.strides != layout.strides && !repeats_elements(layout)) {
    plain = dense(layout.shape, memory_order(layout));
  }
  return plain;
}

bool equivalent(const Layout& a, const Layout& b) {
  if (a.shape != b.shape) {
    return false;
  }
  for (size_t d = 0; d < a.shape.size(); ++d) {
    if (a.shape[d] > 1 && a.strides[d] != b.strides[d]) {
      return false;
    }
  }
  return true;
}

bool repeats_elements(const Layout& layout) {
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.shape[d] > 1 && layout.strides[d] == 0) {
      return true;
    }
  }
  return false;
}

bool is_valid_view(const Layout& layout) {
  // Each stride must cover the extent of the smaller ones.
  constexpr int64_t kMaxReach = int64_t{1} << 56;
  const Shape order = memory_order(layout);
  int64_t reach = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t size = layout.shape[order[i]];
    const int64_t stride = layout.strides[order[i]];
    if (size > 1 && stride != 0) {
      if (stride < reach || stride > kMaxReach / size) {
        return false;
      }
      reach += (size - 1) * stride;
    }
  }
  return true;
}

int64_t distinct(const Layout& layout) {
  int64_t count = 1;
  const int64_t* stride = layout.strides.begin();
  for (const int64_t size : layout.shape) {
    count *= *stride++ == 0 && size > 0 ? 1 : size;
  }
  return count;
}

int64_t extent(const Layout& layout) {
  int64_t last = 0;
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.shape[d] == 0) {
      return 0;
    }
    last += (layout.shape[d] - 1) * layout.strides[d];
  }
  return last + 1;
}

Layout coalesce(const Layout& layout) {
  Layout result;
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    const int64_t size = layout.shape[d];
    const int64_t stride = layout.strides[d];
    if (size == 1) {
      continue;
    }
    if (!result.shape.empty() && result.strides.back() == size * stride) {
      result.shape.back() *= size;
      result.strides.back() = stride;
    } else {
      result.shape.push_back(size);
      result.strides.push_back(stride);
    }
  }
  return result;
}

std::optional<Layout> reshape(const Layout& layout, const Shape& shape) {
  if (numel(shape) <= 1) {
    return row_major(shape);
  }
  // Each new dimension must take its size out of one evenly spaced run.
  Layout runs = coalesce(layout);
  Layout result{shape, Shape::filled(shape.size(), 1)};
  size_t run = runs.shape.size() - 1;
  for (size_t d = shape.size(); d-- > 0;) {
    if (runs.shape[run] == 1 && run > 0) {
      --run;
    }
    if (runs.shape[run] % shape[d] != 0) {
      return std::nullopt;
    }
    result.strides[d] = runs.strides[run];
    runs.shape[run] /= shape[d];
    runs.strides[run] *= shape[d];
  }
  return result;
}

}  // namespace tandem::internal
