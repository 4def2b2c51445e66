; Each element of a returned array has a tangent, and a constant's is zero.
;@ gradcheck

declare [2 x double] @__enzyme_fwddiff(...)

define [2 x double] @pair(double %x) {
  %square = fmul double %x, %x
  %pair = insertvalue [2 x double] [double 0.0, double 2.5], double %square, 0
  ret [2 x double] %pair
}

define [2 x double] @tangent(double %x) {
  %both = call [2 x double] (...) @__enzyme_fwddiff(ptr @pair, double %x, double 1.0)
  ret [2 x double] %both
}
