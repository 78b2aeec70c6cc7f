/* ferrocast: a fast optimizing compiler from LLVM IR to PTX, AMDGPU, SPIR-V and x86-64.
 *
 * There is no global state, and any number of threads may use one compiler at once. No function
 * keeps a pointer that it is given. Strings are UTF-8 and end with a zero. */

#ifndef FERROCAST_H
#define FERROCAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Holds libraries, such as libdevice, between compilations. */
typedef struct ferrocast_compiler ferrocast_compiler;

/* LLVM IR, as text or as bitcode. */
typedef struct ferrocast_source {
  const char *name; /* only for errors; may be NULL */
  const void *bytes;
  size_t size;
} ferrocast_source;

enum {
  FERROCAST_EMIT_ASSEMBLY = 0,
  FERROCAST_EMIT_OBJECT = 1,      /* an AMDGPU code object, SPIR-V, or an x86-64 ELF object */
  FERROCAST_EMIT_RELOCATABLE = 2, /* the same for a linker; it differs only on AMDGPU */
  FERROCAST_EMIT_LLVM_IR = 3,
  FERROCAST_EMIT_LLVM_BITCODE = 4
};

enum {
  FERROCAST_FAST_MATH = 1,     /* the sources' floating-point operations get every fast-math flag */
  FERROCAST_CONTRACT = 2,      /* their products and sums may be fused */
  FERROCAST_FLUSH_TO_ZERO = 4, /* subnormal floats are zero, in PTX and AMDGPU code */
  FERROCAST_NO_LINE_INFO = 8
};

/* Start from FERROCAST_OPTIONS_INIT. A NULL string leaves the choice to the module. */
typedef struct ferrocast_options {
  size_t size;          /* of this struct, so that later versions can add to it */
  const char *target;   /* a triple, such as "nvptx64-nvidia-cuda" */
  const char *cpu;      /* such as "sm_80", "gfx942" or "native" */
  const char *features; /* such as "+ptx88" */
  uint32_t level;       /* 0 to 3 */
  uint32_t emit;
  uint32_t flags;
} ferrocast_options;

#define FERROCAST_OPTIONS_INIT \
  { sizeof(ferrocast_options), NULL, NULL, NULL, 3, FERROCAST_EMIT_ASSEMBLY, 0 }

/* Exactly one of `bytes` and `error` is NULL. */
typedef struct ferrocast_result {
  const char *bytes;   /* followed by a zero, so that text is a string */
  size_t size;         /* without that zero */
  const char *error;   /* "file:line:column: error: cause", and the source line */
  const char *message; /* the cause alone */
  const char *file;    /* the name of the source at fault, or NULL */
  size_t line, column; /* from 1, or 0 if unknown */
} ferrocast_result;

/* Such as "0.1.0". */
const char *ferrocast_version(void);

/* Copies the libraries. Each compilation takes from them only what it needs.
 * Gives NULL if a pointer is NULL where a size is not 0. */
ferrocast_compiler *ferrocast_compiler_new(const ferrocast_source *libraries, size_t count);

/* NULL is ignored. */
void ferrocast_compiler_free(ferrocast_compiler *compiler);

/* Links the sources, optimizes them and generates code. `compiler` and `options` may be NULL, for
 * no libraries and the defaults. It never gives NULL: even a bug of ferrocast's is an error. */
ferrocast_result *ferrocast_compile(const ferrocast_compiler *compiler,
                                    const ferrocast_source *sources, size_t count,
                                    const ferrocast_options *options);

/* NULL is ignored. */
void ferrocast_result_free(ferrocast_result *result);

#ifdef __cplusplus
}
#endif

#endif
