// Between channels-last images and the matrix of their windows, which has a row
// for each window. A row is [kernel_y, kernel_x, channels], and then zeros up
// to a whole number of packs.

template <class T, class Index>
struct Arguments {
  alignas(8) const void* from;
  alignas(8) T* to;
  alignas(8) Index count;
  alignas(8) Divisor<Index> packs;  // Of a row.
  alignas(8) Divisor<Index> run;    // kernel_x * channels
  alignas(8) Divisor<Index> channels;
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

// A thread for each pack of the matrix. Each line of a window is a *run* of
// adjacent elements of the image.
template <class T, class Index>
__device__ void unfold(const Arguments<T, Index>& a) {
  constexpr int kWidth = 16 / sizeof(T);
  const auto i = thread_number<Index>();
  if (i >= a.count) {
    return;
  }
  const Index window = i / a.packs;
  const Index row = window / a.out_width;
  const Index line = a.width * a.channels;
  const T* image =
      static_cast<const T*>(a.from) + row / a.out_height * a.height * line;
  const Index top = row % a.out_height * a.stride_y - a.padding_y;
  const Index bottom = op_minimum<Index>(top + a.kernel_y, a.height);
  const Index left =
      (window % a.out_width * a.stride_x - a.padding_x) * a.channels;
  const Index right = left + a.run;
  Index y = top + i % a.packs * kWidth / a.run;
  Index x = left + i % a.packs * kWidth % a.run;
  Pack<T, kWidth> pack;
#pragma unroll
  for (T& lane : pack.lanes) {
    const bool is_inside = y >= 0 && y < bottom && x >= 0 && x < line;
    lane = is_inside ? image[y * line + x] : T{};
    if (++x == right) {
      x = left;
      ++y;
    }
  }
  store(a.to + i * kWidth, pack);
}

// The adjoint: each element of the images sums its places in a matrix, whose
// type is the wide one.
template <class T, class Index>
__device__ void fold(const Arguments<T, Index>& a) {
  const auto i = thread_number<Index>();
  if (i >= a.count) {
    return;
  }
  const Index pitch = a.packs * Index(16 / sizeof(T));
  const Index pixel = i / a.channels;
  const Index image = pixel / a.width / a.height;
  const Index y = pixel / a.width % a.height + a.padding_y;
  const Index x = pixel % a.width + a.padding_x;
  const Index first_y = y < a.kernel_y ? 0 : (y - a.kernel_y) / a.stride_y + 1;
  const Index first_x = x < a.kernel_x ? 0 : (x - a.kernel_x) / a.stride_x + 1;
  const auto* matrix = static_cast<const Wide<T>*>(a.from) + i % a.channels;
  Wide<T> total = 0;
  for (Index out_y = first_y; out_y * a.stride_y <= y && out_y < a.out_height;
       ++out_y) {
    for (Index out_x = first_x; out_x * a.stride_x <= x && out_x < a.out_width;
         ++out_x) {
      const Index window = (image * a.out_height + out_y) * a.out_width + out_x;
      total += matrix[window * pitch + (y - out_y * a.stride_y) * a.run +
                      (x - out_x * a.stride_x) * a.channels];
    }
  }
  a.to[i] = op_copy<T>(total);
}
