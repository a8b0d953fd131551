// The cross-entropy of each row of logits [rows, classes], in one pass over
// them. A label out of range picks nothing: an earlier range check reports it.

// What the exponentials are taken relative to, given the largest logit so far.
template <class Real>
__device__ Real shift_for(Real peak) {
  return peak == Max<Real>::identity() ? 0 : peak;
}

template <class T, class Index>
struct Arguments {
  alignas(8) const T* logits;
  alignas(8) const Int64* labels;
  alignas(8) Wide<T>* losses;
  alignas(8) Wide<T>* statistics;
  alignas(8) Index count;
  alignas(8) Index rows;
  alignas(8) Index classes;
  alignas(8) Index pitch;
  alignas(8) Index size_x;  // The threads of a row.
  alignas(8) Wide<T> smoothing;
};

// Each thread keeps the largest logit that it has seen, and rescales its sum of
// exponentials whenever that grows.
template <bool kSmooths, class T, class Index>
__device__ void cross_entropy(const Arguments<T, Index>& a) {
  using Real = Wide<T>;
  constexpr int kWidth = 16 / sizeof(T);
  const Seat seat = seat_in_rows_of(int(a.size_x));
  const Index row = Index(blockIdx.x) * Index(seat.size_y) + Index(seat.y);
  const bool exists = row < a.rows;
  const T* logits = a.logits + (exists ? row * a.pitch : 0);
  const Int64 label = exists ? a.labels[row] : -1;
  const Real picked =
      label >= 0 && label < a.classes ? widened(logits[label]) : 0;

  Max<Real> peak;
  Sum<Real> total;
  Sum<Real> spread;  // Relative to a logit, so that a common offset cancels.
  const Real reference = shift_for(picked);
  const auto add = [&](const Pack<T, kWidth>& stored, Span<kWidth> span) {
    Pack<Real, kWidth> x, distances;
    const Real before = peak.value;
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      x.lanes[lane] =
          span.has(lane) ? widened(stored.lanes[lane]) : peak.identity();
      distances.lanes[lane] = span.has(lane) ? x.lanes[lane] - reference : 0;
      peak.value = fmax(peak.value, x.lanes[lane]);  // The total keeps a NaN.
    }
    const Real shift = shift_for(peak.value);
#pragma unroll
    for (Real& each : x.lanes) {
      each = exp_for<T>(each - shift);
    }
    total.value =
        total.value * exp_for<T>(before - shift) + reduce_lanes<Sum<Real>>(x);
    if constexpr (kSmooths) {
      spread.add(reduce_lanes<Sum<Real>>(distances));
    }
  };
  if (exists) {
    // The row's aligned packs, and then what is left at its two ends.
    const Index first = (kWidth - phase_of<kWidth>(logits)) % kWidth;
    const Index packs = op_maximum<Index>(a.classes - first, 0) / kWidth;
    for_each_trip<4, Index>(seat.x, packs, seat.size_x, [&](Index pack) {
      add(load<kWidth>(logits + first + pack * kWidth), {});
    });
    for_each_trip<1, Index>(seat.x, 2, seat.size_x, [&](Index end) {
      const Index i = first + (end == 0 ? -1 : packs) * kWidth;
      const auto span = Span<kWidth>::at(i, a.classes);
      add(load(logits + i, 1, span), span);
    });
  }
  const Real own_peak = peak.value;
  reduce_along_x(peak, seat);
  total.value *= exp(own_peak - shift_for(peak.value));
  reduce_along_x(total, seat);

  Real gap = peak.value - picked;
  if constexpr (kSmooths) {
    reduce_along_x(spread, seat);
    gap = (1 - a.smoothing) * gap +
          a.smoothing * (peak.value - reference - spread.value / a.classes);
  }
  if (exists && seat.x == 0) {
    a.losses[row] = log(total.value) + gap;
    a.statistics[2 * row] = peak.value;
    a.statistics[2 * row + 1] = total.value;
  }
}
