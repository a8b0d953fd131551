// As reference.h, for the layers that are built from other ops. Images are
// [..., H, W].
#pragma once

#include <functional>

#include "tests/ops/reference.h"

namespace tandem::test::reference {

double length(const Line& line);

// {left, right, top, bottom}
Values pad(const Values& x, const Shape& amounts, nn::PadMode mode,
           double value = 0);
Values nearest(const Values& x, Size2d size);
// `source` maps a row (axis 0) or a column of the result to a place in `x`.
Values bilinear(const Values& x, Size2d size,
                double (*source)(size_t axis, double index));
Values pixel_shuffle(const Values& x, int64_t factor);
Values avg_pool(const Values& x, Size2d kernel, Size2d stride, Size2d padding,
                bool counts_padding);
Values adaptive_pool(const Values& x, Size2d size, double (*f)(const Line&));

// Each run of `count` elements, in row-major order, by its own moments.
Values standardize_runs(Values x, int64_t count, double eps);

Values embedding(const Values& indices, const Values& table);
Values attention(const Values& query, const Values& key, const Values& value,
                 double scale,
                 const std::function<double(int64_t query, int64_t key)>& bias);
Values nll(const Values& scores, const Values& labels, const Values& weight,
           int64_t ignored);

}  // namespace tandem::test::reference
