/* Prints the milliseconds that one core needs for 10^9 float multiply-adds on registers alone. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
enum { CHAINS = 12, STEPS = 1000000, PASSES = 8 };

typedef float vector __attribute__((vector_size(4 * LANES)));

static volatile vector factor, result;

static double pass_ms(void)
{
    struct timespec start, end;
    vector sums[CHAINS];
    vector x = factor;
    for (int i = 0; i < CHAINS; i++)
        sums[i] = x + (float)i;
    timespec_get(&start, TIME_UTC);
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * x + x;
    }
    for (int i = 0; i < CHAINS; i++)
        result = sums[i];
    timespec_get(&end, TIME_UTC);
    return 1e3 * (double)(end.tv_sec - start.tv_sec) + 1e-6 * (double)(end.tv_nsec - start.tv_nsec);
}

int main(void)
{
    double least = pass_ms();
    for (int pass = 1; pass < PASSES; pass++) {
        double ms = pass_ms();
        least = ms < least ? ms : least;
    }
    printf("%f\n", least * 1e9 / ((double)STEPS * CHAINS * LANES));
    return 0;
}
