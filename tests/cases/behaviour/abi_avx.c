// All eight vector argument registers and the result carry full 256-bit AVX values.
// build: cc -O2 -g -mavx -pthread {src} -o {out}
// trace: weighted_sum
// expect: weighted_sum calls=100000 returns=100000
#include <immintrin.h>
#include <pthread.h>
#include <stdio.h>

static int wrong;

__attribute__((noipa)) __m256 weighted_sum(__m256 a, __m256 b, __m256 c, __m256 d, __m256 e,
                                           __m256 f, __m256 g, __m256 h)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

static void *run(void *unused)
{
    for (int i = 0; i < 50000; i++) {
        __m256 v = _mm256_setr_ps(1, 2, 3, 4, 5, 6, 7, 8) + (float)i;
        __m256 sum = weighted_sum(v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7);
        for (int lane = 0; lane < 8; lane++)
            wrong += sum[lane] != 36 * (lane + 1 + i) + 168;
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    run(NULL);
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
    printf("wrong %d\n", wrong);
    return wrong != 0;
}
