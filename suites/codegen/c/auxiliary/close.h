#include <math.h>

// False for NaN.
static inline int is_close(double found, double expected) { return fabs(found - expected) < 1e-12; }
