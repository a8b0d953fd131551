// Preloaded before OpenBLAS, whose own cblas_sgemm_batch crashes on the small
// matrices of attention. The products are shared out among OpenMP's threads.
extern "C" {

void cblas_sgemm(int order, int op_a, int op_b, int m, int n, int k,
                 float alpha, const float* a, int lda, const float* b, int ldb,
                 float beta, float* c, int ldc);

void cblas_sgemm_batch(int order, const int* op_a, const int* op_b,
                       const int* m, const int* n, const int* k,
                       const float* alpha, const float** a, const int* lda,
                       const float** b, const int* ldb, const float* beta,
                       float** c, const int* ldc, int groups,
                       const int* sizes) {
  for (int g = 0, first = 0; g < groups; first += sizes[g++]) {
#pragma omp parallel for if (sizes[g] > 1)
    for (int i = first; i < first + sizes[g]; ++i) {
      cblas_sgemm(order, op_a[g], op_b[g], m[g], n[g], k[g], alpha[g], a[i],
                  lda[g], b[i], ldb[g], beta[g], c[i], ldc[g]);
    }
  }
}

}  // extern "C"
