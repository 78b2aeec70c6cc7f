// What the kernels and their timer agree on. Each buffer has this many bytes, and some to spare.
enum { BYTES = 1 << 15, SPARE = 1 << 12 };

struct kernel {
    const char *name;
    // Whether it is written with vectors, and whether it reads floats.
    int is_explicit, takes_floats;
    void (*run)(void *restrict out, const void *restrict a, const void *restrict b, long bytes);
};
