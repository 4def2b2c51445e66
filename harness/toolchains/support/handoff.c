// A libEnzyme that differentiates nothing. rustc finds no pass in it to register (the linker makes
// registerEnzymeAndPassPipeline null), and leaves the __enzyme_* calls in the module for the real
// Enzyme. A rustc built with Enzyme enabled also builds its type trees with it; a stock one has none.
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Indexed by Enzyme's CConcreteType.
static const char *const TYPE_NAMES[] = {
    "Anything", "Integer", "Pointer",    "Float@half", "Float@float",
    "Float@double", "Unknown", "Float@fp80", "Float@bf16", "Float@fp128",
};
enum { UNKNOWN = 6 };

// A list in the order of its paths, behind an empty head.
typedef struct Node {
  struct Node *next;
  int type;
  size_t depth;
  int64_t path[];
} Node;

static int compare(const Node *node, const int64_t *path, size_t depth) {
  for (size_t i = 0; i < node->depth && i < depth; i++)
    if (node->path[i] != path[i]) return node->path[i] < path[i] ? -1 : 1;
  return (node->depth > depth) - (node->depth < depth);
}

static bool insert(Node *head, const int64_t *path, size_t depth, int type) {
  if (type == UNKNOWN) return false;
  while (head->next && compare(head->next, path, depth) < 0) head = head->next;
  if (head->next && compare(head->next, path, depth) == 0) {
    bool changed = head->next->type != type;
    head->next->type = type;
    return changed;
  }
  Node *node = malloc(sizeof *node + depth * sizeof *path);
  *node = (Node){head->next, type, depth};
  for (size_t i = 0; i < depth; i++) node->path[i] = path[i];
  head->next = node;
  return true;
}

Node *EnzymeNewTypeTree(void) { return calloc(1, sizeof(Node)); }

Node *EnzymeNewTypeTreeCT(int type, void *context) {
  Node *tree = EnzymeNewTypeTree();
  insert(tree, NULL, 0, type);
  return tree;
}

bool EnzymeMergeTypeTree(Node *into, const Node *from) {
  bool changed = false;
  while ((from = from->next)) changed |= insert(into, from->path, from->depth, from->type);
  return changed;
}

Node *EnzymeNewTypeTreeTR(const Node *original) {
  Node *tree = EnzymeNewTypeTree();
  EnzymeMergeTypeTree(tree, original);
  return tree;
}

void EnzymeTypeTreeInsertEq(Node *tree, const int64_t *path, size_t depth, int type, void *context) {
  insert(tree, path, depth, type);
}

void EnzymeFreeTypeTree(Node *tree) {
  for (Node *next; tree; tree = next) {
    next = tree->next;
    free(tree);
  }
}

char *EnzymeTypeTreeToString(const Node *tree) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  fputc('{', out);
  for (const Node *node = tree->next; node; node = node->next) {
    fputs(node == tree->next ? "[" : ", [", out);
    for (size_t i = 0; i < node->depth; i++)
      fprintf(out, i ? ",%lld" : "%lld", (long long)node->path[i]);
    fprintf(out, "]:%s", TYPE_NAMES[node->type]);
  }
  fputc('}', out);
  fclose(out);
  return text;
}

void EnzymeTypeTreeToStringFree(char *text) { free(text); }

// rustc looks these up. No release so far calls them, and a wrong tree would be worse than none.
#define REFUSE(name)                                                                          \
  void name(void) {                                                                           \
    fputs("error: failed to load our autodiff backend: the hand-off library has no " #name    \
          "; use this rustc with its own Enzyme\n", stderr);                                  \
    _Exit(1);                                                                                 \
  }
REFUSE(EnzymeTypeTreeOnlyEq)
REFUSE(EnzymeTypeTreeData0Eq)
REFUSE(EnzymeTypeTreeShiftIndiciesEq)

// The harness gives Enzyme these options itself, from the -Zautodiff flags.
void EnzymeSetCLBool(void *option, uint8_t value) {}
void EnzymeSetCLString(void *option, const char *value) {}
char EnzymeFunctionToAnalyze, EnzymeInline, EnzymePrint, EnzymePrintActivity, EnzymePrintPerf,
    EnzymePrintType, EnzymeStrictAliasing, RustTypeRules, looseTypeAnalysis;
unsigned EnzymeMaxTypeDepth = 6;
