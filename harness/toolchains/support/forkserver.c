// Preloaded into opt, FileCheck or rustc, this stops the program just before main, when the
// loader's work is done, and forks it for each request. Loading LLVM takes most of a small test's
// time. It is a keeper: harness/base/keeper.py has the protocol and the reasons.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NUMBER_BYTES = 12, STREAMS = 3, START_SECONDS = 60 };
// A server that has forked this often is likely to go on, and worth making faster.
// rustc has more code to copy, and gains less.
enum { BUSY_OPT = 24, BUSY_OTHER = 48, HUGE_PAGE = 2 << 20 };

typedef int Main(int, char **, char **);
static Main *program_main;

static void answer(int channel, int number) {
  char text[NUMBER_BYTES + 1];
  snprintf(text, sizeof text, "%*d", NUMBER_BYTES, number);
  if (write(channel, text, NUMBER_BYTES) != NUMBER_BYTES) _exit(0);
}

// Returns the request's fields, and leaves when the harness has gone.
static char *receive(int channel, int streams[STREAMS], size_t *size) {
  for (;;) {
    char number[NUMBER_BYTES + 1] = "";
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(STREAMS * sizeof(int))];
    struct iovec heading = {number, NUMBER_BYTES};
    struct msghdr message = {
        .msg_iov = &heading, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    if (recvmsg(channel, &message, 0) != NUMBER_BYTES) _exit(0);
    if (!CMSG_FIRSTHDR(&message)) continue;  // a signal that came too late
    memcpy(streams, CMSG_DATA(CMSG_FIRSTHDR(&message)), STREAMS * sizeof(int));
    char *fields = malloc(*size = atol(number));
    if (recv(channel, fields, *size, MSG_WAITALL) != (ssize_t)*size) _exit(0);
    return fields;
  }
}

// 1 for a child that has ended, 0 for one that has not, and -1 for what is no child.
static int peek(pid_t pid) {
  siginfo_t ended = {0};
  return waitid(P_PID, pid, &ended, WEXITED | WNOHANG | WNOWAIT) ? -1 : ended.si_pid != 0;
}

// Until the fork has ended, or the harness has gone.
static void pass_signals(int channel, pid_t pid, const sigset_t *while_waiting) {
  while (!peek(pid)) {
    char number[NUMBER_BYTES + 1] = "";
    if (ppoll(&(struct pollfd){channel, POLLIN}, 1, NULL, while_waiting) < 1) continue;
    if (read(channel, number, NUMBER_BYTES) != NUMBER_BYTES) return;
    killpg(pid, atoi(number));
  }
}

static int end_strays(void) {
  int ended = 0;
  DIR *processes = opendir("/proc");
  for (struct dirent *entry; processes && (entry = readdir(processes));) {
    pid_t pid = atoi(entry->d_name);
    if (pid > 0 && peek(pid) >= 0 && !kill(pid, SIGKILL)) ended += waitpid(pid, NULL, 0) == pid;
  }
  if (processes) closedir(processes);
  return ended;
}

static int end(pid_t pid) {
  int status;
  kill(pid, SIGKILL);
  killpg(pid, SIGKILL);
  if (waitpid(pid, &status, 0) != pid) _exit(1);
  for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) > 0 || (!reaped && end_strays());) {}
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static int harness_fork(int argc, char **argv, char *field, size_t size) {
  const char *last = field + size;
  if (chdir(field)) {
    perror(field);
    return 1;
  }
  struct rlimit core;
  rlim_t memory = atoll(field += strlen(field) + 1);
  if (memory) setrlimit(RLIMIT_DATA, &(struct rlimit){memory, memory});
  if (!getrlimit(RLIMIT_CORE, &core)) setrlimit(RLIMIT_CORE, &(struct rlimit){0, core.rlim_max});
  clearenv();
  while (*(field += strlen(field) + 1)) putenv(field);
  char **arguments = memcpy(calloc(argc + size, sizeof *argv), argv, argc * sizeof *argv);
  for (field++; field < last; field += strlen(field) + 1) arguments[argc++] = field;
  return program_main(argc, arguments, environ);
}

// A fork maps a library's code anew, a few pages to a fault, which is a third of a small test's
// time. A copy of the code in huge pages is inherited whole. If any step fails, nothing changes.
static int move_code_to_huge_pages(struct dl_phdr_info *library, size_t size, void *unused) {
  for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
    size_t first = library->dlpi_addr + part->p_vaddr, mask = -(size_t)HUGE_PAGE;
    size_t start = (first + HUGE_PAGE - 1) & mask, end = (first + part->p_memsz) & mask;
    if (part->p_type != PT_LOAD || part->p_flags != (PF_R | PF_X) || end <= start) continue;
    size_t bytes = end - start;
    char *room = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (room == MAP_FAILED) continue;
    char *copy = (char *)(((size_t)room + HUGE_PAGE - 1) & mask);
    if (!madvise(copy, bytes, MADV_HUGEPAGE)) {
      memcpy(copy, (char *)start, bytes);
      __builtin___clear_cache(copy, copy + bytes);
      if (!mprotect(copy, bytes, PROT_READ | PROT_EXEC))
        mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    }
    munmap(room, bytes + HUGE_PAGE);
  }
  return 0;
}

static int has_huge_pages(void) {
  char setting[64] = "";
  int file = open("/sys/kernel/mm/transparent_hugepage/enabled", O_RDONLY);
  int has = file >= 0 && read(file, setting, sizeof setting - 1) > 0 && !strstr(setting, "[never]");
  if (file >= 0) close(file);
  return has;
}

static void *find(const char *format, const char *name) {
  char symbol[96];
  snprintf(symbol, sizeof symbol, format, name);
  return dlsym(RTLD_DEFAULT, symbol);
}

// What opt's main does first. LLVM does each of these only once.
static void register_targets_and_passes(void) {
  static const char *targets[] = {"AArch64", "AMDGPU", "ARM", "AVR", "BPF", "Hexagon", "Lanai",
      "LoongArch", "Mips", "MSP430", "NVPTX", "PowerPC", "RISCV", "Sparc", "SystemZ", "VE",
      "WebAssembly", "X86", "XCore", NULL};
  // With their lengths, as mangled.
  static const char *groups[] = {"14initializeCore", "20initializeScalarOpts",
      "23initializeVectorization", "13initializeIPO", "18initializeAnalysis",
      "24initializeTransformUtils", "21initializeInstCombine", "16initializeTarget", NULL};
  void (*start)(void), (*add)(void *);
  void *(*registry)(void) = dlsym(RTLD_DEFAULT, "_ZN4llvm12PassRegistry15getPassRegistryEv");
  for (const char **name = targets; *name; name++)
    if ((start = find("LLVMInitialize%sTarget", *name))) start();
  for (const char **name = groups; registry && *name; name++)
    if ((add = find("_ZN4llvm%sERNS_12PassRegistryE", *name))) add(registry());
}

static void wake(int number) {}

static int harness_fork_server(int argc, char **argv, char **unused) {
  argc--;  // the last argument is `serve`
  close(atoi(strrchr(getenv("LD_PRELOAD"), '/') + 1));
  alarm(START_SECONDS);
  int is_opt = 0;
  for (int i = 1; i < argc; i++) {
    if (strncmp(argv[i], "-load=", 6)) continue;
    // Bound now, its symbols are not looked up again in each fork.
    is_opt |= dlopen(argv[i] + 6, RTLD_NOW | RTLD_GLOBAL) || dlopen(argv[i] + 6, RTLD_LAZY | RTLD_GLOBAL);
  }
  if (is_opt) register_targets_and_passes();
  alarm(0);
  int channel = dup(STDIN_FILENO), streams[STREAMS];
  sigset_t none, deaf, while_waiting;
  sigemptyset(&none);
  sigfillset(&deaf);
  while_waiting = deaf;
  sigdelset(&while_waiting, SIGCHLD);
  sigprocmask(SIG_SETMASK, &deaf, NULL);
  signal(SIGCHLD, wake);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (long forks = 0;; forks++) {
    size_t size;
    char *fields = receive(channel, streams, &size);
    if (forks == (is_opt ? BUSY_OPT : BUSY_OTHER) && has_huge_pages())
      dl_iterate_phdr(move_code_to_huge_pages, NULL);
    pid_t pid = fork();
    if (pid < 0) _exit(1);
    for (int i = 0; i < STREAMS; i++) {
      if (pid == 0) dup2(streams[i], i);
      close(streams[i]);
    }
    if (pid == 0) {
      setsid();
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      signal(SIGCHLD, SIG_DFL);
      sigprocmask(SIG_SETMASK, &none, NULL);
      answer(channel, getpid());
      close(channel);
      return harness_fork(argc, argv, fields, size);
    }
    free(fields);
    pass_signals(channel, pid, &while_waiting);
    answer(channel, end(pid));
  }
}

// opt would end by destroying the thousands of options that libLLVM made as it loaded, and copy a
// page for every few. Whatever a plugin registers, or anything once main is near, still runs.
int __cxa_atexit(void (*destroy)(void *), void *object, void *library) {
  static __typeof__(__cxa_atexit) *next;
  static void *llvm;
  Dl_info found;
  if (!program_main && library && !strncmp(program_invocation_short_name, "opt", 3)) {
    if (!llvm && dladdr(library, &found) && strstr(found.dli_fname, "/libLLVM")) llvm = library;
    if (library == llvm) return 0;
  }
  if (!next) next = dlsym(RTLD_NEXT, "__cxa_atexit");
  return next(destroy, object, library);
}

int __libc_start_main(Main *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
                      void *stack_end) {
  program_main = main;
  __typeof__(__libc_start_main) *start = dlsym(RTLD_NEXT, "__libc_start_main");
  return start(harness_fork_server, argc, argv, init, fini, loader_fini, stack_end);
}
