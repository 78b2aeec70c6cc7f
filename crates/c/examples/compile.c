/* Compiles a kernel that calls a library to PTX, and prints it. */

#include <ferrocast.h>
#include <stdio.h>

static const char library[] = "define float @twice(float %x) {\n"
                              "  %y = fadd float %x, %x\n"
                              "  ret float %y\n"
                              "}\n";

static const char kernel[] = "declare float @twice(float)\n"
                             "define ptx_kernel void @scale(ptr %p) {\n"
                             "  %x = load float, ptr %p\n"
                             "  %y = call float @twice(float %x)\n"
                             "  store float %y, ptr %p\n"
                             "  ret void\n"
                             "}\n";

int main(void) {
  ferrocast_source libraries[] = {{"twice.ll", library, sizeof library - 1}};
  ferrocast_compiler *compiler = ferrocast_compiler_new(libraries, 1);

  ferrocast_options options = FERROCAST_OPTIONS_INIT;
  options.target = "nvptx64-nvidia-cuda";
  options.cpu = "sm_80";
  options.flags = FERROCAST_FLUSH_TO_ZERO;
  ferrocast_source source = {"scale.ll", kernel, sizeof kernel - 1};
  ferrocast_result *result = ferrocast_compile(compiler, &source, 1, &options);

  int failed = result->error != NULL;
  if (failed)
    fprintf(stderr, "%s\n", result->error);
  else
    fputs(result->bytes, stdout);
  ferrocast_result_free(result);
  ferrocast_compiler_free(compiler);
  return failed;
}
