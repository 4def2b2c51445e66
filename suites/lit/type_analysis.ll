; What is added as a double is known to be one in the memory that it came from.
; RUN: %opt < %s %newLoadEnzyme -passes=print-type-analysis -type-analysis-func=twice -o /dev/null | FileCheck %s

define double @twice(double* %cell) {
  %x = load double, double* %cell
  %y = fadd double %x, %x
  ret double %y
}

; CHECK: %cell: {[-1]:Pointer, [-1,{{0|-1}}]:Float@double}
