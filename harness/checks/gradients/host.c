// The main of a gradient driver: `PROGRAM CALLS ANSWERS OFFSET MICROSECONDS`.
// Both files hold native doubles. A call is an entry's number, a count, and that many numbers. An
// answer is a count, and that many numbers. Each is written as its call returns, so the first call
// without one is the one that died. One that computes for MICROSECONDS, if not 0, dies by SIGVTALRM.
// The number -1 - N calls entry N for a sketch: to learn what its constructors make.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum { MOST_NUMBERS = 1 << 25, GUARDED_BUFFERS = 4096, GUARD = 1 << 20, MISUSED = 125 };
enum { POISON = 256 };

// The driver defines this. It calls the entry of that number.
void gradcheck_dispatch(int entry);

static double *taken, *given;
static size_t taken_count, next_taken, given_count, next_buffer;
static int sketching;
static struct buffer {
  char *start;
  size_t span;
} buffers[GUARDED_BUFFERS + 1];
// What is in use of the last buffer, which all the unguarded ones share.
static size_t shared;

static void require(int holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "the gradient driver cannot %s\n", what);
    _exit(MISUSED);
  }
}

static void *guarded(size_t span) {
  char *start = mmap(NULL, span + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  require(start != MAP_FAILED && !mprotect(start + GUARD, span, PROT_READ | PROT_WRITE),
          "map memory");
  return start + GUARD;
}

double gradcheck_take(void) {
  require(next_taken < taken_count, "take another number");
  return taken[next_taken++];
}

void gradcheck_give(double number) {
  require(given_count < MOST_NUMBERS, "give another number");
  given[++given_count] = number;
}

// What is to stand in the place of a number that a constructor made.
double gradcheck_swap(double made) {
  if (!sketching) return gradcheck_take();
  gradcheck_give(made);
  return made;
}

// Memory that ends at a guard, so that reading past a sequence faults instead of giving garbage.
// It lasts until the entry returns.
void *gradcheck_buffer(size_t bytes) {
  require(bytes <= sizeof(double) * MOST_NUMBERS, "make so large a buffer");
  struct buffer *buffer = &buffers[next_buffer];
  size_t span = (bytes / GUARD + 1) * GUARD;
  if (next_buffer < GUARDED_BUFFERS) {
    next_buffer++;
    if (buffer->span < span) *buffer = (struct buffer){guarded(span), span};
    // No guard can adjoin the start too, so what lies just before it is NaN.
    size_t before = buffer->span - bytes, poisoned = before < POISON ? before : POISON;
    memset(buffer->start + before - poisoned, 0xff, poisoned);
    return buffer->start + before;
  }
  // A process may have only so many mappings.
  bytes = (bytes + 63) / 64 * 64;
  if (shared + bytes >= buffer->span) {
    *buffer = (struct buffer){guarded(16 * span), 16 * span};
    shared = 0;
  }
  shared += bytes;
  return buffer->start + shared - bytes;
}

int main(int count, char **arguments) {
  require(count == 5, "run without CALLS ANSWERS OFFSET MICROSECONDS");
  FILE *calls = fopen(arguments[1], "rb");
  int answers = open(arguments[2], O_WRONLY | O_CREAT, 0666);
  require(calls && answers >= 0 && !fseek(calls, atol(arguments[3]), SEEK_SET), "open its files");
  taken = guarded(sizeof *taken * MOST_NUMBERS);
  given = guarded(sizeof *given * MOST_NUMBERS + GUARD);
  long micros = atol(arguments[4]);
  struct itimerval patience = {.it_value = {micros / 1000000, micros % 1000000}};
  for (double head[2]; fread(head, sizeof head, 1, calls);) {
    taken_count = (size_t)head[1];
    require(taken_count <= MOST_NUMBERS, "hold a call");
    require(fread(taken, sizeof *taken, taken_count, calls) == taken_count, "read a call");
    next_taken = given_count = next_buffer = shared = 0;
    sketching = head[0] < 0;
    setitimer(ITIMER_VIRTUAL, &patience, NULL);
    gradcheck_dispatch(sketching ? -1 - (int)head[0] : (int)head[0]);
    given[0] = (double)given_count;
    ssize_t bytes = (ssize_t)((1 + given_count) * sizeof *given);
    require(write(answers, given, (size_t)bytes) == bytes, "write an answer");
  }
  return 0;
}
