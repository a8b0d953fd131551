// One merge pass of an argsort along the rows of [lines, size]. Each thread
// takes one index, and binary-searches the neighbouring sorted run to count the
// elements that come before it.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* values;
  alignas(8) Int64* to;          // [lines, kept]
  alignas(8) const Int64* from;  // Sorted within runs; unread if `run` is 1.
  alignas(8) Index count;
  alignas(8) Divisor<Index> size;
  alignas(8) Divisor<Index> run;
  alignas(8) Index kept;
  alignas(8) Index descending;
};

template <class T>
__device__ bool is_below(T a, T b) {
  return a < b || (is_nan(b) && !is_nan(a));
}

template <class T, class Index>
__device__ void merge_runs(const Arguments<T, Index>& a) {
  const auto i = thread_number<Index>();
  if (i >= a.count) {
    return;
  }
  const Index line = i / a.size, rank = i % a.size;
  const T* values = a.values + line * a.size;
  const Int64* from = a.from + line * a.size;
  const Index place = a.run == 1 ? rank : Index(from[rank]);
  const T value = values[place];

  const bool is_left = rank / a.run % 2 == 0;
  const Index other = (rank / a.run + (is_left ? 1 : -1)) * a.run;
  Index low = other, high = a.size - other < a.run ? a.size : other + a.run;
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    const T rival = values[a.run == 1 ? middle : Index(from[middle])];
    // Of equal values, those of the left run come first.
    if (is_below(rival, value)   ? a.descending == 0
        : is_below(value, rival) ? a.descending != 0
                                 : !is_left) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (const Index merged = rank - (is_left ? 0 : a.run) + (low - other);
      merged < a.kept) {
    a.to[line * a.kept + merged] = place;
  }
}
