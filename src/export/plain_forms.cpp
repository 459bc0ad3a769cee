#include "base/error.h"
#include "export/forms.h"

namespace offramp::exporter {

std::string plain_form(const Builder& step) {
  static constexpr std::pair<std::string_view, std::string_view> kTypes[] = {{"abs", "Abs"},
                                                                             {"acos", "Acos"},
                                                                             {"acosh", "Acosh"},
                                                                             {"add", "Add"},
                                                                             {"asin", "Asin"},
                                                                             {"asinh", "Asinh"},
                                                                             {"atan", "Atan"},
                                                                             {"atanh", "Atanh"},
                                                                             {"ceil", "Ceil"},
                                                                             {"cos", "Cos"},
                                                                             {"cosh", "Cosh"},
                                                                             {"div", "Div"},
                                                                             {"equal", "Equal"},
                                                                             {"erf", "Erf"},
                                                                             {"exp", "Exp"},
                                                                             {"expand", "Expand"},
                                                                             {"floor", "Floor"},
                                                                             {"gelu", "Gelu"},
                                                                             {"is_nan", "IsNaN"},
                                                                             {"less", "Less"},
                                                                             {"less_equal", "LessOrEqual"},
                                                                             {"log", "Log"},
                                                                             {"max", "Max"},
                                                                             {"min", "Min"},
                                                                             {"mul", "Mul"},
                                                                             {"neg", "Neg"},
                                                                             {"pow", "Pow"},
                                                                             {"reciprocal", "Reciprocal"},
                                                                             {"relu", "Relu"},
                                                                             {"round", "Round"},
                                                                             {"select", "Where"},
                                                                             {"sigmoid", "Sigmoid"},
                                                                             {"sign", "Sign"},
                                                                             {"sin", "Sin"},
                                                                             {"sinh", "Sinh"},
                                                                             {"softplus", "Softplus"},
                                                                             {"sqrt", "Sqrt"},
                                                                             {"sub", "Sub"},
                                                                             {"tan", "Tan"},
                                                                             {"tanh", "Tanh"}};
  for (const auto& [name, type] : kTypes) {
    if (name == op_name(step.op())) return step.main(type, step.inputs());
  }
  fail(ErrorCode::unsupported, "the exporter does not write this op");
}

}  // namespace offramp::exporter
