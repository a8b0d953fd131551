// y[i] = factors[i] y[i - 1] + terms[i] along dimension 1 of [outer, size,
// inner], in parallel.
//
// Each element is a *step*, a function from the y before it to its own, and
// steps compose. A block takes a few lines, a *tile* of each at a time: every
// thread composes kScanLanes steps, and the threads compose theirs pairwise. If
// there are too few lines to fill the GPU, each is cut into *segments*, and a
// first launch composes the steps of every segment.

constexpr int kScanLanes = 4;

// A step without a factor.
template <class T>
struct Addition {
  static constexpr bool kHasFactor = false;
  static __device__ Addition of(T /*factor*/, T term) { return {term}; }

  __device__ T operator()(T y) const { return op_add(y, term); }
  __device__ Addition then(Addition next) const { return {next(term)}; }

  T term;
};

// A product of factors may overflow although the y before or after them is 0,
// as in a cumprod with a zero. So a 0 is never multiplied by such a product.
// What becomes of a 0 is kept apart, and is NaN only if a factor is not finite.
template <class T>
struct Recurrence {
  static constexpr bool kHasFactor = true;
  static __device__ Recurrence of(T factor, T term) {
    return {factor, term, op_add(op_mul(factor, T{}), term)};
  }

  __device__ T operator()(T y) const {
    return y == T{} ? from_zero : op_add(op_mul(factor, y), term);
  }
  __device__ Recurrence then(Recurrence next) const {
    const T both_from_zero = next(from_zero);
    const bool vanishes =
        (factor == T{} || next.factor == T{}) && !is_nan(both_from_zero);
    return {vanishes ? T{} : op_mul(factor, next.factor),
            term == T{} ? next.term : next(term), both_from_zero};
  }

  T factor, term, from_zero;
};

template <class T, class Index>
struct Arguments {
  alignas(8) const T* terms;
  alignas(8) const T* factors;
  alignas(8) void* segment_steps;  // [lines, segments]
  alignas(8) T* out;
  alignas(8) Index count;
  alignas(8) Index lines;
  alignas(8) Index size;
  alignas(8) Divisor<Index> inner;
  alignas(8) Index reversed;
  alignas(8) Divisor<Index> segments;  // At most as many as a line's threads.
  alignas(8) Index segment_size;       // A multiple of a tile's.
  // The threads of a line are a row of the block if its elements are adjacent,
  // and else a column.
  alignas(8) Index size_x;
};

// A thread's place among those of its line.
struct Rank {
  unsigned number, count, thread_stride;
};

template <class Step>
struct Composed {
  Step before;  // Of the threads of lower rank.
  Step all;
};

template <class Step>
__device__ Composed<Step> compose_across(Step own, Rank rank) {
  __shared__ Step steps[kMaxThreads];
  const unsigned self = threadIdx.x;
  const unsigned first = self - rank.number * rank.thread_stride;
  steps[self] = own;
  __syncthreads();
  for (unsigned gap = 1; gap < rank.count; gap *= 2) {
    if (rank.number >= gap) {
      own = steps[self - gap * rank.thread_stride].then(own);
    }
    __syncthreads();
    steps[self] = own;
    __syncthreads();
  }
  const Composed<Step> composed{
      rank.number > 0 ? steps[self - rank.thread_stride] : Step::of(1, 0),
      steps[first + (rank.count - 1) * rank.thread_stride]};
  __syncthreads();
  return composed;
}

// With kWritesOut it scans a segment, and else it only composes its steps.
template <template <class> class StepOf, bool kWritesOut, class T, class Index>
__device__ void scan(const Arguments<T, Index>& a) {
  using Step = StepOf<T>;
  const Seat seat = seat_in_rows_of(int(a.size_x));
  const bool in_rows = Index(a.inner) == 1;
  const Rank rank = in_rows ? Rank{seat.x, seat.size_x, 1}
                            : Rank{seat.y, seat.size_y, seat.size_x};
  const Index segment = Index(blockIdx.x) % a.segments;
  const Index line = Index(blockIdx.x) / a.segments *
                         Index(in_rows ? seat.size_y : seat.size_x) +
                     Index(in_rows ? seat.y : seat.x);
  const bool exists = line < a.lines;
  const Index stride = a.reversed != 0 ? -Index(a.inner) : Index(a.inner);
  const Index origin =
      exists ? (line / a.inner * a.size + (a.reversed != 0 ? a.size - 1 : 0)) *
                       Index(a.inner) +
                   line % a.inner
             : 0;
  Step* segment_steps = static_cast<Step*>(a.segment_steps) +
                        (exists ? line * Index(a.segments) : 0);

  Step so_far = Step::of(1, 0);
  if (kWritesOut && segment > 0) {
    const bool is_earlier = exists && Index(rank.number) < segment;
    so_far =
        compose_across(is_earlier ? segment_steps[rank.number] : so_far, rank)
            .all;
  }
  const Index end = op_minimum((segment + 1) * a.segment_size, a.size);
  for (Index tile = segment * a.segment_size; tile < end;
       tile += Index(rank.count) * kScanLanes) {
    const Index start = op_minimum(tile + Index(rank.number) * kScanLanes, end);
    const Index at = origin + start * stride;
    const auto span = Span<kScanLanes>::at(start, exists ? end : start);
    const auto terms = load(a.terms + at, stride, span);
    const auto factors =
        Step::kHasFactor ? load(a.factors + at, stride, span) : terms;
    Step steps[kScanLanes];
    Step own = Step::of(1, 0);
#pragma unroll
    for (int lane = 0; lane < kScanLanes; ++lane) {
      const bool has_factor = span.has(lane) && start + lane > 0;
      steps[lane] =
          Step::of(has_factor ? factors.lanes[lane] : T(1), terms.lanes[lane]);
      own = own.then(steps[lane]);
    }
    const Composed<Step> composed = compose_across(own, rank);
    if constexpr (kWritesOut) {
      Pack<T, kScanLanes> results;
      T y = composed.before(so_far(0));
#pragma unroll
      for (int lane = 0; lane < kScanLanes; ++lane) {
        results.lanes[lane] = y = steps[lane](y);
      }
      store(a.out + at, results, stride, span);
    }
    so_far = so_far.then(composed.all);
  }
  if (!kWritesOut && exists && rank.number == 0) {
    segment_steps[segment] = so_far;
  }
}
