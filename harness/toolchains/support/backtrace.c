// Prints the stack when the worker dies or is stopped. The heap may be corrupt by then, so nothing
// here allocates, and names stay mangled. They come from each file's full symbol table, since the
// enzyme-ad wheel exports none.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_FRAMES = 96, OWN_FRAMES = 2 };

static const char *map_file(const char *path) {
  static const char *mapped_path, *image;
  if (path != mapped_path) {
    int file = open(path, O_RDONLY);
    image = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    mapped_path = path;
  }
  return image == MAP_FAILED || memcmp(image, ELFMAG, SELFMAG) ? NULL : image;
}

static const char *symbol_at(const char *path, size_t offset) {
  const char *image = map_file(path);
  if (!image) return NULL;
  const ElfW(Ehdr) *header = (const void *)image;
  const ElfW(Shdr) *sections = (const void *)(image + header->e_shoff);
  for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
    if (table->sh_type != SHT_SYMTAB) continue;
    const ElfW(Sym) *symbol = (const void *)(image + table->sh_offset);
    for (size_t left = table->sh_size / sizeof *symbol; left; left--, symbol++)
      if (offset - symbol->st_value < symbol->st_size && (symbol->st_info & 15) == STT_FUNC)
        return image + sections[table->sh_link].sh_offset + symbol->st_name;
  }
  return NULL;
}

static void put(const char *line, int size) {
  if (write(STDERR_FILENO, line, size) < 0) return;
}

static void on_signal(int number) {
  static char line[4400];
  static void *frames[MOST_FRAMES];
  const char *what = number == SIGTERM ? "stopped by" : "fatal";
  put(line, snprintf(line, sizeof line, "Enzyme worker: %s signal %d; backtrace:\n", what, number));
  int depth = backtrace(frames, MOST_FRAMES);
  for (int i = OWN_FRAMES; i < depth; i++) {
    // All but the first are return addresses, which may lie just past their function.
    char *address = (char *)frames[i] - (i > OWN_FRAMES);
    Dl_info found;
    if (!dladdr(address, &found)) found = (Dl_info){.dli_fname = "??"};
    const char *slash = strrchr(found.dli_fname, '/'), *file = slash ? slash + 1 : found.dli_fname;
    if (!strncmp(file, "libffi", 6) || !strncmp(file, "_ctypes", 7)) break;  // Python, from here on
    size_t offset = address - (char *)found.dli_fbase;
    const char *name = found.dli_sname ? found.dli_sname : symbol_at(found.dli_fname, offset);
    put(line, snprintf(line, sizeof line, "#%d %p %.4000s (%.255s+0x%zx)\n", i - OWN_FRAMES,
                       frames[i], name ? name : "??", file, offset));
  }
  raise(number);
}

void print_backtrace_on_signals(void) {
  static char stack[1 << 17];
  void *frame;
  backtrace(&frame, 1);  // loads the unwinder now, while the heap is sound
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESETHAND};
  const int numbers[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGTERM};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaction(numbers[i], &action, NULL);
}
