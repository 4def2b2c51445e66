// Preloaded into opt or FileCheck, this stops the program just before main, when the loader's work
// is done, and forks it for each request. Loading LLVM takes most of a small test's time.
// harness/children.py has the other end, and the protocol.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NUMBER_BYTES = 12 };

typedef int Main(int, char **, char **);
static Main *program_main;

static void answer(int channel, int number) {
  char text[NUMBER_BYTES + 1];
  snprintf(text, sizeof text, "%*d", NUMBER_BYTES, number);
  if (write(channel, text, NUMBER_BYTES) != NUMBER_BYTES) _exit(0);
}

// Returns the request's fields, and leaves when the harness has gone.
static char *receive(int channel, int pipes[2], size_t *size) {
  char number[NUMBER_BYTES + 1] = "";
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
  struct iovec heading = {number, NUMBER_BYTES};
  struct msghdr message = {
      .msg_iov = &heading, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  if (recvmsg(channel, &message, 0) != NUMBER_BYTES || !CMSG_FIRSTHDR(&message)) _exit(0);
  memcpy(pipes, CMSG_DATA(CMSG_FIRSTHDR(&message)), 2 * sizeof(int));
  char *fields = malloc(*size = atol(number));
  if (recv(channel, fields, *size, MSG_WAITALL) != (ssize_t)*size) _exit(0);
  return fields;
}

static int harness_fork(int argc, char **argv, char *field, size_t size) {
  const char *end = field + size;
  if (chdir(field)) {
    perror(field);
    return 1;
  }
  while (*(field += strlen(field) + 1)) strchr(field, '=') ? putenv(field) : unsetenv(field);
  char **arguments = memcpy(calloc(argc + size, sizeof *argv), argv, argc * sizeof *argv);
  for (field++; field < end; field += strlen(field) + 1) arguments[argc++] = field;
  return program_main(argc, arguments, environ);
}

static int harness_fork_server(int argc, char **argv, char **unused) {
  argc--;  // the last argument is `serve`
  unsetenv("LD_PRELOAD");
  for (int i = 1; i < argc; i++)
    if (!strncmp(argv[i], "-load=", 6)) dlopen(argv[i] + 6, RTLD_LAZY | RTLD_GLOBAL);
  int channel = dup(STDIN_FILENO), pipes[2], status;
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  for (;;) {
    size_t size;
    char *fields = receive(channel, pipes, &size);
    pid_t pid = fork();
    if (pid < 0) _exit(1);
    if (pid == 0) {
      dup2(pipes[0], STDOUT_FILENO);
      dup2(pipes[1], STDERR_FILENO);
      close(channel);
    }
    close(pipes[0]);
    close(pipes[1]);
    setpgid(pid, pid);
    if (pid == 0) return harness_fork(argc, argv, fields, size);
    free(fields);
    answer(channel, pid);
    if (waitpid(pid, &status, 0) != pid) _exit(1);
    answer(channel, WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status));
  }
}

int __libc_start_main(Main *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
                      void *stack_end) {
  program_main = main;
  __typeof__(__libc_start_main) *start = dlsym(RTLD_NEXT, "__libc_start_main");
  return start(harness_fork_server, argc, argv, init, fini, loader_fini, stack_end);
}
