// Calls between two halves that different compilers may have built.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef float Four __attribute__((vector_size(16)));
typedef int Eight __attribute__((vector_size(32)));
typedef short Long __attribute__((vector_size(64)));
typedef struct { float x, y, z; } Point;
typedef struct { char tag; double weight; } Mixed;
typedef struct { long words[5]; } Big;
typedef struct { char bytes[1001]; } Huge;
typedef struct { _Alignas(32) int first; char last; } Aligned;

Point turn(Point, Mixed);
Big grow(int, Big, Huge, Aligned, double);
__int128 wide(long, long, long, long, long, __int128, long, __int128);
int narrow(signed char, unsigned char, short, _Bool, int, int, signed char, unsigned short);
signed char low_byte(int);
double many(float, double, float, double, float, double, float, double, float, double);
Four lanes(Four, Four, Four, Four, Four, Four, Four, Four, float, Four);
_Float16 halve(_Float16, __float128);
double total(const char *kinds, ...);
long apply(long (*)(long, long), long);
#ifdef __AVX__
Eight rotate(Eight, int, Eight);
#endif
#ifdef __AVX512F__
Long widest(Long, Long);
#endif
extern _Thread_local int per_thread;
extern const char *const names[];

#ifdef CALLEE
_Thread_local int per_thread = 41;
const char *const names[] = {"zero", "one", "\"two\"\n" + 1};

Point turn(Point p, Mixed m) { return (Point){p.y + m.tag, p.z * m.weight, p.x}; }

Big grow(int n, Big big, Huge huge, Aligned aligned, double x) {
    for (int i = 0; i < 5; i++) big.words[i] = big.words[i] * n + huge.bytes[i * 250] + aligned.last + x;
    big.words[0] += (uintptr_t)&aligned % 32 + aligned.first;
    return big;
}

__int128 wide(long a, long b, long c, long d, long e, __int128 f, long g, __int128 h) {
    return (f * (a + b + c + d + e) - g) / h + ((unsigned __int128)f << a);
}

int narrow(signed char a, unsigned char b, short c, _Bool d, int e, int f, signed char g, unsigned short h) {
    return a + 3 * b + 5 * c + 7 * d + e - f + 11 * g + 13 * h;
}

signed char low_byte(int x) { return x; }

double many(float a, double b, float c, double d, float e, double f, float g, double h, float i, double j) {
    return ((a - b) * 2 + c - d) * 2 + e - f + g - h + i * 4 + j * 8;
}

Four lanes(Four a, Four b, Four c, Four d, Four e, Four f, Four g, Four h, float x, Four i) {
    return a + b - c + d - e + f - g + h * x + i;
}

_Float16 halve(_Float16 x, __float128 y) { return x / 2 + (_Float16)(float)(y * y); }

double total(const char *kinds, ...) {
    va_list list, again;
    va_start(list, kinds);
    va_copy(again, list);
    double sum = 0;
    for (const char *kind = kinds; *kind; kind++) {
        sum *= 2;
        if (*kind == 'i') sum += va_arg(list, int);
        if (*kind == 'd') sum += va_arg(list, double);
        if (*kind == 'm') sum += va_arg(list, Mixed).weight;
        if (*kind == 'b') sum += va_arg(list, Big).words[4];
    }
    vprintf("%d\n", again);
    va_end(again);
    va_end(list);
    return sum;
}

long apply(long (*step)(long, long), long x) { return step(x, per_thread++); }

#ifdef __AVX__
Eight rotate(Eight x, int n, Eight y) { return __builtin_shufflevector(x, y, 1, 2, 3, 4, 5, 6, 7, 8) + n; }
#endif
#ifdef __AVX512F__
Long widest(Long x, Long y) { return x * y; }
#endif
#else
static long difference(long x, long y) { return x - y; }

int main(void) {
    Point p = turn((Point){1, 2, 3}, (Mixed){4, 0.5});
    printf("%g %g %g\n", p.x, p.y, p.z);
    Big big = {{1, 2, 3, 4, 5}};
    Huge huge;
    for (int i = 0; i < 1001; i++) huge.bytes[i] = i * 7;
    Big grown = grow(3, big, huge, (Aligned){9, 8}, 2.5);
    for (int i = 0; i < 5; i++) printf("%ld %ld\n", big.words[i], grown.words[i]);
    __int128 w = wide(1, 2, 3, 4, 5, (__int128)-77 << 70, 6, 12345);
    printf("%ld %ld\n", (long)(w >> 64), (long)w);
    printf("%d %d\n", narrow(-3, 200, -300, 1, 5, 6, -7, 60000), low_byte(0x1f0));
    printf("%g\n", many(1, 2, 3, 5, 8, 13, 21, 34, 55, 89));
    Four one = {1, 2, 3, 4}, f = lanes(one, one * 2, one * 3, one * 5, one, one, one * 7, one, 0.25, one * 9);
    printf("%g %g %g\n", f[0], f[3], (double)halve(5, 1.5));
    printf("%g\n", total("idmbiiiiiddddddddd", 1, 2.0, (Mixed){0, 3}, big, 5, 6, 7, 8, 9, 1., 2., 3., 4., 5., 6., 7., 8., 9.));
    long applied = apply(difference, 100);
    printf("%ld %d %s %s", applied, per_thread, names[1], names[2]);
#ifdef __AVX__
    Eight e = rotate((Eight){1, 2, 3, 4, 5, 6, 7, 8}, 10, (Eight){9});
    printf("%d %d %d\n", e[0], e[4], e[7]);
#endif
#ifdef __AVX512F__
    Long l = {1, 2};
    l[31] = 7;
    printf("%d\n", widest(l, l + 1)[31]);
#endif
}
#endif
