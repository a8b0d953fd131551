// Max pooling over channels-last images. A thread handles `kLanes` channels of
// one pixel, to amortise the index divisions. Those channels lie `gap` apart,
// so that neighbouring threads read neighbouring memory.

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

// Returns each lane's argmax over one window, as an offset into `images` that
// omits `lane * gap`. `origin` is the offset of lane 0 in the image's first
// pixel. As in PyTorch, the first of equal values wins, and so does a NaN.
template <int kLanes, class T, class Index>
__device__ Pack<Index, kLanes> find_peaks(const Arguments<T, Index>& a,
                                          Index origin, Index out_y,
                                          Index out_x) {
  const Index top = out_y * a.stride_y - a.padding_y;
  const Index left = out_x * a.stride_x - a.padding_x;
  Pack<Index, kLanes> peaks{};
  Pack<T, kLanes> best{};
  bool first = true;
  for (Index y = top < 0 ? 0 : top; y < top + a.kernel_y && y < a.height; ++y) {
    for (Index x = left < 0 ? 0 : left; x < left + a.kernel_x && x < a.width;
         ++x, first = false) {
      const Index offset = origin + (y * a.width + x) * a.channels;
      const auto values = load<kLanes>(a.images + offset, a.channels / kLanes);
      for (int lane = 0; lane < kLanes; ++lane) {
        if (const T value = values.lanes[lane];
            first || value > best.lanes[lane] || is_nan(value)) {
          peaks.lanes[lane] = offset;
          best.lanes[lane] = value;
        }
      }
    }
  }
  return peaks;
}

template <int kLanes, class T, class Index>
__device__ void pool_select(const Arguments<T, Index>& a) {
  const auto i = thread_number<Index>();
  if (i >= a.count) {
    return;
  }
  const Index gap = a.channels / kLanes;
  const Index channel = i % gap;
  const Index pixel = i / gap;
  const Index row = pixel / a.out_width;
  const Index origin =
      row / a.out_height * a.height * a.width * a.channels + channel;
  const auto peaks =
      find_peaks<kLanes>(a, origin, row % a.out_height, pixel % a.out_width);
  Pack<T, kLanes> chosen;
  for (int lane = 0; lane < kLanes; ++lane) {
    chosen.lanes[lane] =
        TANDEM_ACCESS(a.values + peaks.lanes[lane] + lane * gap);
  }
  store(a.out + pixel * a.channels + channel, chosen, gap);
}

// Max pooling's backward pass. Each input element sums the gradients of the
// windows whose argmax it is, so no atomics are needed.
template <int kLanes, class T, class Index>
__device__ void pool_scatter(const Arguments<T, Index>& a) {
  const auto i = thread_number<Index>();
  if (i >= a.count) {
    return;
  }
  const Index gap = a.channels / kLanes;
  const Index channel = i % gap;
  const Index pixel = i / gap;
  const Index self = pixel * a.channels + channel;
  const Index image = pixel / a.width / a.height;
  const Index y = pixel / a.width % a.height + a.padding_y;
  const Index x = pixel % a.width + a.padding_x;
  const Index origin = image * a.height * a.width * a.channels + channel;
  const Index first_y = y < a.kernel_y ? 0 : (y - a.kernel_y) / a.stride_y + 1;
  const Index first_x = x < a.kernel_x ? 0 : (x - a.kernel_x) / a.stride_x + 1;
  Pack<T, kLanes> totals{};
  for (Index out_y = first_y; out_y * a.stride_y <= y && out_y < a.out_height;
       ++out_y) {
    for (Index out_x = first_x; out_x * a.stride_x <= x && out_x < a.out_width;
         ++out_x) {
      const Index window = (image * a.out_height + out_y) * a.out_width + out_x;
      const auto values =
          load<kLanes>(a.values + window * a.channels + channel, gap);
      const auto peaks = find_peaks<kLanes>(a, origin, out_y, out_x);
      for (int lane = 0; lane < kLanes; ++lane) {
        if (peaks.lanes[lane] == self) {
          totals.lanes[lane] = op_add(totals.lanes[lane], values.lanes[lane]);
        }
      }
    }
  }
  store(a.out + self, totals, gap);
}
