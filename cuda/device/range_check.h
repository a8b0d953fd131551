// Sets a flag if a value breaks a RangeRule: a thread for each value.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* values;
  alignas(8) bool* flag;
  alignas(8) Index count;
  alignas(8) Int64 first;
  alignas(8) Int64 last;
  alignas(8) Int64 exempt;
};

// Written so that a NaN fails, as RangeRule::check is.
template <class T, class Index>
__device__ void flag_out_of_range(const Arguments<T, Index>& a) {
  if (const auto i = thread_number<Index>(); i < a.count) {
    using Number = decltype(T{} + Int64{});  // A float stays one.
    const Number value = a.values[i];
    if (!(value >= Number(a.first) && value <= Number(a.last)) &&
        value != Number(a.exempt)) {
      *a.flag = true;
    }
  }
}
