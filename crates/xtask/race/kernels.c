// Kernels for AVX2. Both compilers get the same IR, apart from the name of the table.
#include "kernels.h"
#include <immintrin.h>
#include <stdint.h>

#define KERNEL(name, In, Out) \
    static void name##_typed(Out *restrict out, const In *restrict a, const In *restrict b, long n); \
    static void name(void *restrict out, const void *restrict a, const void *restrict b, long bytes) { \
        name##_typed(out, a, b, bytes / sizeof(In)); \
    } \
    static void name##_typed(Out *restrict out, const In *restrict a, const In *restrict b, long n)
#define VECTOR(name, Lane, count) typedef Lane name __attribute__((vector_size(count * sizeof(Lane)), aligned(1)))
#define AT(Type, pointer) (*(Type *)(pointer))
#define CONVERT __builtin_convertvector

VECTOR(F8, float, 8);
VECTOR(F16, float, 16);
VECTOR(I8, int32_t, 8);
VECTOR(U8, uint32_t, 8);
VECTOR(Q4, uint64_t, 4);
VECTOR(W16, uint16_t, 16);
VECTOR(S16, int16_t, 16);
VECTOR(B8, uint8_t, 8);
VECTOR(B16, uint8_t, 16);
VECTOR(B32, uint8_t, 32);
VECTOR(B64, uint8_t, 64);
VECTOR(Bits, long long, 4);

KERNEL(saxpy, float, float) {
    for (long i = 0; i < n; i += 16) AT(F16, out + i) = 1.5f * AT(F16, a + i) + AT(F16, b + i);
}

KERNEL(dot, float, float) {
    F8 sums[4] = {0};
    for (long i = 0; i < n; i += 32)
        for (int k = 0; k < 4; k++) sums[k] += AT(F8, a + i + 8 * k) * AT(F8, b + i + 8 * k);
    AT(F8, out) = sums[0] + sums[1] + sums[2] + sums[3];
}

KERNEL(sgemm, float, float) {
    long side = n / 128;
    for (long i = 0; i < side; i += 4)
        for (long j = 0; j < side; j += 16) {
            F16 sums[4] = {0};
            for (long k = 0; k < side; k++)
                for (int row = 0; row < 4; row++) sums[row] += a[(i + row) * side + k] * AT(F16, b + k * side + j);
            for (int row = 0; row < 4; row++) AT(F16, out + (i + row) * side + j) = sums[row];
        }
}

static F8 exponential(F8 x) {
    F8 whole = _mm256_round_ps(x * 1.442695f, 8), rest = x - whole * 0.6931472f;
    F8 series = 1 + rest * (1 + rest * (0.5f + rest * (0.16666667f + rest * (0.041666668f + rest * 0.008333334f))));
    return series * (F8)((CONVERT(whole, I8) + 127) << 23);
}

KERNEL(softmax, float, float) {
    for (long row = 0; row < n; row += 256) {
        F8 most = AT(F8, a + row), sum = {0};
        for (long i = row; i < row + 256; i += 8) most = _mm256_max_ps(most, AT(F8, a + i));
        float top = __builtin_reduce_max(most);
        for (long i = row; i < row + 256; i += 8) sum += AT(F8, out + i) = exponential(AT(F8, a + i) - top);
        float scale = 1 / (sum[0] + sum[1] + sum[2] + sum[3] + sum[4] + sum[5] + sum[6] + sum[7]);
        for (long i = row; i < row + 256; i += 8) AT(F8, out + i) *= scale;
    }
}

KERNEL(mandelbrot, float, int32_t) {
    for (long i = 0; i < n / 16; i += 8) {
        F8 x = {0}, y = {0};
        I8 steps = {0};
        for (int step = 0; step < 64; step++) {
            I8 is_inside = x * x + y * y < 4;
            if (!_mm256_movemask_ps((F8)is_inside)) break;
            F8 next = x * x - y * y + AT(F8, a + i);
            y = 2 * x * y + AT(F8, b + i);
            x = next;
            steps -= is_inside;
        }
        AT(I8, out + i) = steps;
    }
}

KERNEL(complex_product, float, float) {
    for (long i = 0; i < n; i += 16) {
        F16 x = AT(F16, a + i), y = AT(F16, b + i);
#define EVERY_OTHER(v, k) __builtin_shufflevector(v, v, k, k + 2, k + 4, k + 6, k + 8, k + 10, k + 12, k + 14)
        F8 p = EVERY_OTHER(x, 0), q = EVERY_OTHER(x, 1), r = EVERY_OTHER(y, 0), s = EVERY_OTHER(y, 1);
        AT(F16, out + i) = __builtin_shufflevector(p * r - q * s, p * s + q * r, 0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
    }
}

KERNEL(quantize, float, uint8_t) {
    for (long i = 0; i < n; i += 8) {
        I8 whole = CONVERT(AT(F8, a + i) * 200 + 100, I8);
        whole = __builtin_elementwise_min(__builtin_elementwise_max(whole, (I8){0}), (I8){0} + 255);
        AT(B8, out + i) = CONVERT(whole, B8);
    }
}

KERNEL(blur, uint16_t, uint16_t) {
    for (long i = 0; i < n; i += 16) {
        W16 sum = {0};
        for (int row = 0; row < 3; row++) {
            const uint16_t *line = a + i + row * 512;
            sum += (AT(W16, line) + AT(W16, line + 1) + AT(W16, line + 2)) / 3;
        }
        AT(W16, out + i) = sum / 3;
    }
}

KERNEL(sobel, uint8_t, uint8_t) {
    for (long i = 0; i < n; i += 16) {
#define PIXEL(y, x) CONVERT(AT(B16, a + i + y * 512 + x), S16)
        S16 across = PIXEL(0, 2) + 2 * PIXEL(1, 2) + PIXEL(2, 2) - PIXEL(0, 0) - 2 * PIXEL(1, 0) - PIXEL(2, 0);
        S16 down = PIXEL(2, 0) + 2 * PIXEL(2, 1) + PIXEL(2, 2) - PIXEL(0, 0) - 2 * PIXEL(0, 1) - PIXEL(0, 2);
        S16 sum = __builtin_elementwise_abs(across) + __builtin_elementwise_abs(down);
        AT(B16, out + i) = CONVERT(__builtin_elementwise_min(sum, (S16){0} + 255), B16);
    }
}

KERNEL(blend, uint8_t, uint8_t) {
    for (long i = 0; i < n; i += 16) {
        W16 x = CONVERT(AT(B16, a + i), W16), y = CONVERT(AT(B16, b + i), W16);
        W16 alpha = __builtin_shufflevector(x, x, 3, 3, 3, 3, 7, 7, 7, 7, 11, 11, 11, 11, 15, 15, 15, 15);
        AT(B16, out + i) = CONVERT((x * alpha + y * (255 - alpha)) / 255, B16);
    }
}

KERNEL(split_rgb, uint8_t, uint8_t) {
    for (long i = 0; i < n / 3; i += 16) {
        B64 all = AT(B64, a + 3 * i);
#define PLANE(k) __builtin_shufflevector(all, all, k, k + 3, k + 6, k + 9, k + 12, k + 15, k + 18, k + 21, \
                                         k + 24, k + 27, k + 30, k + 33, k + 36, k + 39, k + 42, k + 45)
        AT(B16, out + i) = PLANE(0);
        AT(B16, out + i + 11264) = PLANE(1);
        AT(B16, out + i + 22528) = PLANE(2);
    }
}

KERNEL(hexadecimal, uint8_t, uint8_t) {
    __m256i digits = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)"0123456789abcdef"));
    for (long i = 0; i < n / 2; i += 16) {
        W16 bytes = CONVERT(AT(B16, a + i), W16);
        AT(Bits, out + 2 * i) = _mm256_shuffle_epi8(digits, (__m256i)((bytes >> 4 | bytes << 8) & 0x0f0f));
    }
}

KERNEL(count_lines, uint8_t, long) {
    long count = 0;
    for (long i = 0; i < n; i += 32) count += __builtin_popcount(_mm256_movemask_epi8((__m256i)(AT(B32, a + i) == '\n')));
    *out = count;
}

KERNEL(dot_bytes, uint8_t, int32_t) {
    for (long row = 0; row < n; row += 1024) {
        I8 sum = {0};
        for (long i = row; i < row + 1024; i += 32)
            sum += (I8)_mm256_madd_epi16(_mm256_maddubs_epi16(AT(Bits, a + i), AT(Bits, b + i)), _mm256_set1_epi16(1));
        out[row / 1024] = __builtin_reduce_add(sum);
    }
}

KERNEL(hash_words, uint32_t, uint32_t) {
    for (long i = 0; i < n; i += 8) {
        U8 x = AT(U8, a + i) * 0x9e3779b1;
        x = (x << 13 | x >> 19) * 5 + AT(U8, b + i);
        x = (x ^ x >> 16) * 0x85ebca6b;
        AT(U8, out + i) = x ^ x >> 13;
    }
}

KERNEL(hash_stripes, uint64_t, uint64_t) {
    Q4 sum = {1, 2, 3, 4};
    for (long i = 0; i < n; i += 4) {
        Q4 data = AT(Q4, a + i), keyed = data ^ AT(Q4, b + i);
        sum += (keyed & 0xffffffff) * (keyed >> 32) + __builtin_shufflevector(data, data, 1, 0, 3, 2);
    }
    AT(Q4, out) = sum;
}

KERNEL(chacha, uint32_t, uint32_t) {
#define MIX(x, y, z, by) s[x] += s[y], s[z] ^= s[x], s[z] = s[z] << by | s[z] >> (32 - by)
#define QUARTER(p, q, r, t) MIX(p, q, t, 16), MIX(r, t, q, 12), MIX(p, q, t, 8), MIX(r, t, q, 7)
    for (long i = 0; i < n; i += 128) {
        U8 s[16];
        for (int k = 0; k < 16; k++) s[k] = AT(U8, a + i + 8 * k);
        for (int round = 0; round < 10; round++) {
            QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
            QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
        }
        for (int k = 0; k < 16; k++) AT(U8, out + i + 8 * k) = s[k];
    }
}

KERNEL(prefix_sum, int32_t, int32_t) {
    I8 carry = {0}, zero = {0};
    for (long i = 0; i < n; i += 8) {
        I8 x = AT(I8, a + i) >> 16;
        x += __builtin_shufflevector(x, zero, 8, 0, 1, 2, 8, 4, 5, 6);
        x += __builtin_shufflevector(x, zero, 8, 8, 0, 1, 8, 8, 4, 5);
        x += __builtin_shufflevector(x, zero, 8, 8, 8, 8, 3, 3, 3, 3) + carry;
        AT(I8, out + i) = x;
        carry = __builtin_shufflevector(x, x, 7, 7, 7, 7, 7, 7, 7, 7);
    }
}

KERNEL(scalar_saxpy, float, float) {
    for (long i = 0; i < n; i++) out[i] = 1.5f * a[i] + b[i];
}

KERNEL(scalar_brighten, uint8_t, uint8_t) {
    for (long i = 0; i < n; i++) out[i] = a[i] + b[i] > 255 ? 255 : a[i] + b[i];
}

KERNEL(scalar_hash, uint8_t, uint64_t) {
    uint64_t hash = 0;
    for (long i = 0; i < n; i++) hash = (hash ^ a[i]) * 0x100000001b3;
    *out = hash;
}

KERNEL(scalar_histogram, uint8_t, uint32_t) {
    for (int i = 0; i < 256; i++) out[i] = 0;
    for (long i = 0; i < n; i++) out[a[i]]++;
}

#define FLOATS(name) {#name, 1, 1, name}
#define INTEGERS(name) {#name, 1, 0, name}
#define SCALAR(name, takes_floats) {#name, 0, takes_floats, name}

const struct kernel TABLE[] = {
    FLOATS(saxpy), FLOATS(dot), FLOATS(sgemm), FLOATS(softmax), FLOATS(mandelbrot),
    FLOATS(complex_product), FLOATS(quantize), INTEGERS(blur), INTEGERS(sobel), INTEGERS(blend),
    INTEGERS(split_rgb), INTEGERS(hexadecimal), INTEGERS(count_lines), INTEGERS(dot_bytes),
    INTEGERS(hash_words), INTEGERS(hash_stripes), INTEGERS(chacha), INTEGERS(prefix_sum),
    SCALAR(scalar_saxpy, 1), SCALAR(scalar_brighten, 0), SCALAR(scalar_hash, 0),
    SCALAR(scalar_histogram, 0), {0},
};
