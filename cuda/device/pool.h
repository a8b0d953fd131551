// Max pooling over channels-last images. A thread handles `kLanes` adjacent
// channels of one pixel.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* values;
  alignas(8) const T* images;
  alignas(8) T* out;
  // Of the pooled shape. Only the backward pass has it.
  alignas(8) void* peaks;
  alignas(8) Index count;
  alignas(8) Divisor<Index> packs;  // Of a pixel.
  alignas(8) Divisor<Index> height;
  alignas(8) Divisor<Index> width;
  alignas(8) Divisor<Index> out_height;
  alignas(8) Divisor<Index> out_width;
  alignas(8) Divisor<Index> stride_y;
  alignas(8) Divisor<Index> stride_x;
  alignas(8) Index kernel_y;
  alignas(8) Index kernel_x;
  alignas(8) Index padding_y;
  alignas(8) Index padding_x;
};

// Returns each lane's argmax over the window of pooled pack `i`: as the number
// of a pack of `images`, or else as its place in the window. As in PyTorch, the
// first of equal values wins, and so does a NaN.
template <int kLanes, bool kAsPlace, class T, class Index>
__device__ Pack<Index, kLanes> find_peaks(const Arguments<T, Index>& a,
                                          Index i) {
  const Index pixel = i / a.packs;
  const Index row = pixel / a.out_width;
  const Index origin =
      row / a.out_height * a.height * a.width * a.packs + i % a.packs;
  const Index top = row % a.out_height * a.stride_y - a.padding_y;
  const Index left = pixel % a.out_width * a.stride_x - a.padding_x;
  Pack<Index, kLanes> peaks{};
  Pack<Wide<T>, kLanes> best{};
  bool first = true;
  for (Index y = top < 0 ? 0 : top; y < top + a.kernel_y && y < a.height; ++y) {
#pragma unroll 1
    for (Index x = left < 0 ? 0 : left; x < left + a.kernel_x && x < a.width;
         ++x, first = false) {
      const Index pack = origin + (y * a.width + x) * a.packs;
      const auto values = load<kLanes>(a.images + pack * kLanes, 1);
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        if (const auto value = widened(values.lanes[lane]);
            first || value > best.lanes[lane] || is_nan(value)) {
          peaks.lanes[lane] =
              kAsPlace ? (y - top) * a.kernel_x + x - left : pack;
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
  const auto peaks = find_peaks<kLanes, false>(a, i);
  Pack<T, kLanes> chosen;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    chosen.lanes[lane] = a.values[peaks.lanes[lane] * kLanes + lane];
  }
  store(a.out + i * kLanes, chosen, 1);
}

// Max pooling's backward pass is two launches. The first notes each window's
// argmax, as a `Place`.
template <int kLanes, class Place, class T, class Index>
__device__ void note_peaks(const Arguments<T, Index>& a) {
  if (const auto i = thread_number<Index>(); i < a.count) {
    const auto peaks = find_peaks<kLanes, true>(a, i);
    Pack<Place, kLanes> places;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      places.lanes[lane] = static_cast<Place>(peaks.lanes[lane]);
    }
    store(static_cast<Place*>(a.peaks) + i * kLanes, places);
  }
}

// In the second, each input element sums the gradients of the windows whose
// argmax it is, so no atomics are needed.
template <int kLanes, class Place, class T, class Index>
__device__ void pool_scatter(const Arguments<T, Index>& a) {
  const auto i = thread_number<Index>();
  if (i >= a.count) {
    return;
  }
  const Index pixel = i / a.packs;
  const Index image = pixel / a.width / a.height;
  const Index y = pixel / a.width % a.height + a.padding_y;
  const Index x = pixel % a.width + a.padding_x;
  const Index first_y = y < a.kernel_y ? 0 : (y - a.kernel_y) / a.stride_y + 1;
  const Index first_x = x < a.kernel_x ? 0 : (x - a.kernel_x) / a.stride_x + 1;
  Pack<Wide<T>, kLanes> totals{};
  for (Index out_y = first_y; out_y * a.stride_y <= y && out_y < a.out_height;
       ++out_y) {
    for (Index out_x = first_x; out_x * a.stride_x <= x && out_x < a.out_width;
         ++out_x) {
      const Index window = (image * a.out_height + out_y) * a.out_width + out_x;
      const Index at = (window * a.packs + i % a.packs) * kLanes;
      const Index place =
          (y - out_y * a.stride_y) * a.kernel_x + x - out_x * a.stride_x;
      const auto peaks = load<kLanes>(static_cast<const Place*>(a.peaks) + at);
      const auto values = load<kLanes>(a.values + at, 1);
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        if (peaks.lanes[lane] == place) {
          totals.lanes[lane] =
              op_add(totals.lanes[lane], widened(values.lanes[lane]));
        }
      }
    }
  }
  Pack<T, kLanes> rounded;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    rounded.lanes[lane] = op_copy<T>(totals.lanes[lane]);
  }
  store(a.out + i * kLanes, rounded, 1);
}
