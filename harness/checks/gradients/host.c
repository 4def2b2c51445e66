// The main of a gradient driver: `PROGRAM CALLS ANSWERS OFFSET MICROSECONDS`.
// Both files hold native doubles. A call is an entry's number, a count, and that many numbers. An
// answer is a count, and that many numbers. Each is written as its call returns, so the first call
// without one is the one that died. One that computes for MICROSECONDS, if not 0, dies by SIGVTALRM.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum { MOST_NUMBERS = 1 << 20, MOST_BUFFERS = 4096, SPAN = 1 << 20, MISUSED = 125 };

// The driver defines this. It calls the entry of that number.
void gradcheck_dispatch(int entry);

static double taken[MOST_NUMBERS], given[1 + MOST_NUMBERS];
static size_t taken_count, next_taken, given_count, next_buffer;
static char *buffer_ends[MOST_BUFFERS];

static void require(int holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "the gradient driver cannot %s\n", what);
    _exit(MISUSED);
  }
}

double gradcheck_take(void) {
  require(next_taken < taken_count, "take another number");
  return taken[next_taken++];
}

void gradcheck_give(double number) {
  require(given_count < MOST_NUMBERS, "give another number");
  given[++given_count] = number;
}

// Memory that ends at a guard, so that reading past a sequence faults instead of giving garbage.
void *gradcheck_buffer(size_t bytes) {
  require(next_buffer < MOST_BUFFERS && bytes <= SPAN, "make another buffer");
  char **end = &buffer_ends[next_buffer++];
  if (!*end) {
    char *start = mmap(NULL, 2 * SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    require(start != MAP_FAILED && !mprotect(start, SPAN, PROT_READ | PROT_WRITE), "map memory");
    *end = start + SPAN;
  }
  return *end - bytes;
}

int main(int count, char **arguments) {
  require(count == 5, "run without CALLS ANSWERS OFFSET MICROSECONDS");
  FILE *calls = fopen(arguments[1], "rb");
  int answers = open(arguments[2], O_WRONLY | O_CREAT | O_TRUNC, 0666);
  require(calls && answers >= 0 && !fseek(calls, atol(arguments[3]), SEEK_SET), "open its files");
  long micros = atol(arguments[4]);
  struct itimerval patience = {.it_value = {micros / 1000000, micros % 1000000}};
  for (double head[2]; fread(head, sizeof head, 1, calls);) {
    taken_count = (size_t)head[1];
    require(taken_count <= MOST_NUMBERS, "hold a call");
    require(fread(taken, sizeof *taken, taken_count, calls) == taken_count, "read a call");
    next_taken = given_count = next_buffer = 0;
    setitimer(ITIMER_VIRTUAL, &patience, NULL);
    gradcheck_dispatch((int)head[0]);
    given[0] = (double)given_count;
    ssize_t bytes = (ssize_t)((1 + given_count) * sizeof *given);
    require(write(answers, given, (size_t)bytes) == bytes, "write an answer");
  }
  return 0;
}
