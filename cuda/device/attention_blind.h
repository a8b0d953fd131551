// A *blind* query sees no key. After cuDNN's forward kernel, this gives it a
// result of zeros, and a log-sum-exp that makes all its weights 0 in the
// backward pass.

struct Arguments {
  alignas(8) UInt16* result;         // [B, L, H, V]
  alignas(8) float* log_sum_exp;     // [B, H, L]
  alignas(8) const int* first_seen;  // From attention_bias.h.
  alignas(8) Int64 batch_stride;
  alignas(8) Int64 head_stride;
  alignas(8) Int64 query_stride;
  alignas(8) int causal;
  alignas(8) int heads;
  alignas(8) int queries;
  alignas(8) int keys;
  alignas(8) int value_features;
  alignas(8) int rows;
};

inline __device__ void clear_blind_queries(const Arguments& a) {
  const int row = own_row();
  if (row >= a.rows) {
    return;
  }
  const int query = row % a.queries;
  const int head = row / a.queries % a.heads;
  const int batch = row / a.queries / a.heads;
  const int first_seen = a.first_seen[row_offset(a, batch, head, query)];
  if (first_seen < a.keys && (a.causal == 0 || first_seen <= query)) {
    return;
  }
  UInt16* result = a.result + ((batch * a.queries + query) * a.heads + head) *
                                  a.value_features;
  for (int i = own_lane(); i < a.value_features; i += kWarp) {
    result[i] = 0;
  }
  if (own_lane() == 0) {
    a.log_sum_exp[row] = 0x1p60F;
  }
}
