; Typed pointers, and values that C would not pass as they are here.
;@ gradcheck
%state = type { i32, double*, [2 x float] }
declare void @__enzyme_autodiff(...)
declare void @__enzyme_fwddiff(...)

define double @fields(%state* %s) {
  %at = getelementptr %state, %state* %s, i64 0, i32 1
  %data = load double*, double** %at
  %x = load double, double* %data
  %second = getelementptr %state, %state* %s, i64 0, i32 2, i64 1
  %narrow = load float, float* %second
  %y = fpext float %narrow to double
  %product = fmul double %x, %y
  ret double %product
}

define void @as_bits(double* %to, double* %from) {
  %source = bitcast double* %from to i64*
  %target = bitcast double* %to to i64*
  %bits = load i64, i64* %source
  store i64 %bits, i64* %target
  %x = load double, double* %from
  %square = fmul double %x, %x
  store double %square, double* %from
  ret void
}

define <2 x double> @vector(<2 x double> %v) {
  %swapped = shufflevector <2 x double> %v, <2 x double> undef, <2 x i32> <i32 1, i32 1>
  %product = fmul <2 x double> %v, %swapped
  ret <2 x double> %product
}

define double @aggregate({ double, i32, [2 x double] } %a) {
  %x = extractvalue { double, i32, [2 x double] } %a, 0
  %n = extractvalue { double, i32, [2 x double] } %a, 1
  %y = extractvalue { double, i32, [2 x double] } %a, 2, 1
  %factor = sitofp i32 %n to double
  %scaled = fmul double %x, %factor
  %product = fmul double %scaled, %y
  ret double %product
}

define double @span({ double*, double } %s) {
  %data = extractvalue { double*, double } %s, 0
  %factor = extractvalue { double*, double } %s, 1
  %x = load double, double* %data
  %product = fmul double %x, %factor
  ret double %product
}

define double* @second(double* %x) {
  %next = getelementptr double, double* %x, i64 1
  %a = load double, double* %x
  %square = fmul double %a, %a
  store double %square, double* %next
  ret double* %next
}

define void @requests(%state* %s, double* %p, <2 x double> %v, { double, i32, [2 x double] } %a, { double*, double } %span) {
  call void (...) @__enzyme_autodiff(double (%state*)* @fields, %state* %s, %state* %s)
  call void (...) @__enzyme_autodiff(void (double*, double*)* @as_bits, double* %p, double* %p, double* %p, double* %p)
  call void (...) @__enzyme_autodiff(<2 x double> (<2 x double>)* @vector, <2 x double> %v)
  call void (...) @__enzyme_fwddiff(<2 x double> (<2 x double>)* @vector, metadata !"enzyme_width", i64 2, <2 x double> %v, <2 x double> %v, <2 x double> %v)
  call void (...) @__enzyme_autodiff(double ({ double, i32, [2 x double] })* @aggregate, { double, i32, [2 x double] } %a)
  call void (...) @__enzyme_autodiff(double ({ double*, double })* @span, { double*, double } %span, { double*, double } %span)
  call void (...) @__enzyme_fwddiff(double* (double*)* @second, double* %p, double* %p)
  ret void
}
