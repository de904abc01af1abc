#include "stream_kernels.h"

#define LOOP(vector, store, value)                                                                 \
    for (size_t at = 0; at < count; at += STREAM_STEP) {                                           \
        _Pragma("GCC unroll 16") for (size_t lane = 0; lane < STREAM_STEP;                         \
                                      lane += sizeof(vector) / sizeof(double))                     \
        {                                                                                          \
            const size_t i = at + lane;                                                            \
            store(out + i, value);                                                                 \
        }                                                                                          \
    }

#define AT(vector, array) (*(const vector *)((array) + i))

#define DEFINE_CODE(name, vector, store)                                                           \
    static void name(enum stream_kernel kernel, double *out, const double *x, const double *y,     \
                     double scalar, size_t count)                                                  \
    {                                                                                              \
        if (kernel == STREAM_COPY) {                                                               \
            LOOP(vector, store, AT(vector, x))                                                     \
        } else if (kernel == STREAM_SCALE) {                                                       \
            LOOP(vector, store, AT(vector, x) * scalar)                                            \
        } else if (kernel == STREAM_ADD) {                                                         \
            LOOP(vector, store, AT(vector, x) + AT(vector, y))                                     \
        } else {                                                                                   \
            LOOP(vector, store, AT(vector, x) + AT(vector, y) * scalar)                            \
        }                                                                                          \
        __atomic_thread_fence(__ATOMIC_SEQ_CST);                                                   \
    }

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f")))
#define AVX2 __attribute__((target("avx2,fma")))

AVX512 DEFINE_CODE(avx512_cached, __m512d, _mm512_store_pd);
AVX512 DEFINE_CODE(avx512_streaming, __m512d, _mm512_stream_pd);
AVX2 DEFINE_CODE(avx2_cached, __m256d, _mm256_store_pd);
AVX2 DEFINE_CODE(avx2_streaming, __m256d, _mm256_stream_pd);
DEFINE_CODE(sse2_cached, __m128d, _mm_store_pd);
DEFINE_CODE(sse2_streaming, __m128d, _mm_stream_pd);

struct stream_code stream_code_for(bool streaming_stores)
{
    if (__builtin_cpu_supports("avx512f"))
        return (struct stream_code){"AVX-512", streaming_stores ? avx512_streaming : avx512_cached};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (struct stream_code){"AVX2", streaming_stores ? avx2_streaming : avx2_cached};
    return (struct stream_code){"SSE2", streaming_stores ? sse2_streaming : sse2_cached};
}

#elif defined(__aarch64__)
#include <arm_neon.h>

/* arm64's only non-temporal store takes a pair of registers, so store the vector's two halves. */
static inline void store_streaming(double *out, float64x2_t value)
{
    __asm__ volatile("stnp %d1, %d2, [%0]"
                     :
                     : "r"(out), "w"(vget_low_f64(value)), "w"(vget_high_f64(value))
                     : "memory");
}

DEFINE_CODE(neon_cached, float64x2_t, vst1q_f64);
DEFINE_CODE(neon_streaming, float64x2_t, store_streaming);

struct stream_code stream_code_for(bool streaming_stores)
{
    return (struct stream_code){"NEON", streaming_stores ? neon_streaming : neon_cached};
}

#else
#error "stream supports x86-64 and arm64"
#endif
