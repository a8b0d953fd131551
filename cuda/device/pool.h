// Max pooling over channels-last images, with a thread for each result.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* values;
  alignas(8) const T* images;
  alignas(8) T* out;
  alignas(8) Index count;
  alignas(8) Index channels;
  alignas(8) Index height;
  alignas(8) Index width;
  alignas(8) Index out_height;
  alignas(8) Index out_width;
  alignas(8) Index kernel_y;
  alignas(8) Index kernel_x;
  alignas(8) Index stride_y;
  alignas(8) Index stride_x;
  alignas(8) Index padding_y;
  alignas(8) Index padding_x;
};

// The offset of a window's peak. `origin` is that of the image's first pixel,
// in the channel. As in PyTorch, the first of equal values wins, and so does a
// NaN.
template <class T, class Index>
__device__ Index find_peak(const Arguments<T, Index>& a, Index origin,
                           Index out_y, Index out_x) {
  const Index top = out_y * a.stride_y - a.padding_y;
  const Index left = out_x * a.stride_x - a.padding_x;
  Index peak = -1;
  T best{};
  for (Index y = top < 0 ? 0 : top; y < top + a.kernel_y && y < a.height; ++y) {
    for (Index x = left < 0 ? 0 : left; x < left + a.kernel_x && x < a.width;
         ++x) {
      const Index offset = origin + (y * a.width + x) * a.channels;
      const T value = TANDEM_ACCESS(a.images + offset);
      if (peak < 0 || value > best || is_nan(value)) {
        peak = offset;
        best = value;
      }
    }
  }
  return peak;
}

template <class T, class Index>
__device__ void pool_select(const Arguments<T, Index>& a) {
  const auto i = thread_number<Index>();
  if (i < a.count) {
    const Index pixel = i / a.channels;
    const Index row = pixel / a.out_width;
    const Index origin =
        row / a.out_height * a.height * a.width * a.channels + i % a.channels;
    TANDEM_ACCESS(a.out + i) =
        TANDEM_ACCESS(a.values + find_peak(a, origin, row % a.out_height,
                                           pixel % a.out_width));
  }
}

// Each element collects from the windows that it is the peak of, so no two
// threads add to one place.
template <class T, class Index>
__device__ void pool_scatter(const Arguments<T, Index>& a) {
  const auto i = thread_number<Index>();
  if (i >= a.count) {
    return;
  }
  const Index channel = i % a.channels;
  const Index pixel = i / a.channels;
  const Index image = pixel / a.width / a.height;
  const Index y = pixel / a.width % a.height + a.padding_y;
  const Index x = pixel % a.width + a.padding_x;
  const Index origin = image * a.height * a.width * a.channels + channel;
  const Index first_y = y < a.kernel_y ? 0 : (y - a.kernel_y) / a.stride_y + 1;
  const Index first_x = x < a.kernel_x ? 0 : (x - a.kernel_x) / a.stride_x + 1;
  T total{};
  for (Index out_y = first_y; out_y <= y / a.stride_y && out_y < a.out_height;
       ++out_y) {
    for (Index out_x = first_x; out_x <= x / a.stride_x && out_x < a.out_width;
         ++out_x) {
      if (find_peak(a, origin, out_y, out_x) == i) {
        const Index window =
            (image * a.out_height + out_y) * a.out_width + out_x;
        total = op_add(total,
                       TANDEM_ACCESS(a.values + window * a.channels + channel));
      }
    }
  }
  TANDEM_ACCESS(a.out + i) = total;
}
