// Runs each kernel of both builds in turn. Prints its name, whether it is explicit, whether the
// results agree, and the least nanoseconds of ours and of LLVM's.
#include "kernels.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 300, REPEATS = 8, SIZE = BYTES + SPARE };

extern const struct kernel ours[], theirs[];

static _Alignas(4096) union {
    unsigned char bytes[SIZE];
    float floats[SIZE / 4];
} a, b, out, expected;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void) {
    for (int at = 0; ours[at].name; at++) {
        const struct kernel *both[] = {ours + at, theirs + at};
        for (int i = 0; i < SIZE; i++) a.bytes[i] = rand(), b.bytes[i] = rand();
        for (int i = 0; i < SIZE / 4 && both[0]->takes_floats; i++)
            a.floats[i] = rand() % 2001 / 1000.0f - 1, b.floats[i] = rand() % 2001 / 1000.0f - 1;
        memset(&out, 0, SIZE);
        memset(&expected, 0, SIZE);
        both[0]->run(&out, &a, &b, BYTES);
        both[1]->run(&expected, &a, &b, BYTES);
        int agree = !memcmp(&out, &expected, SIZE);
        long least[] = {1L << 62, 1L << 62};
        for (int round = 0; round < 2 * ROUNDS; round++) {
            long start = now();
            for (int repeat = 0; repeat < REPEATS; repeat++) both[round % 2]->run(&out, &a, &b, BYTES);
            long time = (now() - start) / REPEATS;
            if (time < least[round % 2]) least[round % 2] = time;
        }
        printf("%s %d %d %ld %ld\n", both[0]->name, both[0]->is_explicit, agree, least[0], least[1]);
    }
}
