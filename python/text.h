#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nanobind/nanobind.h>

namespace offramp {

namespace nb = nanobind;

inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

/// A name in a model need not be UTF-8. Its stray bytes become lone surrogates, and come back the same.
inline nb::object to_python(std::string_view text, const char* stray_bytes = "surrogateescape") {
  return checked(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), stray_bytes));
}

/// Of words for people, which may quote a name or a driver.
inline nb::object words_to_python(const std::optional<std::string>& text) {
  return text ? to_python(*text, "backslashreplace") : nb::none();
}

inline nb::list to_python(const std::vector<std::string>& names) {
  nb::list result;
  for (const std::string& name : names) result.append(to_python(name));
  return result;
}

inline std::string name_from_python(nb::handle name) {
  const auto bytes = nb::borrow<nb::bytes>(checked(PyUnicode_AsEncodedString(name.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

}  // namespace offramp
