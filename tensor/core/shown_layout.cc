#include "tensor/core/shown_layout.h"

#include <ranges>

#include "tensor/core/mirror.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {
namespace {

// Dimensions that are neighbours in both of two layouts, merged into one. A
// position in the first layout is a number with a digit for each of these.
struct Digit {
  int64_t of(int64_t position) const { return position / from % size; }

  int64_t size, from, to;  // The last two are strides.
};

RecycledVector<Digit> digits_of(const Layout& from, const Layout& to) {
  RecycledVector<Digit> digits;
  const Shape order = memory_order(from);
  for (const int64_t d : std::views::reverse(order)) {
    if (from.shape[d] == 1 || from.strides[d] == 0) {
      continue;
    }
    if (!digits.empty() &&
        digits.back().to * digits.back().size == to.strides[d]) {
      digits.back().size *= from.shape[d];
    } else {
      digits.push_back({from.shape[d], from.strides[d], to.strides[d]});
    }
  }
  return digits;
}

}  // namespace

// Each stride is translated by itself, which is right unless a walk through the
// view carries from one digit into the next.
std::optional<Placement> translate(const Array& view, const Layout& from,
                                   const Placement& to) {
  const Shape& shape = view.shape();
  if (view.numel() == 0) {
    return Placement{view.layout()};
  }
  Placement moved{{shape, Shape::filled(shape.size(), 0)}, to.offset};
  for (const Digit& digit : digits_of(from, to.layout)) {
    int64_t highest = digit.of(view.offset());
    moved.offset += highest * digit.to;
    for (size_t d = 0; d < shape.size(); ++d) {
      const int64_t step = digit.of(view.strides()[d]);
      moved.layout.strides[d] += step * digit.to;
      highest += step * (shape[d] - 1);
    }
    if (highest >= digit.size) {
      return std::nullopt;
    }
  }
  return moved;
}

Placement shown_placement(const Array& array) {
  const ShownOrder& shown = array.storage()->shown;
  std::optional<Placement> placement;
  if (shown.differs()) {
    placement = translate(array, *shown.held, {shown.layout()});
  } else if (const std::optional<Reflection> tie = reflection_of(array)) {
    placement =
        translate(array, tie->mirror.layout(), shown_placement(tie->original));
  }
  return placement.value_or(Placement{array.layout(), array.offset()});
}

void show_row_major(const Array& array) {
  array.storage()->shown = ShownOrder::row_major(array.interned_layout());
}

void show_like(const Array& array, const Array& model) {
  ShownOrder& shown = array.storage()->shown;
  const ShownOrder& models = model.storage()->shown;
  if (is_plain(*model.storage())) {
    shown = {};
  } else if (models.differs() && &*models.held == &model.layout() &&
             &*models.held == &array.layout()) {
    shown = models;  // The usual case: the model is all of its storage.
  } else {
    shown = ShownOrder::of(array.interned_layout(),
                           dense_like(shown_placement(model).layout));
  }
}

}  // namespace tandem::internal
