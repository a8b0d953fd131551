// out[rows[i]] = values[i], for `values` [picks, length] and `out` [size,
// length]. If rows repeat, the last pick wins: each pick first claims its row
// in a hash table, and then the winners write. A row out of range is skipped.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* values;
  alignas(8) const Int64* rows;
  alignas(8) T* out;
  // The hash table. A slot holds a pick's index plus 1, or 0 while it is empty.
  alignas(8) UInt64* claims;
  alignas(8) Index count;
  alignas(8) Index size;
  alignas(8) Divisor<Index> length;
  alignas(8) UInt64 slots;  // The hash table's size; exceeds the picks.
};

__device__ inline UInt64 first_slot(Int64 row, UInt64 slots) {
  return __umul64hi(static_cast<UInt64>(row) * 0x9e3779b97f4a7c15ULL, slots);
}

__device__ inline UInt64 next_slot(UInt64 slot, UInt64 slots) {
  return slot + 1 < slots ? slot + 1 : 0;
}

// One thread per pick. Once a row has taken a slot, no other row can.
template <class T, class Index>
__device__ void claim_rows(const Arguments<T, Index>& a) {
  const auto pick = thread_number<Index>();
  if (pick >= a.count) {
    return;
  }
  const Int64 row = a.rows[pick];
  const UInt64 claim = UInt64(pick) + 1;
  for (UInt64 slot = first_slot(row, a.slots);;
       slot = next_slot(slot, a.slots)) {
    UInt64* place = &a.claims[slot];
    const UInt64 holder = atomicCAS(place, UInt64{0}, claim);
    if (holder == 0) {
      return;
    }
    if (a.rows[holder - 1] == row) {
      atomicMax(place, claim);
      return;
    }
  }
}

// Returns the last pick that writes `row`. claim_rows must have run.
template <class T, class Index>
__device__ Index winner_of(const Arguments<T, Index>& a, Int64 row) {
  for (UInt64 slot = first_slot(row, a.slots);;
       slot = next_slot(slot, a.slots)) {
    const auto pick = Index(a.claims[slot] - 1);
    if (a.rows[pick] == row) {
      return pick;
    }
  }
}

// A thread for each element of the picks.
template <class T, class Index>
__device__ void put_rows(const Arguments<T, Index>& a) {
  if (const auto i = thread_number<Index>(); i < a.count) {
    const Index pick = i / a.length;
    const Int64 row = a.rows[pick];
    if (row >= 0 && row < a.size && winner_of(a, row) == pick) {
      a.out[Index(row) * a.length + i % a.length] = a.values[i];
    }
  }
}
