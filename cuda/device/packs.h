// Loads and stores. A thread moves several adjacent elements, the *lanes* of a
// *pack*, with one instruction: that is how a kernel reaches the bandwidth.

template <class T, int kWidth>
struct Pack {
  T lanes[kWidth];
};

// A pack as the hardware moves it: in whole words, up to 16 bytes at once.
template <int kBytes>
struct alignas(kBytes < 16 ? kBytes : 16) Words {
  unsigned words[kBytes / 4];
};
template <>
struct Words<2> {
  UInt16 word;
};
template <>
struct Words<1> {
  UInt8 word;
};

// These two need an aligned address.
template <int kWidth, class T>
__device__ Pack<T, kWidth> load(const T* from) {
  if constexpr (kWidth == 1) {
    return {*from};
  } else {
    const auto words =
        *reinterpret_cast<const Words<kWidth * sizeof(T)>*>(from);
    Pack<T, kWidth> pack;
    memcpy(&pack, &words, sizeof pack);
    return pack;
  }
}

template <int kWidth, class T>
__device__ void store(T* to, const Pack<T, kWidth>& pack) {
  if constexpr (kWidth == 1) {
    *to = pack.lanes[0];
  } else {
    Words<sizeof pack> words;
    memcpy(&words, &pack, sizeof pack);
    *reinterpret_cast<decltype(words)*>(to) = words;
  }
}

// The lanes of a pack that exist. The first and last packs of a *ragged* row,
// whose start or length is no multiple of the width, reach beyond it.
template <int kWidth>
struct Span {
  // Of the pack that starts at element `start` of a row.
  template <class Index>
  static __device__ Span at(Index start, Index length) {
    return {start < 0 ? -int(start) : 0,
            int(op_minimum<Index>(length - start, kWidth))};
  }

  __device__ bool has(int lane) const { return lane >= first && lane < end; }

  int first = 0, end = kWidth;
};

// The lane that `element` would have in an aligned pack. Packs that start so
// many elements before a row are aligned.
template <int kWidth, class T>
__device__ int phase_of(const T* element) {
  return static_cast<int>(reinterpret_cast<UInt64>(element) / sizeof(T) %
                          kWidth);
}

template <int kWidth, class T>
__device__ bool moves_at_once(const T* address, Int64 stride,
                              Span<kWidth> span) {
  return stride == 1 && span.first == 0 && span.end == kWidth &&
         reinterpret_cast<UInt64>(address) %
                 alignof(Words<kWidth * sizeof(T)>) ==
             0;
}

// These two take any address. Lanes that do not exist load as 0.
template <int kWidth, class T>
__device__ Pack<T, kWidth> load(const T* from, Int64 stride,
                                Span<kWidth> span = {}) {
  if (moves_at_once(from, stride, span)) {
    return load<kWidth>(from);
  }
  Pack<T, kWidth> pack;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    pack.lanes[lane] = span.has(lane) ? from[lane * stride] : T{};
  }
  return pack;
}

template <int kWidth, class T>
__device__ void store(T* to, const Pack<T, kWidth>& pack, Int64 stride,
                      Span<kWidth> span = {}) {
  if (moves_at_once(to, stride, span)) {
    return store(to, pack);
  }
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    if (span.has(lane)) {
      to[lane * stride] = pack.lanes[lane];
    }
  }
}
