/* What the header promises about errors, defaults and misuse. */

#include <assert.h>
#include <ferrocast.h>
#include <string.h>

static const char seven[] = "target triple = \"x86_64-unknown-linux-gnu\"\n"
                            "define i32 @seven() { ret i32 7 }";

static void refuses(const ferrocast_source *source, size_t count, ferrocast_options options,
                    const char *cause) {
  ferrocast_result *result = ferrocast_compile(NULL, source, count, &options);
  assert(!result->bytes && strstr(result->error, cause) && strstr(result->message, cause));
  ferrocast_result_free(result);
}

int main(void) {
  const ferrocast_options defaults = FERROCAST_OPTIONS_INIT;
  const ferrocast_source good = {NULL, seven, sizeof seven - 1};
  const ferrocast_source bad = {"bad.ll", "\ndefine oops", 12}, lost = {NULL, NULL, 1};

  ferrocast_result *result = ferrocast_compile(NULL, &good, 1, NULL);
  assert(!result->error && strlen(result->bytes) == result->size && strstr(result->bytes, "$7"));
  ferrocast_result_free(result);

  ferrocast_options options = defaults;
  options.emit = FERROCAST_EMIT_OBJECT;
  result = ferrocast_compile(NULL, &good, 1, &options);
  assert(!memcmp(result->bytes, "\177ELF", 4));
  ferrocast_result_free(result);

  result = ferrocast_compile(NULL, &bad, 1, NULL);
  assert(!result->bytes && !strcmp(result->file, "bad.ll"));
  assert(result->line == 2 && result->column == 8 && strstr(result->error, "bad.ll:2:8: error"));
  ferrocast_result_free(result);

  refuses(NULL, 0, defaults, "no input");
  refuses(NULL, 1, defaults, "NULL");
  refuses(&lost, 1, defaults, "NULL");
  options = defaults, options.level = 4, refuses(&good, 1, options, "level");
  options = defaults, options.emit = 5, refuses(&good, 1, options, "emit");
  options = defaults, options.flags = 16, refuses(&good, 1, options, "flags");
  options = defaults, options.size = 0, refuses(&good, 1, options, "FERROCAST_OPTIONS_INIT");
  options = defaults, options.cpu = "abacus", refuses(&good, 1, options, "abacus");

  assert(!ferrocast_compiler_new(&lost, 1));
  ferrocast_compiler_free(NULL);
  ferrocast_result_free(NULL);
  assert(strchr(ferrocast_version(), '.'));
  return 0;
}
