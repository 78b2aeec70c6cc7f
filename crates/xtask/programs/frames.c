// Stack frames, unwind tables, jump tables, atomics, threads and 32-bit pointers.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

void touch(void *, long);
int depth(void);
long nested(int), large(int), choose(int), through(int *), count(void);
void *work(void *);

#ifdef CALLEE
static atomic_long sum;
static _Atomic unsigned char bits;
static _Atomic double real;
static _Thread_local long own[3];
static int started;

__attribute__((constructor)) static void start(void) { started = 5; }

long nested(int n) {
    _Alignas(64) char aligned[70];
    long total = (uintptr_t)aligned % 64 + started;
    touch(aligned, sizeof aligned);
    for (int round = 1; round < 4; round++) {
        char grown[n * round * 3000 + 1];
        touch(grown, sizeof grown);
        total += grown[sizeof grown - 1] + aligned[69];
    }
    return n ? total + 3 * nested(n - 1) * n : total * 100 + depth();
}

long large(int n) {
    char pages[300000];
    touch(pages, sizeof pages);
    return pages[n] * 100 + depth();
}

long choose(int n) {
    switch (n) {
    case -3: return puts("minus three");
    case 0: return large(n);
    case 1: n *= 9;
    case 2: return n + 20;
    case 3: return printf("three\n");
    case 5: case 6: return nested(1);
    case 100000: return -1;
    default: return n;
    }
}

long through(int *low) {
    int *__ptr32 __uptr zeros = low;
    int *__ptr32 __sptr signs = low + 1;
    *zeros = 11;
    signs[1] = *zeros + 1;
    return *(int *)signs + low[0] * 10 + low[2] * 100;
}

void *work(void *bit) {
    for (int i = 0; i < 20000; i++) {
        atomic_fetch_add(&sum, 3);
        atomic_fetch_sub(&sum, 1);
        atomic_fetch_xor(&bits, (uintptr_t)bit + i);
        real += 0.5;
        own[i % 3]++;
    }
    return (void *)own[1];
}

long count(void) { return sum + bits + real + own[0]; }
#else
void touch(void *start, long bytes) { memset(start, bytes % 100, bytes); }

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *frames) {
    ++*(int *)frames;
    return _URC_NO_REASON;
}

static int frames(void) {
    int count = 0;
    _Unwind_Backtrace(visit, &count);
    return count;
}

// Inlining changes the number of frames, but the unwinder must get past ours to those above `main`.
static int above_main;
int depth(void) { return frames() > above_main; }

int main(void) {
    above_main = frames();
    printf("%ld %ld\n", nested(3), large(299999));
    for (int n = -4; n < 8; n++) printf("%ld\n", choose(n));
    int *low = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    printf("%ld %ld\n", choose(100000), through(low));
    pthread_t threads[3];
    for (long i = 0; i < 3; i++) pthread_create(threads + i, 0, work, (void *)i);
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        printf("%ld\n", (long)result);
    }
    printf("%ld\n", count());
}
#endif
