#pragma once

#include <string_view>

namespace offramp::op_suite {

// A table has a line for each Case, `name: text`, which goes on in any lines that start with a space. The name is its
// op's, and then what sets it apart. One that starts with # is a comment. An array of strings would take two
// relocations a row.

std::string_view element_wise_rows();
std::string_view axis_rows();
std::string_view product_rows();
std::string_view image_rows();
std::string_view movement_rows();

}  // namespace offramp::op_suite
